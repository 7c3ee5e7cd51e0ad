"""What a server does between questions: it finishes indexing, and builds state."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from memory_service.memory import Memory
from state_engine.errors import CorruptData, NotFound, StoreError

_POLL_SECONDS = 1.0

_log = logging.getLogger(__name__)


class _Stopping(Exception):
    pass


class Background:
    """Finds its work in the store, so it also finishes what another process left undone."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._catalog = memory, memory.parts.catalog
        self._stopping = threading.Event()
        self._wakes = [threading.Event(), threading.Event()]
        self._warmed: set[tuple[str, object]] = set()
        self._threads = [
            threading.Thread(target=self._repeat, args=job, daemon=True)
            for job in zip((self._index, self._warm), self._wakes, strict=True)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        for event in self._wakes:
            event.set()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        for thread in self._threads:
            thread.join()

    def _repeat(self, work: Callable[[], None], wake: threading.Event) -> None:
        while not self._stopping.is_set():
            wake.clear()
            try:
                work()
            except _Stopping:
                return
            except StoreError as error:
                _log.warning("%s", error)
                self._stopping.wait(5 * _POLL_SECONDS)
            wake.wait(_POLL_SECONDS)

    def _check_running(self, *_: int) -> None:
        if self._stopping.is_set():
            raise _Stopping

    def _index(self) -> None:
        for record in self._catalog.records():
            if record.status != "indexing":
                continue
            with suppress(NotFound):
                try:
                    self._memory.index(record.id, self._check_running)
                except Exception as error:
                    if _is_passing(error):
                        raise
                    _log.exception("Indexing document %s failed.", record.id)
                    self._catalog.update(
                        record.id, only_if="indexing", status="failed", error=str(error)
                    )

    def _warm(self) -> None:
        ready = [(r.id, r.created) for r in self._catalog.records() if r.status == "ready"]
        if not self._warmed.issubset(ready):  # a removal has made room
            self._warmed.clear()
        for document, created in reversed(ready):
            if (document, created) in self._warmed:
                continue
            with suppress(NotFound):
                try:
                    self._memory.warm(document, self._check_running)
                except Exception as error:
                    if _is_passing(error):
                        raise
                    _log.exception("Building the state of document %s failed.", document)
            self._warmed.add((document, created))


def _is_passing(error: Exception) -> bool:
    """Whether the error says nothing about the document, so that it is not to be blamed."""
    return isinstance(error, _Stopping | NotFound | StoreError) and not isinstance(
        error, CorruptData
    )
