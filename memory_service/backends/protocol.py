"""What the pipeline asks of whatever runs the language model."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from indexer.ingest.warming import StateBuilder
from memory_service.replies import ReadMode
from state_engine.model.decoding import Token

type Queued[T] = AbstractContextManager[Callable[[], T]]  # gives what waits for the result


class LoadedWindows(Protocol):
    """A prefix and windows, over which one prompt after another can run."""

    mode: ReadMode
    were_stored: list[bool]  # for each window, whether its state was in the store

    def generate(self, prompt: list[int], max_tokens: int) -> Generator[Token]:
        """Decodes greedily. What the prompt shares with the last one is not computed again."""

    def scoring(self, prompt: list[int], tokens: Sequence[int]) -> Queued[Sequence[float]]:
        """Each token's log-probability after the prompt. It may share a pass with other work."""


class Backend(StateBuilder, Protocol):
    name: str

    @property
    def on_cpu(self) -> bool: ...

    def run_answer[T](self, events: Generator[T]) -> Generator[T]:
        """Runs work that calls `load` or `store`, where that must run."""

    def room_for(self, windows: int) -> AbstractContextManager[None]:
        """Waits until an answer may load that many."""

    def store(self, windows: Sequence[str]) -> list[bool]:
        """Stores the windows' state as a question would. Gives which were there already."""

    def load(self, prefix: list[int], windows: Sequence[str], mode: ReadMode) -> LoadedWindows:
        """Lays the windows out behind the prefix."""
