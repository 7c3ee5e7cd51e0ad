"""Keeps the most recently used indexes in memory, up to a limit that all tenants share."""

import threading
from collections.abc import Collection, Sequence

from indexer.compute import Compute
from indexer.errors import CorruptData, NotFound, NotReady
from indexer.ingest.indexing import Indexer
from indexer.retrieval.document_index import DocumentIndex
from indexer.storage.catalog import INDEX, DocumentRecord
from state_engine.errors import InvalidInput


def _edition(record: DocumentRecord) -> tuple[object, ...]:
    return record.created, record.digest, record.embedder


class LoadedIndexes:
    def __init__(self, compute: Compute, most_bytes: int) -> None:
        self._compute, self._most_bytes = compute, most_bytes
        self._lock = threading.Lock()
        self._loaded: dict[tuple[str, str], tuple[object, DocumentIndex]] = {}

    def get(self, indexer: Indexer, records: Sequence[DocumentRecord]) -> list[DocumentIndex]:
        indexes, needed = [], 0
        for record in records:
            name = indexer.catalog.tenant, record.id
            with self._lock:
                cached = self._loaded.get(name)
            if cached is None or cached[0] != _edition(record) or record.status != "ready":
                cached = self._load(indexer, record)
            with self._lock:
                self._loaded.pop(name, None)
                self._loaded[name] = cached
            indexes.append(cached[1])
            if (needed := needed + cached[1].size) > self._most_bytes:
                break
        with self._lock:
            excess = sum(index.size for _, index in self._loaded.values()) - self._most_bytes
            while excess > 0:
                excess -= self._loaded.pop(next(iter(self._loaded)))[1].size
        if needed > self._most_bytes:
            raise InvalidInput(
                f"These documents' indexes need more than {self._most_bytes / 1e6:,.0f} MB. "
                "Name fewer documents, or raise --index-memory."
            )
        return indexes

    def keep_only(self, tenant: str, documents: Collection[str]) -> None:
        with self._lock:
            for name in [n for n in self._loaded if n[0] == tenant and n[1] not in documents]:
                del self._loaded[name]

    def _load(self, indexer: Indexer, record: DocumentRecord) -> tuple[object, DocumentIndex]:
        catalog = indexer.catalog
        while True:
            _check_ready(record)
            if record.embedder != indexer.embedder.identity:
                record = indexer.index(record.id, lambda *_: None)
            try:
                text = catalog.text(record.id, record.digest)
            except NotFound:  # purged since the record was read, or deleted
                record = catalog.record(record.id)
                continue
            except CorruptData as error:  # marked, so that the other documents go on working
                catalog.update(record.id, None, record.__eq__, status="failed", error=str(error))
                raise
            try:
                blob = catalog.read(record.id, INDEX)
            except CorruptData:  # the text is the truth, so build the index again
                record = catalog.update(record.id, embedder=None)
                continue
            edition, record = _edition(record), catalog.record(record.id)
            if edition == _edition(record):  # no edit landed between the two reads
                break
        # FAISS shares torch's OpenMP runtime, so it too must keep to the compute thread.
        return edition, self._compute.run(lambda: DocumentIndex.unpack(record.id, text, blob))


def _check_ready(record: DocumentRecord) -> None:
    if record.status == "failed":
        raise NotReady(f"'{record.name}' cannot be used: {record.error}")
    if record.status == "indexing":
        raise NotReady(
            f"'{record.name}' is still indexing ({record.progress:.0%} done). Ask again when "
            "its status is ready; if indexing was interrupted, add it again to finish."
        )
