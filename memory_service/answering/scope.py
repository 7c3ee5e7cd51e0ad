"""The documents that a question covers, any of which may be removed while it runs."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from indexer.errors import CorruptData, NotFound, Removed, StoreError
from indexer.ingest.index_loader import IndexLoader
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.retriever import Hit
from indexer.storage.catalog import UNSTORED, Catalog
from indexer.storage.cleanup import check_not_removed
from indexer.storage.metadata import matches
from indexer.storage.stores.base import StateStore
from memory_service.arguments import Selection
from memory_service.records import RETENTION_DAYS, AnswerRecord

_log = logging.getLogger(__name__)


class Scope:
    """With no documents named, it is all that are ready. The others' ids are in `skipped`.

    `indexes` has only those with a window that passes the filter, so it may be empty.
    """

    def __init__(
        self,
        catalog: Catalog,
        state_store: StateStore,
        loader: IndexLoader,
        selection: Selection,
    ) -> None:
        self._catalog, self._state_store = catalog, state_store
        named, where, period, messages = selection
        self._are_named = named is not None
        self.skipped: list[str] = []
        self._routed_to: set[str] = set()
        if named is None:
            indexes = self._load_all(loader, selection)
        else:
            found = (catalog.find(each, where) for each in named)
            self._records = {each.id: each for each in found if matches(each.metadata, where or {})}
            indexes = loader.load(list(self._records.values()))
        if messages:
            indexes.append(loader.unstored(messages))
        filtered = (each.within(period) if period else each for each in indexes)
        self.indexes = [each for each in filtered if each.window_count]

    def note_routed(self, hits: Iterable[Hit]) -> None:
        self._routed_to.update(hit.document for hit in hits)

    def close(self) -> None:
        """However a question ends, it may have stored the state of a text that has just gone."""
        with suppress(Removed, StoreError):
            self._check(self._routed_to)

    def check_exist(self, hits: Iterable[Hit]) -> None:
        self._check({hit.document for hit in hits})

    def keep(self, record: AnswerRecord) -> None:
        catalog, documents = self._catalog, record.stored_documents
        value = record.model_dump_json().encode()
        # A chat repeats stored messages, and deleting any of those must find this record.
        is_of_the_chat = any(window.document == UNSTORED for window in record.windows)
        if not (owners := set(self._records) if is_of_the_chat else documents):
            return  # no delete could ever remove it
        try:
            catalog.put_answer(record.id, value, owners, RETENTION_DAYS * 86400)
        except StoreError as error:
            _log.warning("Answer %s was not recorded, and cannot be audited. %s", record.id, error)
        with suppress(Removed):  # the answer is written by now, and only its record goes
            self._check(documents)
        for named in documents if self._are_named else ():
            catalog.record(named)

    def _check(self, documents: set[str]) -> None:
        read = map(self._records.__getitem__, documents - {UNSTORED})
        check_not_removed(self._catalog, self._state_store, read)

    def _load_all(self, loader: IndexLoader, selection: Selection) -> list[DocumentIndex]:
        while True:
            records = self._catalog.records(selection.where)
            self._records = {record.id: record for record in records}
            if not selection.where:
                loader.keep_only(self._records)
            if not (records or selection.where or selection.messages):
                raise NotFound("The store has no documents. Add one first.")
            ready = [record for record in records if record.status == "ready"]
            self.skipped = [record.id for record in records if record.status != "ready"]
            try:
                return loader.load(ready if ready or selection.messages else records)
            except NotFound, CorruptData:  # one has just gone or failed, and the others can answer
                if self._catalog.records(selection.where) == records:
                    raise
