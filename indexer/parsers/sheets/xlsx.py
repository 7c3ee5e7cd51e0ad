"""Reads XLSX in one pass.

openpyxl streams neither merged cells nor comments, and calamine has no number formats.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter
from xml.etree.ElementTree import Element

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, XmlHandler, linked
from indexer.parsers.markup.events import Attributes, attribute, integer
from indexer.parsers.markup.writing.inline import Effect, join
from indexer.parsers.sheets.number_formats import BUILT_IN, shown
from indexer.parsers.sheets.workbook import Merge, Sheet, written

_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
_TRUE = ("1", "true")
_EFFECTS: dict[str, Effect] = {"superscript": "raised", "subscript": "lowered"}
_LEFT_OUT = {
    "chart": "charts", "chartEx": "charts", "diagramData": "diagrams", "image": "pictures",
    "oleObject": "embedded objects", "package": "embedded objects",
}  # fmt: skip
_NO_VALUES = (
    "Sheet '{}' has formulas with no stored value ({:,}), which are shown as formulas. "
    "Open and save the file in a spreadsheet program to work them out."
)


def parse(file: File) -> Extracted:
    return written(_Workbook(Archive(file.data)).sheets())


class _Workbook:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        part = linked(archive.links(""), "officeDocument") or "xl/workbook.xml"
        self._root, self._links = archive.tree(part), archive.links(part)
        self.is_1904 = attribute(self._root, "workbookPr", "date1904") in _TRUE
        self.awaits_calculation = attribute(self._root, "calcPr", "fullCalcOnLoad") in _TRUE
        self.strings = [text for _, text in self._texts(linked(self._links, "sharedStrings"), "si")]
        self.codes = _format_codes(archive.tree(linked(self._links, "styles")))

    def sheets(self) -> Iterator[Sheet]:
        for entry in self._root.iter("sheet"):
            if link := entry.get("r:id"):  # a macro module has none
                sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
                self._archive.parse(self._links[link].part, _Cells(self, sheet))
                self._read_attached(self._links[link].part, sheet)
                yield sheet

    def _read_attached(self, part: str, sheet: Sheet) -> None:
        for kind, target in sorted(self._archive.links(part).values()):
            if kind in _LEFT_OUT:
                sheet.left_out.add(_LEFT_OUT[kind])
            elif kind == "drawing":
                sheet.text_boxes += [text for _, text in self._texts(target, "p") if text.strip()]
                kinds = (link.kind for link in self._archive.links(target).values())
                sheet.left_out.update(_LEFT_OUT[each] for each in kinds if each in _LEFT_OUT)
            elif kind in ("comments", "threadedComment"):  # a thread replaces its older stand-in
                threads: dict[tuple[int, int], list[str]] = {}
                for cell, text in self._texts(target, kind.removesuffix("s")):
                    threads.setdefault(_position(cell), []).append(text)
                sheet.comments |= {cell: " / ".join(texts) for cell, texts in threads.items()}

    def _texts(self, part: str, tag: str) -> list[tuple[str, str]]:
        texts = _Texts(tag)
        if part in self._archive:
            self._archive.parse(part, texts)
        return texts.found


def _format_codes(styles: Element) -> dict[str, str]:
    """By the position of each cell style."""
    codes = BUILT_IN | {
        integer(each.get("numFmtId")): each.get("formatCode", "")
        for each in styles.iterfind("numFmts/numFmt")
    }
    cell_styles = enumerate(styles.iterfind("cellXfs//xf"))
    return {str(at): codes.get(integer(each.get("numFmtId")), "") for at, each in cell_styles}


def _rich_text(element: Element) -> str:
    if len(element) == 1 and element[0].tag == "t":  # most strings, so they skip the slow way
        return _unescaped(element[0].text or "")
    runs = groupby(_runs(element, ""), key=itemgetter(0))
    return _unescaped(join([(effect, "".join(text for _, text in each)) for effect, each in runs]))


def _runs(element: Element, effect: Effect) -> Iterator[tuple[Effect, str]]:
    if element.tag == "br":
        yield "", "\n"
    elif element.tag in ("t", "text") and not len(element) and element.text:
        yield effect, element.text
    elif element.tag != "rPh":  # a phonetic guide
        for child in element:
            yield from _runs(child, _EFFECTS.get(attribute(element, "rPr/vertAlign"), ""))


class _Texts(XmlHandler):
    """Lists the text of each element of one kind, after the cell that it refers to."""

    def __init__(self, tag: str) -> None:
        super().__init__()
        self._tag = tag
        self.found: list[tuple[str, str]] = []

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag == self._tag:
            self.capture(lambda each: self.found.append((each.get("ref", ""), _rich_text(each))))
        elif tag == "Fallback":
            self.skip()


class _Cells(XmlHandler):
    def __init__(self, workbook: _Workbook, sheet: Sheet) -> None:
        super().__init__()
        self._workbook, self._sheet = workbook, sheet
        self._row = self._column = 0
        self._cell: Attributes = {}
        self._value = ""
        self._formula = ""
        self._unvalued: list[tuple[int, int, str]] = []
        self._zeros: list[tuple[int, int, str]] = []
        self._is_calculated = not workbook.awaits_calculation

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag == "c":
            self._cell, self._value, self._formula = attributes, "", ""
            cell = attributes.get("r")
            self._row, self._column = _position(cell) if cell else (self._row, self._column + 1)
        elif tag == "row" and self.path[-1] == "sheetData":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "f":
            self._formula = "="
        elif tag == "mergeCell":
            first, _, last = attributes["ref"].partition(":")
            row, column = _position(first)
            self._sheet.merges.append(Merge(row, _position(last or first)[0], column))
        elif tag == "is":
            self.capture(self._take_inline_string)

    def _take_inline_string(self, string: Element) -> None:
        self._cell, self._value = {"t": "inlineStr"}, _rich_text(string)

    def text(self, text: str) -> None:
        if self.path[-1] == "v":
            self._value += text
        elif self.path[-1] == "f":
            self._formula += text

    def leave(self, tag: str) -> None:
        if tag == "c":
            text = self._shown() if self._value.strip() else ""
            self._sheet.put(self._row, self._column, text)
            if self._formula:
                self._note_formula(text)
        elif tag == "sheetData":
            # Some writers store 0 for every formula, and ask that all be worked out on opening.
            unvalued = self._unvalued + ([] if self._is_calculated else self._zeros)
            for row, column, formula in unvalued:
                self._sheet.put(row, column, formula)
            if unvalued:
                self._sheet.warnings.append(_NO_VALUES.format(self._sheet.name, len(unvalued)))

    def _note_formula(self, text: str) -> None:
        if not text and self._cell.get("t") != "str":
            self._unvalued.append((self._row, self._column, self._formula))
        elif self._value != "0":
            self._is_calculated = True
        elif not self._is_calculated:
            self._zeros.append((self._row, self._column, self._formula))

    def _shown(self) -> str:
        match self._cell.get("t", "n"):
            case "s":
                return self._workbook.strings[int(self._value)]
            case "n":
                code = self._workbook.codes.get(self._cell.get("s", "0"), "")
                if not code and self._value.isdigit():  # may have more digits than a float
                    return self._value
                return shown(float(self._value), code, self._workbook.is_1904)
            case "b":
                return "TRUE" if self._value in _TRUE else "FALSE"
            case "d":
                return self._value.removesuffix("T00:00:00").replace("T", " ")
            case "str":
                return _unescaped(self._value)
        return self._value


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text


def _position(cell: str) -> tuple[int, int]:
    letters = cell.rstrip("0123456789")
    return int(cell[len(letters) :] or 0), _column_number(letters)


@cache
def _column_number(letters: str) -> int:
    places = enumerate(reversed(letters.upper()[:3]))
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in places)
