"""Decodes text."""

import io

from indexer.parsers import limits
from indexer.parsers.extracted import UNSUPPORTED, Extracted, Unreadable

_SURE_CONFIDENCE = 0.2  # misread one-liners score below 0.1, and a page of prose about 0.7


def decode(data: bytes) -> Extracted:
    limits.check_limit(len(data), limits.MAX_TEXT_BYTES, "bytes")
    encoding, warnings = ("utf-8", []) if is_utf8_text(data) else _detect_encoding(data)
    text = io.TextIOWrapper(io.BytesIO(data), encoding).read()  # also turns CRLF and CR into LF
    return Extracted(text.removeprefix("\ufeff"), warnings)


def is_utf8_text(data: bytes) -> bool:
    """UTF-8 must come back unchanged, and a detector takes some of it for something else."""
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _detect_encoding(data: bytes) -> tuple[str, list[str]]:
    import chardet

    sample = data.replace(b"\x1b[", b"  ")  # chardet counts colour codes as signs of a binary
    guess = chardet.detect(sample, max_bytes=len(sample), prefer_superset=True)
    if (encoding := guess["encoding"]) is None:
        raise Unreadable(UNSUPPORTED.format(guess["mime_type"]))
    if guess["confidence"] >= _SURE_CONFIDENCE:
        return encoding, []
    return encoding, [f"The encoding was guessed as {encoding}. If letters look wrong, use UTF-8."]
