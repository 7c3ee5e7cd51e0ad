"""Finds columns of text by their place on the page, and tells them from a table's columns."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from indexer.parsers.pdf.direction import is_right_to_left, logical
from indexer.parsers.pdf.geometry import (
    CELL_GAP,
    UNORDERED,
    Box,
    Fragment,
    Interval,
    Row,
    main_of,
    rows_of,
    step_between,
)
from indexer.parsers.pdf.tables import is_number
from indexer.parsers.pdf.wrapping import UNSPACED

_PUNCTUATION = re.compile("[.,;!?。，、،](?!\\d)")
_UNFINISHED = re.compile(r"(?:[,-]| [a-z]{1,3}+)\Z")  # short words mostly lead to others
_APART = 3  # ems from baseline to baseline: a line this far from the columns is not in them
_SHORT = 8  # lines
_DEEPEST = 12


class _Gutter(NamedTuple):
    x: float
    start: int  # the rows that it runs through
    end: int


def regions(rows: list[Row], rules: list[Box], depth: int = 0) -> Iterator[list[Row]]:
    """Splits a page into parts that each read from the top down, in the order of reading."""
    found = sorted(_gutters(rows, rules), key=lambda each: each.start - each.end)
    for x, start, end in found if depth < _DEEPEST else []:
        start, end = _trimmed(rows, start, end)
        inside = [each for row in rows[start:end] for each in row]
        left = rows_of(each for each in inside if each.left < x)
        right = rows_of(each for each in inside if each.left >= x)
        if left and right and _are_columns(left, right, _is_boxed(rows[start:end], x, rules)):
            if is_right_to_left("".join(each.text for each in inside)):
                left, right = right, left
            for part in filter(None, (rows[:start], left, right, rows[end:])):
                yield from regions(part, rules, depth + 1)
            return
    if rows:
        yield rows


def _gutters(rows: list[Row], rules: list[Box]) -> Iterator[_Gutter]:
    """Strips of white space with text on both sides, each as tall as it can be."""
    passed: list[list[float]] = [[] for _ in rows]
    heights = [rule.top for rule in rules]

    def extend(gap: Interval, index: int, step: int, least: float) -> tuple[Interval, int]:
        while 0 <= index + step < len(rows):
            narrowed = _narrowed(gap, rows[index + step])
            upper, lower = sorted((rows[index][0].baseline, rows[index + step][0].baseline))
            between = rules[bisect_left(heights, upper) : bisect_left(heights, lower)]
            if narrowed[1] - narrowed[0] < least or any(
                rule.left < gap[0] and rule.right > gap[1] for rule in between
            ):
                break
            gap, index = narrowed, index + step
        return gap, index

    for index, (row, below) in enumerate(pairwise(rows)):
        # Two rows at a time, since the lines of columns need not stand level.
        first, *others = sorted(row + below, key=lambda each: each.left)
        edge = first.right
        for each in others:
            least = CELL_GAP * min(each.size, first.size)
            if each.left - edge >= least and not any(edge < x < each.left for x in passed[index]):
                gap, last = extend((edge, each.left), index, 1, least)
                gap, start = extend(gap, index, -1, least)
                for at in range(start, last + 1):
                    passed[at].append(sum(gap) / 2)
                if last > start:
                    yield _Gutter(sum(gap) / 2, start, last + 1)
            edge = max(edge, each.right)


def _narrowed(gap: Interval, row: Row) -> Interval:
    """The part of the gap that the row leaves free: the one at its right end, if there is one."""
    start, end = gap
    for each in row:
        if each.left >= end:
            break
        if each.right > start:
            if each.right < end - CELL_GAP * each.size:
                start = each.right
            else:
                end = each.left
    return start, end


def _trimmed(rows: list[Row], start: int, end: int) -> tuple[int, int]:
    """Leaves out a title above the columns, and the heading of what follows them."""
    if end - start > 2 and step_between(rows[start], rows[start + 1]) > _APART:
        start += 1
    if end - start > 2:
        above = step_between(rows[end - 2], rows[end - 1])
        below = step_between(rows[end - 1], rows[end]) if end < len(rows) else _APART
        if above > min(_APART, 1.2 * below):
            end -= 1
    return start, end


def _is_boxed(rows: list[Row], x: float, rules: list[Box]) -> bool:
    """A few lines between two rules are a row of a table."""
    first, last = rows[0][0], rows[-1][0]
    heights = [rule.top for rule in rules if rule.left < x < rule.right]
    return (
        len(rows) < _SHORT
        and any(0 < first.baseline - y < 2 * first.size for y in heights)
        and any(0 < y - last.baseline < 2 * last.size for y in heights)
    )


def _are_columns(left: list[Row], right: list[Row], is_boxed: bool) -> bool:
    if is_boxed:
        return False
    inner = [row[-1] for row in left], [row[0] for row in right]
    flowing = [_flows(side) for side in inner]
    turns = _turns_in_drawing(left, right)
    if _are_cells(turns):
        return False
    if all(flowing):
        return True
    is_level = _share_level(*inner) > 0.8
    if any(each.is_value for side in inner for each in side):
        return False
    if sum(is_number(each.text) for each in inner[1]) * 2 > len(inner[1]):
        return False  # the labels of a table's rows can wrap like text
    if any(flowing):
        other = inner[flowing[0]]
        if sum(each.text.endswith(":") or len(each.text) < 6 for each in other) * 2 > len(other):
            return False  # labels or numbers in the margin
        return len(turns) == 2 or not is_level or (flowing[0] and _is_tail(*inner))
    if len(turns) != 2 or min(len(left), len(right)) < 2:
        return any(each.table for side in inner for each in side)
    return not is_level or all(map(_is_wordy, inner))


def _flows(lines: list[Fragment]) -> bool:
    """Whether sentences run on from line to line."""
    lines = [each for each in lines if not each.table]
    if len(lines) < 2:
        return False
    long = 0.65 * sorted(each.right - each.left for each in lines)[len(lines) * 4 // 5]
    least_words = 3 if len(lines) >= _SHORT else 4
    wraps = 0
    for line, following in pairwise(lines):
        if line.right - line.left < long or following.baseline - line.baseline > 2.5 * line.size:
            continue
        if line.text.count(" ") + 1 + len(UNSPACED.findall(line.text)) / 2 >= least_words:
            start = logical(following.text)[0]
            wraps += (start.isalnum() and not start.isupper()) or bool(
                _UNFINISHED.search(line.text[-5:])
            )
    if wraps < min(0.3 * (len(lines) - 1), _SHORT):
        return False
    text = " ".join(each.text for each in lines)
    is_prose = bool(_PUNCTUATION.search(text)) or text.count(" ") >= 6 * len(lines)
    return is_prose and sum(map(str.isalpha, text)) * 2 > len(text)


def _is_tail(full: list[Fragment], rest: list[Fragment]) -> bool:
    """The last column may hold only the few lines that were left over."""
    return len(rest) < 3 < len(full) and abs(rest[0].baseline - full[0].baseline) < full[0].size


def _is_wordy(lines: list[Fragment]) -> bool:
    lengths = [sum(map(str.isalpha, each.text)) for each in lines]
    labels = sum(each.text.endswith(":") for each in lines)
    return labels * 2 < len(lines) and median(lengths) >= (8 if len(lines) > 3 * _SHORT else 16)


def _share_level(left: list[Fragment], right: list[Fragment]) -> float:
    fewer, more = sorted((left, right), key=len)
    heights = {round(each.baseline / 2) + near for each in more for near in (-1, 0, 1)}
    return sum(round(each.baseline / 2) in heights for each in fewer) / len(fewer)


def _turns_in_drawing(left: list[Row], right: list[Row]) -> list[list[Fragment]]:
    """The runs of lines that were drawn on one side before the file went to the other."""
    lines = [(main_of(row), side) for side, rows in enumerate((left, right)) for row in rows]
    drawn = sorted(
        (each for each in lines if each[0].order != UNORDERED), key=lambda each: each[0].order
    )
    return [[line for line, _ in run] for _, run in groupby(drawn, lambda each: each[1])]


def _is_stacked(lines: list[Fragment]) -> bool:
    return any(one.left < other.right and other.left < one.right for one, other in pairwise(lines))


def _are_cells(turns: list[list[Fragment]]) -> bool:
    """A table with wrapped text is drawn a few lines at a time, each side starting level."""
    pairs = list(zip(turns[::2], turns[1::2], strict=False))
    level = sum(
        one[0].baseline <= other[-1].baseline + 1 and other[0].baseline <= one[-1].baseline + 1
        for one, other in pairs
    )
    wrapped = sum(_is_stacked(one) or _is_stacked(other) for one, other in pairs)
    return (
        level >= max(2, 0.7 * len(pairs))
        and wrapped >= max(2, len(pairs) / 2)
        and max(map(len, turns)) <= 2 * _SHORT
    )
