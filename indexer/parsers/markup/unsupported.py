"""Says what a file is, where its format is known and cannot be read."""

from indexer.parsers.extracted import ENCRYPTED, UNSUPPORTED, Extracted, Unreadable
from indexer.parsers.file import File


def parse(file: File) -> Extracted:
    if file.zip_parts:
        raise Unreadable(UNSUPPORTED.format("a zip archive"))
    locked = "EncryptedPackage".encode("utf-16-le") in file.data
    raise Unreadable(ENCRYPTED if locked else UNSUPPORTED.format("Office 97-2003"))
