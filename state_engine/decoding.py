"""Greedy decoding that checks a guessed continuation in the same pass as the next token."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from state_engine.attention import Taps
from state_engine.cache import KVCache
from state_engine.geometry import check_fits
from state_engine.model import LanguageModel
from state_engine.tokenizer import TextTokenizer

Drafter = Callable[[list[int]], list[int]]  # the answer so far -> a guess at what follows

_DRAFT_TOKENS = 7  # a pass over eight tokens costs little more than a pass over one
_MATCHED_TOKENS = (8, 4, 3, 2, 1)


class Token(NamedTuple):
    id: int
    logprob: float


def copying_drafter(tokenizer: TextTokenizer, passages: str) -> Drafter:
    """Guesses that the answer goes on as the passages do.

    It matches text, not tokens: an answer's first word has no space before it, so it is tokenised
    differently from the same word in a passage.
    """

    def draft(answer: list[int]) -> list[int]:
        for count in _MATCHED_TOKENS:
            ending = tokenizer.decode(answer[-count:])
            if ending.strip() and (found := passages.find(ending)) >= 0:
                start = found + len(ending)
                return tokenizer.encode(passages[start : start + 12 * _DRAFT_TOKENS])[
                    :_DRAFT_TOKENS
                ]
        return []

    return draft


def decode_greedily(
    model: LanguageModel,
    cache: KVCache,
    prompt: Sequence[int],
    max_tokens: int,
    stop_tokens: Collection[int],
    drafter: Drafter | None = None,
    taps: Taps | None = None,
) -> Iterator[Token]:
    """Yields the model's own choices, whatever is drafted. A stop token is yielded too."""
    check_fits(model.config, cache.length + len(prompt) + max_tokens)
    answer: list[int] = []
    pending, draft = list(prompt), list[int]()
    while True:
        hidden = model.forward(pending + draft, cache, taps)[len(pending) - 1 :]
        logprobs, choices = model.logits(hidden).log_softmax(-1).max(-1)
        for index, token in enumerate(map(Token, choices.tolist(), logprobs.tolist())):
            answer.append(token.id)
            yield token
            if token.id in stop_tokens or len(answer) == max_tokens:
                return
            if index == len(draft) or token.id != draft[index]:
                cache.length -= len(draft) - index
                break
        pending = answer[-1:]
        draft = drafter(answer)[: max_tokens - len(answer) - 1] if drafter else []
