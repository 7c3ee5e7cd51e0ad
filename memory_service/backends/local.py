"""Runs the language model in this process."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile

from indexer.storage.state_cache import StateCache
from interp.context import Context
from interp.injection import steering
from interp.signal import parse_signals
from memory_service.records import Steering
from memory_service.replies import ReadMode
from state_engine.cancellation import check_not_cancelled
from state_engine.device_memory import in_halves
from state_engine.engine import Engine
from state_engine.model.attention import Taps
from state_engine.model.decoding import Decoding, Token, copying_drafter
from state_engine.model.kv_cache import KVCache
from state_engine.scheduler import Scheduler
from state_engine.state.capture import batches_of_equal_length

_ROOM = 96  # most questions fit, with their answer and its check; the cache grows for the others


class LocalBackend:
    def __init__(self, engine: Engine, states: StateCache, scheduler: Scheduler) -> None:
        self._engine, self._states, self._scheduler = engine, states, scheduler
        self.name = engine.name
        self.on_cpu = engine.hardware.device.type == "cpu"

    @cached_property
    def _loaded(self) -> object:
        return self._scheduler.run(lambda: (self._engine.model, self._states.prefix))

    def prepare(self) -> None:
        self._loaded  # noqa: B018

    def batches(self, windows: Sequence[str]) -> list[Sequence[str]]:
        lengths = (len(self._engine.prompt.window(text)) for text in windows)
        batches = batches_of_equal_length(lengths, self._engine.batch_tokens())
        return [[windows[index] for index in batch] for batch in batches]

    def build(self, batch: Sequence[str]) -> list[bool]:
        return in_halves(
            lambda part: self._scheduler.run_when_idle(self._states.building(part)), batch
        )

    def run_answer[T](self, events: Generator[T]) -> Generator[T]:
        return self._scheduler.run_answer(events)

    def room_for(self, windows: int) -> AbstractContextManager[None]:
        return self._scheduler.room_for(windows)

    def store(self, windows: Sequence[str]) -> list[bool]:
        return self._scheduler.run(lambda: [self._states.get(text)[1] for text in windows])

    def load(self, prefix: list[int], windows: Sequence[str], mode: ReadMode) -> LocalWindows:
        engine = self._engine
        unread = list(chain(*map(engine.prompt.window, windows))) if mode == "prefill" else []

        def resume() -> tuple[KVCache, list[bool]]:
            check_not_cancelled()
            found = list(map(self._states.get, windows)) if mode == "state" else []
            states = [state for state, _ in found]
            cache = engine.resume(self._states.prefix_of(prefix), states, len(unread) + _ROOM)
            return cache, [was for _, was in found] or [False] * len(windows)

        cache, were_stored = self._scheduler.run(resume)
        return LocalWindows(engine, self._scheduler, cache, windows, unread, mode, were_stored)


@dataclass
class LocalWindows:
    _engine: Engine
    _scheduler: Scheduler
    _cache: KVCache
    _windows: Sequence[str]
    _unread: list[int]  # the windows' tokens, where they are prefilled
    mode: ReadMode
    were_stored: list[bool]

    def __post_init__(self) -> None:
        self._start = self._cache.length
        self._cached: list[int] = []  # the tokens that the cache holds from there on

    def generate(self, prompt: list[int], max_tokens: int) -> Generator[Token]:
        latest = self._rewound(prompt)
        for token in self._decode(latest, prompt, max_tokens):
            self._cached, latest = self._cached + latest, [token.id]
            yield token

    @contextmanager
    def scoring(
        self, prompt: list[int], tokens: Sequence[int]
    ) -> Iterator[Callable[[], Sequence[float]]]:
        model, new = self._engine.model, self._rewound(prompt)
        with self._scheduler.queued(
            Decoding(model, self._cache, new, 1, (), None, tokens)
        ) as result:
            yield lambda: result()[0].watched

    def steered(self, prompt: list[int], max_tokens: int, steer: Steering) -> list[Token]:
        """The log-probabilities are those of the steered model. No later run sees the signals."""
        tokens, signals = self._unread + prompt, parse_signals(steer.signals)
        last, self._cached = self._start + len(tokens) - 1, []
        taps = self._scheduler.run(
            lambda: steering(self._engine.model, self._cache, last, signals, steer.layer)
        )
        return list(self._decode(tokens, prompt, max_tokens, taps))

    def logprobs(self, prompt: list[int], answer: list[int]) -> list[float]:
        """Of an answer that the model did not choose."""
        self._cache.length, self._cached = self._start, []
        context = Context(self._engine, self._cache, self._unread + prompt)
        return self._scheduler.run(lambda: context.logprobs(answer)).tolist()

    def _rewound(self, prompt: list[int]) -> list[int]:
        """Keeps in the cache what the prompt shares with it, and gives the rest."""
        tokens = self._unread + prompt
        pairs = zip(self._cached, tokens[:-1], strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        self._cached, self._cache.length = tokens[:shared], self._start + shared
        return tokens[shared:]

    def _decode(
        self, new: list[int], prompt: list[int], max_tokens: int, taps: Taps | None = None
    ) -> Generator[Token]:
        model, tokenizer = self._engine.model, self._engine.tokenizer
        self._cache.length = self._start + len(self._cached)
        sources = "\n".join([*reversed(self._windows), tokenizer.decode(prompt)])
        drafter, stop = copying_drafter(tokenizer, sources), tokenizer.stop_tokens
        decoding = Decoding(model, self._cache, new, max_tokens, stop, drafter)
        while decoding.prepare_pass():
            yield from self._scheduler.decode(decoding, taps)
