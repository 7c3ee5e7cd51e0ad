"""Reads the visible text of HTML."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from lxml import etree

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.css import Style, StyleSheet
from indexer.parsers.markup.events import Attributes, Handler, integer
from indexer.parsers.markup.writing.equations import linear
from indexer.parsers.markup.writing.inline import Effect
from indexer.parsers.markup.writing.layout import Layout, Omission
from indexer.parsers.markup.writing.lists import BULLET
from indexer.parsers.markup.writing.numerals import BY_FIRST_NUMERAL, numeral
from indexer.parsers.markup.writing.symbols import checkbox

_CHUNK_CHARACTERS = 1 << 16
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS = {"ol", "ul", "menu"}
_BLOCKS = {
    *_HEADINGS, *_LISTS, "address", "article", "aside", "blockquote", "body", "caption", "center",
    "dd", "details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form",
    "header", "hr", "legend", "li", "main", "nav", "p", "section", "summary", "table", "td", "th",
    "tr",
}  # fmt: skip
_SET_APART = {"button", "label", "textarea", "text"}
_UNSEEN = {
    "datalist", "desc", "metadata", "noembed", "noframes", "noscript", "rp", "rt", "script",
    "template", "title",
}  # fmt: skip
_OMITTED: dict[str, Omission] = {
    "img": "picture", "image": "picture", "canvas": "picture", "audio": "recording",
    "video": "recording", "iframe": "embedded object", "frame": "embedded object",
    "embed": "embedded object", "object": "embedded object",
}  # fmt: skip
_EFFECTS: dict[str, Effect] = {  # by tag, or by CSS's vertical-align
    "sup": "raised", "super": "raised", "sub": "lowered", "del": "struck", "s": "struck",
    "strike": "struck",
}  # fmt: skip
_LIST_STYLES = {
    "decimal": "decimal", "decimal-leading-zero": "decimalZero", "lower-alpha": "lowerAlpha",
    "lower-latin": "lowerAlpha", "upper-alpha": "upperAlpha", "upper-latin": "upperAlpha",
    "lower-roman": "lowerRoman", "upper-roman": "upperRoman", "lower-greek": "lowerGreek",
    "disc": "bullet", "circle": "bullet", "square": "bullet", "none": "none",
}  # fmt: skip
_PICTURES_OF_TEXT = ("math", "latex", "equation", "emoji")  # by their classes
_UNWRITTEN_INPUTS = ("hidden", "password", "submit", "reset", "button", "image", "file")


def parse(file: File) -> Extracted:
    text, warnings = read_pages([file.decoded.text])
    return Extracted(text, file.decoded.warnings + warnings)


def read_pages(pages: Iterable[str], css: str = "") -> Extracted:
    layout, sheet = Layout(), StyleSheet()
    sheet.add(css)
    for page in pages:
        target: Any = _Page(layout, sheet)  # the stubs demand every optional callback
        parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
        for start in range(0, len(page) + 1, _CHUNK_CHARACTERS):
            parser.feed(page[start : start + _CHUNK_CHARACTERS].encode())
        parser.close()
    return layout.finish()


@dataclass
class _List:
    is_ordered: bool
    format: str
    number: int  # of the next item
    step: int = 1


class _Page(Handler):
    max_depth = 10_000  # old pages leave thousands of tags unclosed

    def __init__(self, layout: Layout, sheet: StyleSheet) -> None:
        super().__init__()
        self._layout = layout
        self._sheet = sheet
        self._effects: list[tuple[int, Effect]] = [(-1, "")]  # each with its element's depth
        self._lists: list[_List] = []
        self._link_depth = -1  # of the open link to a place in a page
        self._pre_depth = 0
        self._language = ""
        self._follows_equation = False

    def enter(self, tag: str, attributes: Attributes) -> None:
        style = self._sheet.style_of(tag, attributes) if attributes else {}
        if tag in _UNSEEN or (attributes and self._is_hidden(tag, attributes, style)):
            self.skip()
        elif tag == "pre" or (tag == "code" and self._pre_depth):
            self._start_code(tag, attributes)
        elif tag in _BLOCKS:
            if not self._pre_depth:
                self._start_block(tag, attributes, style)
        elif tag == "br":
            self._layout.write("\n")
        elif tag in _OMITTED:
            self._omit(tag, attributes)
        elif tag == "style":
            self.capture(lambda element: self._sheet.add(element.text or ""))
        elif tag == "math" or tag.endswith(":math"):
            self.capture(self._write_equation)
        elif tag == "select":
            self.capture(self._write_choice)
        elif tag == "input":
            self._write_input(attributes)
        elif tag in _SET_APART:
            self._layout.write(" ")
        else:
            self._start_inline(tag, attributes, style)

    def leave(self, tag: str) -> None:
        layout, depth = self._layout, len(self.path)
        if self._effects[-1][0] == depth:
            self._effects.pop()
        if self._link_depth == depth:
            self._link_depth = -1
        if tag == "pre":
            self._pre_depth -= 1
            if not self._pre_depth:
                layout.end_code(self._language)
        elif tag in _SET_APART:
            layout.write(" ")
        elif tag in ("thead", "tbody", "tfoot"):
            layout.end_row_group()
        elif tag not in _BLOCKS:
            return
        elif self._pre_depth:
            layout.end_line()
        elif tag in ("td", "th"):
            layout.end_cell()
        elif tag == "table":
            layout.end_table()
        elif tag in _HEADINGS or tag == "li":
            layout.end_paragraph()
        else:
            layout.end_block()
            if tag in _LISTS:
                self._lists.pop()

    def text(self, text: str) -> None:
        self._follows_equation = self._follows_equation and text.isspace()
        text = text if self._pre_depth else text.replace("\n", " ")
        self._layout.write(text, self._effects[-1][1])

    def close(self) -> None:
        self._layout.end_block()

    def _is_hidden(self, tag: str, attributes: Attributes, style: Style) -> bool:
        if tag in ("html", "body"):  # hidden only until a script has run
            return False
        return (
            attributes.get("hidden", "until-found") != "until-found"
            or style.get("display") == "none"
            or style.get("visibility") == "hidden"
            # The equation again, drawn sign by sign.
            or (self._follows_equation and attributes.get("aria-hidden") == "true")
        )

    def _start_block(self, tag: str, attributes: Attributes, style: Style) -> None:
        layout = self._layout
        if tag in ("td", "th"):
            height = integer(attributes.get("rowspan"), 1) or sys.maxsize  # 0: all the rows left
            layout.start_cell(integer(attributes.get("colspan"), 1), height)
        elif tag == "tr":
            layout.start_row()
        elif tag == "table":
            layout.start_table()
        elif tag == "li":
            layout.end_paragraph()
            layout.mark_item(self._next_label(attributes, style), max(len(self._lists) - 1, 0))
        else:
            layout.end_block()
            if tag in _HEADINGS:
                layout.mark_heading(_HEADINGS[tag])
            elif tag in _LISTS:
                self._start_list(tag, attributes, style)

    def _start_list(self, tag: str, attributes: Attributes, style: Style) -> None:
        if "reversed" in attributes and "start" not in attributes:  # its items must be counted
            self.capture(self._replay_reversed)
            return
        format_ = _list_format(attributes, style) or ("decimal" if tag == "ol" else "bullet")
        step = -1 if "reversed" in attributes else 1
        self._lists.append(_List(tag == "ol", format_, integer(attributes.get("start"), 1), step))

    def _replay_reversed(self, element: Element) -> None:
        element.set("start", str(len(element.findall("li"))))
        self.replay(element)

    def _next_label(self, attributes: Attributes, style: Style) -> str:
        if not self._lists:
            return BULLET
        list_ = self._lists[-1]
        number = integer(attributes.get("value"), list_.number)
        list_.number = number + list_.step
        format_ = _list_format(attributes, style) or list_.format
        if format_ == "none":  # the item has its number typed, or the style sheet counts
            if not list_.is_ordered:
                return BULLET
            return f"{number}." if self._sheet.draws_numbers else ""
        return BULLET if format_ == "bullet" else f"{numeral(number, format_)}."

    def _start_code(self, tag: str, attributes: Attributes) -> None:
        if tag == "pre":
            if not self._pre_depth:
                self._layout.end_block()
                self._language = ""
            self._pre_depth += 1
        for name in attributes.get("class", "").split():
            if name.startswith(("language-", "lang-")) and "`" not in name:
                self._language = name.partition("-")[2]

    def _start_inline(self, tag: str, attributes: Attributes, style: Style) -> None:
        effect = _EFFECTS.get(tag) or _EFFECTS.get(style.get("vertical-align", ""))
        if tag == "a" and "#" in attributes.get("href", ""):
            self._link_depth = len(self.path)
            roles = " ".join(attributes.get(name, "") for name in ("role", "epub:type", "class"))
            if "noteref" in roles.replace("-", "") or self._effects[-1][1] == "raised":
                effect = "note"
        if effect == "raised" and self._link_depth >= 0:
            effect = "note"
        if effect:
            if effect == self._effects[-1][1] == "raised":  # a power of a power
                self._layout.write("^", effect)
            self._effects.append((len(self.path), effect))

    def _omit(self, tag: str, attributes: Attributes) -> None:
        kind = attributes.get("class", "").lower()
        if attributes.get("alt") and any(name in kind for name in _PICTURES_OF_TEXT):
            self._layout.write(attributes["alt"], "equation")
        elif attributes.get("width") not in ("0", "1"):  # a spacer, or a tracker
            self._layout.omitted[_OMITTED[tag]] += 1
        if tag not in ("embed", "object", "image"):  # the parser may put what follows inside these
            self.skip()

    def _write_equation(self, equation: Element) -> None:
        for element in equation.iter():
            element.tag = element.tag.rpartition(":")[2]
        self._layout.write(linear(equation), "equation")
        self._follows_equation = True

    def _write_choice(self, select: Element) -> None:
        for option in select.iterfind(".//option[@selected]"):
            self._layout.write(f" {option.text or ''} ")

    def _write_input(self, attributes: Attributes) -> None:
        kind = attributes.get("type", "").lower()
        if kind in ("checkbox", "radio"):
            self._layout.write(f" {checkbox('checked' in attributes)} ")
        elif kind not in _UNWRITTEN_INPUTS:
            self._layout.write(f" {attributes.get('value', '')} ")


def _list_format(attributes: Attributes, style: Style) -> str | None:
    words = f"{style.get('list-style-type', '')} {style.get('list-style', '')}".split()
    styled = (_LIST_STYLES[word] for word in words if word in _LIST_STYLES)
    return next(styled, BY_FIRST_NUMERAL.get(attributes.get("type", "")))
