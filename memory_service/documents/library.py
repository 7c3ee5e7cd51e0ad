"""One tenant's documents, as callers see them. Nothing here runs a model."""

from collections.abc import Callable
from contextlib import suppress

from indexer.errors import StoreError
from indexer.ingest import submission
from indexer.parsers import Extracted
from indexer.retrieval.index_cache import IndexCache
from indexer.storage import versions
from indexer.storage.catalog import Catalog, DocumentRecord
from indexer.storage.cleanup import remove_orphans
from indexer.storage.keys import state_key
from indexer.storage.stores.base import StateStore
from memory_service.replies import Document, Version


class Library:
    def __init__(
        self,
        catalog: Catalog,
        index_cache: IndexCache,
        state_store: Callable[[], StateStore],
        state_kind: Callable[[], str],
    ) -> None:
        """The last two are asked for late: one may be broken, and the other takes seconds."""
        self._catalog, self._index_cache = catalog, index_cache
        self._state_store, self._state_kind = state_store, state_kind

    def add(self, name: str, parsed: Extracted, origin: str | None, keep_name: bool) -> Document:
        record = submission.add(self._catalog, name, *parsed, origin, keep_name=keep_name)
        return self.describe(record)

    def replace(self, document: str, name: str | None, parsed: Extracted) -> Document:
        return self.describe(submission.replace(self._catalog, document, name, *parsed))

    def restore(self, document: str, version: int) -> Document:
        return self.describe(submission.restore(self._catalog, document, version))

    def documents(self) -> list[Document]:
        records, stored = self._catalog.records(), set[str]()
        with suppress(StoreError):  # state is a cache, and documents work without it
            stored = self._state_store().keys()
        return [self.describe(record, stored) for record in records]

    def document(self, document: str) -> Document:
        return self.describe(self._catalog.record(document))

    def text(self, document: str, version: int | None) -> str:
        catalog = self._catalog
        known = catalog.version(document, version) if version else catalog.record(document)
        return catalog.text(document, known.digest)

    def versions(self, document: str) -> list[Version]:
        record = self._catalog.record(document)
        current = record.digest and record.version
        return [
            Version(**vars(each), version=each.number, current=each.number == current)
            for each in versions.versions_of(self._catalog, document)
        ]

    def purge(self, document: str) -> Document:
        record = versions.purge(self._catalog, document)
        remove_orphans(self._catalog.store, self._state_store())
        return self.describe(record)

    def remove(self, document: str) -> None:
        catalog = self._catalog
        try:
            catalog.delete(document)
        finally:  # even where it is gone already: the call that removed it may have failed here
            if self._index_cache:
                self._index_cache.keep_only(catalog.tenant, {each.id for each in catalog.records()})
            remove_orphans(catalog.store, self._state_store())

    def have_state(self, document: str, stored: set[str] | None = None) -> list[bool]:
        """For each window. `stored` are all the state store's keys, where they are known."""
        windows = self._catalog.window_keys(document)
        with suppress(StoreError):
            if stored or (stored is None and windows and self._state_store().usage().used):
                kind = self._state_kind()
                keys = [state_key(window, kind) for window in windows]
                return list(map((stored or self._state_store().present(keys)).__contains__, keys))
        return [False] * len(windows)

    def describe(self, record: DocumentRecord, stored: set[str] | None = None) -> Document:
        return Document(
            **vars(record),
            updating=record.next_digest is not None,
            windows_with_state=sum(self.have_state(record.id, stored)),
        )
