"""Reads a PDF's pages, and says what could not be read."""

import time
from collections import defaultdict
from contextlib import closing
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from indexer.parsers import limits
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.pdf.damage import find_damaged_pages
from indexer.parsers.pdf.flow import write_pages
from indexer.parsers.pdf.headings import bookmarks_by_page
from indexer.parsers.pdf.ocr import Scanner
from indexer.parsers.pdf.page import Page, read_page

_OCR_SHARE = 0.9  # of the time limit; the rest is for the page in hand, and for the layout

_SCANNED = "Read {} by OCR, which can mistake letters and digits."
_ILLEGIBLE = "OCR could not read all of {}. It reads print in Latin letters, Chinese and Japanese."
_LATE = "Left out scanned {}: the time for OCR ran out. Split the file, and add the parts."
_PICTURES = "Left out pictures on {}."
_COMMENTS = "Left out comments on {}."
_UNNAMED = "Left out letters on {}: the fonts do not say which they are."
_BROKEN = "Could not read damaged {}. Export the file again."

type _Remarks = defaultdict[str, set[int]]  # the numbers of the pages that each warning is about


def parse(file: File) -> Extracted:
    data = file.data
    deadline = time.monotonic() + _OCR_SHARE * limits.MAX_SECONDS_IN_ALL
    # pdfium would open what is left of a cut file, and show the lost pages as blank.
    if data.rfind(b"startxref") <= data.rfind(b"endobj"):
        raise Unreadable(DAMAGED)
    remarks: _Remarks = defaultdict(set)
    with closing(_open(data)) as document:
        limits.check_limit(len(document), limits.MAX_PDF_PAGES, "pages")
        document.init_forms()
        pages = _read_pages(document, remarks, file)
        _read_scans(document, pages, remarks, deadline, file)
        bookmarks = bookmarks_by_page(document)
        left_out = _parts_left_out(document)
    blank = {at for at, page in enumerate(pages, 1) if not page.rows and not page.has_pictures}
    remarks[_BROKEN] |= find_damaged_pages(data, blank - remarks[_BROKEN])
    text = write_pages(pages, bookmarks)
    if not text.strip() and (remarks[_ILLEGIBLE] or remarks[_PICTURES]):
        raise Unreadable(
            "is a scanned PDF in which OCR found no words. "
            "It reads print in Latin letters, Chinese and Japanese."
        )
    if not text.strip() and remarks[_BROKEN]:
        raise Unreadable(DAMAGED)
    order = _SCANNED, _ILLEGIBLE, _LATE, _PICTURES, _COMMENTS, _UNNAMED, _BROKEN
    warnings = [each.format(_ranges(remarks[each])) for each in order if remarks[each]]
    return Extracted(text, warnings + left_out)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY)
        raise Unreadable(ENCRYPTED if locked else DAMAGED) from error


def _read_pages(document: pdfium.PdfDocument, remarks: _Remarks, file: File) -> list[Page]:
    pages = []
    characters = 0
    for number in range(1, len(document) + 1):
        try:
            with closing(document[number - 1]) as source:
                page = read_page(source)
        except pdfium.PdfiumError:
            page = Page()
            remarks[_BROKEN].add(number)
        characters += page.characters
        limits.check_characters(characters)
        if page.has_pictures and not page.needs_ocr:
            remarks[_PICTURES].add(number)
        if page.has_comments:
            remarks[_COMMENTS].add(number)
        if page.has_unnamed_letters:
            remarks[_UNNAMED].add(number)
        pages.append(page)
        file.report_page()
    return pages


def _read_scans(
    document: pdfium.PdfDocument, pages: list[Page], remarks: _Remarks, deadline: float, file: File
) -> None:
    scanner = Scanner()
    for number, page in enumerate(pages, 1):
        if not page.needs_ocr:
            continue
        if time.monotonic() > deadline:
            remarks[_LATE].add(number)
            continue
        with closing(document[number - 1]) as source:
            scan = scanner.add_text(source, page)
        file.report_page()
        if scan.has_words:
            remarks[_SCANNED].add(number)
        if scan.is_partial or not scan.has_words:
            remarks[_ILLEGIBLE if scan.is_partial else _PICTURES].add(number)


def _parts_left_out(document: pdfium.PdfDocument) -> list[str]:
    warnings = []
    if count := document.count_attachments():
        names = ", ".join(document.get_attachment(at).get_name() for at in range(count))
        warnings.append(f"Left out attached files: {names}.")
    if document.get_formtype() == pdfium_c.FORMTYPE_XFA_FULL:
        warnings.append("Left out an XFA form. Print it to a new PDF, and add that.")
    return warnings


def _ranges(numbers: set[int]) -> str:
    spans = []
    for _, group in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        spans.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ("pages " if len(numbers) > 1 else "page ") + ", ".join(spans)
