"""One tenant's documents, as callers see them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from indexer.errors import CorruptData, NotFound, NotReady, StoreError
from indexer.ingest import submission
from indexer.ingest.submission import Attributes
from indexer.parsers import Extracted
from indexer.retrieval.index_cache import IndexCache
from indexer.storage import versions
from indexer.storage.catalog import Catalog, DocumentRecord
from indexer.storage.cleanup import remove_orphans
from indexer.storage.keys import state_key
from indexer.storage.message_log import read_segments, transcript_of
from indexer.storage.metadata import Where, matches
from indexer.storage.stores.base import StateStore
from indexer.text.timeline import Period
from indexer.text.transcript import Message, joined
from memory_service.documents.periods import has_a_message_in, has_a_passage_in, is_wholly_in
from memory_service.replies import Document, Forgotten, Version
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from indexer.ingest.appending import Appender


class Library:
    def __init__(
        self,
        catalog: Catalog,
        index_cache: IndexCache,
        state_store: Callable[[], StateStore],
        state_kind: Callable[[], str],
        appender: Callable[[], Appender],
    ) -> None:
        """The last three are asked for late: one may be broken, and the others take seconds."""
        self._catalog, self._index_cache = catalog, index_cache
        self._state_store, self._state_kind, self._appender = state_store, state_kind, appender

    def add(
        self,
        name: str,
        parsed: Extracted,
        origin: str | None,
        attributes: Attributes,
        keep_name: bool,
    ) -> Document:
        catalog = self._catalog
        return self.describe(
            submission.add(catalog, name, *parsed, origin, attributes, keep_name=keep_name)
        )

    def start_conversation(self, name: str, origin: str | None, attributes: Attributes) -> Document:
        return self.describe(submission.start_conversation(self._catalog, name, origin, attributes))

    def replace(
        self, document: str, name: str | None, parsed: Extracted, attributes: Attributes
    ) -> Document:
        return self.describe(submission.replace(self._catalog, document, name, *parsed, attributes))

    def restore(self, document: str, version: int) -> Document:
        return self.describe(submission.restore(self._catalog, document, version))

    def documents(self, where: Where | None, period: Period | None) -> list[Document]:
        records, stored = self._catalog.records(where), None
        if period:
            records = [each for each in records if has_a_passage_in(period, self._catalog, each)]
        if not where:
            stored = set[str]()
            with suppress(StoreError):  # state is a cache, and documents work without it
                stored = self._state_store().keys()
        return [self.describe(record, stored) for record in records]

    def text(self, document: str, version: int | None) -> str:
        catalog, record = self._catalog, self._catalog.find(document)
        if version:
            return catalog.text(record.id, catalog.version(record.id, version).digest)
        return joined([catalog.text(record.id, record.digest), transcript_of(catalog, record)])

    def messages(self, document: str, period: Period | None, last: int | None) -> list[Message]:
        record, found = self._catalog.find(document), list[Message]()
        for number in reversed(range(record.appended.segments)):
            (segment,) = read_segments(self._catalog, record.id, [number])
            found += (m for m in reversed(segment.messages) if not period or period.holds(m.at))
            if last and len(found) >= last:
                break
        return found[:last][::-1]

    def versions(self, document: str) -> list[Version]:
        record = self._catalog.find(document)
        current = record.digest and record.version
        return [
            Version(**vars(each), version=each.number, current=each.number == current)
            for each in versions.versions_of(self._catalog, record.id)
        ]

    def purge(self, document: str) -> Document:
        record = versions.purge(self._catalog, document)
        remove_orphans(self._catalog.store, self._state_store())
        return self.describe(record)

    def remove(self, document: str) -> None:
        try:
            self._catalog.delete(document)
        finally:  # even where it is gone already: the call that removed it may have failed here
            self._tidy([document])

    def remove_message(self, document: str, message: str) -> None:
        name = self._catalog.record(document).name
        try:
            if not self._appender().remove(document, message):
                raise NotFound(f"'{name}' has no message with the id '{message}'.")
        finally:
            self._tidy([document])

    def forget(self, where: Where | None, period: Period | None) -> Forgotten:
        if not (where or period):
            raise InvalidInput("Say what to delete: give 'where', 'since' or 'until'.")
        catalog, forgotten = self._catalog, Forgotten(documents=[], messages=0)

        def goes_whole(record: DocumentRecord) -> bool:
            is_selected = matches(record.metadata, where or {})
            return is_selected and (not period or is_wholly_in(period, catalog, record))

        changed, faults = [], []
        try:
            for record in catalog.records(where):
                try:
                    if catalog.delete(record.id, goes_whole):
                        changed.append(record.id)
                        forgotten.documents.append(record.id)
                    elif period and has_a_message_in(period, catalog, record):
                        changed.append(record.id)
                        forgotten.messages += self._appender().remove(record.id, period)
                except NotFound:
                    pass
                except CorruptData, NotReady:
                    faults.append(record.id)
        finally:
            self._tidy(changed)
        if faults:
            raise CorruptData(
                f"All that matches is deleted, except in these documents, which cannot be read: "
                f"{', '.join(faults)}. Mend them, or delete them by id."
            )
        return forgotten

    def have_state(self, record: DocumentRecord, stored: set[str] | None = None) -> list[bool]:
        """For each window. `stored` are all the state store's keys, where they are known."""
        windows = self._catalog.window_keys(record)
        with suppress(StoreError):
            if stored or (stored is None and windows and self._state_store().usage().used):
                kind = self._state_kind()
                keys = [state_key(window, kind) for window in windows]
                return list(map((stored or self._state_store().present(keys)).__contains__, keys))
        return [False] * len(windows)

    def describe(self, record: DocumentRecord, stored: set[str] | None = None) -> Document:
        totals: dict[str, Any] = {
            "tokens": record.tokens + record.appended.tokens,
            "windows": record.windows + record.appended.windows,
        }
        return Document(
            **vars(record) | totals,
            messages=record.appended.messages,
            updating=record.next_digest is not None,
            windows_with_state=sum(self.have_state(record, stored)),
        )

    def _tidy(self, documents: Iterable[str]) -> None:
        """Removes what was derived from text that has gone from these."""
        self._index_cache.drop((self._catalog.tenant, each) for each in documents)
        remove_orphans(self._catalog.store, self._state_store())
