"""Reads the parts of a zip container, within one budget of unpacked bytes."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from lxml import etree

from indexer.parsers import limits
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Unreadable
from indexer.parsers.markup.events import Attributes, Handler

_CHUNK_BYTES = 1 << 16
_MAX_TREE_BYTES = 50_000_000  # styles and slides are held in memory, many times this size
_ENCRYPTED_FLAG = 1


class XmlHandler(Handler):
    def doctype(self, *declaration: str | None) -> None:
        raise Unreadable("has XML with a DTD, which is not safe to read. Export it again.")


class _TreeReader(XmlHandler):
    def __init__(self) -> None:
        super().__init__()
        self.roots: list[Element] = []

    def enter(self, tag: str, attributes: Attributes) -> None:
        self.capture(self.roots.append)


class Link(NamedTuple):
    kind: str
    part: str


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
        # These formats allow only these methods, and zipfile unpacks the others without a bound.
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

    def tree(self, part: str) -> Element:
        """For a small part. A missing one is an empty element."""
        if part not in self:
            return Element("")
        limits.check_limit(self.size(part), _MAX_TREE_BYTES, f"bytes in {part}")
        self.parse(part, reader := _TreeReader())
        return reader.roots[0]

    def links(self, part: str) -> dict[str, Link]:
        """The relationships of an Office file's part, by their ids."""
        folder, name = posixpath.split(part)
        return {
            each.attrib["Id"]: Link(
                posixpath.basename(each.attrib["Type"]), resolve(each.get("Target", ""), part)
            )
            for each in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }


def linked(links: dict[str, Link], kind: str) -> str:
    """The first part of that kind, if there is one."""
    return next((link.part for link in links.values() if link.kind == kind), "")


def resolve(link: str, source: str = "") -> str:
    """Names the part that a link in the part `source` points to."""
    path = posixpath.join(posixpath.dirname(source), unquote(link.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def _check_unpacked(size: int) -> None:
    limits.check_limit(size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
