"""Reads JSON and JSON Lines as conversations, tables, or lines that keep their keys' path."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from indexer.parsers import limits, markdown
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.plaintext import JSON_SUFFIXES
from indexer.parsers.plaintext.conversations import Conversations
from indexer.parsers.plaintext.json_values import child_path, is_leaf, leaves, written

_NOT_SPACE = re.compile(r"\S")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_LONGEST_CELL = 500
_TITLE_KEYS = ("title", "name")


def parse(file: File) -> Extracted:
    text, warnings = file.decoded
    values, end = _values(text)
    if rest := text[end:].strip():
        if file.suffix not in JSON_SUFFIXES:
            return file.decoded
        line = text.count("\n", 0, end) + 1
        warnings = [*warnings, f"From line {line:,} it is not valid JSON, and was kept as text."]
    if not values:
        return Extracted(text, warnings)
    writer = _Writer()
    try:
        body = writer.text(values[0] if len(values) == 1 else values)
    except RecursionError:
        return Extracted(text, [*warnings, "It is nested so deeply that it was kept as text."])
    text = "\n\n".join(filter(None, [body, rest])) + "\n"
    return Extracted(_HALF_CHARACTER.sub("\ufffd", text), warnings + writer.chats.warnings())


def _values(text: str) -> tuple[list[Any], int]:
    """Those that follow one another from the start, and where they end. Numbers stay text."""
    is_from_meta = '"sender_name"' in text and '"timestamp_ms"' in text
    decoder = json.JSONDecoder(
        object_pairs_hook=_mended_object if is_from_meta else _object,
        parse_float=str,
        parse_int=str,
        parse_constant=str,
        strict=False,
    )
    values: list[Any] = []
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except ValueError, RecursionError:
            return values, start.start()
        values.append(value)
    return values, end


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is repeated keeps all its values."""
    if len(members := dict(pairs)) == len(pairs):
        return members
    members, seen = {}, Counter[str]()
    for key, value in pairs:
        seen[key] += 1
        members[key if seen[key] == 1 else f"{key} ({seen[key]})"] = value
    return members


def _mended_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Messenger and Instagram escape each byte of UTF-8 as if it were a character."""
    members = _object(pairs)
    for key, value in members.items():
        if isinstance(value, str):
            with suppress(UnicodeError):
                members[key] = value.encode("latin-1").decode()
    return members


class _Writer:
    def __init__(self) -> None:
        self.chats = Conversations()

    def text(self, value: Any) -> str:
        lines, characters = [""], 0
        for line in self._lines(value, ""):
            if line or lines[-1]:
                lines.append(line)
            characters += len(line)
            limits.check_characters(characters)  # paths make the text longer than the file
        return "\n".join(lines).strip("\n")

    def _lines(self, value: Any, path: str) -> Iterator[str]:
        """An empty one ends a paragraph."""
        if is_leaf(value):
            text = written(value).replace("\n", "\n    ")  # indented, a line is never a heading
            yield f"{path}: {text}" if path else text
        elif block := self.chats.lines(value) or _table(value):
            yield from ("", f"{path}:" if path else "", "", *block, "")
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._lines(item, child_path(path, index))
                if isinstance(item, dict):
                    yield ""
        else:
            yield from self._object_lines(self.chats.unthreaded(value), path)

    def _object_lines(self, members: dict[str, Any], path: str) -> Iterator[str]:
        chats = {key: chat for key, value in members.items() if (chat := self.chats.lines(value))}
        titles = (key for key in _TITLE_KEYS if members.get(key) and is_leaf(members[key]))
        if title := next(titles, None) if chats else None:
            yield from ("", markdown.heading(1, written(members[title])), "")
            members = {k: v for k, v in members.items() if k != title and v not in (None, [], "")}
            path = ""
        for key, value in members.items():
            if key not in chats:
                yield from self._lines(value, child_path(path, key))
        for key, chat in chats.items():
            yield from ("", "" if title and len(chats) == 1 else f"{child_path(path, key)}:", "")
            yield from (*chat, "")


def _table(records: list[Any] | dict[str, Any]) -> list[str]:
    """Of records that mostly have the same keys, and values that suit a cell. Otherwise empty."""
    items = list(records.values()) if isinstance(records, dict) else records
    if len(items) < 2 or not all(isinstance(item, dict) and item for item in items):
        return []
    rows = []
    for item in items:
        row = {}
        for path, cell in leaves(item, "", enters_lists=False):
            if cell is None or len(cell) > _LONGEST_CELL or path in row:
                return []
            row[path] = cell
        rows.append(row)
    columns = list(dict.fromkeys(path for row in rows for path in row))
    if 2 * sum(map(len, rows)) <= len(rows) * len(columns):
        return []
    cells = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    if isinstance(records, dict):
        cells = [[key, *row] for key, row in zip(["", *records], cells, strict=True)]
    return list(markdown.table(cells))
