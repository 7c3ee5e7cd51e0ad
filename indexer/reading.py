"""Turns a file's bytes into the text that all offsets refer to."""

import io

import chardet

from state_engine.errors import InvalidInput


def decode_file(data: bytes, name: str) -> str:
    encoding = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InvalidInput(f"'{name}' is a binary file, not text. Save it as plain text first.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()  # also turns CRLF into LF
    except UnicodeError as error:
        raise InvalidInput(f"'{name}' is damaged: {error}. Save it again as UTF-8.") from error
