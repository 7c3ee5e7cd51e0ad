"""What a parser is given, and how a format says which files are its own."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from indexer.parsers.decoding import decode, is_utf8_text
from indexer.parsers.extracted import Extracted


@dataclass(frozen=True)
class File:
    data: bytes
    suffix: str  # of its name, in lower case and with the dot
    report_page: Callable[[], object] = tuple  # starts the time limit again

    @cached_property
    def decoded(self) -> Extracted:
        """Refuses a file that is not text."""
        return decode(self.data)

    @cached_property
    def zip_parts(self) -> frozenset[str]:
        """Their names, in lower case. A file that is not a zip archive has none."""
        if not self.data.startswith(b"PK\x03\x04") or is_utf8_text(self.data):
            return frozenset()
        return frozenset(map(str.lower, zipfile.ZipFile(io.BytesIO(self.data)).namelist()))


class Format(NamedTuple):
    module: str  # has `parse(file: File) -> Extracted`, and is imported only to call it
    suffixes: tuple[str, ...]  # of the files that are taken from a folder
    recognises: Callable[[File], bool]  # must be cheap: it may run outside the child process
