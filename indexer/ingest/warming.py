"""Builds a document's state ahead of its questions."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from indexer.errors import Removed, StoreError
from indexer.ingest.index_loader import IndexLoader
from indexer.progress import Progress
from indexer.storage.catalog import Catalog, DocumentRecord
from indexer.storage.cleanup import check_not_removed, remove_orphans
from indexer.storage.state_cache import StateCache
from state_engine.scheduler import Scheduler

_MOST_FAILURES = 8  # one now and then is a race with a question; more is a fault in the store


class StateBuilder(Protocol):
    def prepare(self) -> None:
        """Loads what every call needs, once."""

    def batches(self, windows: Sequence[str]) -> list[Sequence[str]]:
        """Groups the windows as `build` is best given them."""

    def build(self, batch: Sequence[str]) -> list[bool]:
        """Stores the windows' state when no question is waiting. Gives which had room."""


class Warmer:
    def __init__(
        self,
        catalog: Catalog,
        indexes: IndexLoader,
        states: StateCache,
        builder: StateBuilder,
        scheduler: Scheduler,
    ) -> None:
        self._catalog, self._indexes, self._states = catalog, indexes, states
        self._builder, self._scheduler = builder, scheduler

    def warm(self, document: str, progress: Progress) -> None:
        """Stops where the budget is full."""
        while True:
            with suppress(Removed):  # a purge leaves the current version to be warmed
                record = self._catalog.record(document)
                return self._build(record, self._missing(record), progress)

    def _missing(self, record: DocumentRecord) -> list[str]:
        (index,), states = self._indexes.load([record]), self._states
        texts = index.passages()
        # An earlier version's state may be in the way. Finding it means reading every record.
        if record.version > 1 and not states.all_fit(texts):
            remove_orphans(self._catalog.store, states.store)
        if states.missing_that_fit(texts):
            self._builder.prepare()
        return states.missing_that_fit(texts)  # the prefix has taken its share by now

    def _build(self, record: DocumentRecord, missing: list[str], progress: Progress) -> None:
        def report(done: int) -> None:
            check_not_removed(self._catalog, self._states.store, [record])
            progress(done, len(missing))

        failures = done = 0
        report(done)
        for batch in self._builder.batches(missing) if missing else ():
            try:
                with self._scheduler.idle_turn(self._catalog.tenant):
                    kept = self._builder.build(batch)
            finally:  # a report also finds that the document has gone, and removes its state
                report(done := done + len(batch))
            if all(kept):
                failures = 0
            elif not self._states.has_room(batch[kept.index(False)]):
                return
            elif (failures := failures + 1) == _MOST_FAILURES:
                raise StoreError("State is not being kept. Check the store, and vLLM's log.")
