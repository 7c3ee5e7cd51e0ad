"""Finds a text's blocks of code and its tables, whose lines must stay as they are."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator
from functools import lru_cache, partial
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
        # One line can be thousands of windows long, and they ask about it in turn.
        self._line = Span(-1, -1)
        self._header = lru_cache(1)(partial(_header, text))
        self._cell_edges = lru_cache(1)(partial(_cell_edges, text))

    def around(self, offset: int) -> tuple[Span, Span] | None:
        """The block that has the character at that offset, and the line of it."""
        if not (block := _around(self._code, offset) or _around(self._tables, offset)):
            return None
        if not self._line.start <= offset <= self._line.end:
            start = max(block.start, self._text.rfind("\n", block.start, offset) + 1)
            end = self._text.find("\n", offset, block.end)
            self._line = Span(start, block.end if end < 0 else end)
        return block, self._line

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
        row, (header, names) = found[1], self._header(table.start)
        if row.start == table.start:
            return ""
        if end <= row.end and not (start <= row.start + 1 and end == row.end):
            return self._for_part_of_a_row(names, row, Span(start, end))
        if all(map(str.strip, names[1:-1])):  # it names every column
            return f"{header[:_LONGEST_HEADER]}\n"
        above = text[table.start : min(start, table.start + _LONGEST_HEADER_OF_SEVERAL_ROWS)]
        rows = above.split("\n")[:-1][:_HEADER_LINES] or [header[:_LONGEST_HEADER]]
        return "".join(f"{each}\n" for each in rows)

    def _for_part_of_a_row(self, names: list[str], row: Span, window: Span) -> str:
        """The names of the window's columns alone, and the first cell, which names the row."""
        text, own = self._text, 0 if names[0] else 1
        first, last = (bisect_left(self._cell_edges(row), each) for each in window)
        if first <= own:
            return "|".join(names[: last + 1])[:_LONGEST_HEADER] + "\n"
        starts_a_cell = text[window.start] == "|"
        row_name = _CELL_EDGE.split(text[row.start : row.start + _LONGEST_ROW_NAME])[: own + 1]
        shown = "|".join([*names[: own + 1], *names[first + starts_a_cell : last + 1]])
        return f"{shown[:_LONGEST_HEADER]}\n{'|'.join(row_name)}{'' if starts_a_cell else '| '}"


def cells_of(row: str) -> list[str]:
    """Leaves out whatever follows the last bar of a row that starts with one."""
    cells = [cell.strip() for cell in _CELL_EDGE.split(row)]
    return cells[1:-1] if row.startswith("|") else cells


def is_a_rule(row: str) -> bool:
    return bool(_RULE.match(row))


def _header(text: str, start: int) -> tuple[str, list[str]]:
    line = text[start : text.index("\n", start)]
    return line, _CELL_EDGE.split(line)


def _cell_edges(text: str, row: Span) -> list[int]:
    return [edge.start() for edge in _CELL_EDGE.finditer(text, *row)]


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
        has_a_rule = len(run) > 1 and is_a_rule(run[1][0])
        rows = run if has_a_rule else [line for line in run if line[0].startswith("|")]
        if len(rows) >= _LEAST_ROWS:
            yield Span(rows[0].start(), rows[-1].end())


def _lines_and_code(text: str) -> tuple[list[re.Match[str]], list[Span]]:
    """The lines outside blocks of code, and those blocks.

    Chats also have fences in the middle of a line, and fences that nothing closes.
    """
    lines: list[re.Match[str]] = []
    blocks = []
    fence, language, depth = "", "", 0  # of the open block
    opened, opened_alone = 0, False  # where in `lines` it began, and whether on a line of its own
    for line in _LINE.finditer(text):
        lines.append(line)
        if "```" not in line[0] and "~~~" not in line[0]:
            continue
        alone = _FENCE.match(line[0])
        mark, named = (alone["fence"], alone["info"].strip()) if alone else ("```", "")
        if not (alone or line[0].count("```") % 2) or not mark.startswith(fence):
            continue
        if (
            _is_code(line)
            if fence and opened_alone and not alone
            else _is_an_underline(line, fence)
        ):
            continue
        is_near = len(lines) - opened <= _MOST_LINES_AFTER_A_STRAY_FENCE
        if fence and language in ("md", "markdown") and (named or depth):
            depth += 1 if named else -1  # an example of Markdown has blocks of its own
        elif fence and not named.isalnum() and (is_near or (alone and opened_alone)):
            blocks.append(Span(lines[opened].start(), line.end()))
            del lines[opened:]
            fence = ""
        else:
            fence, language, opened, opened_alone = mark, named, len(lines) - 1, bool(alone)
    return lines, blocks


def _is_an_underline(line: re.Match[str], open_fence: str) -> bool:
    before = line.string[max(0, line.start() - 2) : line.start()]
    return not (open_fence or line[0].strip("~ ")) and bool(before.strip())


def _is_code(line: re.Match[str]) -> bool:
    """A line of code may mention a fence. One that ends with it closes the block."""
    return not line[0].rstrip().endswith("```")
