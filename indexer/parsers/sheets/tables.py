"""Finds the titles, headers and tables among a sheet's rows.

It looks only at the cells' text, so that a table reads the same from a workbook and from CSV.
"""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

from indexer.parsers import limits, markdown

MAX_CELLS = limits.MAX_CHARACTERS // 5  # each is written with three characters more

_VALUE = re.compile(
    r"^(?:[^\w\n]{0,4}+(?:[A-Z]{3} )?\d[^A-Za-z]{0,40}+(?:[A-Za-z]{1,3}+(?![\w ])|$|\[|T\d)"
    r"|\d\d?[- ][A-Za-z]{3,9}+[- ]\d|[-–?=#]|(?i:n/?a|tb[acd]|none|null|unknown|true|false)$)"
)
_YEAR = re.compile(r"^(?:19|20)\d\d$")
_MOST_TITLE_ROWS = 30
_MOST_HEADER_ROWS = 3


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def paragraphs(rows: Sequence[Row]) -> Iterator[str]:
    rows = [row for row in rows if any(row.cells)]
    for region in _regions(rows):
        start, end = _header_position(region), _notes_position(region)
        if end - start <= 1 and len(rows) > 1:  # a header needs rows under it
            yield _lines(region)
            continue
        parts = _lines(region[:start]), _table(region[start:end]), _lines(region[end:])
        yield from filter(None, parts)


def _regions(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty row ends a table only if another header follows it."""
    start = width = 0
    for index, (above, row) in enumerate(pairwise(rows), 1):
        if any(above.cells[max(width, 1) :]) and len(filled := above.filled) > 1:
            width = filled[-1] + 1
        is_after_gap = row.number > above.number + 1
        if is_after_gap and width and _opens_table(rows[index : index + 6], width):
            yield rows[start:index]
            start, width = index, 0
    if rows:
        yield rows[start:]


def _opens_table(rows: list[Row], width_above: int) -> bool:
    titles = next((index for index, row in enumerate(rows) if len(row.filled) > 1), len(rows))
    if titles + 2 > len(rows):
        return False
    header, below = rows[titles : titles + 2]
    if below.number > header.number + 1 or not _is_labels(header):
        return False
    if _groups_columns(rows[titles:]):
        return True
    names = [header.cells[column] for column in header.filled]
    if len(set(names)) < len(names) or not set(below.filled[1:]) <= set(header.filled):
        return False
    width = header.filled[-1] + 1
    return _has_values(below) or width > width_above or (titles > 0 and width != width_above)


def _has_values(row: Row) -> bool:
    return any(map(_VALUE.match, row.cells))


def _is_labels(row: Row) -> bool:
    values = [cell for cell in row.cells if _VALUE.match(cell)]
    if len(values) < 2 or not all(map(_YEAR.match, values)):
        return not values
    return all(abs(int(left) - int(right)) == 1 for left, right in pairwise(values))


def _groups_columns(rows: Sequence[Row]) -> bool:
    """Whether the first row holds labels that each span several of the second row's.

    Empty cells do not show it, since a row of data has them too.
    """
    if len(rows) < 3 or rows[1].number > rows[0].number + 1:
        return False
    upper, lower, below = rows[:3]
    filled = upper.filled
    spanned = [column for column in lower.filled if column > filled[0] and not upper.at(column)]
    spans = [(filled[bisect(filled, column) - 1], column) for column in spanned]
    is_stacked = any(lower.at(column) in ("", upper.at(column)) for column in filled)

    def names_a_value(column: int) -> bool:
        name, value = lower.at(column), below.at(column)
        return bool(name and _VALUE.match(value)) and not (_YEAR.match(name) and _YEAR.match(value))

    return (
        len(filled) > 1
        and bool(spans)
        and (is_stacked or filled[-1] >= len(filled))  # a label and its value stand side by side
        and all(_YEAR.match(name) or not _VALUE.match(name) for name in lower.cells)
        and all(lower.at(first) != upper.at(first) for first, _ in spans)
        and (
            any(all(map(names_a_value, span)) for span in spans)
            or any(lower.at(column) == upper.at(column) for column in filled)  # merged downwards
            or len({tuple(map(lower.at, span)) for span in spans}) < len(spans)  # groups alike
        )
    )


def _header_position(rows: list[Row]) -> int:
    """The header is the first row of several cells, unless a fuller row of labels follows it."""
    sample = rows[: 2 * _MOST_TITLE_ROWS]
    wide = [filled for row in sample if len(filled := row.filled) > 1]
    if not wide:
        return 0
    left, right = min(each[0] for each in wide), median_high(each[-1] for each in wide)
    usual = median_high(len(set(each) - {left}) for each in wide)  # the corner may be empty
    passed: list[int] = []
    for index, row in enumerate(sample):
        filled = row.filled
        under = sample[index + 1].filled if index + 1 < len(sample) else []
        names_last_column = filled == [right] and (
            right == left + 1 or under == [*range(left, right)]
        )
        if len(filled) == 1 and not names_last_column:
            continue
        if _groups_columns(rows[index : index + 3]):
            return index
        if filled[-1] >= right and len(set(filled) - {left}) >= usual:
            is_wider = all(rows[each].filled[-1] < right for each in passed)
            is_over_values = any(map(_has_values, rows[index + 1 : index + 2]))
            is_header = not passed or (_is_labels(row) and (is_wider or is_over_values))
            return index if is_header else passed[0]
        if not _is_labels(row) and filled[-1] >= right:
            return passed[0] if passed else index
        passed.append(index)
    return 0


def _notes_position(rows: list[Row]) -> int:
    """Notes are single cells, set off from the table's end by an empty row."""
    end = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        if len(rows[index].filled) > 1:
            break
        is_set_off = rows[index].number > rows[index - 1].number + 1
        if is_set_off and not _has_values(rows[index]):
            end = index
    else:
        return len(rows)  # a list, in one column
    return end


def _lines(rows: list[Row]) -> str:
    lines = (", ".join(filter(None, row.cells)).replace(":, ", ": ") for row in rows)
    return "\n".join(map(markdown.one_line, lines))


def _table(rows: list[Row]) -> str:
    depth = 1
    while depth < _MOST_HEADER_ROWS and _groups_columns(rows[depth - 1 : depth + 2]):
        depth += 1
    width = max(len(row.cells) for row in rows)
    limits.check_limit(len(rows) * width, MAX_CELLS, "cells in a table")
    header = _joined([row.cells + [""] * (width - len(row.cells)) for row in rows[:depth]])
    cells = [header, *(row.cells for row in rows[depth:])]
    columns = [column for column in zip_longest(*cells, fillvalue="") if any(column)]
    numbers = [row.number for row in rows[depth - 1 :]]
    return "\n".join(markdown.table(zip(*columns, strict=True), numbers))


def _joined(header: list[list[str]]) -> list[str]:
    """Gives each column its own label, after those of the groups that it is in."""
    names = []
    labels = [""] * len(header)
    for column in zip(*header, strict=True):
        top = next((level for level, label in enumerate(column) if label), 0)
        labels[top:] = column[top:]
        names.append(" ".join(dict.fromkeys(filter(None, labels))))
    return names
