"""Reads OpenDocument spreadsheets, which store each cell's text as it is shown."""

from indexer.parsers import limits
from indexer.parsers.extracted import ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, XmlHandler
from indexer.parsers.markup.events import Attributes
from indexer.parsers.markup.writing.inline import superscript
from indexer.parsers.sheets.tables import MAX_CELLS
from indexer.parsers.sheets.workbook import Merge, Sheet, written

_CELLS = ("table-cell", "covered-table-cell")
_VALUES = ("string-value", "date-value", "time-value", "boolean-value", "value", "formula")
_LEFT_OUT = {"image": "pictures", "object": "charts or embedded objects"}


def parse(file: File) -> Extracted:
    archive, content = Archive(file.data), _Content()
    if archive.tree("META-INF/manifest.xml").find(".//encryption-data") is not None:
        raise Unreadable(ENCRYPTED)
    archive.parse("content.xml", content)
    return written(content.sheets)


class _Content(XmlHandler):
    def __init__(self) -> None:
        super().__init__()
        self.sheets: list[Sheet] = []
        self._sheet = Sheet("")
        self._row = self._column = self._repeats = self._cell_count = 0
        self._cell: Attributes = {}
        self._pieces: list[str] = []
        self._paragraphs: list[str] = []
        self._style = ""
        self._hidden_styles: set[str] = set()
        self._raised_styles: set[str] = set()

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag in _CELLS:
            self._cell, self._paragraphs = attributes, []
        elif tag == "table-row":
            self._column, self._repeats = 0, int(attributes.get("number-rows-repeated", 1))
        elif tag == "table":
            is_hidden = attributes.get("style-name") in self._hidden_styles
            self._sheet, self._row = Sheet(attributes.get("name", ""), is_hidden), 1
            if self.path[-1] == "spreadsheet":  # and not the cache of a link
                self.sheets.append(self._sheet)
        elif tag in ("s", "tab", "line-break"):
            self._pieces.append(" ")
        elif tag == "span" and attributes.get("style-name") in self._raised_styles:
            self.capture(lambda span: self._pieces.append(superscript("".join(span.itertext()))))
        elif tag in _LEFT_OUT:
            self._sheet.left_out.add(_LEFT_OUT[tag])
        elif tag == "style":
            self._style = attributes.get("name", "")
        elif tag == "table-properties" and attributes.get("display") == "false":
            self._hidden_styles.add(self._style)
        elif attributes.get("text-position", "0").startswith(("super", *"123456789")):
            self._raised_styles.add(self._style)

    def text(self, text: str) -> None:
        if "p" in self.path:
            self._pieces.append(text)

    def leave(self, tag: str) -> None:
        if tag == "p":
            self._end_paragraph()
        elif tag in _CELLS:
            self._end_cell()
        elif tag == "table-row":
            self._row += self._repeats

    def _end_paragraph(self) -> None:
        text, self._pieces = "".join(self._pieces), []
        if self.path[-1] in _CELLS:
            self._paragraphs.append(text)
        elif "annotation" in self.path:
            cell = (self._row, self._column)
            self._sheet.comments[cell] = f"{self._sheet.comments.get(cell, '')} {text}"
        elif text.strip():
            self._sheet.text_boxes.append(text)

    def _end_cell(self) -> None:
        cell, first = self._cell, self._column
        self._column += int(cell.get("number-columns-repeated", 1))
        text = " ".join(self._paragraphs)
        if not self._paragraphs:
            text = next((cell[name] for name in _VALUES if name in cell), "")
        if not text.strip():
            return
        self._cell_count += self._repeats * (self._column - first)
        limits.check_limit(self._cell_count, MAX_CELLS, "cells")
        for row in range(self._row, self._row + self._repeats):
            for column in range(first, self._column):
                self._sheet.put(row, column, text)
        if (rows := int(cell.get("number-rows-spanned", 1))) > 1:
            self._sheet.merges.append(Merge(self._row, self._row + rows - 1, first))
