"""Reads a Word document's body and notes, with its tracked changes accepted."""

import posixpath
import re
from collections import ChainMap

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, XmlHandler, resolve
from indexer.parsers.markup.layout import Layout

# Fallback repeats a text box for older programs, and a ...Change holds the former formatting.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPrChange", "rPrChange", "rt"}
_CHARACTERS = {"br": "\n", "cr": "\n", "noBreakHyphen": "-", "ptab": " ", "tab": " "}
_PROPERTIES = {"basedOn", "name", "numId", "outlineLvl", "pStyle"}
_HEADING_NAME = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_BODY_OUTLINE_LEVEL = 9
_MAX_STYLE_ANCESTORS = 20  # a damaged file's styles can form a loop

_Properties = dict[str, str]


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    main_part = _related_parts(archive, "")["officeDocument"]
    related = _related_parts(archive, main_part)
    handler = _Handler(_read_styles(archive, related.get("styles", "")))
    archive.parse(main_part, handler)
    for notes in ("footnotes", "endnotes"):
        if notes in related:
            archive.parse(related[notes], handler)
    return Extracted(handler.layout.finish(), [])


def _related_parts(archive: Archive, part: str) -> dict[str, str]:
    folder, name = posixpath.split(part)
    return {
        posixpath.basename(attributes["Type"]): resolve(attributes["Target"], part)
        for tag, attributes in archive.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
        if tag == "Relationship"
    }


def _read_styles(archive: Archive, part: str) -> dict[str, _Properties]:
    """Gives each style's properties, the inherited ones included."""
    own: dict[str, _Properties] = {}
    style: _Properties = {}
    for tag, attributes in archive.elements(part):
        if tag == "style":
            style = own[attributes.get("styleId", "")] = {}
        elif tag in _PROPERTIES:
            value = style[tag] = attributes.get("val", "")
            # Ids are translated, but the names of built-in styles are always English.
            if tag == "name" and (heading := _HEADING_NAME.fullmatch(value)):
                style["outlineLvl"] = str(int(heading[1] or 1) - 1)

    def inherit(style: _Properties) -> _Properties:
        lineage = [style]
        while lineage[-1].get("basedOn") in own and len(lineage) < _MAX_STYLE_ANCESTORS:
            lineage.append(own[lineage[-1]["basedOn"]])
        return dict(ChainMap(*lineage))

    return {style_id: inherit(style) for style_id, style in own.items()}


class _Handler(XmlHandler):
    def __init__(self, styles: dict[str, _Properties]) -> None:
        super().__init__()
        self.layout = Layout()
        self._styles = styles
        self._properties: _Properties = {}
        self._skipped_depth = 0
        self._note_numbers: dict[tuple[str, str], int] = {}
        self._outer_layouts: list[Layout] = []
        self._text_boxes: list[str] = []

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        if self._skipped_depth or tag in _SKIPPED:
            self._skipped_depth += 1
        elif tag in _PROPERTIES:
            self._properties[tag] = attributes.get("val", "")
        elif tag in _CHARACTERS:
            self.layout.write(_CHARACTERS[tag])
        elif tag == "vanish":
            if self.path[-2] == "r" and attributes.get("val") not in ("0", "false", "off"):
                self._skipped_depth = 3  # until this element, its rPr and its run have ended
        elif tag == "tr":
            self.layout.start_row()
        elif tag == "tc":
            self.layout.start_cell()
        elif tag in ("footnoteReference", "endnoteReference"):
            note = (tag.removesuffix("Reference"), attributes["id"])
            number = self._note_numbers.setdefault(note, len(self._note_numbers) + 1)
            self.layout.write(f"[{number}]")
        elif tag in ("footnote", "endnote"):
            if (note := (tag, attributes["id"])) in self._note_numbers:
                self.layout.write(f"[{self._note_numbers[note]}] ")
            else:  # a separator, or a note whose reference was deleted
                self._skipped_depth = 1
        elif tag == "txbxContent":  # anchored anywhere, even inside a word, so it waits its turn
            self._outer_layouts.append(self.layout)
            self.layout = Layout()

    def leave(self, tag: str) -> None:
        if self._skipped_depth:
            self._skipped_depth -= 1
        elif tag == "pPr":
            self._mark_paragraph()
        elif tag == "p":
            self._end_paragraph()
        elif tag == "tr":
            self.layout.end_row()
        elif tag == "tbl":
            self.layout.end_table()
        elif tag == "txbxContent":
            self._text_boxes.append(self.layout.finish())
            self.layout = self._outer_layouts.pop()

    def data(self, text: str) -> None:
        if not self._skipped_depth and self.path[-1] == "t":
            self.layout.write(text)

    def _mark_paragraph(self) -> None:
        properties = self._styles.get(self._properties.get("pStyle", ""), {}) | self._properties
        self._properties = {}
        level = int(properties.get("outlineLvl") or _BODY_OUTLINE_LEVEL)
        if 0 <= level < _BODY_OUTLINE_LEVEL:
            self.layout.mark_heading(level + 1)
        elif properties.get("numId", "0") != "0":
            self.layout.mark_item()

    def _end_paragraph(self) -> None:
        self.layout.end_block()
        self.layout.unmark()
        if self._text_boxes and not self._outer_layouts:
            self.layout.write("\n".join(self._text_boxes))
            self.layout.end_block()
            self._text_boxes = []
