"""What governs a place in a text: its headings, date and speaker, and a table's header."""

import re
from bisect import bisect
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from indexer.text.line_patterns import ANY_LABEL, DATED, Label, heading_at, label_at

PAGE_BREAK = "\f"

_ADJACENT = 200  # characters: a date and a heading this close belong together
_MOST_TITLES = 160  # characters, so that the context never outweighs the window
_LONGEST_MESSAGE_WITH_HEADINGS = 8000  # characters
_MOST_LINES_OF_CODE = 300
_TURNS_OF_A_REGULAR = 3
_LEAST_ROWS = 3
_HEADER_LINES = 4  # of a table: its rule, and the three rows that a header seldom exceeds
_LONGEST_HEADER = 480  # characters
# Stored with the window's context, so the passages of an index that lacks it stay as they were.
_HOLDS_CODE = "(With code)\n"

_LINE = re.compile(r"[^\n\f]+")
_ROWS = re.compile(r"(?:^\|.*+\n?)++", re.MULTILINE)
_WRAP = re.compile(
    r"\n(?<=[^\n]{29}[\w,;'’\")]\n)"
    r"(?>(?=[a-zà-ÿ(])|(?<=[^\n]{50}\n)(?=[^\W\d]|[\"“]|\d{1,200}+[^\d.):/-]))"
    rf"(?!{ANY_LABEL})",
    re.MULTILINE,
)


class Section(NamedTuple):
    start: int
    end: int  # of its heading's line
    level: int
    title: str


def unwrap(text: str) -> str:
    """Joins lines that were broken inside a sentence. Every offset stays as it is."""
    return _WRAP.sub(" ", text)


def passage_of(context: str, text: str) -> str:
    """A window as every model reads it. One that holds code keeps its lines."""
    return context + (text if context.startswith(_HOLDS_CODE) else unwrap(text))


class Outline:
    def __init__(self, text: str) -> None:
        self._text = text
        lines, self._code = _lines_and_code(text)
        self._tables = [
            rows.span() for rows in _ROWS.finditer(text) if rows[0].count("\n|") + 1 >= _LEAST_ROWS
        ]
        labels = [label_at(text, line.start()) for line in lines]
        self._spoken = Counter(label.name for label in labels if label)
        self._turns = self._speakers_among(labels)
        self._sections = [Section(-1, 0, 0, "")]
        self._above: list[tuple[Section, ...]] = [()]  # for each section: itself, and its parents
        for line, label, following in zip(lines, labels, [*labels[1:], None], strict=False):
            if (label and self._spoken[label.name] > 1) or not (heading := heading_at(text, line)):
                continue
            section = Section(*line.span(), *heading)
            opens_a_turn = following and self._is_regular(following)
            if section.level == DATED or opens_a_turn or not self._is_in_a_message(section):
                self._sections.append(section)
                self._above.append((*_still_open(self._above[-1], section), section))

    @property
    def breaks(self) -> list[int]:
        """Where sections start. Headings that follow one another count as one."""
        return [
            section.start
            for before, section in pairwise(self._sections)
            if self._text[before.end : section.start].strip("\n\f =-")
        ]

    def heading(self, offset: int) -> str | None:
        above = self._open_at(offset)
        headings = [each for each in above if each.level != DATED] or above
        return headings[-1].title if headings else None

    def context(self, start: int, end: int | None = None) -> str:
        """What a window that starts here leaves out, written to stand directly before it."""
        above = self._open_at(start)
        titles = " > ".join(each.title for each in above if each.end <= start)[-_MOST_TITLES:]
        context = f"{titles}\n" if titles else ""
        if index := bisect(self._turns, start, key=lambda turn: turn.start):
            turn = self._turns[index - 1]
            if turn.start < start and not (above and above[-1].start >= turn.start):
                context += f"{turn.text} "
        begun = bisect(self._code, (end or start, 0))
        if begun and self._code[begun - 1][1] > start:
            return _HOLDS_CODE + context
        if (opened := _start_of_span_around(self._tables, start)) is not None:
            above_it = self._text[opened : min(start, opened + _LONGEST_HEADER)]
            context += "".join(f"{row}\n" for row in above_it.split("\n")[:-1][:_HEADER_LINES])
        return context

    def _open_at(self, offset: int) -> tuple[Section, ...]:
        return self._above[bisect(self._sections, offset, key=lambda each: each.start) - 1]

    def _is_regular(self, label: Label) -> bool:
        return not label.is_bare or self._spoken[label.name] >= _TURNS_OF_A_REGULAR

    def _speakers_among(self, labels: list[Label | None]) -> list[Label]:
        """A rare label such as `Ingredients:` is a speaker's only if it stands beside another."""
        is_a_talk = any(map(self._is_regular, filter(None, labels)))
        return [
            label
            for index, label in enumerate(labels)
            if label
            if self._is_regular(label)
            or sum(map(bool, labels[max(0, index - 1) : index + 2])) > 1
            or ((is_a_talk or not index) and (label.name.isupper() or " " in label.name))
        ]

    def _is_in_a_message(self, section: Section) -> bool:
        index = bisect(self._turns, section.start, key=lambda turn: turn.start)
        around = self._turns[max(0, index - 1) : index + 1]
        if len(around) < 2 or not all(map(self._is_regular, around)):
            return False
        is_short = around[1].start - around[0].start < _LONGEST_MESSAGE_WITH_HEADINGS
        return is_short and around[0].start > self._sections[-1].start


def _still_open(above: tuple[Section, ...], new: Section) -> list[Section]:
    def is_adjacent(section: Section) -> bool:
        return new.start - section.end < _ADJACENT

    if new.level == DATED:  # it ends the last date, and the headings that began under that one
        last = next((each.start for each in above if each.level == DATED), new.start)
        return [e for e in above if e.level != DATED and (e.start < last or is_adjacent(e))]
    kept: list[Section] = []
    for index, each in enumerate(above):
        # A date ends with the heading that it stands under, or with a new title.
        date_holds = len(kept) == index and (new.level > 1 or is_adjacent(each))
        if date_holds if each.level == DATED else each.level < new.level:
            kept.append(each)
    return kept


def _start_of_span_around(spans: list[tuple[int, int]], offset: int) -> int | None:
    index = bisect(spans, (offset, 0))
    return spans[index - 1][0] if index and offset < spans[index - 1][1] else None


def _lines_and_code(text: str) -> tuple[list[re.Match[str]], list[tuple[int, int]]]:
    """The lines outside blocks of code, and the spans of those blocks."""
    lines: list[re.Match[str]] = []
    blocks = []
    opened = None  # where in `lines` a block of code began
    for line in _LINE.finditer(text):
        lines.append(line)
        if (line.group().count("```") + line.group().startswith("~~~")) % 2:
            if opened is None or len(lines) - opened > _MOST_LINES_OF_CODE:
                opened = len(lines)
            else:
                blocks.append((lines[opened - 1].start(), line.end()))
                del lines[opened:]
                opened = None
    return lines, blocks
