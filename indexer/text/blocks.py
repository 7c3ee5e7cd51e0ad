"""Finds a text's blocks of code and its tables, whose lines must stay as they are."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

_LEAST_ROWS = 3
_HEADER_LINES = 4  # its rule, and the three rows that a header seldom exceeds
_LONGEST_HEADER = 1200  # characters: more would push the window out of the embedder's reach
_LONGEST_HEADER_OF_SEVERAL_ROWS, _LONGEST_ROW_NAME = 480, 80
_MOST_LINES_AFTER_A_STRAY_FENCE = 300

_LINE = re.compile(r"[^\n\f]+")
_FENCE = re.compile(r"^[ \t>]{0,40}+(?P<fence>`{3,200}+|~{3,200}+)(?P<info>[^`]*+)$")
_RULE = re.compile(r"^[ :|]*+-[- :|]*+$")
_CELL_EDGE = re.compile(r"(?<!\\)\|")


class Span(NamedTuple):
    start: int
    end: int


class Blocks:
    def __init__(self, text: str) -> None:
        self._text = text
        self.prose_lines, self._code = _lines_and_code(text)
        self._tables = list(_tables(self.prose_lines))

    def around(self, offset: int) -> tuple[Span, Span] | None:
        """The block that has the character at that offset, and the line of it."""
        if not (block := _around(self._code, offset) or _around(self._tables, offset)):
            return None
        start = max(block.start, self._text.rfind("\n", block.start, offset) + 1)
        end = self._text.find("\n", offset, block.end)
        return block, Span(start, block.end if end < 0 else end)

    def has_code(self, start: int, end: int) -> bool:
        return _overlaps(self._code, start, end)

    def has_bare_rows(self, start: int, end: int) -> bool:
        """Rows that do not start with "|" look like the lines of a paragraph."""
        table = _last_begun(self._tables, end)
        return bool(table and table.end > start and self._text[table.start] != "|")

    def table_header(self, start: int, end: int) -> str:
        """What a window that starts in a table needs for its cells to be understood."""
        text = self._text
        if not (table := _around(self._tables, start)) or not (found := self.around(start)):
            return ""
        row, first_end = found[1], text.index("\n", table.start)
        if row.start == table.start:
            return ""
        if end <= row.end and not (start <= row.start + 1 and end == row.end):
            return _for_part_of_a_row(text[table.start : first_end], text, row, Span(start, end))
        header = text[table.start : first_end]
        if all(map(str.strip, _cells(header)[1:-1])):  # it names every column
            return f"{header[:_LONGEST_HEADER]}\n"
        above = text[table.start : min(start, table.start + _LONGEST_HEADER_OF_SEVERAL_ROWS)]
        rows = above.split("\n")[:-1][:_HEADER_LINES] or [header[:_LONGEST_HEADER]]
        return "".join(f"{each}\n" for each in rows)


def _for_part_of_a_row(header: str, text: str, row: Span, window: Span) -> str:
    """The names of the window's columns alone, and the first cell, which says what row it is."""
    names = _cells(header)
    own = 1 if header.startswith("|") else 0
    first = len(_CELL_EDGE.findall(text, row.start, window.start))
    last = first + len(_CELL_EDGE.findall(text, *window))
    if first <= own:
        return "|".join(names[: last + 1])[:_LONGEST_HEADER] + "\n"
    first += text[window.start] == "|"
    row_name = _cells(text[row.start : row.start + _LONGEST_ROW_NAME])[: own + 1]
    shown = "|".join([*names[: own + 1], *names[first : last + 1]])[:_LONGEST_HEADER]
    return f"{shown}\n{'|'.join(row_name)}{'' if text[window.start] == '|' else '| '}"


def _cells(row: str) -> list[str]:
    return _CELL_EDGE.split(row)


def _last_begun(spans: list[Span], before: int) -> Span | None:
    index = bisect(spans, (before, 0))
    return spans[index - 1] if index else None


def _around(spans: list[Span], offset: int) -> Span | None:
    span = _last_begun(spans, offset + 1)
    return span if span and offset < span.end else None


def _overlaps(spans: list[Span], start: int, end: int) -> bool:
    return bool((span := _last_begun(spans, end)) and span.end > start)


def _tables(lines: list[re.Match[str]]) -> Iterator[Span]:
    runs: list[list[re.Match[str]]] = []
    for line in lines:
        if "|" not in line[0]:
            continue
        if runs and line.string[runs[-1][-1].end() : line.start()][:3] in ("\n", "\n\f"):
            runs[-1].append(line)
        else:
            runs.append([line])
    for run in runs:
        has_a_rule = len(run) > 1 and _RULE.match(run[1][0])
        rows = run if has_a_rule else [line for line in run if line[0].startswith("|")]
        if len(rows) >= _LEAST_ROWS:
            yield Span(rows[0].start(), rows[-1].end())


def _lines_and_code(text: str) -> tuple[list[re.Match[str]], list[Span]]:
    """The lines outside blocks of code, and those blocks.

    Chats also have fences in the middle of a line, and fences that nothing closes.
    """
    lines: list[re.Match[str]] = []
    blocks = []
    fence, opened, opened_alone = (
        "",
        0,
        False,
    )  # of the open block; `opened` is its place in `lines`
    for line in _LINE.finditer(text):
        lines.append(line)
        if "```" not in line[0] and "~~~" not in line[0]:
            continue
        alone = _FENCE.match(line[0])
        if not (alone or line[0].count("```") % 2):
            continue
        mark = alone["fence"] if alone else "```"
        if fence and (
            not mark.startswith(fence) or (opened_alone and not alone and _is_code(line))
        ):
            continue
        is_near = len(lines) - opened <= _MOST_LINES_AFTER_A_STRAY_FENCE
        names_a_language = alone and alone["info"].strip().isalnum()
        if fence and not names_a_language and (is_near or (alone and opened_alone)):
            blocks.append(Span(lines[opened].start(), line.end()))
            del lines[opened:]
            fence = ""
        else:
            fence, opened, opened_alone = mark, len(lines) - 1, bool(alone)
    return lines, blocks


def _is_code(line: re.Match[str]) -> bool:
    """A line of code may mention a fence. One that ends with it closes the block."""
    return not line[0].rstrip().endswith("```")
