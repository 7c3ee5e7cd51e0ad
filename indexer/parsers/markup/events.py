"""Receives markup as events. A tree would take gigabytes for a long document."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from xml.etree.ElementTree import Element, TreeBuilder

from indexer.parsers.limits import check_limit

type Attributes = Mapping[str, str]

# These namespaces repeat the names of others.
_PREFIXES = {"relationships": "r:", "svg-compatible:1.0": "svg:"}


class Handler:
    """Names come without their namespaces, which differ between versions of a format."""

    max_depth = 256

    def __init__(self) -> None:
        self.path: list[str] = []  # ends in the parent of the element that is entered or left
        self._passed_depth = 0
        self._tree: TreeBuilder | None = None
        self._receive: Callable[[Element], object]

    def enter(self, tag: str, attributes: Attributes) -> None:
        """May call `skip` or `capture`. The element is then not left."""

    def leave(self, tag: str) -> None: ...

    def text(self, text: str) -> None: ...

    def skip(self) -> None:
        self._passed_depth = 1

    def capture(self, receive: Callable[[Element], object]) -> None:
        """Hands the element over as a tree, once it has ended."""
        self._passed_depth, self._tree, self._receive = 1, TreeBuilder(), receive

    def replay(self, element: Element) -> None:
        """Receives a captured element as events after all."""
        self.start(element.tag, element.attrib)
        self.data(element.text or "")
        for child in element:
            self.replay(child)
            self.data(child.tail or "")
        self.end(element.tag)

    # lxml calls the rest.

    def start(self, tag: str, attributes: Attributes) -> None:
        tag = _local(tag)
        if attributes:
            attributes = {_local(key): value for key, value in attributes.items()}
        if (depth := len(self.path) + self._passed_depth) >= self.max_depth:
            check_limit(depth + 1, self.max_depth, "nested tags")
        if self._passed_depth:
            self._passed_depth += 1
        else:
            self.enter(tag, attributes)
        if not self._passed_depth:
            self.path.append(tag)
        elif self._tree:
            self._tree.start(tag, dict(attributes))

    def end(self, tag: str) -> None:
        if not self._passed_depth:
            self.leave(self.path.pop())
            return
        self._passed_depth -= 1
        if self._tree:
            element = self._tree.end(_local(tag))
            if not self._passed_depth:
                self._tree = None
                self._receive(element)

    def data(self, text: str) -> None:
        if not self._passed_depth:
            self.text(text)
        elif self._tree:
            self._tree.data(text)

    def close(self) -> None: ...


def attribute(element: Element, path: str, name: str = "val", default: str = "") -> str:
    found = element.find(path)
    return default if found is None else found.get(name, default)


def integer(text: str | None, default: int = 0) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    namespace, _, name = name.rpartition("}")
    if "/package/" in namespace:
        return name
    return next((short for end, short in _PREFIXES.items() if namespace.endswith(end)), "") + name
