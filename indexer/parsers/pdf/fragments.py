"""Joins spans that touch, and writes raised ones so that no value changes."""

import re
from collections.abc import Iterable
from dataclasses import replace

from indexer.parsers.pdf.geometry import CELL_GAP, Box, Cut, Fragment, rows_of

_SPACE, _WIDE_SPACE = 0.18, 0.45  # ems
_MOST_CUTS = 20
_LONGEST_MARK = 3  # characters
_WIDEST_FRACTION = 200  # points
_RAISED, _LOWERED, _FARTHEST = 0.2, 0.1, 0.75  # ems from the baseline
_SMALLER = 0.92
_UP, _DOWN, _END = "\1", "\2", "\3"  # enclose raised and lowered text until the page is joined
_SHIFTED = re.compile("([\1\2])([^\1-\3]{1,200}+)\3")
_FRACTION = re.compile("(?<![^\\W\\d])\1(\\d{1,3}+)\3[/⁄]?\2(\\d{1,3}+)\3")
_SLASHED = re.compile("\1(\\d{1,3}+)\3[/⁄](\\d{1,3}+)")
_NOTE = re.compile("\1?(\\d{1,3}+)[\3 .]")
_MARKS = re.compile(r"\d{1,3}+(?:[,–-] ?\d{1,3}+){0,20}+")
_BEFORE_A_NOTE = re.compile(r"(?:[^\W\d]{4}|[.,;:!?”’\"%])\Z")
_POWER_OF_TEN = re.compile(r"(?<![\d.,])10\Z")
_POWERS = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_INDEXES = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINALS = frozenset({"st", "nd", "rd", "th", "er", "re", "e", "ème", "o", "a"})


def join_spans(spans: list[Fragment], rules: list[Box], walls: list[Box]) -> list[Fragment]:
    """First in the order of drawing, then by place, for what was drawn out of turn."""
    rows = rows_of(_joined(_with_fractions(spans, rules, walls), walls))
    fragments = [each for row in rows for each in _joined(row, walls)]
    if shifted := [each for each in fragments if _END in each.text]:
        notes = _notes(fragments)
        for each in shifted:
            text = _SLASHED.sub(r" \1/\2", _FRACTION.sub(r" \1/\2", each.text))
            text = _SHIFTED.sub(lambda found: _written(found, notes), text)
            each.text = " ".join(re.sub("[\1-\3]", "", text).split())
    for each in fragments:
        each.text = each.text.strip()
    return fragments


def _with_fractions(spans: list[Fragment], rules: list[Box], walls: list[Box]) -> list[Fragment]:
    """Unlike an underline, a fraction's bar is level with the middle of the words beside it."""
    for bar in rules:
        if bar.right - bar.left > _WIDEST_FRACTION:
            continue
        near = [each for each in spans if abs(each.baseline - bar.top) < 1.3 * each.size]
        within = [each for each in near if bar.left - 1 < each.left and each.right < bar.right + 1]
        over = [each for each in within if 0 < bar.top - each.baseline < each.size]
        under = [each for each in within if each.baseline > bar.top]
        beside = [
            each
            for each in near
            if 0.15 < (each.baseline - bar.top) / each.size < 0.45
            and -1 < max(each.left - bar.right, bar.left - each.right) < CELL_GAP * each.size
        ]
        if over and under and beside and _is_a_bar(bar, within, walls):
            text = f" {_term(over)}/{_term(under)}"
            whole = replace(beside[0], text=text, left=bar.left, right=bar.right)
            parts = {*over, *under}
            spans = [whole if e is over[0] else e for e in spans if e is over[0] or e not in parts]
    return spans


def _is_a_bar(rule: Box, terms: list[Fragment], walls: list[Box]) -> bool:
    """A table's rule is longer than the text in its cells, or meets a wall."""
    width = max(each.right for each in terms) - min(each.left for each in terms)
    return rule.right - rule.left < width + terms[0].size / 2 and not any(
        rule.left - 2 < wall.left < rule.right + 2 and wall.top - 2 < rule.top < wall.bottom + 2
        for wall in walls
    )


def _term(spans: list[Fragment]) -> str:
    text = " ".join(each.text for each in join_spans(spans, [], []))
    return text if text.replace(".", "").isalnum() else f"({text})"


def _joined(spans: Iterable[Fragment], walls: list[Box]) -> list[Fragment]:
    joined: list[Fragment] = []
    for span in spans:
        if joined and _is_shadow(joined[-1], span):
            continue
        if joined and _touch(joined[-1], span, walls):
            _append(joined[-1], span)
        else:
            joined.append(span)
    return joined


def _is_shadow(first: Fragment, second: Fragment) -> bool:
    """Bold and shadows are made by drawing the same words again, a little to one side."""
    return (
        abs(second.left - first.left) < min(first.size, first.right - first.left) / 4
        and abs(second.baseline - first.baseline) < first.size / 4
        and first.text.strip() == second.text.strip()
    )


def _touch(first: Fragment, second: Fragment, walls: list[Box]) -> bool:
    size = max(first.size, second.size)
    if abs(first.baseline - second.baseline) > _FARTHEST * size:
        return False
    smaller = min(first.size, second.size)
    # A heading's wide space may be a whole gutter. A note's mark takes the space of its text.
    widest = CELL_GAP * (size if len(first.text.strip()) <= _LONGEST_MARK else smaller)
    if not -1.5 * size < second.left - first.right < widest or second.left < first.left:
        return False
    if size > 2.4 * smaller:  # an initial, which stands beside several lines
        return False
    y, margin = second.centre[1], size / 4
    return not any(
        first.right - margin < wall.left < second.left + margin and wall.top < y < wall.bottom
        for wall in walls
    )


def _append(first: Fragment, second: Fragment) -> None:
    size = max(first.size, second.size)
    text = second.text.lstrip()
    space = " " * (text != second.text or second.left - first.right > _SPACE * size)
    if second.left - first.right > _WIDE_SPACE * size and len(first.cuts) < _MOST_CUTS:
        first.cuts += (Cut(len(first.text.split()), first.right, second.left),)
    rise = (first.baseline - second.baseline) / size
    is_smaller = second.size < _SMALLER * first.size
    follows_a_digit = first.text[-1].isdigit() and not space
    if (rise > _RAISED and (is_smaller or follows_a_digit)) or (rise < -_LOWERED and is_smaller):
        mark = _UP if rise > 0 else _DOWN
        goes_on = first.text.endswith(_END) and first.text.rfind(mark) == max(
            first.text.rfind(_UP), first.text.rfind(_DOWN)
        )
        opening = first.text[:-1] + space if goes_on else first.text + space + mark
        first.text = opening + text + _END
    else:
        if first.size < _SMALLER * second.size and len(first.text) < 8:
            if rise < -_RAISED:
                first.text = _UP + first.text.strip() + _END
            first.baseline, first.size = second.baseline, second.size
        first.text += space + text
    first.right = max(first.right, second.right)


def _notes(fragments: list[Fragment]) -> set[str]:
    """The numbers of the page's footnotes: those that start a line, raised or in small print."""
    largest = max(each.size for each in fragments if _END in each.text)
    return {
        number[1]
        for each in fragments
        if (number := _NOTE.match(each.text.lstrip()))
        and (each.text.startswith(_UP) or each.size < _SMALLER * largest)
    }


def _written(shifted: re.Match[str], notes: set[str]) -> str:
    before = shifted.string[max(shifted.start() - 4, 0) : shifted.start()]
    text = shifted[2]
    if shifted[1] == _DOWN:
        return text.translate(_INDEXES) if text.isdigit() else text
    if _MARKS.fullmatch(text):
        if not before:
            return f"[{text}] "
        is_noted = text in notes and not _POWER_OF_TEN.search(before)
        if _BEFORE_A_NOTE.search(before) or (is_noted and not before[-1].isalpha()):
            return f"[{text}]"
    if text.lstrip("+-−–").isdecimal():
        return text.translate(_POWERS)
    if not any(map(str.isalnum, text)) or (text in _ORDINALS and before[-1:].isdigit()):
        return text
    return f"^{text}" if text.isalnum() or text[0] + text[-1] in ("()", "[]") else f"^({text})"
