"""Reads the groups of RTF that are not running text: styles, lists, fields and equations."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from indexer.parsers.markup.events import integer
from indexer.parsers.markup.rtf.tokens import TEXT, Token
from indexer.parsers.markup.word.styles import outline_level
from indexer.parsers.markup.writing.lists import Level, ListCounter
from indexer.parsers.markup.writing.symbols import as_drawn

_FORMATS = {
    1: "upperRoman", 2: "lowerRoman", 3: "upperLetter", 4: "lowerLetter", 5: "ordinal",
    6: "cardinalText", 7: "ordinalText", 22: "decimalZero", 23: "bullet", 255: "none",
}  # fmt: skip
_PLACEHOLDERS = {depth: f"%{depth + 1}" for depth in range(9)}
_SYMBOL_FIELD = re.compile(r'^\s*+SYMBOL (\d{1,3}+) \\f "([^"]*+)"', re.IGNORECASE)
_EQUATION_SETTINGS = {"mchr", "mbegChr", "mendChr", "msepChr", "mtype"}


def read_group(word: str, number: int | None, tokens: Iterator[Token]) -> Element:
    """Reads to the group's end. Its first word is its tag, and its words are its attributes."""
    root = Element(word, {word: "" if number is None else str(number)})
    open_groups = [root]
    for word, value in tokens:
        group = open_groups[-1]
        if word == "{":
            open_groups.append(SubElement(group, ""))
        elif word == "}":
            if open_groups.pop() is root:
                break
        elif word == TEXT:
            SubElement(group, "t").text = str(value)
        elif word != "*":
            group.tag = group.tag or word
            group.set(word, "" if value is None else str(value))
    return root


def skip_group(tokens: Iterator[Token]) -> None:
    depth = 1
    for word, _ in tokens:
        depth += (word == "{") - (word == "}")
        if not depth:
            return


def text_of(group: Element) -> str:
    return "".join(group.itertext())


def heading_styles(stylesheet: Element) -> Iterator[tuple[int, int]]:
    """Yields their numbers and outline levels."""
    for style in stylesheet.iterfind("*[@s]"):
        level = outline_level(text_of(style).strip("; "))
        if level is not None or "outlinelevel" in style.attrib:
            yield integer(style.get("s")), integer(style.get("outlinelevel"), level or 0)


def field_symbol(instruction: Element) -> str:
    found = _SYMBOL_FIELD.match(text_of(instruction))
    return as_drawn(chr(int(found[1])), found[2]) if found else ""


def as_omml(equation: Element) -> Element:
    """RTF spells each element of OMML with an m before its name."""
    for group in equation.iter():
        if group.tag in _EQUATION_SETTINGS:
            group.set("val", text_of(group).strip())
        if group.tag != "t":
            group.tag = "run" if group.tag == "mr" else group.tag.removeprefix("m")
    return equation


class Lists:
    def __init__(self) -> None:
        self._levels: dict[str | None, dict[int, Level]] = {}
        self._ids: dict[int, str | None] = {}
        self._restarts: dict[tuple[int, int], int] = {}
        self._counters: dict[str | None, ListCounter] = defaultdict(ListCounter)

    def add(self, table: Element) -> None:
        for each in table.iter("list"):
            self._levels[each.get("listid")] = dict(enumerate(map(_level, each.iter("listlevel"))))
        for each in table.iter("listoverride"):
            number = integer(each.get("ls"))
            self._ids[number] = each.get("listid")
            for depth, level in enumerate(each.iter("lfolevel")):
                if "levelstartat" in level.attrib:
                    self._restarts[number, depth] = integer(level.get("levelstartat"))

    def count(self, number: int, depth: int) -> str:
        if (list_id := self._ids.get(number)) not in self._levels:
            return ""
        restart = self._restarts.pop((number, depth), None)
        return self._counters[list_id].label(self._levels[list_id], depth, restart)


def _level(level: Element) -> Level:
    counted = "".join(map(text_of, level.iterfind("leveltext"))) or "\0"  # its length comes first
    return Level(
        _FORMATS.get(integer(level.get("levelnfc")), "decimal"),
        counted[1 : 1 + ord(counted[0])].translate(_PLACEHOLDERS),
        integer(level.get("levelstartat"), 1),
        0 if level.get("levelnorestart") == "1" else None,
        level.get("levellegal") == "1",
    )
