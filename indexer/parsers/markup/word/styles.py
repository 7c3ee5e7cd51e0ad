"""A Word document's styles, each with what it inherits."""

import re
from collections import ChainMap
from xml.etree.ElementTree import Element

from indexer.parsers.markup.events import Attributes, attribute

type Properties = dict[str, str]

PARAGRAPH_PROPERTIES = {"pStyle", "numId", "ilvl", "outlineLvl"}
RUN_PROPERTIES = {"rStyle", "vertAlign", "position", "vanish", "strike", "dstrike", "rFonts"}
OFF = ("0", "false", "off")
_HEADING_NAME = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_MAX_ANCESTORS = 20  # a damaged file's styles can form a loop


def value_of(tag: str, attributes: Attributes) -> str:
    return attributes.get("ascii", "") if tag == "rFonts" else attributes.get("val", "1")


def outline_level(style_name: str) -> int | None:
    """Ids are translated, but the names of built-in styles are always English."""
    heading = _HEADING_NAME.fullmatch(style_name)
    return int(heading[1] or 1) - 1 if heading else None


def read_styles(root: Element) -> dict[str, Properties]:
    own = {style.get("styleId", ""): _own_properties(style) for style in root.iter("style")}

    def inherit(style: Properties) -> Properties:
        lineage = [style]
        while lineage[-1].get("basedOn") in own and len(lineage) < _MAX_ANCESTORS:
            lineage.append(own[lineage[-1]["basedOn"]])
        return dict(ChainMap(*lineage))

    return {style_id: inherit(style) for style_id, style in own.items()}


def _own_properties(style: Element) -> Properties:
    properties = {
        each.tag: value_of(each.tag, each.attrib)
        for path in ("basedOn", "pPr/outlineLvl", "pPr/numPr/*", "rPr/*")
        for each in style.iterfind(path)
        if path != "rPr/*" or each.tag in RUN_PROPERTIES
    }
    if "numId" in properties:
        properties["numberedStyle"] = style.get("styleId", "")
    if (level := outline_level(attribute(style, "name"))) is not None:
        properties["outlineLvl"] = str(level)
    return properties
