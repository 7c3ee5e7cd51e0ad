"""Splits RTF into groups, control words and decoded text."""

import codecs
import re
from collections.abc import Iterator
from functools import cache

from indexer.parsers.extracted import UNSUPPORTED, Unreadable
from indexer.parsers.limits import check_limit
from indexer.parsers.markup.writing.symbols import as_drawn, is_symbolic

type Token = tuple[str, int | str | None]  # a word and its number, a brace, or TEXT and its text

TEXT = ""
ENDNOTE = "endnote"  # stands for \footnote\ftnalt
_ENDNOTE_FLAG = re.compile(rb"\s{0,9}+\\ftnalt")
_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32}+)(-?\d{1,10}+)?+ ?+|([{}])"
    rb"|((?:[^\\{}]{1,65536}+|\\'[0-9a-fA-F]{2}|\\[\\{}]){1,1000}+)|\\(.?)",
    re.DOTALL,
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)")
_CHARACTERS = {
    "~": " ", "_": "-", "-": "", "tab": " ", "line": "\n", "emdash": "—", "endash": "–",
    "emspace": " ", "enspace": " ", "qmspace": " ", "bullet": "•", "lquote": "‘", "rquote": "’",
    "ldblquote": "“", "rdblquote": "”", "zwj": "\u200d", "zwnj": "\u200c",
}  # fmt: skip
_CODE_PAGES = {  # by a font's character set
    0: 1252, 77: 10000, 78: 932, 79: 949, 80: 936, 81: 950, 88: 10029, 89: 10007, 128: 932,
    129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255,
    178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850,
}  # fmt: skip
_DOCUMENT_PAGES = {"mac": 10000, "pc": 437, "pca": 850}
_CODECS = {
    0: "cp1252", 1200: "cp1252", 10000: "mac_roman", 10006: "mac_greek", 10007: "mac_cyrillic",
    10029: "mac_latin2", 20127: "cp1252", 28591: "cp1252",
}  # fmt: skip
_DECODING_WORDS = {
    "f", "plain", "uc", "u", "deff", "ansicpg", "fcharset", "cpg", "fonttbl", *_DOCUMENT_PAGES,
}  # fmt: skip
_MAX_DEPTH = 1000


def tokens(data: bytes, position: int) -> Iterator[Token]:
    decoder = _Decoder()
    outer: list[tuple[int | None, int, bool]] = []
    while found := _TOKEN.match(data, position):
        position = found.end()
        letters, digits, brace, text, symbol = found.groups()
        if text:
            if decoded := decoder.decode(text):
                yield TEXT, decoded
        elif brace:
            decoder.to_skip = 0
            if brace == b"{":
                outer.append((decoder.font, decoder.fallback_length, decoder.in_font_table))
                check_limit(len(outer), _MAX_DEPTH, "nested groups")
            elif outer:
                decoder.font, decoder.fallback_length, decoder.in_font_table = outer.pop()
            yield brace.decode(), None
        else:
            word, number = (letters or symbol).decode("latin-1"), int(digits) if digits else None
            if word == "bin":
                position += max(number or 0, 0)
            elif word in _CHARACTERS:
                if decoder.to_skip:
                    decoder.to_skip -= 1
                else:
                    yield TEXT, _CHARACTERS[word]
            elif word == "u":
                yield TEXT, decoder.unicode(number or 0)
            elif word == "footnote" and _ENDNOTE_FLAG.match(data, position):
                yield ENDNOTE, None
            elif word:
                if word in _DECODING_WORDS:
                    decoder.obey(word, number or 0)
                yield "par" if word in "\r\n" else word, number


class _Decoder:
    """The bytes of a text are in its font's code page, or else in the document's."""

    def __init__(self) -> None:
        self.font: int | None = None
        self.fallback_length = 1  # of the copy that follows a Unicode character, for old programs
        self.in_font_table = False
        self.to_skip = 0
        self._default_font = 0
        self._page = 1252
        self._font_pages: dict[int | None, int] = {}
        self._symbol_fonts: dict[int | None, str] = {}
        self._high_surrogate = ""
        self._half_character = b""

    def obey(self, word: str, number: int) -> None:
        match word:
            case "f":
                self.font = number
            case "plain":
                self.font = None
            case "uc":
                self.fallback_length = max(number, 0)
            case "deff":
                self._default_font = number
            case "fonttbl":
                self.in_font_table = True
            case "fcharset" if number in _CODE_PAGES:
                self._font_pages[self.font] = _CODE_PAGES[number]
            case "cpg":
                self._font_pages[self.font] = number
            case "ansicpg" | "mac" | "pc" | "pca":
                self._page = _DOCUMENT_PAGES.get(word, number)

    def decode(self, escaped: bytes) -> str:
        data = escaped.translate(None, b"\r\n")
        if b"\\" in data:
            data = _ESCAPE.sub(_unescape, data)
        if self.to_skip:
            data, self.to_skip = data[self.to_skip :], max(self.to_skip - len(data), 0)
        if self.in_font_table:
            if is_symbolic(name := data.partition(b";")[0].strip().decode("latin-1")):
                self._symbol_fonts[self.font] = name
            return ""
        font = self._default_font if self.font is None else self.font
        if name := self._symbol_fonts.get(font):
            return as_drawn(data.decode("latin-1"), name)
        if data.isascii() and not self._half_character:
            return data.decode()
        decoder = _codec(self._font_pages.get(font, self._page)).incrementaldecoder("replace")
        text: str = decoder.decode(self._half_character + data)
        self._half_character = decoder.getstate()[0]
        return text

    def unicode(self, number: int) -> str:
        """The number is a signed unit of UTF-16."""
        self.to_skip = self.fallback_length
        unit = chr(number if 0 <= number <= 0x10FFFF else number % 0x10000)
        if "\ud800" <= unit < "\udc00":
            self._high_surrogate = unit
            return ""
        units, self._high_surrogate = self._high_surrogate + unit, ""
        if unit >= "\uf000":
            units = as_drawn(units, self._symbol_fonts.get(self.font, ""))
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescape(found: re.Match[bytes]) -> bytes:
    return found[2] or bytes([int(found[1], 16)])


@cache
def _codec(page: int) -> codecs.CodecInfo:
    try:
        return codecs.lookup(_CODECS.get(page, f"cp{page}"))
    except LookupError:
        raise Unreadable(UNSUPPORTED.format(f"RTF in code page {page}")) from None
