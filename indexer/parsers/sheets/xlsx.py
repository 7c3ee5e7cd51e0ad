"""Reads XLSX in one pass.

openpyxl streams neither merged cells nor comments, and calamine has no number formats.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, XmlHandler, resolve
from indexer.parsers.sheets.number_formats import BUILT_IN, shown
from indexer.parsers.sheets.workbook import Merge, Sheet, written

_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
_TRUE = ("1", "true")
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
        part = dict(self._links("").values()).get("officeDocument", "xl/workbook.xml")
        self._elements = archive.elements(part)
        self._parts = self._links(part)
        self.is_1904 = self._is_set("workbookPr", "date1904")
        self.awaits_calculation = self._is_set("calcPr", "fullCalcOnLoad")
        by_kind = dict(self._parts.values())
        self.strings = [text for _, text in self._texts(by_kind.get("sharedStrings", ""), "si")]
        styles = _Styles()
        if "styles" in by_kind:
            archive.parse(by_kind["styles"], styles)
        self.codes = styles.codes

    def sheets(self) -> Iterator[Sheet]:
        for tag, attributes in self._elements:
            if tag == "sheet" and attributes.get("id"):  # a macro module has no part
                sheet = Sheet(attributes["name"], attributes.get("state", "visible") != "visible")
                _, part = self._parts[attributes["id"]]
                self._archive.parse(part, _Cells(self, sheet))
                self._read_attached(part, sheet)
                yield sheet

    def _read_attached(self, part: str, sheet: Sheet) -> None:
        for kind, target in sorted(self._links(part).values()):
            if kind in _LEFT_OUT:
                sheet.left_out.add(_LEFT_OUT[kind])
            elif kind == "drawing":
                sheet.text_boxes += [text for _, text in self._texts(target, "p") if text.strip()]
                kinds = dict(self._links(target).values())
                sheet.left_out.update(_LEFT_OUT[each] for each in kinds if each in _LEFT_OUT)
            elif kind in ("comments", "threadedComment"):  # a thread replaces its older stand-in
                threads: dict[tuple[int, int], list[str]] = {}
                for cell, text in self._texts(target, kind.removesuffix("s")):
                    threads.setdefault(_position(cell), []).append(text)
                sheet.comments |= {cell: " / ".join(texts) for cell, texts in threads.items()}

    def _is_set(self, element: str, name: str) -> bool:
        return any(tag == element and each.get(name) in _TRUE for tag, each in self._elements)

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the part of each relationship to something in the file, by its id."""
        folder, name = posixpath.split(part)
        links = {
            link["Id"]: (posixpath.basename(link["Type"]), resolve(link["Target"], part))
            for tag, link in self._archive.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
            if tag == "Relationship"
        }
        return {id_: link for id_, link in links.items() if link[1] in self._archive}

    def _texts(self, part: str, tag: str) -> list[tuple[str, str]]:
        texts = _Texts(tag)
        if part:
            self._archive.parse(part, texts)
        return texts.found


class _Styles(XmlHandler):
    def __init__(self) -> None:
        super().__init__()
        self._listed = BUILT_IN.copy()
        self.codes: dict[str, str] = {}  # by the style's position

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "numFmt" and self.path[-1] == "numFmts":
            self._listed[int(attributes["numFmtId"])] = attributes.get("formatCode", "")
        elif tag == "xf" and "cellXfs" in self.path:
            code = self._listed.get(int(attributes.get("numFmtId", 0)), "")
            self.codes[str(len(self.codes))] = code


class _RichText(XmlHandler):
    """Gathers the text of runs, without their phonetic guides."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._is_raised = False

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "r":
            self._is_raised = False
        elif tag == "vertAlign":
            self._is_raised = attributes.get("val") == "superscript"
        elif tag == "br":
            self._pieces.append("\n")

    def data(self, text: str) -> None:
        is_text = self.path[-1] == "t" or self.path[-2:] == ["threadedComment", "text"]
        if is_text and self.path[-2] != "rPh" and "Fallback" not in self.path:
            is_power = self._is_raised and text.lstrip("(+-−")[:1].isdigit()
            self._pieces.append(f"^{text}" if is_power else text)
            self._is_raised = False

    def take_text(self) -> str:
        text, self._pieces = "".join(self._pieces), []
        return _unescaped(text)


class _Texts(_RichText):
    """Lists the text of each element of one kind, after the cell that it refers to."""

    def __init__(self, tag: str) -> None:
        super().__init__()
        self._tag, self._cell = tag, ""
        self.found: list[tuple[str, str]] = []

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        super().enter(tag, attributes)
        if tag == self._tag:
            self._cell = attributes.get("ref", "")

    def leave(self, tag: str) -> None:
        if tag == self._tag:
            self.found.append((self._cell, self.take_text()))


class _Cells(_RichText):
    def __init__(self, workbook: _Workbook, sheet: Sheet) -> None:
        super().__init__()
        self._workbook, self._sheet = workbook, sheet
        self._row = self._column = 0
        self._cell: dict[str, str] = {}
        self._value = ""
        self._formula = ""
        self._unvalued: list[tuple[int, int, str]] = []
        self._zeros: list[tuple[int, int, str]] = []
        self._is_calculated = not workbook.awaits_calculation

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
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
        else:
            super().enter(tag, attributes)

    def data(self, text: str) -> None:
        if self.path[-1] == "v":
            self._value += text
        elif self.path[-1] == "f":
            self._formula += text
        else:
            super().data(text)

    def leave(self, tag: str) -> None:
        if tag == "c":
            text = self._shown() if self._value.strip() else self.take_text()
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
        return self.take_text() or _unescaped(self._value)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text) if "_x" in text else text


def _position(cell: str) -> tuple[int, int]:
    letters = cell.rstrip("0123456789")
    return int(cell[len(letters) :] or 0), _column_number(letters)


@cache
def _column_number(letters: str) -> int:
    places = enumerate(reversed(letters.upper()[:3]))
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in places)
