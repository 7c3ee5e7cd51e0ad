"""The work that follows an upload. A server's threads and the queue's workers both run these."""

import logging
import threading
from collections.abc import Iterator
from typing import Literal

from memory_service.memory import Memory
from state_engine.errors import CorruptData, ModelError, NotFound, StoreError

Kind = Literal["index", "warm"]
KINDS: tuple[Kind, ...] = ("index", "warm")
POLL_SECONDS = 1.0
RETRY_SECONDS = 5.0

_log = logging.getLogger(__name__)


class Postponed(Exception):
    """The job ended for a reason that is not the document's, and is to run again."""


class Jobs:
    """What is due is read from the store, so work that any process left undone is found."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._catalog = memory, memory.parts.catalog
        self._warmed: set[tuple[str, object]] = set()
        self.stopping = threading.Event()

    def due(self, kind: Kind) -> Iterator[str]:
        """A document is offered for warming once, unless the caller fails on it."""
        records = self._catalog.records()
        if kind == "index":
            yield from (record.id for record in records if record.status == "indexing")
            return
        ready = [(record.id, record.created) for record in records if record.status == "ready"]
        if not self._warmed.issubset(ready):  # a removal has made room
            self._warmed.clear()
        for entry in reversed(ready):
            if entry not in self._warmed:
                yield entry[0]
                self._warmed.add(entry)

    def run(self, kind: Kind, document: str) -> None:
        try:
            self._check_running()
            if kind == "index":
                self._memory.index(document, self._check_running)
            elif self._memory.parts.pipeline.read_mode == "state":
                self._memory.warm(document, self._check_running)
        except NotFound:
            pass  # it was removed meanwhile
        except Postponed:
            raise
        except Exception as error:
            if isinstance(error, StoreError | ModelError) and not isinstance(error, CorruptData):
                raise Postponed(str(error)) from None
            _log.exception("The %s job of document %s failed.", kind, document)
            self._catalog.update(document, only_if="indexing", status="failed", error=str(error))

    def _check_running(self, *_: int) -> None:
        if self.stopping.is_set():
            raise Postponed("Stopping. The job resumes with the next start.")
