"""Reads a Word document, with its tracked changes accepted."""

from collections import defaultdict
from xml.etree.ElementTree import Element

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, Link, XmlHandler, linked
from indexer.parsers.markup.events import Attributes, attribute, integer
from indexer.parsers.markup.graphics import GRAPHICS, write_graphic
from indexer.parsers.markup.word.numbering import Numbering
from indexer.parsers.markup.word.styles import (
    OFF,
    PARAGRAPH_PROPERTIES,
    RUN_PROPERTIES,
    Properties,
    read_styles,
    value_of,
)
from indexer.parsers.markup.writing.equations import linear
from indexer.parsers.markup.writing.inline import RAISED_HALF_POINTS, Effect
from indexer.parsers.markup.writing.layout import Layout, Omission
from indexer.parsers.markup.writing.numerals import numeral
from indexer.parsers.markup.writing.symbols import as_drawn, checkbox

# Fallback repeats a text box for older programs, and a ...Change holds the former formatting.
_SKIPPED = {
    "del", "moveFrom", "Fallback", "pPrChange", "rPrChange", "tcPrChange", "trPrChange", "rt",
    "tabs", "tblPr", "tblGrid", "sdtPr", "sdtEndPr", "spPr",
}  # fmt: skip
_CHARACTERS = {"br": "\n", "cr": "\n", "noBreakHyphen": "-", "ptab": " ", "tab": " "}
_OMITTED: dict[str, Omission] = {
    "pic": "picture", "imagedata": "picture", "contentPart": "picture",
    "commentReference": "comment", "object": "embedded object", "altChunk": "embedded object",
    "subDoc": "embedded object",
}  # fmt: skip
_NOTE_FORMATS = {"footnote": "decimal", "endnote": "lowerRoman"}
_BODY_OUTLINE_LEVEL = 9


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    main_part = linked(archive.links(""), "officeDocument")
    links = archive.links(main_part)
    document = _Document(archive, links)
    document.read(main_part)
    for notes in ("footnotes", "endnotes"):
        if (part := linked(links, notes)) in archive:
            document.read(part)
    for link in [links[key] for key in document.margins if key in links]:
        if link.part in archive:
            document.layout.start_aside("margin")
            document.read(link.part)
            document.layout.end_aside()
    return document.layout.finish()


class _Document(XmlHandler):
    def __init__(self, archive: Archive, links: dict[str, Link]) -> None:
        super().__init__()
        self.layout = Layout()
        self.margins: dict[str, None] = {}  # the links to the headers and footers in use
        self._archive = archive
        self._links = links
        self._styles = read_styles(archive.tree(linked(links, "styles")))
        self._numbering = Numbering(archive.tree(linked(links, "numbering")), self._styles)
        self._settings = archive.tree(linked(links, "settings"))
        self._paragraphs: list[Properties] = [{}]  # a text box puts paragraphs inside one
        self._run: Properties = {}
        self._fields: list[bool] = []  # whether each open field has reached its result
        self._note_marks: dict[tuple[str, str], str] = {}
        self._note_counts: dict[str, int] = defaultdict(int)

    def read(self, part: str) -> None:
        self._links = self._archive.links(part)
        self._archive.parse(part, self)

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag == "r":
            self._run = {}
        elif tag in ("t", "rPr", "pPr"):
            return
        elif tag == "p":
            self._paragraphs.append({})
        elif tag in PARAGRAPH_PROPERTIES:
            self._paragraphs[-1][tag] = attributes.get("val", "")
        elif self.path[-1:] == ["rPr"]:
            self._set_run_property(tag, attributes)
        elif tag in _SKIPPED:
            self.skip()
        elif tag in _CHARACTERS:
            self._write(_CHARACTERS[tag])
        elif tag in _OMITTED:
            self.layout.omitted[_OMITTED[tag]] += 1
            self.skip()
        else:
            self._enter_table_part(tag, attributes)
            self._enter_inline(tag, attributes)

    def leave(self, tag: str) -> None:
        if tag == "p":
            self._end_paragraph(self._paragraphs.pop())
        elif tag == "tc":
            self.layout.end_cell()
        elif tag == "tbl":
            self.layout.end_table()
        elif tag == "txbxContent":
            self.layout.end_aside()

    def text(self, text: str) -> None:
        if self.path[-1] == "t":
            self._write(text)

    def _set_run_property(self, tag: str, attributes: Attributes) -> None:
        if self.path[-2] == "pPr":  # it formats the paragraph's mark
            if tag in ("del", "moveFrom", "vanish") and attributes.get("val") not in OFF:
                self._paragraphs[-1]["hiddenMark" if tag == "vanish" else "runsOn"] = "1"
        elif tag in RUN_PROPERTIES:
            self._run[tag] = value_of(tag, attributes)
        self.skip()

    def _enter_table_part(self, tag: str, attributes: Attributes) -> None:
        layout = self.layout
        match tag:
            case "tbl":
                layout.start_table()
            case "tr":
                layout.start_row()
            case "tc":
                layout.start_cell()
            case "gridBefore" if width := integer(attributes.get("val")):
                layout.start_cell(width)
            case "gridSpan" if layout.row:
                layout.row[-1].width = integer(attributes.get("val"), 1)
            case "vMerge" | "hMerge" if layout.row and attributes.get("val") != "restart":
                layout.row[-1].joins = "above" if tag == "vMerge" else "left"

    def _enter_inline(self, tag: str, attributes: Attributes) -> None:
        match tag:
            case "oMath":
                self.capture(lambda equation: self.layout.write(linear(equation), "equation"))
            case "sym" | "symEx":
                character = chr(int(attributes.get("char", "20"), 16))
                self._write(as_drawn(character, attributes.get("font", "")))
            case "framePr" if attributes.get("dropCap", "none") != "none":
                self._paragraphs[-1]["runsOn"] = "1"  # it holds only the next one's first letter
            case "fldChar":
                self._mark_field(attributes.get("fldCharType"))
            case "ffData":
                self.capture(self._write_form_field)
            case "footnoteReference" | "endnoteReference":
                self._mark_note(tag.removesuffix("Reference"), attributes)
            case "footnote" | "endnote":
                if (mark := self._note_marks.get((tag, attributes["id"]))) is None:
                    self.skip()  # a separator, or a note whose reference was deleted
                else:
                    self.layout.write(f"{mark} ")
            case "headerReference" | "footerReference":
                self.margins[attributes.get("r:id", "")] = None
            case "txbxContent":
                self.layout.start_aside("box")
            case "textpath":  # WordArt
                self.layout.write(f" {attributes.get('string', '')} ")
            case _ if tag in GRAPHICS:
                write_graphic(self.layout, self._archive, self._links, attributes)

    def _write(self, text: str) -> None:
        if not all(self._fields):
            return
        run = self._run
        if style := self._styles.get(run.get("rStyle", "")):
            run = style | run
        if style := self._styles.get(self._paragraphs[-1].get("pStyle", "")):
            run = style | run
        if not run:
            self.layout.write(text)
        elif run.get("vanish", "0") in OFF:
            self.layout.write(as_drawn(text, run.get("rFonts", "")), _effect(run))

    def _mark_field(self, kind: str | None) -> None:
        if kind == "begin":
            self._fields.append(False)
        elif self._fields:
            self._fields[-1:] = [True] if kind == "separate" else []

    def _write_form_field(self, field: Element) -> None:
        if (box := field.find("checkBox")) is not None:
            states = [*box.iterfind("checked"), *box.iterfind("default")]
            self.layout.write(checkbox(bool(states) and states[0].get("val") not in OFF))
        entries = dict(enumerate(field.iterfind("ddList/listEntry")))
        if (chosen := entries.get(integer(attribute(field, "ddList/result")))) is not None:
            self.layout.write(chosen.get("val", ""))

    def _mark_note(self, kind: str, attributes: Attributes) -> None:
        note = (kind, attributes["id"])
        if attributes.get("customMarkFollows", "0") not in OFF:
            self._note_marks[note] = ""
        elif note not in self._note_marks:
            first = integer(attribute(self._settings, f"{kind}Pr/numStart"), 1)
            format_ = attribute(self._settings, f"{kind}Pr/numFmt", default=_NOTE_FORMATS[kind])
            self._note_marks[note] = f"[{numeral(first + self._note_counts[kind], format_)}]"
            self._note_counts[kind] += 1
        self.layout.write(self._note_marks[note])

    def _end_paragraph(self, own: Properties) -> None:
        self._fields.clear()  # so that a field that never ends hides no more than its paragraph
        if "runsOn" in own or ("hiddenMark" in own and not self.layout.has_pending_text):
            return
        properties = self._styles.get(own.get("pStyle", ""), {}) | own
        level = integer(properties.get("outlineLvl"), _BODY_OUTLINE_LEVEL)
        if 0 <= level < _BODY_OUTLINE_LEVEL:
            self.layout.mark_heading(level + 1)
        label, depth = self._numbering.count(properties)
        if label:
            self.layout.mark_item(label, depth)
        self.layout.end_paragraph()


def _effect(run: Properties) -> Effect:
    alignment = run.get("vertAlign")
    if alignment == "superscript" or integer(run.get("position")) >= RAISED_HALF_POINTS:
        return "raised"
    if alignment == "subscript":
        return "lowered"
    return "" if run.get("strike", "0") in OFF and run.get("dstrike", "0") in OFF else "struck"
