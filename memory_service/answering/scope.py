"""The documents that a question covers, any of which may be removed while it runs."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from indexer.errors import CorruptData, NotFound, Removed, StoreError
from indexer.ingest.index_loader import IndexLoader
from indexer.retrieval.retriever import Hit
from indexer.storage.catalog import Catalog
from indexer.storage.cleanup import check_not_removed
from indexer.storage.stores.base import StateStore
from memory_service.records import RETENTION_DAYS, AnswerRecord

_log = logging.getLogger(__name__)


class Scope:
    """With no documents named, it is all that are ready. The others' ids are in `skipped`."""

    def __init__(
        self,
        catalog: Catalog,
        state_store: StateStore,
        loader: IndexLoader,
        named: list[str] | None,
    ) -> None:
        self._catalog, self._state_store, self._named = catalog, state_store, named
        self.skipped: list[str] = []
        self._routed_to: set[str] = set()
        if named is None:
            self._load_all(loader)
        else:
            self._records = {each: catalog.record(each) for each in named}
            self.indexes = loader.load(list(self._records.values()))

    def note_routed(self, hits: Iterable[Hit]) -> None:
        self._routed_to.update(hit.document for hit in hits)

    def close(self) -> None:
        """However a question ends, it may have stored the state of a text that has just gone."""
        with suppress(Removed, StoreError):
            self._check(self._routed_to)

    def check_exist(self, hits: Iterable[Hit]) -> None:
        self._check({hit.document for hit in hits})

    def keep(self, record: AnswerRecord) -> None:
        catalog, documents = self._catalog, {window.document for window in record.windows}
        value = record.model_dump_json().encode()
        try:
            catalog.put_answer(record.id, value, documents, RETENTION_DAYS * 86400)
        except StoreError as error:
            _log.warning("Answer %s was not recorded, and cannot be audited. %s", record.id, error)
        with suppress(Removed):  # the answer is written by now, and only its record goes
            self._check(documents)
        for named in documents.intersection(self._named or ()):
            catalog.record(named)

    def _check(self, documents: set[str]) -> None:
        read = map(self._records.__getitem__, documents)
        check_not_removed(self._catalog, self._state_store, read)

    def _load_all(self, loader: IndexLoader) -> None:
        while True:
            records = self._catalog.records()
            self._records = {record.id: record for record in records}
            loader.keep_only(self._records)
            if not records:
                raise NotFound("The store has no documents. Add one first.")
            ready = [record for record in records if record.status == "ready"]
            self.skipped = [record.id for record in records if record.status != "ready"]
            try:
                self.indexes = loader.load(ready or records)
                return
            except NotFound, CorruptData:  # one has just gone or failed, and the others can answer
                if self._catalog.records() == records:
                    raise
