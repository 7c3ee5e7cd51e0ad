"""Reads windows' state with the model in this process."""

from collections.abc import Generator, Iterator, Sequence
from typing import TypeVar

from indexer.compute import Compute
from indexer.states import States
from interp.injection import steering
from interp.signal import parse_signals
from memory_service.records import Steering
from state_engine.decoding import Token, copying_drafter, decode_greedily
from state_engine.engine import Engine

T = TypeVar("T")

_ANSWER_ROOM = 16  # most answers fit; the cache grows for the others


class LocalReader:
    def __init__(self, engine: Engine, states: States, compute: Compute) -> None:
        self._engine, self._states, self._compute = engine, states, compute
        self.name = f"in-process {engine.hardware.precision}"

    def prepare(self) -> None:
        """Loads the weights and the prefix, so that no question's timings include them."""
        self._compute.run(lambda: (self._engine.model, self._states.prefix))

    def build(self, text: str) -> bool:
        """Stores a window's state when no question is waiting. Gives whether it had room."""
        return self._compute.run_when_idle(lambda give_way: self._states.build(text, give_way))

    def schedule(self, work: Generator[T, None, None]) -> Generator[T, None, None]:
        """Runs work that calls `read` where that must run."""
        return self._compute.stream(work)

    def read(
        self,
        windows: Sequence[str],
        question: list[int],
        max_tokens: int,
        steer: Steering | None = None,
    ) -> tuple[list[bool], Iterator[Token]]:
        """Gives whether each window's state was loaded, and then the answer, lazily."""
        engine = self._engine
        states, loaded = zip(*map(self._states.get, windows), strict=True)
        cache = engine.resume(self._states.prefix, states, room=len(question) + _ANSWER_ROOM)
        taps = None
        if steer:
            last = cache.length + len(question) - 1
            taps = steering(engine.model, cache, last, parse_signals(steer.signals), steer.layer)
        drafter = copying_drafter(engine.tokenizer, "\n".join(reversed(windows)))
        stop = engine.tokenizer.stop_tokens
        return list(loaded), decode_greedily(
            engine.model, cache, question, max_tokens, stop, drafter, taps
        )
