"""Reads a PDF's pages, and says which of them could not be read."""

from collections import defaultdict
from contextlib import closing
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from indexer.parsers import limits
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.pdf.damage import find_damaged_pages
from indexer.parsers.pdf.page_text import Bookmark, mend_hyphens, page_text

_PAGE_BREAK = "\n\f"
_THUMBNAIL_PIXELS = 200


def parse(file: File) -> Extracted:
    data = file.data
    # pdfium would open what is left of a cut file, and show the lost pages as blank.
    if data.rfind(b"startxref") <= data.rfind(b"endobj"):
        raise Unreadable(DAMAGED)
    with closing(_open(data)) as document:
        pages, pictured, broken = _read_pages(document)
    blank = {number for number, text in enumerate(pages, 1) if not text} - pictured - broken
    broken |= find_damaged_pages(data, blank)
    if pictured and not any(pages):
        raise Unreadable("is a scanned PDF without text. Run OCR on it first.")
    if broken and not any(pages):
        raise Unreadable(DAMAGED)
    warnings = []
    if pictured:
        warnings.append(f"Only pictures on {_ranges(pictured)}. Run OCR to read them.")
    if broken:
        warnings.append(f"Could not read damaged {_ranges(broken)}. Export the file again.")
    text = _PAGE_BREAK.join(pages) if len(pages) > 1 else pages[0] + _PAGE_BREAK
    return Extracted(mend_hyphens(text), warnings)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY)
        raise Unreadable(ENCRYPTED if locked else DAMAGED) from error


def _read_pages(document: pdfium.PdfDocument) -> tuple[list[str], set[int], set[int]]:
    """Gives each page's text, the numbers of pages with only pictures, and of broken pages."""
    limits.check_limit(len(document), limits.MAX_PDF_PAGES, "pages")
    bookmarks = _bookmarks_by_page(document)
    pages, pictured, broken = [], set(), set()
    characters = 0
    for index in range(len(document)):
        text = ""
        try:
            with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
                characters += text_page.count_chars()
                limits.check_characters(characters)
                text = page_text(text_page, bookmarks[index])
                if not text and _shows_something(page):
                    pictured.add(index + 1)
        except pdfium.PdfiumError:
            broken.add(index + 1)
        pages.append(text)
    return pages, pictured, broken


def _bookmarks_by_page(document: pdfium.PdfDocument) -> defaultdict[int, list[Bookmark]]:
    bookmarks: defaultdict[int, list[Bookmark]] = defaultdict(list)
    for entry in document.get_toc():
        try:
            if destination := entry.get_dest():
                bookmark = Bookmark(entry.get_title(), entry.level + 1)
                bookmarks[destination.get_index()].append(bookmark)
        except UnicodeDecodeError:  # a broken title costs only its heading
            continue
    return bookmarks


def _shows_something(page: pdfium.PdfPage) -> bool:
    kinds = {drawn.type for drawn in page.get_objects()}
    if not kinds or pdfium_c.FPDF_PAGEOBJ_IMAGE in kinds:
        return bool(kinds)
    # Shapes may be outlined letters, or only the background of a blank page.
    scale = _THUMBNAIL_PIXELS / max(page.get_size())
    with closing(page.render(scale=scale, grayscale=True, draw_annots=False)) as thumbnail:
        return len(set(bytes(thumbnail.buffer))) > 1


def _ranges(numbers: set[int]) -> str:
    spans = []
    for _, group in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        spans.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ("pages " if len(numbers) > 1 else "page ") + ", ".join(spans)
