"""Reads an e-mail or a mailbox, with the attachments."""

import email
import email.policy
import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from email.message import Message
from email.utils import parsedate_to_datetime
from pathlib import PurePath

from indexer.parsers import formats, limits, markdown
from indexer.parsers.decoding import decode, is_utf8_text
from indexer.parsers.extracted import Extracted, Unreadable
from indexer.parsers.file import File
from indexer.parsers.markup.html import read_pages

MAX_DEPTH = 5  # of messages attached to messages

_SEPARATOR = re.compile(
    rb"^From [^\n]{0,300}?\d:\d\d[^\n]{0,100}+\n(?=[!-9;-~]{1,100}+:)", re.MULTILINE
)
_ESCAPED_FROM = re.compile(rb"\n>(?=>{0,100}+From )")
_SOFT_BREAK = re.compile(r"(?<!\n--) \n(?![>\n])")
_SIGNATURES = ("pgp-signature", "pkcs7-signature")
_BODY_TYPES = ("text/plain", "text/html")
_MOST_NAMES = 10

# An attachment comes back here through `formats.parse`, which has no argument for this.
_depth = ContextVar("depth", default=0)


def parse(file: File) -> Extracted:
    is_utf16 = file.data.startswith((b"\xff\xfe", b"\xfe\xff"))
    data = file.decoded.text.encode() if is_utf16 else file.data.removeprefix(b"\xef\xbb\xbf")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    reader, blocks, characters = _Reader(), [], 0
    for message in _messages(data.lstrip()):
        for block in reader.message(email.message_from_bytes(message), level=1):
            blocks.append(block.strip("\n"))
            characters += len(block)
            limits.check_characters(characters)
    return Extracted("\n\n".join(filter(str.strip, blocks)) + "\n", reader.warnings())


def _messages(data: bytes) -> Iterator[bytes]:
    """`mailbox` reads only from a path, and splits at any line that starts with From."""
    if not data.startswith(b"From "):
        yield from filter(None, [data])
        return
    for message in filter(None, _SEPARATOR.split(data)):
        yield _ESCAPED_FROM.sub(b"\n", message)


class _Reader:
    def __init__(self) -> None:
        self._names: defaultdict[str, list[str]] = defaultdict(list)  # by what is to be said
        self._subject = ""

    def warnings(self) -> list[str]:
        """One for each cause, since a mailbox may have thousands of pictures."""
        warnings = []
        for warning, names in self._names.items():
            names = list(dict.fromkeys(names))
            rest = f" and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else ""
            warnings.append(", ".join(f"'{name}'" for name in names[:_MOST_NAMES]) + rest + warning)
        return warnings

    def message(self, message: Message, level: int) -> list[str]:
        self._subject = _header(message, "subject") or "(no subject)"
        fields = {name: _header(message, name) for name in ("From", "To", "Cc", "Bcc", "Date")}
        with suppress(ValueError, OverflowError):
            fields["Date"] = f"{parsedate_to_datetime(fields['Date']):%Y-%m-%d %H:%M %z}".strip()
        lines = "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
        return [markdown.heading(level, self._subject), lines, *self._part(message, level)]

    def _part(self, part: Message, level: int) -> list[str]:
        kind = part.get_content_type()
        if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
            self._names[": left out, as it is encrypted or sealed."].append(self._subject)
            return []
        if kind.endswith(_SIGNATURES):
            return []
        if not part.is_multipart():
            is_text = kind in _BODY_TYPES or kind.startswith("multipart/")  # with no boundary
            return [self._body(part)] if is_text and not _name(part) else self._file(part, level)
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if kind == "message/delivery-status":
            return ["\n".join(f"{name}: {value}" for name, value in c.items()) for c in children]
        if kind.startswith("message/"):
            return [block for child in children for block in self.message(child, level + 1)]
        if kind == "multipart/alternative":
            return self._alternatives(children, level)
        return [block for child in children for block in self._part(child, level)]

    def _alternatives(self, parts: list[Message], level: int) -> list[str]:
        """The last is the richest, unless it is a stub. An invitation is more than its body."""
        chosen: list[str] = []
        others = []
        for part in parts:
            blocks = self._part(part, level)
            if not (part.is_multipart() or part.get_content_type() in _BODY_TYPES):
                others += blocks
            elif 2 * _word_count(blocks) >= _word_count(chosen):
                chosen = blocks
        return chosen + others

    def _body(self, part: Message) -> str:
        try:
            text, warnings = _text(_payload(part), part.get_content_charset())
        except Unreadable as error:
            self._names[f": left out, as it {error}"].append(self._subject)
            return ""
        for warning in warnings:
            self._names[f": {warning}"].append(self._subject)
        if part.get_content_type() == "text/html":
            text, omissions = read_pages([text])
            if omissions:
                self._names[": pictures or embedded objects were left out."].append(self._subject)
            return text
        if str(part.get_param("format")).lower() == "flowed":
            return _SOFT_BREAK.sub(
                "" if str(part.get_param("delsp")).lower() == "yes" else " ", text
            )
        return text

    def _file(self, part: Message, level: int) -> list[str]:
        name = _name(part) or part.get_content_type()
        suffix = PurePath(_name(part)).suffix or mimetypes.guess_extension(part.get_content_type())
        token = _depth.set(_depth.get() + 1)
        try:
            if _depth.get() > MAX_DEPTH:
                raise Unreadable(f"is attached more than {MAX_DEPTH} messages deep.")
            data = _payload(part)
            if part.get_content_maintype() == "text" and (charset := part.get_content_charset()):
                data = _text(data, charset).text.encode()
            text, warnings = formats.parse(File(data, (suffix or "").lower()))
        except Unreadable as error:
            text, warnings = "", [f"left out, as it {error}"]
        finally:
            _depth.reset(token)
        for warning in warnings:
            self._names[f": {warning}"].append(name)
        if not text and part.get_content_disposition() != "attachment":  # such as a logo
            return []
        # Form feeds count the pages of the whole document, which has none.
        return [markdown.heading(level + 1, f"Attachment: {name}"), text.replace("\f", "\n")]


def _word_count(blocks: list[str]) -> int:
    return sum(len(block.split()) for block in blocks)


def _payload(part: Message) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _text(data: bytes, charset: str | None) -> Extracted:
    """Mail programs write Windows-1252 and call it Latin-1."""
    try:
        text = data.decode("cp1252" if charset == "iso-8859-1" else charset or "utf-8")
    except LookupError, ValueError:
        return decode(data)
    return Extracted(text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"), [])


def _header(message: Message, name: str) -> str:
    values = [value for key, value in message.raw_items() if key.lower() == name.lower()]
    return ", ".join(_decoded_words(value, message) for value in dict.fromkeys(values))


def _name(part: Message) -> str:
    return _decoded_words(part.get_filename(""), part)


def _decoded_words(raw: str, message: Message) -> str:
    """As unstructured text: the parser of addresses drops what it cannot make out."""
    if not raw.isascii():
        with suppress(Unreadable):
            charsets = ["utf-8", *filter(None, message.get_charsets())]
            data = raw.encode(errors="surrogateescape")
            raw = _text(data, charsets[0] if is_utf8_text(data) else charsets[-1]).text
    if "=?" in raw:
        raw = str(email.policy.default.header_factory("subject", markdown.one_line(raw)))
    return markdown.one_line(raw.encode(errors="replace").decode())
