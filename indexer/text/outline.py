"""What governs a place in a text: its headings, date, speaker, clause and table header."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from indexer.text.blocks import Blocks
from indexer.text.line_patterns import (
    ANY_LABEL,
    DATE,
    DATED,
    DOTTED_NUMBER,
    Label,
    heading_at,
    label_at,
)
from indexer.text.locations import LONGEST_CLAUSE, clause_at

_ADJACENT = 200  # characters: a date and a heading this close belong together
_MOST_TITLES = 160  # characters, so that the context never outweighs the window
_LONGEST_MESSAGE_WITH_HEADINGS = 8000  # characters
_TURNS_OF_A_REGULAR = 3
# Stored with the window's context, so the passages of an index that lacks it stay as they were.
_HOLDS_CODE, _HOLDS_ROWS = "(With code)\n", "(With a table)\n"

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
    """A window as every model reads it. Code and tables keep their lines."""
    keeps_lines = _HOLDS_CODE in context or _HOLDS_ROWS in context
    return context + (text if keeps_lines else unwrap(text))


def parts_of(context: str) -> tuple[str, str, str]:
    """Its mark for code or a table, its headings, and what the window's first line goes on from."""
    mark = next(filter(context.startswith, (_HOLDS_CODE, _HOLDS_ROWS)), "")
    titles, _, label = context.removeprefix(mark).rpartition("\n")
    return mark, titles, label


class Outline:
    def __init__(self, text: str, known: tuple[list[Section], list[Label]] | None = None) -> None:
        """Headings and speakers are found by their look, unless they are `known`."""
        self.text = text
        self.blocks = Blocks(text)
        self._sections = [Section(-1, 0, 0, "")]
        self._above: list[tuple[Section, ...]] = [()]  # for each section: itself, and its parents
        self._clause_starts: list[int] = []
        sections, self._turns = known or ([], [])
        for section in sections if known else self._found():
            self._sections.append(section)
            self._above.append((*_still_open(self._above[-1], section), section))

    def _found(self) -> Iterator[Section]:
        text, lines = self.text, self.blocks.prose_lines
        self._clause_starts = [each.start() for each in DOTTED_NUMBER.finditer(text)]
        labels = [label_at(text, line.start()) for line in lines]
        self._spoken = Counter(label.name for label in labels if label)
        self._turns = self._speakers_among(labels)
        for line, label, following in zip(lines, labels, [*labels[1:], None], strict=False):
            if (label and self._spoken[label.name] > 1) or not (heading := heading_at(text, line)):
                continue
            section = Section(*line.span(), *heading)
            opens_a_turn = following and self._is_regular(following)
            if section.level == DATED or opens_a_turn or not self._is_in_a_message(section):
                yield section

    @property
    def breaks(self) -> list[int]:
        """Where sections start. Headings that follow one another count as one."""
        return [
            section.start
            for before, section in pairwise(self._sections)
            if self.text[before.end : section.start].strip("\n\f =-")
        ]

    def dates(self) -> list[tuple[int, str]]:
        """Where each stretch of the text starts, and the line that dates it, if one does."""
        starts, dated = [0, *self.breaks], {}
        for start, end in pairwise([*starts, len(self.text)]):
            titles = (each.title for each in reversed(self._open_at(end - 1)))
            dated[start] = next(filter(DATE.search, titles), "")
        dated |= {turn.start: turn.text for turn in self._turns if DATE.search(turn.text)}
        stretches = sorted(dated.items())
        # Headings alone are no passage: they go with the dated message under them.
        return [
            (start, after if self._only_headings(start, end) else line)
            for (start, line), (end, after) in pairwise([*stretches, (len(self.text), "")])
        ]

    def _only_headings(self, start: int, end: int) -> bool:
        above = self._open_at(end - 1)
        body = above[-1].end if above and above[-1].start >= start else start
        return end < len(self.text) and not self.text[body:end].strip("\n\f =-")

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
        if self.blocks.has_code(start, end or start + 1):
            context = _HOLDS_CODE + context
        elif self.blocks.has_bare_rows(start, end or start + 1):
            context = _HOLDS_ROWS + context
        header = self.blocks.table_header(start, end or len(self.text))
        return context + (header or self._clause_number(start))

    def _clause_number(self, start: int) -> str:
        index = bisect(self._clause_starts, start)
        if not index or not 0 < start - self._clause_starts[index - 1] < LONGEST_CLAUSE:
            return ""
        number = clause_at(self.text, start - 1).partition("(")[0]
        return f"{number} " if "." in number else ""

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
