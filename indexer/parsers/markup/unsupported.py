"""Says what a file is, where its format is known and cannot be read."""

from indexer.parsers.extracted import ENCRYPTED, UNSUPPORTED, Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup import RTF_SIGNATURE


def parse(file: File) -> Extracted:
    if file.zip_parts:
        raise Unreadable(UNSUPPORTED.format("a spreadsheet, slides or another zip archive"))
    if file.data.startswith(RTF_SIGNATURE):
        raise Unreadable(UNSUPPORTED.format("RTF"))
    locked = "EncryptedPackage".encode("utf-16-le") in file.data
    raise Unreadable(ENCRYPTED if locked else UNSUPPORTED.format("Office 97-2003"))
