"""The few CSS properties that change what a text says."""

import re

from indexer.parsers.markup.events import Attributes

type Style = dict[str, str]

_COMMENT = re.compile(r"/\*[^*]{0,2000}+\*/")
_CLASS_SELECTOR = re.compile(r"^([a-z0-9]*+\.[\w-]++)$")
# A style sheet may hide text until a script runs, or only in print, so its `display` is not read.
_FROM_SHEETS = ("vertical-align", "list-style-type", "list-style")


class StyleSheet:
    """Knows only the rules for a class, such as `.power` and `span.power`."""

    def __init__(self) -> None:
        self._rules: dict[str, Style] = {}

    def add(self, css: str) -> None:
        for rule in _COMMENT.sub("", css).split("}"):
            selectors, _, body = rule.rpartition("{")
            style = {
                key: value for key, value in _declarations(body).items() if key in _FROM_SHEETS
            }
            for selector in selectors.rpartition(";")[2].split(",") if style else ():
                if _CLASS_SELECTOR.match(selector := selector.strip()):
                    self._rules.setdefault(selector, {}).update(style)

    def style_of(self, tag: str, attributes: Attributes) -> Style:
        style: Style = {}
        if self._rules:
            for name in attributes.get("class", "").split():
                style |= self._rules.get(f".{name}", {}) | self._rules.get(f"{tag}.{name}", {})
        return style | _declarations(attributes["style"]) if "style" in attributes else style


def _declarations(text: str) -> Style:
    pairs = (each.partition(":") for each in text.lower().split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in pairs}
