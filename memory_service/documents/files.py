"""Reads the files that a caller names. The HTTP API never does."""

import hashlib
import os
import platform
from pathlib import Path

from indexer.parsers import MAX_CHARACTERS
from state_engine.errors import InvalidInput

MOST_FILE_BYTES = 128 << 20


def check_size(name: str, data: bytes) -> bytes:
    if len(data) > MOST_FILE_BYTES:
        raise InvalidInput(f"'{name}' is larger than {MOST_FILE_BYTES >> 20} MiB. Split it.")
    return data


def check_length(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InvalidInput(f"A document holds {MAX_CHARACTERS:,} characters. Split this one.")
    return text


def origin_of(path: str | Path) -> str:
    """Tells a file from any other, without telling a server where it is."""
    return hashlib.sha256(
        os.fsencode(f"{platform.node()}:{os.path.realpath(os.path.expanduser(path))}")
    ).hexdigest()


def read_path(path: str | Path) -> tuple[str, bytes]:
    """The file's name and bytes."""
    name = Path(path).name.encode(errors="replace").decode()
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return name, check_size(name, file.read(MOST_FILE_BYTES + 1))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"Cannot read '{path}': {cause}.") from error
