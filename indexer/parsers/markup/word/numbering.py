"""Works out the automatic numbers of a Word document, which the file does not store."""

from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element

from indexer.parsers.markup.events import attribute, integer
from indexer.parsers.markup.word.styles import OFF, Properties
from indexer.parsers.markup.writing.lists import Level, ListCounter

_DEPTHS = range(9)


class _List(NamedTuple):
    counter: ListCounter  # shared by the lists that have one definition
    levels: dict[int, Level]
    restarts: dict[int, int]  # each applies once, at the list's first item of that depth
    style_depths: dict[str, int]


class Numbering:
    def __init__(self, root: Element, styles: dict[str, Properties]) -> None:
        self._styles = styles
        self._definitions = {each.get("abstractNumId"): each for each in root.iter("abstractNum")}
        self._instances = {each.get("numId"): each for each in root.iter("num")}
        self._counters: dict[Element, ListCounter] = defaultdict(ListCounter)
        self._lists: dict[str, _List] = {}

    def count(self, paragraph: Properties) -> tuple[str, int]:
        """Gives the paragraph's label, which may be empty, and its depth."""
        list_id = paragraph.get("numId", "0")
        if list_id == "0" or list_id not in self._instances:
            return "", 0
        if list_id not in self._lists:
            self._lists[list_id] = self._read_list(self._instances[list_id])
        counter, levels, restarts, style_depths = self._lists[list_id]
        by_style = style_depths.get(paragraph.get("numberedStyle", ""), 0)
        depth = integer(paragraph.get("ilvl"), by_style)
        if depth not in levels:
            return "", 0
        return counter.label(levels, depth, restarts.pop(depth, None)), depth

    def _definition_of(self, instance: Element) -> Element:
        return self._definitions.get(attribute(instance, "abstractNumId"), Element(""))

    def _read_list(self, instance: Element) -> _List:
        definition = self._definition_of(instance)
        if style := self._styles.get(attribute(definition, "numStyleLink")):
            definition = self._definition_of(self._instances.get(style.get("numId"), instance))
        elements = {
            depth: each
            for each in (*definition.iter("lvl"), *instance.iter("lvl"))
            if (depth := integer(each.get("ilvl"))) in _DEPTHS
        }
        levels = {depth: _read_level(each) for depth, each in elements.items()}
        restarts = {}
        for override in instance.iterfind("lvlOverride[startOverride]"):
            if (depth := integer(override.get("ilvl"))) in levels:
                restarts[depth] = integer(attribute(override, "startOverride"))
                levels[depth] = levels[depth]._replace(start=restarts[depth])
        styles = {attribute(each, "pStyle"): depth for depth, each in elements.items()}
        styles.pop("", None)
        return _List(self._counters[definition], levels, restarts, styles)


def _read_level(level: Element) -> Level:
    restart = attribute(level, "lvlRestart")
    return Level(
        attribute(level, ".//numFmt", default="decimal"),
        attribute(level, "lvlText"),
        integer(attribute(level, "start")),
        integer(restart) if restart else None,
        level.find("isLgl") is not None and attribute(level, "isLgl") not in OFF,
    )
