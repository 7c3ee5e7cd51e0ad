"""Formats that are plain text with a syntax of their own.

Under another name, only a start that prose never has marks one. JSON and code are not taken from
a folder unasked: they include keys, configuration and lock files.
"""

import re

from indexer.parsers.file import File, Format
from indexer.parsers.plaintext.code import language_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_MAIL_SUFFIXES = (".eml", ".mbox")
_SUBTITLE_SUFFIXES = (".ass", ".srt", ".ssa", ".vtt")
_MARKDOWN_SUFFIXES = (".markdown", ".md")  # may open with a sample of anything
_MAIL_HEADERS = re.compile(rb"^(?:From [^\n]*+\n)?+(?:(?:[!-9;-~]++:|[ \t])[^\n]*+(?:\n|\Z))++")
_MAILER_HEADERS = (b"\nmime-version:", b"\nmessage-id:", b"\nreceived:", b"\ncontent-type:")
_SUBTITLES_START = re.compile(
    r"^\s*+(?:WEBVTT(?:[ \t][^\n]*+)?\n|\[Script Info]\n|\d++ *+\n\d++:\d\d:\d\d[,.]\d++ --> \d)"
)
_JSON_START = re.compile(r'^\s*+(?:\[\s*+)?\{\s*+"')


def _is_mail(file: File) -> bool:
    """A memo also has a sender and a subject, but not the headers that a mail program adds."""
    if file.suffix in _MAIL_SUFFIXES:
        return True
    if file.suffix in _MARKDOWN_SUFFIXES or not (found := _MAIL_HEADERS.match(file.data)):
        return False
    headers = b"\n" + found[0].lower()
    is_a_mailbox = headers.startswith(b"\nfrom ")
    return b"\nfrom:" in headers and (is_a_mailbox or any(map(headers.count, _MAILER_HEADERS)))


def _starts_as(start: re.Pattern[str], file: File) -> bool:
    return file.suffix not in _MARKDOWN_SUFFIXES and bool(start.match(file.decoded.text))


def _is_subtitles(file: File) -> bool:
    return file.suffix in _SUBTITLE_SUFFIXES or _starts_as(_SUBTITLES_START, file)


def _is_json(file: File) -> bool:
    if file.suffix in (".log", ".txt"):  # JSON is readable as it stands
        return False
    return file.suffix in JSON_SUFFIXES or _starts_as(_JSON_START, file)


FORMATS = (
    Format(f"{__name__}.code", (), lambda file: language_of(file) is not None),
    Format(f"{__name__}.rst", (".rst",), lambda file: file.suffix == ".rst"),
    Format(f"{__name__}.mail", _MAIL_SUFFIXES, _is_mail),
    Format(f"{__name__}.subtitles", _SUBTITLE_SUFFIXES, _is_subtitles),
    Format(f"{__name__}.json_text", (), _is_json),
)
