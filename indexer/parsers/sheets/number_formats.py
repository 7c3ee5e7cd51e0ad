"""Shows a number as a spreadsheet does under a format code (ECMA-376 part 1, 18.8.31)."""

import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from indexer.parsers.sheets import date_formats

# Codes that a workbook uses without listing them. Dates that follow the reader's locale are ISO.
BUILT_IN = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00",
    12: "# ?/?", 13: "# ??/??", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM", 22: "yyyy-mm-dd hh:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
    48: "##0.0E+0",
    **dict.fromkeys([5, 6, 37, 38, 41, 42], "#,##0;(#,##0)"),
    **dict.fromkeys([7, 8, 39, 40, 43, 44], "#,##0.00;(#,##0.00)"),
    **dict.fromkeys([14, *range(27, 32), *range(34, 37), *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys([20, 32], "h:mm"),
    **dict.fromkeys([21, 33], "h:mm:ss"),
}  # fmt: skip

_TOKEN = re.compile(
    r'"[^"]{0,255}+"|\[[^]]{0,255}+]|[\\_*].|general|am/pm|a/p|e[+-]|y++|m++|d++|h++|s++|g++|e++|.',
    re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"^\[(<=|>=|<>|<|>|=) ?(-?\d{1,20}+(?:\.\d{1,20}+)?)]$")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, "=": operator.eq,
    "<>": operator.ne, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_DIGITS = frozenset("0#?")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


class _Section(NamedTuple):
    condition: tuple[str, float] | None
    show: Callable[[float], str]


def shown(value: float, code: str, is_1904: bool = False) -> str:
    """A value that its format would hide or cannot show is written plainly."""
    sections = _sections(code, is_1904)
    section = _section_for(value, sections)
    try:
        text = section.show(abs(value)).strip()
        if value < 0 and _needs_minus(value, section, sections, text):
            text = f"-{text}"
    except ArithmeticError, ValueError:
        text = ""
    return text or _general(value)


def _section_for(value: float, sections: list[_Section]) -> _Section:
    defaults = [(">=" if len(sections) == 2 else ">", 0.0), ("<", 0.0)]
    for section, default in zip(sections[:-1], defaults, strict=False):
        comparison, bound = section.condition or default
        if _COMPARISONS[comparison](value, bound):
            return section
    return sections[-1]


def _needs_minus(value: float, section: _Section, sections: list[_Section], text: str) -> bool:
    """A section for negative numbers has its own mark, unless that is only a colour."""
    as_positive = _section_for(-value, sections)
    is_unmarked = as_positive is section or as_positive.show(-value).strip() == text
    return is_unmarked and any(digit in text for digit in "123456789")


def _general(value: float) -> str:
    """With all 15 digits: a sheet shows fewer only for want of room."""
    text = f"{value + 0:.15g}"
    return f"{Decimal(text):f}" if "e" in text and 1e-10 < abs(value) < 1e21 else text.upper()


@lru_cache(maxsize=1000)
def _sections(code: str, is_1904: bool) -> list[_Section]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255] or "General"):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    for_numbers = [tokens for tokens in groups[:3] if "@" not in tokens] or [["General"]]
    return [_section(tokens, is_1904) for tokens in for_numbers]


def _section(tokens: list[str], is_1904: bool) -> _Section:
    conditions = [(m[1], float(m[2])) for m in map(_CONDITION.match, tokens) if m]
    texts = [_literal(token) for token in tokens]
    codes = [token.lower() for token in tokens]
    show: Callable[[float], str]
    if "general" in codes:
        at = codes.index("general")
        before, after = "".join(texts[:at]), "".join(texts[at + 1 :])
        show = lambda value: before + _general(value) + after  # noqa: E731
    elif date_formats.is_date(codes):
        show = date_formats.DateFormat(codes, texts, is_1904).show
    else:
        show = _NumberFormat(codes, texts).show
    return _Section(conditions[0] if conditions else None, show)


def _literal(token: str) -> str:
    """What a token prints where it is not a placeholder."""
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "[":  # a currency with its locale, or else a colour or a condition
            return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
        case "_" | "*":  # padding
            return ""
    return token


class _NumberFormat:
    def __init__(self, codes: list[str], texts: list[str]) -> None:
        self._codes = codes
        slots = [at for at, code in enumerate(codes) if code in _DIGITS]
        self._exponent = next((at for at, c in enumerate(codes) if c in ("e+", "e-")), len(codes))
        self._bar = next((at for at in slots if codes[at + 1 : at + 2] == ["/"]), -2) + 1
        self._point = codes.index(".") if "." in codes[: self._exponent] else self._exponent
        self._whole = [at for at in slots if at < self._point]
        self._decimals = [at for at in slots if self._point < at < self._exponent]
        self._powers = [at for at in slots if at > self._exponent]
        self._texts = ["" if at in slots else text for at, text in enumerate(texts)]
        self._is_grouped, self._scale = False, 2 * codes.count("%")
        for at, code in enumerate(codes):
            if code == "," and at and (at - 1 in slots or codes[at - 1] in (",", ".")):
                self._texts[at] = ""
                if self._whole and at < self._whole[-1]:
                    self._is_grouped = True
                else:
                    self._scale -= 3

    def show(self, value: float) -> str:
        number, texts = Decimal(f"{value:.15g}").scaleb(self._scale), self._texts.copy()
        if self._bar > 0:
            return self._as_fraction(Fraction(number))
        if self._powers:
            number = self._write_exponent(number, texts)
        whole, _, decimals = f"{self._rounded(number):f}".partition(".")
        if self._whole:
            self._write_whole(whole.lstrip("0"), self._whole, texts)
        elif self._decimals:
            texts[self._point] = whole.lstrip("0") + "."
        needed = len(decimals.rstrip("0"))
        for place, (at, digit) in enumerate(zip(self._decimals, decimals, strict=True)):
            texts[at] = digit if place < needed or self._codes[at] == "0" else ""
        return "".join(texts)

    def _rounded(self, number: Decimal) -> Decimal:
        return _ROUNDING.quantize(number, Decimal(1).scaleb(-len(self._decimals)))

    def _write_whole(self, digits: str, slots: list[int], texts: list[str]) -> None:
        """From the right, a digit a placeholder. The first takes all that are left."""
        digits = digits.zfill([self._codes[at] for at in slots].count("0"))
        if self._is_grouped and digits:
            texts[slots[0]] = f"{int(digits):0{len(digits) + (len(digits) - 1) // 3},}"
            return
        for at in reversed(slots[1:]):
            digits, texts[at] = digits[:-1], digits[-1:]
        texts[slots[0]] = digits

    def _write_exponent(self, number: Decimal, texts: list[str]) -> Decimal:
        """Gives the mantissa."""
        step = max(len(self._whole), 1)
        power = number.adjusted() // step * step if number else 0
        if self._rounded(number.scaleb(-power)) >= 10**step:
            power += step
        sign = "-" if power < 0 else self._codes[self._exponent].strip("e-")
        texts[self._exponent] = f"E{sign}"
        self._write_whole(str(abs(power)), self._powers, texts)
        return number.scaleb(-power)

    def _as_fraction(self, number: Fraction) -> str:
        end = self._bar + 1
        while end < len(self._codes) and self._codes[end] in (*"#?0123456789",):
            end += 1
        under = "".join(self._codes[self._bar + 1 : end])
        if under.isdigit() and int(under):
            denominator = int(under)
        else:
            denominator = number.limit_denominator(10 ** len(under) - 1).denominator
        numerator = int(number * denominator + Fraction(1, 2))
        is_mixed = not _DIGITS.issuperset(self._codes[self._whole[0] : self._bar])
        whole, numerator = divmod(numerator, denominator) if is_mixed else (0, numerator)
        parts = [str(whole)] * bool(whole) + [f"{numerator}/{denominator}"] * bool(numerator)
        return "".join([*self._texts[: self._whole[0]], " ".join(parts) or "0", *self._texts[end:]])
