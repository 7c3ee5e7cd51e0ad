"""Recovers headings, paragraphs, list items and whole words from a PDF page's lines."""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from indexer.parsers.markdown import heading

_LINE = re.compile(r"\S[^\r\n]*")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\xad]")
_BULLET = re.compile("^[•◦▪■●○‣\uf0a7\uf0b7] *")  # Word's bullets are private-use characters
_SECTION_NUMBER = re.compile(r"^(?:\d++|[A-Z]|[IVX]++)(?:\.\d++){0,20}+\.? ")
_HYPHEN_MARK = "\ufffe"  # pdfium's stand-in for a hyphen and the line end after it
_WORD = r"(\w{1,200}+)"
_SPLIT_WORD = re.compile(rf"\b{_WORD}{_HYPHEN_MARK}(?={_WORD})")
_COMPOUND = re.compile(rf"\b{_WORD}-(?={_WORD})")
_PARAGRAPH_STEP = 1.25  # times the page's usual step from line to line
_WIDEST_LINE_STEP = 2.2  # times a line's height, so that double spacing is no paragraph


class Bookmark(NamedTuple):
    title: str
    level: int


class _Line(NamedTuple):
    text: str
    height: float
    # These differ where pdfium has joined two lines at a hyphen.
    first_bottom: float
    last_bottom: float


def page_text(page: pdfium.PdfTextPage, bookmarks: list[Bookmark]) -> str:
    lines = _read_lines(page)
    levels = _heading_levels(lines, bookmarks) if bookmarks else {}
    starts = _paragraph_starts(lines)
    pieces = []
    for index, line in enumerate(lines):
        pieces.append("\n\n" if index in starts or index in levels or index - 1 in levels else "\n")
        if index in levels:
            pieces.append(heading(levels[index], line.text))
        else:
            pieces.append(_BULLET.sub("- ", line.text))
    return "".join(pieces).strip()


def mend_hyphens(text: str) -> str:
    """Joins split words, but keeps the hyphen of one that is written with it elsewhere."""
    if _HYPHEN_MARK not in text:
        return text
    compounds = {match.groups() for match in _COMPOUND.finditer(text.lower())}

    def mend(match: re.Match[str]) -> str:
        head, tail = match.groups()
        return head + "-" if (head.lower(), tail.lower()) in compounds else head

    return _SPLIT_WORD.sub(mend, text).replace(_HYPHEN_MARK, "-")


def _read_lines(page: pdfium.PdfTextPage) -> list[_Line]:
    box = pdfium_c.FS_RECTF()

    def bottom_and_height(offset: int) -> tuple[float, float]:
        index = pdfium_c.FPDFText_GetCharIndexFromTextIndex(page.raw, offset)
        pdfium_c.FPDFText_GetLooseCharBox(page.raw, index, box)
        return box.bottom, box.top - box.bottom

    lines = []
    surrogates = 0  # pdfium counts in UTF-16 units
    for match in _LINE.finditer(page.get_text_range(errors="replace")):
        line = match[0].rstrip()
        first_bottom, height = bottom_and_height(match.start() + surrogates)
        surrogates += len(line.encode("utf-16-le")) // 2 - len(line)
        last_bottom = first_bottom
        if _HYPHEN_MARK in line:
            last_bottom, _ = bottom_and_height(match.start() + len(line) - 1 + surrogates)
        text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), line)
        if text := _CONTROL.sub("", text).strip():
            lines.append(_Line(text, height, first_bottom, last_bottom))
    return lines


def _paragraph_starts(lines: list[_Line]) -> set[int]:
    steps = [above.last_bottom - below.first_bottom for above, below in pairwise(lines)]
    downward = sorted(
        step for step, line in zip(steps, lines[1:], strict=True) if step > line.height / 2
    )
    if not downward:
        return set()
    usual = downward[len(downward) // 4]  # not the median: half of the steps may end paragraphs
    return {
        index
        for index, step in enumerate(steps, 1)
        if step > min(usual * _PARAGRAPH_STEP, lines[index].height * _WIDEST_LINE_STEP)
    }


def _heading_levels(lines: list[_Line], bookmarks: list[Bookmark]) -> dict[int, int]:
    """Maps the index of each line that a bookmark names to its level."""
    candidates: dict[str, list[int]] = {}
    # Tallest first, since a running header can repeat the title.
    for index, line in sorted(enumerate(lines), key=lambda pair: -pair[1].height):
        for key in {_title_key(line.text), _title_key(_SECTION_NUMBER.sub("", line.text))} - {""}:
            candidates.setdefault(key, []).append(index)
    levels = {}
    for title, level in bookmarks:
        if indexes := candidates.get(_title_key(title)):
            levels[indexes.pop(0)] = level
    return levels


def _title_key(title: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", title).casefold())
