"""Lays out headings, paragraphs, list items and table rows as text."""

import io
from typing import Literal, NamedTuple

from indexer.parsers.limits import check_characters, check_limit

_Kind = Literal["paragraph", "heading", "item", "row"]
_MAX_NESTED_TABLES = 100
_MAX_ROW_PIECES = 1_000_000  # a row is held in memory until it ends


class _Block(NamedTuple):
    kind: _Kind
    marker: str
    text: str


def heading_marker(level: int) -> str:
    return "#" * min(level, 6) + " "


class Layout:
    def __init__(self) -> None:
        self._output = io.StringIO()
        self._last_kind: _Kind | None = None
        self._pending = io.StringIO()
        self._kind: _Kind = "paragraph"
        self._marker = ""
        self._open_rows: list[list[list[_Block]]] = []  # nested rows, their cells, their blocks
        self._row_pieces = 0
        self._characters = 0

    def write(self, text: str) -> None:
        self._characters += self._pending.write(text)
        check_characters(self._characters)

    def mark_heading(self, level: int) -> None:
        self._kind, self._marker = "heading", heading_marker(level)

    def mark_item(self) -> None:
        self._kind, self._marker = "item", "- "

    def unmark(self) -> None:
        self._kind, self._marker = "paragraph", ""

    def end_block(self, *, keep_spaces: bool = False) -> None:
        """An empty block hands its mark on, so that <li><p>text is still an item."""
        if not self._pending.tell():
            return
        text, self._pending = self._pending.getvalue(), io.StringIO()
        if text.isspace():
            return
        if self._kind == "heading":
            text = _one_line(text)
        elif keep_spaces:
            text = text.rstrip().lstrip("\n")
        else:
            lines = "\n".join(map(_one_line, text.strip().split("\n")))
            text = "\n\n".join(filter(None, (part.strip() for part in lines.split("\n\n"))))
        self._add(_Block(self._kind, self._marker, text.replace("\f", " ")))  # \f means a page
        self.unmark()

    def start_row(self) -> None:
        self.end_block()
        if not self._open_rows:
            self._row_pieces = 0
        self._open_rows.append([])
        check_limit(len(self._open_rows), _MAX_NESTED_TABLES, "nested tables")

    def start_cell(self) -> None:
        self.end_block()
        if self._open_rows:
            self._count_row_piece()
            self._open_rows[-1].append([])

    def end_row(self) -> None:
        self.end_block()
        cells = self._open_rows.pop()
        if any(map(_holds_sections, cells)):
            for cell in cells:
                for block in cell:
                    self._add(block)
        elif any(cells):
            texts = (_one_line(" ".join(block.text for block in cell)) for cell in cells)
            self._add(_Block("row", "", " | ".join(texts).strip()))

    def end_table(self) -> None:
        self.end_block()
        if not self._open_rows and self._last_kind:
            self._last_kind = "paragraph"  # sets the next table apart

    def finish(self) -> str:
        self.end_block()
        while self._open_rows:
            self.end_row()
        return self._output.getvalue() + "\n" if self._last_kind else ""

    def _count_row_piece(self) -> None:
        self._row_pieces += 1
        check_limit(self._row_pieces, _MAX_ROW_PIECES, "cells and paragraphs in one table row")

    def _add(self, block: _Block) -> None:
        if self._open_rows and self._open_rows[-1]:
            self._count_row_piece()
            self._open_rows[-1][-1].append(block)
            return
        if self._last_kind:
            continues = block.kind == self._last_kind and block.kind in ("item", "row")
            self._output.write("\n" if continues else "\n\n")
        self._output.write(block.marker + block.text)
        self._last_kind = block.kind
        check_characters(self._output.tell())


def _holds_sections(cell: list[_Block]) -> bool:
    """Tables also frame whole pages, which must not become one line."""
    return len(cell) > 1 and any(block.kind in ("heading", "row") for block in cell)


def _one_line(text: str) -> str:
    return " ".join(text.split())
