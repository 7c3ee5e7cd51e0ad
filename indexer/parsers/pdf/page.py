"""Reads what is on one page, and where."""

from contextlib import closing
from dataclasses import dataclass, field

import pypdfium2 as pdfium

from indexer.parsers import limits
from indexer.parsers.pdf.drawings import Drawings
from indexer.parsers.pdf.form import Annotations, with_values
from indexer.parsers.pdf.fragments import join_spans
from indexer.parsers.pdf.geometry import Box, Row, rows_of, turn_box
from indexer.parsers.pdf.glyphs import Glyphs
from indexer.parsers.pdf.ruled_tables import with_ruled_tables

_THUMBNAIL_PIXELS = 200
_PICTURE, _SCAN = 0.03, 0.2  # of the page's area: less is a logo, and an illustration
_STAMP = 0.05  # of a scan's area; a page of text covers about 0.4
_STAMP_CHARACTERS = 40
_OUTLINED_LETTERS = 200  # paths


@dataclass(slots=True)
class Page:
    box: Box = Box(0, 0, 0, 0)  # noqa: RUF009
    quarters: int = 0
    rows: list[Row] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    turned: list[str] = field(default_factory=list)  # text that runs another way than the rest
    characters: int = 0
    needs_ocr: bool = False
    has_pictures: bool = False
    has_comments: bool = False
    has_unnamed_letters: bool = False


def read_page(source: pdfium.PdfPage) -> Page:
    with closing(source.get_textpage()) as text_page:
        characters = text_page.count_chars()
        limits.check_characters(characters)
        glyphs = Glyphs(text_page, source.get_rotation() // 90)
        drawings = Drawings(source, glyphs.quarters)
        annotations = Annotations(source, glyphs.quarters)
        spans, turned = glyphs.spans(drawings.rules, drawings.walls, bool(annotations.values))
    box = turn_box(source.get_bbox(), glyphs.quarters)
    is_garbled = glyphs.is_garbled
    printed = [] if is_garbled else join_spans(spans, drawings.rules, drawings.walls)
    pictured = sum(each.area for each in drawings.pictures)
    written = sum((each.right - each.left) * each.size for each in printed)
    if not printed:
        needs_ocr = bool(pictured or (drawings.paths and _shows_something(source)))
    elif characters < _STAMP_CHARACTERS and pictured > _PICTURE * box.area:
        needs_ocr = True
    elif pictured > _SCAN * box.area:
        needs_ocr = written < _STAMP * min(pictured, box.area)
    else:
        needs_ocr = drawings.paths > _OUTLINED_LETTERS and len(printed) < 3
    fragments = with_values(printed, annotations.values)
    turned = [] if is_garbled else turned
    fragments = with_ruled_tables(fragments + turned, drawings.rules, drawings.walls)
    aside = set(turned).intersection(fragments)  # the rest are in cells
    return Page(
        box,
        glyphs.quarters,
        rows_of(each for each in fragments if each not in aside),
        drawings.rules,
        [each.text for each in turned if each in aside],
        characters,
        needs_ocr or is_garbled,
        has_pictures=is_garbled or pictured > _PICTURE * box.area or needs_ocr,
        has_comments=annotations.has_comments,
        has_unnamed_letters=glyphs.has_unnamed_letters and not is_garbled,
    )


def _shows_something(page: pdfium.PdfPage) -> bool:
    """Shapes may be outlined letters, or only the background of a blank page."""
    scale = _THUMBNAIL_PIXELS / max(page.get_size())
    with closing(page.render(scale=scale, grayscale=True, draw_annots=False)) as thumbnail:
        return len(set(bytes(thumbnail.buffer))) > 1
