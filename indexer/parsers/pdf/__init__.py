"""PDF."""

import re

from indexer.parsers.file import File, Format

_START = re.compile(rb"^\s*+%PDF-\d\.\d\s*+(%|\d++ \d++ obj)")
_END = re.compile(rb"startxref\s{1,1024}+\d{1,30}+\s{1,1024}+%%EOF[\s\0]{0,1024}+\Z")


def _is_pdf(file: File) -> bool:
    """Its header may come after other bytes, but so may a mention of it in a text."""
    data = file.data
    return bool(_START.match(data) or (b"%PDF-" in data[:1024] and _END.search(data[-1024:])))


FORMATS = (Format(f"{__name__}.document", (".pdf",), _is_pdf),)
