"""Greedy decoding that checks a guessed continuation in the same pass as the next token."""

from collections.abc import Callable, Collection, Generator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from state_engine.device_memory import within_memory
from state_engine.model.attention import Taps
from state_engine.model.geometry import check_fits
from state_engine.model.kv_cache import KVCache
from state_engine.model.language_model import LanguageModel
from state_engine.tokenizer import TextTokenizer

type Drafter = Callable[[list[int]], list[int]]  # the answer so far -> a guess at what follows
type Favour = Callable[[list[int], Tensor], int]  # the same, and log-probabilities -> the choice

DRAFT_TOKENS = 7  # a pass over eight tokens costs little more than a pass over one
_MATCHED_TOKENS = (8, 4, 3, 2, 1)


class Token(NamedTuple):
    id: int
    logprob: float
    watched: Sequence[float] = ()  # the log-probabilities of the tokens that the caller named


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
                return tokenizer.encode(passages[start : start + 12 * DRAFT_TOKENS])[:DRAFT_TOKENS]
        return []

    return draft


class Decoding:
    """One answer in progress. A draft changes only its speed. A stop token is given out too."""

    def __init__(
        self,
        model: LanguageModel,
        cache: KVCache,
        prompt: Sequence[int],
        max_tokens: int,
        stop_tokens: Collection[int],
        drafter: Drafter | None = None,
        watched: Sequence[int] = (),
        favour: Favour | None = None,
    ) -> None:
        check_fits(model.config, cache.length + len(prompt) + max_tokens)
        self.model, self.cache, self._drafter = model, cache, drafter
        self._watched, self._favour = list(watched), favour
        self._max_tokens, self._stop_tokens = max_tokens, stop_tokens
        self._answer: list[int] = []
        self.pending, self.draft = list(prompt), list[int]()

    def prepare_pass(self) -> bool:
        """Sets what `advance` is to run next. Gives False once the answer is whole."""
        if not self._answer:
            return True
        if self._is_done():
            return False
        room = self._max_tokens - len(self._answer) - 1
        self.pending = self._answer[-1:]
        self.draft = self._drafter(self._answer)[:room] if self._drafter else []
        return True

    def accept(self, logprobs: Tensor) -> list[Token]:
        """Takes [drafted + 1, vocabulary], and keeps as much of the draft as was right."""
        accepted = []
        for index, row in enumerate(logprobs):
            best = self._favour(self._answer, row) if self._favour else int(row.argmax())
            token = Token(best, float(row[best]), row[self._watched].tolist())
            self._answer.append(token.id)
            accepted.append(token)
            if self._is_done() or self.draft[index : index + 1] != [token.id]:
                break
        self.cache.length -= len(self.draft) + 1 - len(accepted)
        return accepted

    def _is_done(self) -> bool:
        return self._answer[-1] in self._stop_tokens or len(self._answer) == self._max_tokens


@within_memory
def advance(decodings: Sequence[Decoding], taps: Taps | None = None) -> list[list[Token]]:
    """Takes every answer on in one pass, which streams the weights once. Taps need it alone."""
    model = decodings[0].model
    runs = [(each.pending + each.draft, each.cache) for each in decodings]
    hidden = model.forward_together(runs) if len(runs) > 1 else [model.forward(*runs[0], taps)]
    ends = [rows[len(each.pending) - 1 :] for rows, each in zip(hidden, decodings, strict=True)]
    logprobs = model.logits(torch.cat(ends)).log_softmax(-1).split(list(map(len, ends)))
    return [each.accept(rows) for each, rows in zip(decodings, logprobs, strict=True)]


def decode_greedily(
    model: LanguageModel,
    cache: KVCache,
    prompt: Sequence[int],
    max_tokens: int,
    stop_tokens: Collection[int],
    drafter: Drafter | None = None,
    taps: Taps | None = None,
    favour: Favour | None = None,
) -> Generator[Token, None, None]:
    decoding = Decoding(model, cache, prompt, max_tokens, stop_tokens, drafter, favour=favour)
    while decoding.prepare_pass():
        yield from advance([decoding], taps)[0]
