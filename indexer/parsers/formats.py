"""Picks a file's parser, and imports it only then, to keep start-up fast."""

from importlib import import_module
from pathlib import PurePath

from indexer.parsers import markup, pdf, plaintext, sheets
from indexer.parsers.decoding import is_utf8_text
from indexer.parsers.extracted import DAMAGED, Extracted, Unreadable
from indexer.parsers.file import File, Format
from indexer.parsers.limits import check_characters
from state_engine.errors import InvalidInput

# The first that recognises a file parses it. One that none does is read as text.
FORMATS = (*pdf.FORMATS, *sheets.FORMATS, *markup.FORMATS, *markup.REFUSED, *plaintext.FORMATS)
SUFFIXES = frozenset({".markdown", ".md", ".txt"}).union(*(each.suffixes for each in FORMATS))

_SUFFIX_OF_NAME = {"dockerfile": ".dockerfile", "makefile": ".mk"}
_SMALL_BYTES = 1 << 20  # this much UTF-8 is decoded sooner than a process starts


def read_file(data: bytes, name: str) -> Extracted:
    """Threads may call it at once."""
    path = PurePath(name.lower())
    file = File(data, _SUFFIX_OF_NAME.get(path.name, path.suffix))
    if len(data) <= _SMALL_BYTES and is_utf8_text(data) and not _format_of(file):
        return file.decoded
    from indexer.parsers.isolation import parse_in_child

    try:
        return parse_in_child(file)
    except Unreadable as error:
        raise InvalidInput(f"'{name}' {error}") from error


def parse(file: File) -> Extracted:
    """Has no bound on time or memory, and is not thread-safe: the child process calls it."""
    try:
        format_ = _format_of(file)
        extracted: Extracted = (
            import_module(format_.module).parse(file) if format_ else file.decoded
        )
        if format_ and not extracted.text.strip():
            raise Unreadable(" ".join(["has no text.", *extracted.warnings]))
        check_characters(len(extracted.text))
        extracted.text.encode()  # some encodings can spell half a character
    except Unreadable, ImportError:  # the latter is the installation's fault, not the file's
        raise
    except Exception as error:  # parsers raise almost anything on damaged bytes
        raise Unreadable(DAMAGED) from error
    return extracted


def _format_of(file: File) -> Format | None:
    return next((each for each in FORMATS if each.recognises(file)), None)
