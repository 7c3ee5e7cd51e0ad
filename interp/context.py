"""What a diagnostic runs on: a prompt, behind stored state or bare."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise, starmap
from typing import Self

import torch
from torch import Tensor

from interp.replay import Replay
from interp.results import Candidate, Continuation
from state_engine.engine import Engine
from state_engine.errors import InvalidInput
from state_engine.model.attention import Point, Tap, Taps, tapped
from state_engine.model.decoding import DRAFT_TOKENS, decode_greedily
from state_engine.model.kv_cache import KVCache
from state_engine.state.window_state import WindowState
from state_engine.tokenizer import TextTokenizer

MOST_PROMPT_TOKENS = 2048
_TOP_TOKENS = 5
_ANSWER_ROOM = 48  # growing a cache copies it
_ROUNDING = {True: 0.01, False: 0.5}  # nats between two runs of one prompt: in float32, or not


def check_range(what: str, value: int, count: int) -> None:
    if not 0 <= value < count:
        valid = f"Choose from 0 to {count - 1}." if count else "There are none here."
        raise InvalidInput(f"There is no {what} {value}. {valid}")


def in_turn(*all_taps: Taps) -> Taps:
    """Where several sit on one point, each sees what the one before it left."""

    def chain(taps: list[Tap], value: Tensor) -> Tensor:
        return reduce(lambda value, tap: tapped(tap, value), taps, value)

    points = {point for taps in all_taps for point in taps}
    return {p: partial(chain, [taps[p] for taps in all_taps if p in taps]) for p in points}


def divergence(target: Tensor, other: Tensor) -> float:
    """KL(target ‖ other), from logits."""
    target, other = (logits.cpu().double().log_softmax(-1) for logits in (target, other))
    return max(0.0, float(target.exp() @ (target - other)))


def _encoded(tokenizer: TextTokenizer, text: str) -> list[int]:
    if tokens := tokenizer.encode(text):
        return tokens
    raise InvalidInput(f"The model has no tokens for {text[:20]!r}. Use ordinary text.")


def _places(cache: KVCache, lengths: list[int]) -> tuple[range, list[range]]:
    """Of the prefix, and of the windows that the cache ends with."""
    edges = accumulate(lengths, initial=(first := cache.length - sum(lengths)))
    return range(first), list(starmap(range, pairwise(edges)))[::-1]


@dataclass
class Context:
    """The cache is this context's own copy, so nothing done here reaches stored state."""

    engine: Engine
    cache: KVCache
    prompt: list[int]  # the tokens that are run; the stored ones come before them
    prefix: range = range(0)
    windows: list[range] = field(default_factory=list)  # their positions, best source first
    steering: Taps = field(default_factory=dict)  # part of every run
    shown: list[int] = field(default_factory=list)  # the answer that this prompt once gave
    shown_is_whole: bool = False  # though it has no stop token, as an item of a list has not

    def __post_init__(self) -> None:
        self.model, self.tokenizer = self.engine.model, self.engine.tokenizer
        self.start = self.cache.length
        self.last = self.start + len(self.prompt) - 1  # the position that predicts the answer

    @classmethod
    def bare(cls, engine: Engine, text: str) -> Self:
        """The text as it is, with no chat template."""
        tokens = engine.tokenizer.start_tokens + _encoded(engine.tokenizer, text)
        if len(tokens) > MOST_PROMPT_TOKENS:
            raise InvalidInput(
                f"The prompt has {len(tokens)} tokens, and a diagnostic takes "
                f"{MOST_PROMPT_TOKENS}. Add it as a document and use an answer's id."
            )
        return cls(engine, engine.model.new_cache(len(tokens) + _ANSWER_ROOM), tokens)

    @classmethod
    def stored(
        cls,
        engine: Engine,
        prefix: WindowState,
        states: Sequence[WindowState],
        question: list[int],
    ) -> Self:
        """`states` are in the order they were laid out."""
        cache = engine.resume(prefix, states, len(question) + _ANSWER_ROOM)
        return cls(engine, cache, question, *_places(cache, [state.tokens for state in states]))

    @classmethod
    def prefilled(
        cls,
        engine: Engine,
        prefix: WindowState,
        windows: Sequence[list[int]],
        question: list[int],
    ) -> Self:
        """The windows are run together as text, so each has seen the ones before it."""
        lengths = list(map(len, windows))
        cache = engine.resume(prefix, [], sum(lengths) + len(question) + _ANSWER_ROOM)
        for tokens in windows:
            engine.model.forward(tokens, cache)
        return cls(engine, cache, question, *_places(cache, lengths))

    @cached_property
    def replay(self) -> Replay:
        """Measured with nothing hidden or changed, so that run gives the shown answer."""
        margins: list[float] = []
        if self.shown:
            hidden, self.cache.hidden = self.cache.hidden, ()
            slack = _ROUNDING[self.model.hardware.precision == "float32"]
            for rows in self.run(self.shown[:-1]).split(64):
                logits, ids = self.model.logits(rows), self.shown[len(margins) :][: len(rows)]
                margins += (logits.amax(1) - logits[range(len(ids)), ids] + slack).tolist()
            self.cache.hidden = hidden
        return Replay(self.shown, margins)

    def drop_steering(self) -> None:
        if self.steering:
            self.steering, self.shown = {}, []

    def run(self, answer: Sequence[int] = (), taps: Taps | None = None) -> Tensor:
        """The last residual of the prompt's last token and of each answer token."""
        self.cache.length = self.start
        residual = self.model.forward([*self.prompt, *answer], self.cache, self.steered(taps))
        return residual[len(self.prompt) - 1 :]

    def steered(self, taps: Taps | None) -> Taps:
        return in_turn(self.steering, taps or {})

    def logprobs(self, answer: Sequence[int], taps: Taps | None = None) -> Tensor:
        """Of each answer token, given the ones before it."""
        pieces = zip(
            self.run(answer[:-1], taps).split(64), torch.tensor(answer).split(64), strict=True
        )
        return torch.cat(
            [
                self.model.logits(rows).log_softmax(-1).cpu()[range(len(ids)), ids]
                for rows, ids in pieces
            ]
        )

    def residuals(self, answer: Sequence[int] = ()) -> Tensor:
        """Entering each layer and leaving the last: [layers + 1, prompt + answer, width]."""
        seen: list[Tensor] = []
        self.run(
            answer, {("residual", layer): seen.append for layer in range(self.model.layers + 1)}
        )
        return torch.stack(seen)

    def decode(
        self, max_tokens: int, taps: Taps | None = None, expected: Sequence[int] = ()
    ) -> tuple[list[int], Continuation]:
        """It is faster for as long as it writes what is expected: by default, the shown answer."""
        finals: list[Tensor] = []
        end: dict[tuple[Point, int], Tap] = {("residual", self.model.layers): finals.append}
        replay, stop = self.replay, self.tokenizer.stop_tokens
        self.cache.length, taps = self.start, in_turn(self.steered(taps), end)
        guess, tokens = list(expected or self.shown), []

        def draft(done: list[int]) -> list[int]:
            return guess[len(done) :][:DRAFT_TOKENS]

        for token in decode_greedily(
            self.model, self.cache, self.prompt, max_tokens, stop, draft, taps, replay.choose
        ):
            tokens.append(token.id)
            if tokens == replay.tokens:
                break
        return tokens, self.continuation(tokens, self.model.logits(finals[0][-1:])[0])

    def has_ended(self, tokens: list[int]) -> bool:
        stopped = tokens[-1] in self.tokenizer.stop_tokens
        return stopped or (tokens == self.shown and self.shown_is_whole)

    def continuation(self, tokens: list[int], first_logits: Tensor) -> Continuation:
        text, top = self.tokenizer.decode(tokens), self.candidates(first_logits)
        return Continuation(text, top, cut=not self.has_ended(tokens))

    def candidates(self, logits: Tensor, count: int = _TOP_TOKENS) -> list[Candidate]:
        probabilities, tokens = logits.softmax(-1).topk(count)
        pairs = zip(tokens.tolist(), probabilities.tolist(), strict=True)
        return [Candidate(token, self.tokenizer.piece(token), p) for token, p in pairs]

    def tokens_after(self, text: str) -> list[int]:
        """Tokenises text as it would follow the prompt: a word after a word takes a space."""
        before = self.tokenizer.piece(self.prompt[-1])[-1:]
        is_spaced_script = text[0].isalnum() and text[0] < "\u0e00"
        needs_space = is_spaced_script and not (before.isspace() or before in "([{“‘/-$")
        return _encoded(self.tokenizer, " " * needs_space + text)

    def token(self, choice: int | str) -> int:
        """A token id, or the first token of a text."""
        if isinstance(choice, str):
            tokens = self.tokens_after(choice)
            return next((t for t in tokens if self.tokenizer.piece(t).strip()), tokens[0])
        check_range("token id", choice, len(self.model.head.weight))
        return choice

    @contextmanager
    def without(self, windows: Sequence[int]) -> Iterator[None]:
        """Hides windows. The others keep their positions and their state."""
        before = self.cache.hidden
        self.cache.hidden += tuple(self.windows[index] for index in windows)
        try:
            yield
        finally:
            self.cache.hidden = before
