"""Reads an EPUB's chapters in the order of its spine."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from indexer.parsers import limits
from indexer.parsers.decoding import decode
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, resolve
from indexer.parsers.markup.events import attribute
from indexer.parsers.markup.html import read_pages

_CONTAINER = "META-INF/container.xml"
_PICTURES = {"image/gif", "image/jpeg", "image/png", "image/webp"}


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    root = resolve(attribute(archive.tree(_CONTAINER), ".//rootfile", "full-path"))
    package = archive.tree(root)
    chapters = list(dict.fromkeys(resolve(link, root) for link in _spine(package)))
    # Books without DRM list their obfuscated fonts here too.
    encrypted = {
        resolve(reference.attrib["URI"])
        for reference in archive.tree("META-INF/encryption.xml").iter("CipherReference")
    }
    if encrypted.intersection(chapters):
        raise Unreadable(ENCRYPTED)
    present = [chapter for chapter in chapters if chapter in archive]
    if not present:
        raise Unreadable(DAMAGED)
    sheets = (
        resolve(item.attrib["href"], root)
        for item in package.iter("item")
        if item.get("media-type") == "text/css"
    )
    css = b"".join(_read(archive, sheet) for sheet in sheets if sheet in archive)
    pages = (decode(_read(archive, chapter)).text for chapter in present)
    text, warnings = read_pages(pages, css.decode(errors="replace"))
    if missing := ", ".join(chapter for chapter in chapters if chapter not in archive):
        warnings.append(f"The book lacks these chapters: {missing}.")
    return Extracted(text, warnings)


def _read(archive: Archive, part: str) -> bytes:
    limits.check_limit(archive.size(part), limits.MAX_TEXT_BYTES, "bytes in one chapter")
    return b"".join(archive.chunks(part))


def _spine(package: Element) -> Iterator[str]:
    items = {item.get("id"): item for item in package.iter("item")}
    for reference in package.iter("itemref"):
        item = items[reference.get("idref")]
        if item.get("media-type") not in _PICTURES:
            yield item.attrib["href"]
