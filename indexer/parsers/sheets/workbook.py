"""What every kind of workbook is read into, and how that is written as text."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from indexer.parsers import limits, markdown
from indexer.parsers.extracted import Extracted
from indexer.parsers.sheets.tables import MAX_CELLS, Row, paragraphs


class Merge(NamedTuple):
    row: int
    last_row: int
    column: int


@dataclass
class Sheet:
    """Only cells with text are held, so an empty range costs nothing. Rows count from 1."""

    name: str
    is_hidden: bool = False
    rows: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merges: list[Merge] = field(default_factory=list)
    comments: dict[tuple[int, int], str] = field(default_factory=dict)
    text_boxes: list[str] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)  # such as "pictures"
    warnings: list[str] = field(default_factory=list)

    def put(self, row: int, column: int, text: str) -> None:
        if text := text.strip():
            self.rows[row][column] = text


def written(sheets: Iterable[Sheet]) -> Extracted:
    blocks: list[str] = []
    warnings, characters = [], 0
    for sheet in sheets:
        if body := [*paragraphs(list(_rows(sheet))), *sheet.text_boxes]:
            blocks.append(markdown.sheet_heading(sheet.name))
            blocks += ["This sheet is hidden.", *body] if sheet.is_hidden else body
        characters += sum(map(len, body))
        limits.check_characters(characters)
        warnings += sheet.warnings
        if sheet.left_out:
            kinds = " and ".join(sorted(sheet.left_out))
            warnings.append(f"Sheet '{sheet.name}' has {kinds}, which were left out.")
    return Extracted("\n\n".join(blocks) + "\n", warnings)


def _rows(sheet: Sheet) -> Iterator[Row]:
    _repeat_merged_cells(sheet)
    for (row, column), comment in sheet.comments.items():
        sheet.put(row, column, f"{sheet.rows[row].get(column, '')} [Comment: {comment.strip()}]")
    used = sorted({column for cells in sheet.rows.values() for column in cells})
    limits.check_limit(len(sheet.rows) * len(used), MAX_CELLS, "cells in a sheet")
    for number, cells in sorted(sheet.rows.items()):
        yield Row(number, [cells.get(column, "") for column in used])


def _repeat_merged_cells(sheet: Sheet) -> None:
    """A cell that spans rows belongs to each, so that a row can be read alone."""
    numbers, characters = sorted(sheet.rows), 0
    for row, last_row, column in sheet.merges:
        if text := sheet.rows.get(row, {}).get(column):
            spanned = numbers[bisect_left(numbers, row + 1) : bisect_right(numbers, last_row)]
            characters += len(text) * len(spanned)
            limits.check_characters(characters)
            for number in spanned:
                sheet.rows[number].setdefault(column, text)
