"""Shows a count of days as a date, a time or a duration. Names are in English."""

from datetime import datetime, timedelta

_ELAPSED_SECONDS = {"[h]": 3600, "[hh]": 3600, "[m]": 60, "[mm]": 60, "[s]": 1, "[ss]": 1}
_NAMES = {"ddd": "%a", "dddd": "%A", "mmm": "%b", "mmmm": "%B"}
_NUMBERS = {"d": "day", "m": "month", "n": "minute", "s": "second"}
_HALF_DAYS = ("am/pm", "a/p")


def _unit(code: str) -> str:
    if code in _ELAPSED_SECONDS:
        return code[1]
    return code[0] if code[0] in "ymdhs" else ""


def is_date(codes: list[str]) -> bool:
    """In `0.0 m`, the letter is a unit that lacks its quotes."""
    first = next((code for code in codes if _unit(code) or code in ("0", "#", "?")), "0")
    return bool(_unit(first))


class DateFormat:
    def __init__(self, codes: list[str], texts: list[str], is_1904: bool) -> None:
        self._codes, self._texts, self._is_1904 = codes.copy(), texts, is_1904
        self._has_half_days = any(code in _HALF_DAYS for code in codes)
        self._places = min(codes.count("0"), 6)
        units = [(at, unit) for at, code in enumerate(codes) if (unit := _unit(code))]
        around = ["", *(unit for _, unit in units), ""]
        for (at, _), before, after in zip(units, around, around[2:], strict=False):
            if codes[at] in ("m", "mm") and (before == "h" or after == "s"):
                self._codes[at] = "n" * len(codes[at])  # minutes, not a month

    def show(self, days: float) -> str:
        elapsed = timedelta(seconds=round(days * 86400, self._places))
        # The 1900 system counts a 29 February 1900.
        start = (1904, 1, 1) if self._is_1904 else (1899, 12, 31 if days < 60 else 30)
        moment = datetime(*start) + elapsed
        decimals = iter(f"{moment.microsecond:06}")
        return "".join(
            next(decimals, "0") if code == "0" else self._part(code, text, moment, elapsed)
            for code, text in zip(self._codes, self._texts, strict=True)
        )

    def _part(self, code: str, text: str, moment: datetime, elapsed: timedelta) -> str:
        if code in _ELAPSED_SECONDS:
            return f"{int(elapsed.total_seconds()) // _ELAPSED_SECONDS[code]:0{len(code) - 2}}"
        if code in _HALF_DAYS:
            return text.split("/")[moment.hour >= 12]
        if code[:4] in _NAMES:
            return moment.strftime(_NAMES[code[:4]])
        match code[0]:
            case "y" if len(code) <= 2:
                return f"{moment:%y}"
            case "y" | "e":  # the year of an era is written as the common one
                return str(moment.year)
            case "g":
                return ""
            case "h":
                hour = (moment.hour % 12 or 12) if self._has_half_days else moment.hour
                return f"{hour:0{len(code)}}"
            case letter if letter in _NUMBERS:
                return f"{getattr(moment, _NUMBERS[letter]):0{len(code)}}"
        return text
