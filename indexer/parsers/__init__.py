"""Turns a file's bytes into the text that all offsets refer to."""

from indexer.parsers.extracted import Extracted
from indexer.parsers.formats import SUFFIXES, read_file
from indexer.parsers.limits import MAX_CHARACTERS, MAX_PDF_PAGES, MAX_TEXT_BYTES, MAX_UNPACKED_BYTES

__all__ = [
    "MAX_CHARACTERS",
    "MAX_PDF_PAGES",
    "MAX_TEXT_BYTES",
    "MAX_UNPACKED_BYTES",
    "SUFFIXES",
    "Extracted",
    "read_file",
]
