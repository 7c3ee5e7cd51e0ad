"""Tells a page with damaged content from a blank one. To pdfium they look the same."""

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pypdf import PageObject

_EMPTY_STREAM_BYTES = 32  # compressing nothing still leaves a header


def find_damaged_pages(data: bytes, blank_pages: set[int]) -> set[int]:
    if not blank_pages:
        return set()
    from pypdf import PdfReader

    try:
        pages = PdfReader(io.BytesIO(data)).pages
        return {number for number in blank_pages if _is_damaged(pages[number - 1])}
    except Exception:  # only a second opinion: pdfium did open the file
        return set()


def _is_damaged(page: PageObject) -> bool:
    if "/Contents" not in page:
        return False
    try:
        contents: Any = page["/Contents"]
        streams: list[Any] = contents if isinstance(contents, list) else [contents]
        for stream in (reference.get_object() for reference in streams):
            commands = stream.get_data()
            lost = not commands and len(stream._data) > _EMPTY_STREAM_BYTES
            if lost or not commands.isascii():
                return True
    except Exception:  # the content is missing, or cannot be unpacked
        return True
    return False
