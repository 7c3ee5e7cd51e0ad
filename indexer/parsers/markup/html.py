"""Reads the visible text of HTML."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.limits import check_limit
from indexer.parsers.markup.layout import Layout

_CHUNK_CHARACTERS = 1 << 16
_MAX_DEPTH = 10_000  # old pages leave thousands of tags unclosed
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *_HEADINGS, "address", "article", "aside", "blockquote", "body", "caption", "center", "dd",
    "details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header",
    "hr", "legend", "li", "main", "nav", "ol", "p", "pre", "section", "summary", "table", "ul",
}  # fmt: skip
_UNSEEN = {
    "audio", "canvas", "datalist", "desc", "iframe", "annotation", "annotation-xml", "metadata",
    "noembed", "noframes", "noscript", "rp", "rt", "script", "select", "style", "template",
    "title", "video",
}  # fmt: skip
_HIDING_STYLE = re.compile(r"(?<![\w-])(display ?: ?none|visibility ?: ?hidden)", re.IGNORECASE)


def parse(file: File) -> Extracted:
    return Extracted(read_html([file.decoded.text]), file.decoded.warnings)


def read_html(pages: Iterable[str]) -> str:
    layout = Layout()
    for page in pages:
        target: Any = _Handler(layout)  # the stubs demand every optional callback
        parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
        for start in range(0, len(page) + 1, _CHUNK_CHARACTERS):
            parser.feed(page[start : start + _CHUNK_CHARACTERS].encode())
        parser.close()
    return layout.finish()


class _Handler:
    """Takes the parser's events, so that no tree is held in memory."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._depth = 0
        self._hidden_depth = 0
        self._pre_depth = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        check_limit(self._depth, _MAX_DEPTH, "nested tags")
        if self._hidden_depth or _is_hidden(tag, attributes):
            self._hidden_depth += 1
        elif tag == "br":
            self._layout.write("\n")
        elif tag == "tr":
            self._layout.start_row()
        elif tag in ("td", "th"):
            self._layout.start_cell()
        elif tag in _BLOCKS:
            self._layout.end_block(keep_spaces=self._pre_depth > 0)
            if tag in _HEADINGS:
                self._layout.mark_heading(_HEADINGS[tag])
            elif tag == "li":
                self._layout.mark_item()
            elif tag == "pre":
                self._pre_depth += 1

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._hidden_depth:
            self._hidden_depth -= 1
        elif tag == "tr":
            self._layout.end_row()
        elif tag == "table":
            self._layout.end_table()
        elif tag in _BLOCKS:
            self._layout.end_block(keep_spaces=self._pre_depth > 0)
            if tag in _HEADINGS or tag == "li":
                self._layout.unmark()
            elif tag == "pre":
                self._pre_depth -= 1

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            text = text.replace("\N{SOFT HYPHEN}", "")
            self._layout.write(text if self._pre_depth else text.replace("\n", " "))

    def close(self) -> None:
        self._layout.end_block()


def _is_hidden(tag: str, attributes: dict[str, str]) -> bool:
    if tag in ("html", "body"):  # hidden only until a script has run
        return False
    return (
        tag in _UNSEEN
        or ("hidden" in attributes and attributes["hidden"] != "until-found")
        or ("style" in attributes and _is_hiding(attributes["style"]))
    )


def _is_hiding(style: str) -> bool:
    return bool(_HIDING_STYLE.search(" ".join(style.split())))
