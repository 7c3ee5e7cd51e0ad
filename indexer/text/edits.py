"""Gives an edited text the windows that a new one would get, working only near what changed."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from indexer.text.blocks import Blocks
from indexer.text.outline import Outline, unwrap
from indexer.text.windows import TokenStarts, cut_windows, token_offsets

# Where a window ends depends on no text further off than this.
_NEAR_CHARACTERS, _NEAR_WINDOWS = 400, 5
_NEAR_A_FENCE = 20  # characters


class Cut(NamedTuple):
    text: str
    spans: np.ndarray  # [windows, 2]
    tokens: int


def cut_text(
    text: str,
    outline: Outline,
    token_starts: TokenStarts,
    max_tokens: int,
    before: Cut | None = None,
) -> Cut:
    breaks, blocks = outline.breaks, outline.blocks
    edited = before and _recut(before, text, breaks, blocks, token_starts, max_tokens)
    # An edit can make or unmake headings far away, by turning a label into a speaker's, say.
    if edited and _parts_only_at(breaks, blocks, edited.spans):
        return edited
    offsets = token_offsets(text, token_starts)
    spans = cut_windows(unwrap(text), offsets, max_tokens, breaks, blocks)
    return Cut(text, np.array(spans, np.int64), len(offsets))


def _recut(
    before: Cut,
    text: str,
    breaks: Sequence[int],
    blocks: Blocks,
    token_starts: TokenStarts,
    max_tokens: int,
) -> Cut | None:
    """Gives None where the edit touches a fence, which can change what is code anywhere."""
    old, starts, unwrapped = before.text, before.spans[:, 0].tolist(), unwrap(text)
    shorter, shift = min(len(old), len(text)), len(text) - len(old)
    head = _longest(shorter, lambda size: old.startswith(text[:size]))
    tail = _longest(shorter - head, lambda size: old.endswith(text[len(text) - size :]))
    for each in (old, text):
        changed = each[max(0, head - _NEAR_A_FENCE) : len(each) - tail + _NEAR_A_FENCE]
        if "```" in changed or "~~~" in changed:
            return None
    first = max(0, bisect(starts, head - _NEAR_CHARACTERS) - _NEAR_WINDOWS)
    # Tokenising starts a window early, as a text's first word has other tokens.
    low, begin = (starts[first - 1], starts[first]) if first else (0, 0)
    clear = bisect(starts, len(old) - tail + _NEAR_CHARACTERS)
    unchanged = {start + shift: index for index, start in enumerate(starts) if index >= clear}

    for attempt in count(2):
        last = clear + 4**attempt
        high = starts[last] + shift if last < len(starts) else len(text)
        offsets = token_offsets(text[low:high], token_starts) + low
        inside = [each for each in breaks if begin < each < high]
        middle = cut_windows(unwrapped[:high], offsets, max_tokens, inside, blocks, begin)
        # From the first window that starts where one did before, all fall as they did.
        met = [n for n, span in enumerate(middle[:-_NEAR_WINDOWS]) if span.start in unchanged]
        if met or high == len(text):
            break
    kept, rest = (met[0], unchanged[middle[met[0]].start]) if met else (len(middle), len(starts))
    recut = np.array(middle[:kept], np.int64).reshape(-1, 2)
    spans = np.concatenate((before.spans[:first], recut, before.spans[rest:] + shift))
    replaced = token_offsets(old[low : high - shift], token_starts)
    return Cut(text, spans, before.tokens + len(offsets) - len(replaced))


def _longest(most: int, holds: Callable[[int], bool]) -> int:
    return bisect(range(1, most + 1), False, key=lambda size: not holds(size))


def _parts_only_at(breaks: Sequence[int], blocks: Blocks, spans: np.ndarray) -> bool:
    """Windows overlap, except across a break, and they may part beside a block's line."""
    apart = spans[:-1, 1] <= spans[1:, 0]
    ends, starts = spans[:-1, 1][apart].tolist(), spans[1:, 0][apart].tolist()
    unmet = [each for each in reversed(breaks) if spans[0, 0] < each < spans[-1, 1]]
    for end, start in zip(ends, starts, strict=True):
        if unmet and end <= unmet[-1] <= start:
            unmet.pop()
        elif not (blocks.around(end - 1) or blocks.around(start)):
            return False
    return not unmet
