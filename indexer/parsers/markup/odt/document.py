"""Reads an OpenDocument text, with its tracked changes accepted."""

from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from indexer.parsers.extracted import ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, XmlHandler, resolve
from indexer.parsers.markup.events import Attributes, integer
from indexer.parsers.markup.odt.styles import STYLE_TAGS, Properties, Styles, effect_of
from indexer.parsers.markup.writing.equations import linear
from indexer.parsers.markup.writing.layout import Aside, Layout, Omission
from indexer.parsers.markup.writing.lists import ListCounter
from indexer.parsers.markup.writing.symbols import as_drawn

_SKIPPED = {
    "tracked-changes", "svg:title", "svg:desc", "number", "ruby-text", "covered-table-cell",
    "binary-data", "script", "forms", "page-number", "page-count", "page-layout",
}  # fmt: skip
_CHARACTERS = {"s": " ", "tab": " ", "line-break": "\n"}
_OMITTED: dict[str, Omission] = {
    "annotation": "comment", "plugin": "recording", "object-ole": "embedded object",
    "floating-frame": "embedded object", "control": "embedded object",
}  # fmt: skip
_BOXES = (
    "text-box", "custom-shape", "rect", "ellipse", "circle", "line", "connector", "caption", "path",
    "polygon", "polyline", "measure",
)  # fmt: skip
_MARGINS = [f"{edge}{page}" for edge in ("header", "footer") for page in ("", "-left", "-first")]
_ASIDES: dict[str, Aside] = {
    "note-body": "note", **dict.fromkeys(_BOXES, "box"), **dict.fromkeys(_MARGINS, "margin"),
}  # fmt: skip
_HIDEABLE = {"section", *_MARGINS}
_MAX_REPEATS = 1000


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    manifest = _ManifestReader()
    if (part := "META-INF/manifest.xml") in archive:
        archive.parse(part, manifest)
    document = _Document(archive)
    if "styles.xml" in archive:
        archive.parse("styles.xml", document)
    archive.parse("content.xml", document)
    return document.layout.finish()


class _ManifestReader(XmlHandler):
    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag == "encryption-data":
            raise Unreadable(ENCRYPTED)


@dataclass
class _List:
    style: str
    counter: ListCounter
    depth: int
    awaits_label: bool = False  # only an item's first paragraph has one
    number: int | None = None


class _Document(XmlHandler):
    def __init__(self, archive: Archive) -> None:
        super().__init__()
        self.layout = Layout()
        self._archive = archive
        self._styles = Styles()
        self._spans: list[Properties] = []  # the open paragraphs and spans
        self._lists: list[_List | None] = [None]  # an aside starts outside any list
        self._by_id: dict[str, ListCounter] = {}
        self._by_style: dict[str, ListCounter] = defaultdict(ListCounter)  # the latest of each
        self._note_mark = ""
        self._frame_is_read = False  # what else a frame holds stands in for its first content

    def enter(self, tag: str, attributes: Attributes) -> None:
        if tag in _SKIPPED or (tag in _HIDEABLE and attributes.get("display") in ("none", "false")):
            self.skip()
        elif tag in ("p", "h"):
            self._start_paragraph(tag, attributes)
        elif tag == "span":
            own = self._styles.properties("text", attributes.get("style-name", ""))
            self._spans.append(self._spans[-1] | own if self._spans else own)
        elif tag in _CHARACTERS:
            self.layout.write(_CHARACTERS[tag])
        elif tag in STYLE_TAGS:
            self.capture(self._styles.add)
        elif tag in _ASIDES:
            self.layout.start_aside(_ASIDES[tag])
            self._lists.append(None)
            if tag == "note-body":
                self.layout.write(f"{self._note_mark} ")
        elif tag in _OMITTED:
            self.layout.omitted[_OMITTED[tag]] += 1
            self._frame_is_read = True
            self.skip()
        else:
            self._enter_structure(tag, attributes)

    def leave(self, tag: str) -> None:
        if tag == "span":
            self._spans.pop()
        elif tag in ("p", "h"):
            self._spans.pop()
            self.layout.end_paragraph()
        elif tag == "list":
            self._lists.pop()
        elif tag == "table":
            self.layout.end_table()
        elif tag in _ASIDES:
            self._lists.pop()
            self.layout.end_aside()

    def text(self, text: str) -> None:
        if self._spans and self.path[-1] not in ("note", "frame"):
            style = self._spans[-1]
            if style.get("display") != "none":
                text = as_drawn(text.replace("\n", " "), style.get("font-name", ""))
                self.layout.write(text, effect_of(style))

    def _enter_structure(self, tag: str, attributes: Attributes) -> None:
        match tag:
            case "list":
                self._start_list(attributes)
            case "list-item" if list_ := self._lists[-1]:
                start = attributes.get("start-value")
                list_.awaits_label, list_.number = True, integer(start) if start else None
            case "table":
                self.layout.start_table()
            case "table-row":
                self.layout.start_row()
            case "table-cell" if "number-columns-repeated" in attributes:
                self.capture(self._repeat_cell)
            case "table-cell":
                self.layout.start_cell(
                    integer(attributes.get("number-columns-spanned"), 1),
                    integer(attributes.get("number-rows-spanned"), 1),
                )
            case "note-citation":
                self.capture(self._mark_note)
            case "frame":
                self._frame_is_read = False
            case "image":
                self.layout.omitted["picture"] += not self._frame_is_read
                self._frame_is_read = True
                self.skip()
            case "object":
                self.capture(self._write_object)

    def _start_paragraph(self, tag: str, attributes: Attributes) -> None:
        style = self._styles.properties("paragraph", attributes.get("style-name", ""))
        self._spans.append(style)
        level = integer(attributes.get("outline-level"), 1)
        if tag == "h" or "title" in style:
            self.layout.mark_heading(level)
        if list_ := self._lists[-1]:
            if list_.awaits_label:
                list_.awaits_label = False
                name = list_.style or style.get("list-style-name", "")
                self._mark_item(list_.counter, name, list_.depth, list_.number)
        elif tag == "h" and attributes.get("is-list-header") != "true":
            name = self._styles.outline_name
            if name in self._styles.lists and style.get("list-style-name", name) == name:
                restarts = attributes.get("restart-numbering") == "true"
                number = integer(attributes.get("start-value"), 1) if restarts else None
                self._mark_item(self._by_style[name], name, level - 1, number)

    def _mark_item(self, counter: ListCounter, style: str, depth: int, number: int | None) -> None:
        if label := counter.label(self._styles.lists.get(style, {}), depth, number):
            self.layout.mark_item(label, depth)

    def _start_list(self, attributes: Attributes) -> None:
        style = attributes.get("style-name", "")
        if outer := self._lists[-1]:
            outer.awaits_label = False
            self._lists.append(_List(style or outer.style, outer.counter, outer.depth + 1))
            return
        if "continue-list" in attributes:
            counter = self._by_id.get(attributes["continue-list"]) or ListCounter()
        elif attributes.get("continue-numbering") == "true":
            counter = self._by_style[style]
        else:
            counter = ListCounter()
        self._by_style[style] = self._by_id[attributes.get("id", "")] = counter
        self._lists.append(_List(style, counter, 0))

    def _repeat_cell(self, cell: Element) -> None:
        for _ in range(min(integer(cell.attrib.pop("number-columns-repeated"), 1), _MAX_REPEATS)):
            self.replay(cell)

    def _mark_note(self, citation: Element) -> None:
        self._note_mark = f"[{(citation.text or '').strip()}]"
        self.layout.write(self._note_mark)

    def _write_object(self, element: Element) -> None:
        self._frame_is_read = True
        content = element.find("math")
        if content is None and (link := element.get("href")):
            content = self._archive.tree(resolve(f"{link}/content.xml"))
        if content is not None and content.tag == "math":
            self.layout.write(linear(content), "equation")
        else:
            self.layout.omitted["embedded object"] += 1
