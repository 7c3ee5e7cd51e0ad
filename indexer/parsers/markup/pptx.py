"""Reads a presentation's slides in their order, each with its notes."""

from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element

from indexer.parsers import markdown
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, Link, linked
from indexer.parsers.markup.events import attribute, integer
from indexer.parsers.markup.graphics import GRAPHICS, run_effect, write_graphic
from indexer.parsers.markup.writing.blocks import Block
from indexer.parsers.markup.writing.equations import linear
from indexer.parsers.markup.writing.layout import Layout
from indexer.parsers.markup.writing.lists import BULLET
from indexer.parsers.markup.writing.numerals import numeral
from indexer.parsers.markup.writing.symbols import as_drawn

_TITLES = ("title", "ctrTitle")
_ON = ("1", "true")
_BULLETS = ("buNone", "buAutoNum", "buChar", "buBlip")
# A numbering scheme's name, such as alphaLcParenR, is one of each.
_FORMATS = {
    "alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman",
    "romanUc": "upperRoman", "circleNum": "decimalEnclosedCircle", "ea1": "chineseCounting",
    "": "decimal",
}  # fmt: skip
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "": "{}"}


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    main_part = linked(archive.links(""), "officeDocument")
    links = archive.links(main_part)
    deck = _Deck(archive)
    for number, slide in enumerate(archive.tree(main_part).iterfind("sldIdLst/sldId"), 1):
        link = links.get(slide.get("r:id", ""))
        if link and link.part in archive:
            deck.write_slide(number, link.part)
        else:
            deck.layout.omitted["slide"] += 1
    text, warnings = deck.layout.finish()
    has_only_headings = all(
        line.removeprefix("# Slide ").isdigit() for line in text.splitlines() if line
    )
    return Extracted("" if has_only_headings else text, warnings)


class _Deck:
    def __init__(self, archive: Archive) -> None:
        self.layout = Layout()
        self._archive = archive
        self._template = cache(archive.tree)  # layouts and masters, which slides share
        self._template_links = cache(archive.links)
        self._links: dict[str, Link] = {}
        self._footers: set[str] = set()  # each is written on the first slide that has it

    def write_slide(self, number: int, part: str) -> None:
        self._links = self._archive.links(part)
        shapes = list(_shapes(self._archive.tree(part).find("cSld/spTree")))
        titles = [shape for shape in shapes if _role(shape) in _TITLES]
        for paragraph in (each for shape in titles for each in shape.iterfind("txBody/p")):
            self._write_runs(paragraph)
            self.layout.write(" ")
        self.layout.add(Block("paragraph", markdown.slide_heading(number, self.layout.take_text())))
        for shape in shapes:
            if _role(shape) not in _TITLES:
                self._write_shape(shape)
        self._write_notes(self._archive.tree(linked(self._links, "notesSlide")))
        self.layout.omitted["comment"] += len(self._archive.tree(linked(self._links, "comments")))

    def _write_notes(self, page: Element) -> None:
        label = "Notes: "
        for shape in _shapes(page.find("cSld/spTree")):
            if _role(shape) in ("body", "") and any(each.text for each in shape.iter("t")):
                self.layout.write(label)
                self._write_text(shape, [])
                label = ""

    def _write_shape(self, shape: Element) -> None:
        role = _role(shape)
        if shape.tag in ("pic", "contentPart"):
            is_played = any(each.tag in ("videoFile", "audioFile") for each in shape.iter())
            self.layout.omitted["recording" if is_played else "picture"] += 1
        elif shape.tag == "graphicFrame":
            for content in shape.iterfind("graphic/graphicData/*"):
                self._write_frame(content)
        elif role in ("ftr", "hdr", "dt"):
            if (text := "".join(shape.itertext())) not in self._footers:
                self._footers.add(text)
                self._write_text(shape, [])
        elif role != "sldNum":
            self.layout.omitted["picture"] += shape.find("spPr/blipFill") is not None
            self._write_text(shape, self._inherited_list_styles(shape) if role else [])

    def _write_frame(self, content: Element) -> None:
        if content.tag == "tbl":
            self._write_table(content)
        elif content.tag in GRAPHICS:
            write_graphic(self.layout, self._archive, self._links, content.attrib)
            self.layout.end_block()
        else:
            self.layout.omitted["embedded object"] += 1

    def _write_table(self, table: Element) -> None:
        self.layout.start_table()
        for row in table.iterfind("tr"):
            self.layout.start_row()
            for element in row.iterfind("tc"):
                cell = self.layout.start_cell()
                if element.get("hMerge") in _ON:
                    cell.joins = "left"
                elif element.get("vMerge") in _ON:
                    cell.joins = "above"
                else:
                    self._write_text(element, [])
        self.layout.end_table()

    def _inherited_list_styles(self, shape: Element) -> list[Element]:
        """A placeholder takes its bullets from the slide's layout, and that from the master."""
        part = linked(self._links, "slideLayout")
        index = attribute(shape, "*/nvPr/ph", "idx", "0")
        styles = [
            style
            for each in self._template(part).iter("sp")
            if _role(each) and attribute(each, "*/nvPr/ph", "idx", "0") == index
            for style in each.iterfind("txBody/lstStyle")
        ]
        if _role(shape) in ("body", "obj"):
            master = self._template(linked(self._template_links(part), "slideMaster"))
            styles += master.iterfind("txStyles/bodyStyle")
        return styles

    def _write_text(self, shape: Element, inherited: list[Element]) -> None:
        styles = [*shape.iterfind("txBody/lstStyle"), *inherited]
        counts: dict[int, tuple[dict[str, str], int]] = {}  # each depth's scheme and last number
        for paragraph in shape.iterfind("txBody/p"):
            self._write_runs(paragraph)
            if not self.layout.has_pending_text:  # it shows no bullet, and is not counted
                continue
            depth = integer(attribute(paragraph, "pPr", "lvl"))
            bullet = _bullet(paragraph, depth, styles)
            scheme, number = counts.get(depth, (None, 0))
            counts = {above: count for above, count in counts.items() if above < depth}
            if bullet.tag == "buAutoNum":
                number = (
                    number + 1 if scheme == bullet.attrib else integer(bullet.get("startAt"), 1)
                )
                counts[depth] = (bullet.attrib, number)
                self.layout.mark_item(_label(number, bullet.get("type", "")), depth)
            elif bullet.tag != "buNone":
                self.layout.mark_item(BULLET, depth)
            self.layout.end_paragraph()

    def _write_runs(self, paragraph: Element) -> None:
        for run in _chosen(paragraph):
            if run.tag == "br":
                self.layout.write("\n")
            elif run.tag == "m":
                self.layout.write(" ".join(map(linear, run)), "equation")
            elif text := run.findtext("t"):
                is_private = "\uf000" <= max(text) <= "\uf0ff"
                font = attribute(run, "rPr/latin", "typeface")
                if is_private:  # only these characters are drawn in the run's symbol font
                    symbols = attribute(run, "rPr/sym", "typeface")
                    text = "".join(as_drawn(c, symbols) if c >= "\uf000" else c for c in text)
                self.layout.write(as_drawn(text, font), run_effect(run))


def _chosen(parent: Element) -> Iterator[Element]:
    """Its children, without the copies that are kept for older programs."""
    for child in parent:
        if child.tag == "AlternateContent":
            yield from child.iterfind("Choice[1]/*")
        else:
            yield child


def _shapes(group: Element | None) -> Iterator[Element]:
    for shape in () if group is None else _chosen(group):
        if shape.tag == "grpSp":
            yield from _shapes(shape)
        else:
            yield shape


def _role(shape: Element) -> str:
    """The kind of placeholder that it fills, if any."""
    placeholder = shape.find("*/nvPr/ph")
    return "" if placeholder is None else placeholder.get("type", "obj")


def _bullet(paragraph: Element, depth: int, styles: list[Element]) -> Element:
    inherited = (each for style in styles for each in style.findall(f"lvl{abs(depth) + 1}pPr"))
    settings = (each for source in (*paragraph.findall("pPr"), *inherited) for each in source)
    return next((each for each in settings if each.tag in _BULLETS), Element("buNone"))


def _label(number: int, scheme: str) -> str:
    format_ = next(value for start, value in _FORMATS.items() if scheme.startswith(start))
    template = next(value for end, value in _PUNCTUATION.items() if scheme.endswith(end))
    return template.format(numeral(number, format_))
