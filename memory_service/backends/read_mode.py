"""Chooses between loading windows' state and prefilling their text."""

import secrets
import time
from collections.abc import Generator
from functools import partial
from typing import cast

from indexer.storage.measurements import MeasureOnce
from indexer.storage.state_cache import StateCache
from memory_service.backends.protocol import Backend
from memory_service.replies import ReadMode
from state_engine.engine import Engine


def choose_read_mode(
    setting: str, backend: Backend, engine: Engine, states: StateCache, measure_once: MeasureOnce
) -> ReadMode:
    if setting != "auto":
        return cast(ReadMode, setting)
    # On a CPU, loading wins by orders of magnitude, and measuring that would take seconds.
    if backend.on_cpu:
        return "state"
    name = f"read mode of {engine.state_kind} with {backend.name}"
    measure = partial(faster_mode, backend, states, engine.prompt.prefix)
    return cast(ReadMode, measure_once(name, measure))


def faster_mode(backend: Backend, states: StateCache, prefix: list[int]) -> ReadMode:
    """Times the first token both ways. A large GPU can compute a window sooner than fetch it."""

    def trial(mode: ReadMode) -> Generator[float]:
        # New text each time, or a prefix cache would answer.
        windows = [secrets.token_hex(4) + " word" * 120 for _ in range(2)]
        if mode == "state":
            backend.store(windows)
        started = time.perf_counter()
        list(backend.load(prefix, windows, mode).generate([0] * 16, 1))
        seconds = time.perf_counter() - started
        states.store.delete(list(map(states.key, windows)))
        yield seconds

    def best(mode: ReadMode) -> float:
        return min(seconds for _ in range(3) for seconds in backend.run_answer(trial(mode)))

    # A near tie goes to state, so that replicas do not differ by chance.
    return "prefill" if best("prefill") < 0.8 * best("state") else "state"
