"""Gives documents' indexes from memory or the store, and rebuilds those that are stale."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from indexer.errors import CorruptData, NotFound, NotReady
from indexer.ingest.indexing import Indexer, Vectors
from indexer.progress import silent
from indexer.retrieval.document_index import DocumentIndex, StoredIndex
from indexer.retrieval.index_cache import CachedIndex, IndexCache
from indexer.storage.catalog import INDEX, UNSTORED, DocumentRecord, of_segment
from indexer.storage.message_log import SEGMENT, segment_from
from indexer.text.transcript import Message, Transcript
from state_engine.errors import InvalidInput
from state_engine.scheduler import Scheduler

_MOST_UNSTORED_VECTORS = 4096


def _edition(record: DocumentRecord) -> tuple[object, ...]:
    return record.created, record.digest, record.embedder


class IndexLoader:
    def __init__(self, indexer: Indexer, cache: IndexCache, scheduler: Scheduler) -> None:
        self._indexer, self._catalog = indexer, indexer.catalog
        self._cache, self._scheduler = cache, scheduler
        self._unstored_vectors: Vectors = {}  # a chat sends its earlier messages again and again

    def load(self, records: Sequence[DocumentRecord]) -> list[DocumentIndex]:
        cache, tenant, indexes, needed = self._cache, self._catalog.tenant, [], 0
        for record in records:
            cached = cache.get(tenant, record.id)
            if (
                cached is None
                or cached.edition != (_edition(record), record.appended)
                or record.status != "ready"
            ):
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

    def unstored(self, messages: Sequence[Message]) -> DocumentIndex:
        if len(self._unstored_vectors) > _MOST_UNSTORED_VECTORS:
            self._unstored_vectors = {}
        outline, vectors = Transcript(messages).outline, self._unstored_vectors
        blob = self._indexer.index_text(outline, None, None, vectors).stored.to_bytes()
        whole = UNSTORED, datetime.now(UTC), "", StoredIndex.empty().to_bytes(), [(messages, blob)]
        index = self._scheduler.run(lambda: DocumentIndex.unpack(*whole))
        return replace(index, name="this chat")

    def keep_only(self, documents: Collection[str]) -> None:
        self._cache.keep_only(self._catalog.tenant, documents)

    def _read(self, record: DocumentRecord) -> CachedIndex:
        indexer, catalog = self._indexer, self._catalog
        while True:
            _check_ready(record)
            try:
                if record.embedder != indexer.embedder.identity:
                    record = indexer.index(record.id, silent)
                text = catalog.text(record.id, record.digest)
                numbers = range(record.appended.segments)
                names = [of_segment(field, n) for field in (INDEX, SEGMENT) for n in numbers]
                blob, *stored = catalog.read_many(record.id, [INDEX, *names])
                blobs = list(filter(None, stored[: len(numbers)]))
                segments = [segment_from(s, catalog, record.id) for s in stored[len(numbers) :]]
            except NotFound:  # purged since the record was read, or deleted
                record = catalog.record(record.id)
                continue
            except CorruptData as error:  # marked, so that the other documents go on working
                catalog.update(record.id, None, record.__eq__, status="failed", error=str(error))
                raise
            if not blob or len(blobs) < len(segments):  # the text is the truth, so index it again
                record = catalog.update(record.id, embedder=None)
                continue
            if _edition(now := catalog.record(record.id)) == _edition(record):
                break  # no edit landed between the two reads
            record = now
        messages = list(zip((each.messages for each in segments), blobs, strict=True))
        unpack = partial(DocumentIndex.unpack, record.id, record.created, text, blob, messages)
        # FAISS shares torch's OpenMP runtime, so it too must keep to the scheduler's thread.
        return CachedIndex((_edition(record), record.appended), self._scheduler.run(unpack))


def _check_ready(record: DocumentRecord) -> None:
    if record.status == "failed":
        raise NotReady(f"'{record.name}' cannot be used: {record.error}")
    if record.status == "indexing":
        raise NotReady(
            f"'{record.name}' is still indexing ({record.progress:.0%} done). Ask again when "
            "its status is ready; if indexing was interrupted, add it again to finish."
        )
