"""The styles of an OpenDocument text: of characters, of paragraphs and of lists."""

from collections import ChainMap
from collections.abc import Mapping
from xml.etree.ElementTree import Element

from indexer.parsers.markup.events import integer
from indexer.parsers.markup.writing.inline import Effect
from indexer.parsers.markup.writing.lists import Level
from indexer.parsers.markup.writing.numerals import BY_FIRST_NUMERAL

type Properties = dict[str, str]

STYLE_TAGS = ("style", "list-style", "outline-style")
_USED = (
    "text-position", "text-line-through-style", "display", "font-name", "list-style-name",
    "parent-style-name",
)  # fmt: skip
_FORMATS = BY_FIRST_NUMERAL | {
    "": "none", "01": "decimalZero", "一": "chineseCounting", "①": "decimalEnclosedCircle",
    "а": "russianLower", "А": "russianUpper", "α": "lowerGreek", "1st": "ordinal",
    "One": "cardinalText", "First": "ordinalText",
}  # fmt: skip
_DEPTHS = range(10)
_MAX_ANCESTORS = 20  # a damaged file's styles can form a loop


class Styles:
    def __init__(self) -> None:
        self.lists: dict[str, dict[int, Level]] = {}
        self.outline_name = ""  # of the list style that numbers headings
        self._own: dict[tuple[str, str], Properties] = {}
        self._inherited: dict[tuple[str, str], Properties] = {}

    def add(self, style: Element) -> None:
        name = style.get("name", "")
        if style.tag == "style":
            given = style.attrib.copy()
            for properties in style.iterfind("text-properties"):
                given |= properties.attrib
            if name == "Title":
                given["title"] = "true"
            self._own[style.get("family", ""), name] = {
                key: given[key] for key in (*_USED, "title") if key in given
            }
            self._inherited.clear()
            return
        if style.tag == "outline-style":
            self.outline_name = name
        self.lists[name] = {
            depth: _read_level(level, depth)
            for level in style
            if (depth := integer(level.get("level")) - 1) in _DEPTHS
        }

    def properties(self, family: str, name: str) -> Properties:
        if (family, name) not in self._inherited:
            lineage = [self._own.get((family, name), {})]
            while "parent-style-name" in lineage[-1] and len(lineage) < _MAX_ANCESTORS:
                lineage.append(self._own.get((family, lineage[-1]["parent-style-name"]), {}))
            self._inherited[family, name] = dict(ChainMap(*lineage))
        return self._inherited[family, name]


def effect_of(properties: Mapping[str, str]) -> Effect:
    """A position is "super", "sub" or a share of the font's height, and then a size."""
    position = properties.get("text-position", "").partition(" ")[0]
    if position.strip("-0.%"):
        return "lowered" if position.startswith(("sub", "-")) else "raised"
    return "" if properties.get("text-line-through-style", "none") == "none" else "struck"


def _read_level(level: Element, depth: int) -> Level:
    if level.tag.endswith(("bullet", "image")):
        return Level()
    format_ = _FORMATS.get(level.get("num-format", "").partition(",")[0], "decimal")
    if level.get("num-letter-sync") == "true":
        format_ = format_.replace("Alpha", "Letter")
    shown = range(max(depth + 1 - integer(level.get("display-levels"), 1), 0), depth + 1)
    numbers = ".".join(f"%{each + 1}" for each in shown) if format_ != "none" else ""
    template = level.get("num-prefix", "") + numbers + level.get("num-suffix", "")
    if "num-list-format" in level.attrib:  # written as %1%.%2%
        template = level.attrib["num-list-format"]
        for each in _DEPTHS:
            template = template.replace(f"%{each + 1}%", f"\0{each + 1}")
        template = template.replace("\0", "%")
    start = integer(level.get("start-value"), 1)
    return Level(format_, template, start, is_legal=level.get("is-legal") == "true")
