"""Reads an EPUB's chapters in the order of its spine."""

from indexer.parsers import limits
from indexer.parsers.decoding import decode
from indexer.parsers.extracted import DAMAGED, ENCRYPTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup.archive import Archive, resolve
from indexer.parsers.markup.html import read_html

_CONTAINER = "META-INF/container.xml"
_PICTURES = {"image/gif", "image/jpeg", "image/png", "image/webp"}


def parse(file: File) -> Extracted:
    archive = Archive(file.data)
    chapters = _spine(archive)
    # Books without DRM list their obfuscated fonts here too.
    encrypted = {
        resolve(attributes["URI"])
        for tag, attributes in archive.elements("META-INF/encryption.xml")
        if tag == "CipherReference"
    }
    if encrypted.intersection(chapters):
        raise Unreadable(ENCRYPTED)
    present = [chapter for chapter in chapters if chapter in archive]
    if not present:
        raise Unreadable(DAMAGED)
    text = read_html(_read_chapter(archive, chapter) for chapter in present)
    missing = ", ".join(chapter for chapter in chapters if chapter not in archive)
    return Extracted(text, [f"The book lacks these chapters: {missing}."] if missing else [])


def _read_chapter(archive: Archive, chapter: str) -> str:
    limits.check_limit(archive.size(chapter), limits.MAX_TEXT_BYTES, "bytes in one chapter")
    return decode(b"".join(archive.chunks(chapter))).text


def _spine(archive: Archive) -> list[str]:
    package = next(
        resolve(attributes["full-path"])
        for tag, attributes in archive.elements(_CONTAINER)
        if tag == "rootfile"
    )
    elements = archive.elements(package)
    items = {attributes.get("id"): attributes for tag, attributes in elements if tag == "item"}
    spine = [items[attributes["idref"]] for tag, attributes in elements if tag == "itemref"]
    chapters = (
        resolve(item["href"], package) for item in spine if item.get("media-type") not in _PICTURES
    )
    return list(dict.fromkeys(chapters))
