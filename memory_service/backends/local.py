"""What reads windows for the pipeline, and the reader that uses the model in this process."""

import secrets
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from typing import Protocol

from indexer.compute import Batcher, Compute
from indexer.storage.state_cache import States
from interp.context import Context
from interp.injection import steering
from interp.signal import parse_signals
from memory_service.records import Steering
from memory_service.replies import ReadMode
from state_engine.cancellation import check_not_cancelled
from state_engine.device_memory import in_halves
from state_engine.engine import Engine
from state_engine.model.attention import Taps
from state_engine.model.decoding import Decoding, Token, advance, copying_drafter
from state_engine.model.kv_cache import KVCache
from state_engine.state.capture import batches_of_equal_length

_ROOM = 96  # most questions fit, with their answer and its check; the cache grows for the others
_MOST_TOKENS_IN_COMPANY = 512  # a longer prompt gains nothing by a batch, and could sink it

type Step = Batcher[Decoding, list[Token]]  # one pass, shared with any other answers that wait
type Meanwhile = Callable[[], object]


class Reading(Protocol):
    """Loaded windows, over which one prompt after another can run."""

    mode: ReadMode
    loaded: list[bool]  # for each window, whether its state was in the store

    def run(self, prompt: list[int], max_tokens: int) -> Generator[Token]:
        """Decodes greedily. What the prompt shares with the last run is not computed again."""

    def weigh(
        self, prompt: list[int], tokens: Sequence[int], meanwhile: Meanwhile = tuple
    ) -> Sequence[float]:
        """Each token's log-probability after the prompt. It may share a pass with `meanwhile`."""


class Reader(Protocol):
    name: str

    @property
    def on_cpu(self) -> bool: ...

    def prepare(self) -> None:
        """Does once what would otherwise slow the first question."""

    def batches(self, windows: Sequence[str]) -> list[Sequence[str]]:
        """Groups the windows as `build` is best given them."""

    def build(self, batch: Sequence[str]) -> list[bool]:
        """Stores the windows' state when no question is waiting. Gives which had room."""

    def schedule[T](self, work: Generator[T]) -> Generator[T]:
        """Runs work that calls `keep` or `read`, where that must run."""

    def keep(self, windows: Sequence[str]) -> list[bool]:
        """Stores the windows' state as a question would. Gives which were there already."""

    def read(self, prefix: list[int], windows: Sequence[str], mode: ReadMode) -> Reading:
        """Lays the windows out behind the prefix."""


class LocalReader:
    def __init__(self, engine: Engine, states: States, compute: Compute, step: Step) -> None:
        self._engine, self.states, self._compute, self._step = engine, states, compute, step
        self.name = engine.name
        self.on_cpu = engine.hardware.device.type == "cpu"

    @cached_property
    def _loaded(self) -> object:
        return self._compute.run(lambda: (self._engine.model, self.states.prefix))

    def prepare(self) -> None:
        self._loaded  # noqa: B018

    def batches(self, windows: Sequence[str]) -> list[Sequence[str]]:
        lengths = (len(self._engine.prompt.window(text)) for text in windows)
        batches = batches_of_equal_length(lengths, self._engine.batch_tokens())
        return [[windows[index] for index in batch] for batch in batches]

    def build(self, batch: Sequence[str]) -> list[bool]:
        return in_halves(
            lambda part: self._compute.run_when_idle(self.states.building(part)), batch
        )

    def schedule[T](self, work: Generator[T]) -> Generator[T]:
        def admitted() -> Generator[T]:
            with self._engine.admission.place():
                yield from work

        return self._compute.run_ahead(admitted())

    def keep(self, windows: Sequence[str]) -> list[bool]:
        return self._compute.run(lambda: [self.states.get(text)[1] for text in windows])

    def read(self, prefix: list[int], windows: Sequence[str], mode: ReadMode) -> LocalReading:
        engine = self._engine
        unread = list(chain(*map(engine.prompt.window, windows))) if mode == "prefill" else []

        def load() -> tuple[KVCache, list[bool]]:
            check_not_cancelled()
            found = list(map(self.states.get, windows)) if mode == "state" else []
            states = [state for state, _ in found]
            cache = engine.resume(self.states.prefix_of(prefix), states, len(unread) + _ROOM)
            return cache, [loaded for _, loaded in found] or [False] * len(windows)

        cache, loaded = self._compute.run(load)
        return LocalReading(engine, self._compute, self._step, cache, windows, unread, mode, loaded)


@dataclass
class LocalReading:
    _engine: Engine
    _compute: Compute
    _step: Step
    _cache: KVCache
    _windows: Sequence[str]
    _unread: list[int]  # the windows' tokens, where they are prefilled
    mode: ReadMode
    loaded: list[bool]

    def __post_init__(self) -> None:
        self._start = self._cache.length
        self._cached: list[int] = []  # the tokens that the cache holds from there on

    def run(self, prompt: list[int], max_tokens: int) -> Generator[Token]:
        latest = self._rewound(prompt)
        for token in self._decode(latest, prompt, max_tokens):
            self._cached, latest = self._cached + latest, [token.id]
            yield token

    def weigh(
        self, prompt: list[int], tokens: Sequence[int], meanwhile: Meanwhile = tuple
    ) -> Sequence[float]:
        decoding = Decoding(
            self._engine.model, self._cache, self._rewound(prompt), 1, (), None, tokens
        )
        return self._pass(decoding, None, meanwhile)[0].watched

    def steered(self, prompt: list[int], max_tokens: int, steer: Steering) -> list[Token]:
        """The log-probabilities are those of the steered model. No later run sees the signals."""
        tokens, signals = self._unread + prompt, parse_signals(steer.signals)
        last, self._cached = self._start + len(tokens) - 1, []
        taps = self._compute.run(
            lambda: steering(self._engine.model, self._cache, last, signals, steer.layer)
        )
        return list(self._decode(tokens, prompt, max_tokens, taps))

    def logprobs(self, prompt: list[int], answer: list[int]) -> list[float]:
        """Of an answer that the model did not choose."""
        self._cache.length, self._cached = self._start, []
        context = Context(self._engine, self._cache, self._unread + prompt)
        return self._compute.run(lambda: context.logprobs(answer)).tolist()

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
        return decoding.tokens(lambda each: self._pass(each, taps, tuple))

    def _pass(self, decoding: Decoding, taps: Taps | None, meanwhile: Meanwhile) -> list[Token]:
        check_not_cancelled()
        if taps or len(decoding.pending) > _MOST_TOKENS_IN_COMPANY:
            meanwhile()
            return self._compute.run(lambda: advance(self._engine.model, [decoding], taps)[0])
        return self._step(decoding, meanwhile)


def faster_mode(reader: Reader, states: States, prefix: list[int]) -> ReadMode:
    """Times the first token both ways. A large GPU can compute a window sooner than fetch it."""

    def trial(mode: ReadMode) -> Generator[float]:
        # New text each time, or a prefix cache would answer.
        windows = [secrets.token_hex(4) + " word" * 120 for _ in range(2)]
        if mode == "state":
            reader.keep(windows)
        started = time.perf_counter()
        list(reader.read(prefix, windows, mode).run([0] * 16, 1))
        seconds = time.perf_counter() - started
        states.store.delete(list(map(states.key, windows)))
        yield seconds

    def best(mode: ReadMode) -> float:
        return min(seconds for _ in range(3) for seconds in reader.schedule(trial(mode)))

    # A near tie goes to state, so that replicas do not differ by chance.
    return "prefill" if best("prefill") < 0.8 * best("state") else "state"
