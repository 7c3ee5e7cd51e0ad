"""Writes raised, lowered and struck text so that it cannot run into its neighbours."""

import re
from collections.abc import Sequence
from typing import Literal

type Effect = Literal["", "raised", "lowered", "struck", "note", "equation"]

_PLAIN = "0123456789+-−–=()"
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"
_LOWERED = "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎"
_RAISE = str.maketrans(_PLAIN, RAISED)
_LOWER = str.maketrans(_PLAIN, _LOWERED)
_LEVEL = str.maketrans(RAISED[:10] + _LOWERED[:10] + "⁄", _PLAIN[:10] * 2 + "/")
_TYPED_FRACTION = re.compile(r"(\d?)([⁰¹²³⁴-⁹]{1,9}+[/⁄][₀-₉]{1,9}+)")
_ENDINGS = {"st", "nd", "rd", "th", "er", "re", "ère", "ème", "nde", "me", "lle", "º", "ª"}
_LONGEST_SCRIPT = 40  # anything longer is small print
RAISED_HALF_POINTS = 6  # text that is moved up less is only being aligned


def superscript(text: str) -> str:
    return _script(text, _RAISE, "^")


def subscript(text: str) -> str:
    return _script(text, _LOWER, "_")


def join(runs: Sequence[tuple[Effect, str]]) -> str:
    """Takes a paragraph's runs, of which no two neighbours have the same effect."""
    is_alone = sum(not text.isspace() for _, text in runs) == 1
    pieces = [""]
    needs_gap = False
    for effect, text in runs:
        if effect and (core := text.strip()):
            written = core if is_alone and effect in ("raised", "lowered") else _write(effect, core)
            text = text.replace(core, written, 1)
            is_open = effect == "equation" or written[0] in "^_" or len(core) > _LONGEST_SCRIPT
        else:
            is_open = False
        if (needs_gap or is_open) and pieces[-1][-1:].isalnum() and text[0].isalnum():
            pieces.append(" ")
        pieces.append(text)
        needs_gap = is_open
    return _TYPED_FRACTION.sub(_level_fraction, "".join(pieces))


def _write(effect: Effect, text: str) -> str:
    if effect == "struck":
        return f"~~{text}~~"
    if effect == "note" and text.isalnum():
        return f"[{text}]"
    is_a_sign = not any(each.isalnum() or each in "+-−" for each in text)  # such as ® or †
    if effect == "equation" or is_a_sign or text[0] == "[" or len(text) > _LONGEST_SCRIPT:
        return text
    if effect == "lowered":
        return subscript(text)
    return text if text.lower() in _ENDINGS else superscript(text)


def _script(text: str, table: dict[int, int], sign: str) -> str:
    if not text.strip(_PLAIN):
        return text.translate(table)
    return sign + text if len(text) == 1 else f"{sign}({text})"


def _level_fraction(found: re.Match[str]) -> str:
    return f"{found[1]} {found[2].translate(_LEVEL)}".lstrip()
