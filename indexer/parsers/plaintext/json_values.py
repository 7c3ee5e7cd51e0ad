"""Writes single JSON values, and the paths that lead to them."""

import json
from collections.abc import Iterator
from typing import Any

_LONGEST_ITEM = 60


def is_leaf(value: Any) -> bool:
    """Whether it is written on one line, as a list of short items is."""
    if isinstance(value, list):
        return all(_is_short(item) for item in value)
    return not (value and isinstance(value, dict))


def _is_short(item: Any) -> bool:
    if isinstance(item, str):
        return 0 < len(item) <= _LONGEST_ITEM and "," not in item and "\n" not in item
    return not isinstance(item, dict | list)


def written(leaf: Any) -> str:
    if isinstance(leaf, str):
        return leaf.replace("\r\n", "\n").replace("\f", "\n")
    return ", ".join(map(written, leaf)) if leaf and isinstance(leaf, list) else json.dumps(leaf)


def child_path(path: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{path}[{key}]"
    return f"{path}.{key}" if path else key


def leaves(value: Any, path: str, enters_lists: bool = True) -> Iterator[tuple[str, str | None]]:
    """Each after its path. A list that is not entered gives None."""
    if isinstance(value, list) and not enters_lists:
        yield path, None
        return
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(child, str) or is_leaf(child):
            yield child_path(path, key), written(child)
        else:
            yield from leaves(child, child_path(path, key), enters_lists)
