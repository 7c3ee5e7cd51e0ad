"""Gives documents' indexes from memory or the store, and rebuilds those that are stale."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from indexer.errors import CorruptData, NotFound, NotReady
from indexer.ingest.indexing import Indexer
from indexer.progress import silent
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.index_cache import CachedIndex, IndexCache
from indexer.storage.catalog import INDEX, DocumentRecord
from state_engine.errors import InvalidInput
from state_engine.scheduler import Scheduler


def _edition(record: DocumentRecord) -> tuple[object, ...]:
    return record.created, record.digest, record.embedder


class IndexLoader:
    def __init__(self, indexer: Indexer, cache: IndexCache, scheduler: Scheduler) -> None:
        self._indexer, self._catalog = indexer, indexer.catalog
        self._cache, self._scheduler = cache, scheduler

    def load(self, records: Sequence[DocumentRecord]) -> list[DocumentIndex]:
        cache, tenant, indexes, needed = self._cache, self._catalog.tenant, [], 0
        for record in records:
            cached = cache.get(tenant, record.id)
            if cached is None or cached.edition != _edition(record) or record.status != "ready":
                cached = self._read(record)
            if cached.document_index.name != record.name:
                named = replace(cached.document_index, name=record.name)
                cached = cached._replace(document_index=named)
            cache.put(tenant, record.id, cached)
            indexes.append(cached.document_index)
            if (needed := needed + cached.document_index.size) > cache.most_bytes:
                break
        cache.trim()
        if needed > cache.most_bytes:
            raise InvalidInput(
                f"These documents' indexes need more than {cache.most_bytes / 1e6:,.0f} MB. "
                "Name fewer documents, or raise --index-memory."
            )
        return indexes

    def keep_only(self, documents: Collection[str]) -> None:
        self._cache.keep_only(self._catalog.tenant, documents)

    def _read(self, record: DocumentRecord) -> CachedIndex:
        indexer, catalog = self._indexer, self._catalog
        while True:
            _check_ready(record)
            if record.embedder != indexer.embedder.identity:
                record = indexer.index(record.id, silent)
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
        # FAISS shares torch's OpenMP runtime, so it too must keep to the scheduler's thread.
        index = self._scheduler.run(lambda: DocumentIndex.unpack(record.id, text, blob))
        return CachedIndex(edition, index)


def _check_ready(record: DocumentRecord) -> None:
    if record.status == "failed":
        raise NotReady(f"'{record.name}' cannot be used: {record.error}")
    if record.status == "indexing":
        raise NotReady(
            f"'{record.name}' is still indexing ({record.progress:.0%} done). Ask again when "
            "its status is ready; if indexing was interrupted, add it again to finish."
        )
