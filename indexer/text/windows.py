"""Cuts text into overlapping windows that end at natural boundaries."""

import re
import zlib
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from indexer.text.blocks import Blocks, Span
from indexer.text.line_patterns import CLAUSE_NUMBER, MONTH, label_at
from indexer.text.outline import unwrap

type TokenStarts = Callable[[Sequence[str]], list[list[int]]]

_BLOCK = re.compile(r".{1,8000}\S{0,200}", re.DOTALL)
_BLOCKS_AT_ONCE = 16
_SPARE_TOKENS = 4  # a window's first and last words can take more tokens alone than in place
_GAP = re.compile(r"\s+|(?<=[。！？；，、])(?![」』”）])")
_CLOSERS = "\"'”’»«“)]*_」』）"
_SENTENCE_MARKS = tuple(".!?…。！？؟।")
# Only these gaps can end a line or a sentence, and finding just them is several times faster.
_WIDE_GAP = re.compile(
    rf"(?<=[{re.escape(''.join(_SENTENCE_MARKS) + _CLOSERS)}])\s+|[^\S\n]{{0,80}}\n\s*"
    r"|(?<=[。！？])(?![」』”）])"
)
_CLAUSE_MARKS = tuple(",;:—；，、")
_ABBREVIATION = re.compile(
    r"\b([A-Z][a-z]?|Mrs|Prof|e\.g|i\.e|vs|approx|ca|Fig|Inc|Ltd|Jan|Feb|Apr|Aug|Sept?|Oct|Nov|Dec)\.$"
)
_DAY_AND_MONTH = re.compile(rf"(?<=\d\.) (?={MONTH} \d{{4}})", re.IGNORECASE)


class Boundary(IntEnum):
    WORD = 0
    CLAUSE = 1
    LINE = 2  # below a sentence's end, since hard-wrapped lines end anywhere
    SENTENCE = 3
    SENTENCE_AND_LINE = 4
    PARAGRAPH = 5


class Gap(NamedTuple):
    start: int
    end: int
    boundary: Boundary


def gaps(text: str, start: int, end: int, among: re.Pattern[str] = _GAP) -> Iterator[Gap]:
    """The places between words that begin in text[start : end + 1]."""
    for match in among.finditer(text, start, end + 200):
        if match.start() > end:
            return
        before = text[max(0, match.start() - 8) : match.start()].rstrip(_CLOSERS)
        breaks = match.group().count("\n")
        ends_sentence = before.endswith(_SENTENCE_MARKS) and not (
            _ABBREVIATION.search(before) or _DAY_AND_MONTH.match(text, match.start())
        )
        if breaks > 1:
            boundary = Boundary.PARAGRAPH
        elif ends_sentence and breaks:
            boundary = Boundary.SENTENCE_AND_LINE
        elif ends_sentence and not text[match.end() : match.end() + 1].islower():
            boundary = Boundary.SENTENCE
        elif breaks:
            boundary = Boundary.LINE
        else:
            boundary = Boundary.CLAUSE if before.endswith(_CLAUSE_MARKS) else Boundary.WORD
        yield Gap(*match.span(), boundary)


def _wide_gaps(text: str, start: int, end: int) -> list[Gap]:
    return [gap for gap in gaps(text, start, end, _WIDE_GAP) if gap.boundary >= Boundary.LINE]


def sentences(text: str) -> list[Span]:
    """A line of a log or a chat counts as a sentence, with or without a full stop."""
    cuts = _wide_gaps(unwrap(text), 0, len(text))
    starts, ends = [0, *(gap.end for gap in cuts)], [*(gap.start for gap in cuts), len(text)]
    return [Span(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def token_offsets(text: str, token_starts: TokenStarts) -> np.ndarray:
    """Where each token of the text starts. Works in blocks, to bound the tokenizer's memory."""
    offsets = []
    remaining = _BLOCK.finditer(text)
    while blocks := list(islice(remaining, _BLOCKS_AT_ONCE)):
        starts = token_starts([block.group() for block in blocks])
        offsets += [np.array(s, np.int64) + b.start() for b, s in zip(blocks, starts, strict=True)]
    return np.concatenate(offsets)


def cut_windows(
    text: str,
    offsets: np.ndarray,
    max_tokens: int,
    breaks: Sequence[int] = (),
    blocks: Blocks | None = None,
    first: int = 0,
) -> list[Span]:
    """No window crosses a break. A block, or else a line of it, is kept whole where it fits."""
    blocks = blocks or Blocks("")
    return [
        span
        for start, end in pairwise([first, *breaks, len(text)])
        for span in _cut(
            text, offsets, max_tokens, blocks, start, start + len(text[start:end].rstrip())
        )
    ]


def _cut(
    text: str, offsets: np.ndarray, max_tokens: int, blocks: Blocks, start: int, text_end: int
) -> list[Span]:
    """Each window repeats the last sentence of the one before, so a fact is never cut in two."""

    def moved(position: int, tokens: int) -> int:
        # Not searchsorted: dropping and retaking the GIL this often starves every other thread.
        index = max(0, bisect(offsets, position) - 1 + tokens)
        return int(offsets[index]) if index < len(offsets) else len(text)

    def reach(position: int) -> int:
        return max(position + 1, moved(position, max_tokens - _SPARE_TOKENS))

    def unit_at(position: int) -> Span | None:
        """What a cut here would divide: a block that fits a window, or else a line of one."""
        if not (found := blocks.around(position)):
            return None
        unit = found[0] if found[0].end <= reach(found[0].start) else found[1]
        return unit if unit.start <= position < unit.end else None

    def ending_rank(gap: Gap) -> tuple[bool, int, int]:
        opens_an_entry = "\n" in text[gap.start : gap.end] and bool(
            CLAUSE_NUMBER.match(text, gap.end) or label_at(text, gap.end)
        )
        # Content breaks ties, so that after an edit the cuts soon fall where they did before.
        by_content = zlib.crc32(text[max(0, gap.start - 24) : gap.start].encode())
        return opens_an_entry, gap.boundary, by_content

    def opening_rank(gap: Gap) -> tuple[int, int]:
        if gap.boundary >= Boundary.SENTENCE:
            return Boundary.SENTENCE, gap.start
        return gap.boundary, -gap.start

    def candidates(first: int, last: int) -> Iterable[Gap]:
        return _wide_gaps(text, first, last) or gaps(text, first, last)

    def ending(start: int) -> tuple[int, bool]:
        """Also gives whether the next window may overlap this one."""
        limit, own = reach(start), unit_at(start)
        is_in_a_long_line = own and own.end > reach(own.start)
        if limit >= (stop := min(own.end, text_end) if own and is_in_a_long_line else text_end):
            return stop, False
        endings = candidates(moved(start, max_tokens * 5 // 8), limit)
        end = max(endings, key=ending_rank, default=Span(limit, limit)).start
        if is_in_a_long_line or not (divided := unit_at(end)):
            return end, True
        return (divided.end, True) if divided.end <= limit else (divided.start, False)

    def opening(start: int, end: int) -> int:
        earliest = max(start + 1, moved(end, -max_tokens * 3 // 8))
        openings = candidates(earliest, moved(end, -max_tokens // 16) - 1)
        chosen = max(openings, key=opening_rank, default=Span(earliest, earliest)).end
        unit = unit_at(chosen)
        if not unit or chosen == unit.start or unit.start <= start < end < unit.end:
            return chosen
        return min(unit.end, end)

    spans: list[Span] = []
    while start < text_end:
        if text[start].isspace():
            start += 1
            continue
        end, overlaps = ending(start)
        window = Span(start, start + len(text[start:end].rstrip()))
        if not spans or window.end > spans[-1].end or overlaps:  # or else it is only the overlap
            spans.append(window)
        start = opening(start, end) if overlaps else end
    return spans
