"""Puts a table's cells in their columns, and tells a table of data from a page's frame."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Literal

from indexer.parsers import markdown
from indexer.parsers.limits import check_characters, check_limit
from indexer.parsers.markup.writing.blocks import Block

MAX_CELLS = 5_000_000  # a table is held in memory until it ends
_EDGE_TOLERANCE = 50  # a cell may overlap the next column by this fraction of its width
_LONGEST_REPEATED = 200  # characters of a merged cell
_LONGEST_CELL = 2000  # characters; several paragraphs that are longer are a page, not a value
_AMOUNT = re.compile(r"^(?!(?:19|20)\d\d$)[^\w\n]{0,3}+\d")  # a year is a label


@dataclass(slots=True, eq=False)
class Cell:
    width: int = 1  # in any unit that the table's cells share
    height: int = 1
    joins: Literal["", "above", "left"] = ""  # some formats mark the cells that are merged away
    left: int = 0
    blocks: list[Block] = field(default_factory=list)

    @property
    def text(self) -> str:
        if len(self.blocks) == 1:
            return self.blocks[0].in_a_cell()
        return " ".join(block.in_a_cell() for block in self.blocks)


type Row = list[Cell]

_EMPTY = Cell()


def table_blocks(rows: list[Row]) -> Iterator[Block]:
    is_data = sum(sum(bool(cell.blocks) for cell in row) > 1 for row in rows) > 1

    def is_frame(row: Row) -> bool:
        return any(_holds_a_page(cell, is_data) for cell in row if cell.blocks)

    for frames, group in groupby(rows, is_frame):
        if frames:
            yield from (block for row in group for cell in row for block in cell.blocks)
        else:
            yield from _data_blocks(_grid(_place(list(group))))


def _holds_a_page(cell: Cell, is_data: bool) -> bool:
    first = cell.blocks[0]
    if len(cell.blocks) == 1 and first.kind not in ("table", "code"):
        return first.kind == "heading" and not is_data
    kinds = {block.kind for block in cell.blocks}
    return (
        bool(not is_data and kinds & {"heading", "table", "code"})
        or any(block.kind == "heading" and block.level == 1 for block in cell.blocks)
        or any(block.kind == "code" and block.text.count("\n") > 2 for block in cell.blocks)
        or len(cell.text) > _LONGEST_CELL
    )


def _place(rows: list[Row]) -> list[Row]:
    """Sets each cell's left edge. A merged cell is listed in every row that it covers."""
    placed: list[Row] = []
    hanging: list[tuple[Cell, int]] = []  # from rows above, each with its last row
    count = 0
    for index, row in enumerate(rows):
        hanging = [each for each in hanging if each[1] >= index]
        waiting = sorted((cell for cell, _ in hanging), key=lambda cell: -cell.left)
        above = {cell.left: cell for cell in placed[-1]} if placed else {}
        cells: Row = []
        edge = 0
        for cell in row:
            while waiting and waiting[-1].left <= edge:
                cells.append(waiting.pop())
                edge = max(edge, cells[-1].left + cells[-1].width)
            cell.left, cell.width = edge, max(cell.width, 1)
            edge += cell.width
            if cell.joins == "left" and cells and not cell.blocks:
                cells[-1].width = edge - cells[-1].left
            elif cell.joins == "above" and not cell.blocks:
                cells.append(above.get(cell.left, cell))
            else:
                cells.append(cell)
                if cell.height > 1:
                    hanging.append((cell, index + cell.height - 1))
        placed.append(cells + waiting[::-1])
        count += len(placed[-1])
        check_cells(count)
    return placed


def _grid(rows: list[Row]) -> list[Row]:
    """Gives every row a cell for each column. Rows and columns without text are left out."""
    rows = [row for row in rows if any(cell.blocks for cell in row)]
    edges = _column_edges(rows)
    check_cells(len(rows) * len(edges))
    grid = []
    for row in rows:
        if len(row) < len(edges):
            cells, row = row, [_EMPTY] * len(edges)
            for cell in cells:
                first = bisect_right(edges, cell.left) - 1
                right = cell.left + cell.width - cell.width // _EDGE_TOLERANCE
                end = max(bisect_left(edges, right), first + 1)
                row[first:end] = [cell] * (end - first)
        grid.append(row)
    used = [index for index in range(len(edges)) if any(row[index].blocks for row in grid)]
    return grid if len(used) == len(edges) else [[row[index] for index in used] for row in grid]


def _column_edges(rows: list[Row]) -> list[int]:
    """Edges that differ between rows are one, unless some row has a cell between them."""
    nearest_before: dict[int, int] = {}
    for row in rows:
        for before, cell in pairwise(row):
            if before.left > nearest_before.get(cell.left, -1):
                nearest_before[cell.left] = before.left
    edges = [0]
    passed: list[int] = []  # since the last column's edge
    for edge, nearest in sorted(nearest_before.items()):
        passed.append(edge)
        if nearest >= edges[-1]:
            middle = (edges[-1] + edge) / 2
            edges.append(next(each for each in passed if each > max(nearest, middle)))
            passed = []
    return edges


def _data_blocks(grid: list[Row]) -> Iterator[Block]:
    start = 0
    while start < len(grid) and grid[start][0] is grid[start][-1]:  # a title, or a lone column
        if not start or grid[start][0] is not grid[start - 1][0]:
            yield from grid[start][0].blocks
        start += 1
    if start == len(grid):
        return
    end = start + 1
    while end + 1 < len(grid) and _divides(grid[end - 1], grid[end]):
        end += 1
    columns = zip(*grid[start:end], strict=True)
    header = [" ".join(cell.text for cell in dict.fromkeys(column)) for column in columns]
    for column, (before, cell) in enumerate(pairwise(grid[start]), 1):
        if cell is before and end == start + 1 and _AMOUNT.match(header[column]):
            header[column] = ""  # the first row may be data
    check_characters(sum(map(len, header)))
    yield Block("table", "\n".join(markdown.table([header, *_body(grid[end:])])))


def _divides(upper: Row, lower: Row) -> bool:
    """Whether the lower row continues the header, by naming the columns of its merged cells."""
    merged = {cell for cell, next_ in pairwise(upper) if cell is next_ and cell.blocks}
    pairs = list(zip(upper, lower, strict=True))
    if not any(a in merged and a is b and x is not y for (a, x), (b, y) in pairwise(pairs)):
        return False
    if any(
        top not in merged and top is not below and top.blocks and below.blocks
        for top, below in pairs
    ):
        return False
    has_tall_cell = any(top is below and top.blocks for top, below in pairs)
    return has_tall_cell or all(
        any(map(str.isalpha, below.text)) for top, below in pairs if top in merged
    )


def _body(rows: list[Row]) -> Iterator[list[str]]:
    """As in a sheet, a merged cell stands once in each of its rows, so a row can be read alone."""
    seen: set[Cell] = set()  # of those that are written only once
    characters = 0
    for row in rows:
        texts = []
        for before, cell in pairwise([_EMPTY, *row]):
            text = "" if cell is before or cell in seen else cell.text
            if len(text) > _LONGEST_REPEATED or row[0] is row[-1]:
                seen.add(cell)
            texts.append(text)
        characters += sum(map(len, texts))
        check_characters(characters)
        yield texts


def check_cells(count: int) -> None:
    check_limit(count, MAX_CELLS, "cells in one table")
