"""Finds the rows of a table that a query is about. Among many like rows, a model picks badly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from indexer.retrieval.lexical import stems
from indexer.retrieval.retriever import Excerpt, Hit
from indexer.text.blocks import cells_of, is_a_rule

_MOST_ROWS = 3
_LEAST_BYTES = 3  # of a cell that is not a number: "A" or "no" is in many a query by chance


class _Row(NamedTuple):
    hit: Hit  # of this row alone, under its header
    cells: list[str]


def several_hold_rows(hits: Sequence[Hit]) -> bool:
    return sum(map(_holds_rows, hits)) > 1


def _holds_rows(hit: Hit) -> bool:
    return any(_rows(hit))


def narrowed_to_rows(query: str, hits: Sequence[Hit]) -> list[Hit]:
    """Puts the few rows that have whole cells in the query in the place of all tables' windows."""
    matches: dict[tuple[str, tuple[int, int]], tuple[Hit, set[str]]] = {}
    for hit in hits:
        asked = _phrase(query, hit.language)
        for row in _rows(hit):
            cells = (_phrase(cell, hit.language) for cell in row.cells if _is_telling(cell))
            if found := {cell for cell in cells if cell.strip() and cell in asked}:
                matches.setdefault((hit.document, row.hit.span), (row.hit, found))
    best = [
        hit
        for hit, own in matches.values()
        if not any(_is_within(own, other) for _, other in matches.values())
    ]
    if not 0 < len(best) <= _MOST_ROWS:
        return list(hits)
    return best + [hit for hit in hits if not _holds_rows(hit)]


def _is_within(cells: set[str], others: set[str]) -> bool:
    """As "oak" is within "oak cleat", which the query therefore means."""
    return cells != others and all(any(cell in other for other in others) for cell in cells)


def _is_telling(cell: str) -> bool:
    return len(cell.encode()) >= _LEAST_BYTES or cell.isdigit()


def _phrase(text: str, language: str) -> str:
    return f" {' '.join(stems(text, language, pairs=False))} "


def _rows(hit: Hit) -> Iterator[_Row]:
    """Only whole ones, of tables whose first row names every column."""
    (start, end), index = hit.span, hit.index
    above = f"{heading}\n" if (heading := index.headings[hit.window]) else ""
    header, offset = "", start - len(hit.context)
    for line in (hit.context + index.text[start:end]).split("\n"):
        row, first = line.lstrip("\f"), offset + line.startswith("\f")
        offset += len(line) + 1
        if "|" not in row:
            header = ""
        elif not header:
            header = row
        elif first >= start and not is_a_rule(row):
            names, cells = cells_of(header), cells_of(row)
            if all(names) and len(cells) == len(names):
                excerpt = Excerpt(first, first + len(row), f"{above}{header}\n")
                yield _Row(replace(hit, excerpt=excerpt), cells)
