"""Reads the parts of a zip container, within one budget of unpacked bytes."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from indexer.parsers import limits
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Unreadable

_CHUNK_BYTES = 1 << 16
_MAX_INDEX_BYTES = 10_000_000  # manifests and styles are held in memory, many times this size
_MAX_DEPTH = 256
_ENCRYPTED_FLAG = 1


class XmlHandler:
    """Receives XML as events, without namespaces. A tree would take gigabytes for a long DOCX."""

    def __init__(self) -> None:
        self.path: list[str] = []

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        """Called with `path` ending in the element's parent."""

    def leave(self, tag: str) -> None:
        """Called with `path` ending in the element's parent."""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.path) > _MAX_DEPTH:
            raise Unreadable(DAMAGED)
        tag = tag.rpartition("}")[2]
        self.enter(tag, {key.rpartition("}")[2]: value for key, value in attributes.items()})
        self.path.append(tag)

    def end(self, tag: str) -> None:
        self.leave(self.path.pop())

    def doctype(self, *declaration: str | None) -> None:
        raise Unreadable("has XML with a DTD, which is not safe to read. Export it again.")

    def close(self) -> None:
        """lxml requires this method."""


class _Collector(XmlHandler):
    def __init__(self) -> None:
        super().__init__()
        self.elements: list[tuple[str, dict[str, str]]] = []

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        self.elements.append((tag, attributes))


class Archive:
    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        # Writers do not always spell a link in the same case as its target.
        self._entries = {entry.filename.lower(): entry for entry in self._zip.infolist()}
        self._unpacked = 0

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._entries

    def size(self, part: str) -> int:
        """As declared. A part that holds more is cut there, and then fails its checksum."""
        return self._entries[part.lower()].file_size

    def chunks(self, part: str) -> Iterator[bytes]:
        entry = self._entries[part.lower()]
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise Unreadable(ENCRYPTED)
        # Both formats allow only these methods, and zipfile unpacks the others without a bound.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable(DAMAGED)
        _check_unpacked(self._unpacked + entry.file_size)
        with self._zip.open(entry) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                self._unpacked += len(chunk)
                _check_unpacked(self._unpacked)
                yield chunk

    def parse(self, part: str, handler: XmlHandler) -> None:
        target: Any = handler  # the stubs demand every optional callback
        parser = etree.XMLParser(target=target, resolve_entities=False, no_network=True)
        for chunk in self.chunks(part):
            parser.feed(chunk)
        parser.close()

    def elements(self, part: str) -> list[tuple[str, dict[str, str]]]:
        """Lists a small part's tags and attributes in order. A missing part has none."""
        collector = _Collector()
        if part in self:
            limits.check_limit(self.size(part), _MAX_INDEX_BYTES, f"bytes in {part}")
            self.parse(part, collector)
        return collector.elements


def resolve(link: str, source: str = "") -> str:
    """Names the part that a link in the part `source` points to."""
    path = posixpath.join(posixpath.dirname(source), unquote(link.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def _check_unpacked(size: int) -> None:
    limits.check_limit(size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
