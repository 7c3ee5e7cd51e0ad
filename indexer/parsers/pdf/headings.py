"""Finds the lines that a PDF's bookmarks name."""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import pypdfium2 as pdfium

_SECTION_NUMBER = re.compile(r"^(?:\d++|[A-Z]|[IVX]++)(?:\.\d++){0,20}+\.? ")


class Bookmark(NamedTuple):
    title: str
    level: int


def bookmarks_by_page(document: pdfium.PdfDocument) -> defaultdict[int, list[Bookmark]]:
    bookmarks: defaultdict[int, list[Bookmark]] = defaultdict(list)
    for entry in document.get_toc():
        try:
            if destination := entry.get_dest():
                bookmark = Bookmark(entry.get_title(), entry.level + 1)
                bookmarks[destination.get_index()].append(bookmark)
        except UnicodeDecodeError:  # a broken title costs only its heading
            continue
    return bookmarks


def heading_levels[Line](
    lines: list[tuple[Line, str]], bookmarks: list[Bookmark]
) -> dict[Line, int]:
    """Takes lines with their text. Of two that a bookmark names, the first is the heading."""
    candidates: dict[str, list[Line]] = {}
    for line, text in lines:
        for key in {_title_key(text), _title_key(_SECTION_NUMBER.sub("", text))} - {""}:
            candidates.setdefault(key, []).append(line)
    levels = {}
    for title, level in bookmarks:
        if named := candidates.get(_title_key(title)):
            levels[named.pop(0)] = level
    return levels


def _title_key(title: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", title).casefold())
