"""Takes a stored text to a ready routing index, and keeps the indexes in use in memory."""

import threading
import time
from collections.abc import Sequence

from indexer.catalog import INDEX, TEXT, WINDOW_KEYS, Catalog, DocumentRecord
from indexer.compute import Compute, Progress
from indexer.document_index import DocumentIndex, embed_in_batches, pack_index
from indexer.encoders import Embedder
from indexer.keys import window_key
from indexer.windows import Span, cut_windows, token_offsets
from state_engine.errors import InvalidInput, NotReady
from state_engine.tokenizer import TextTokenizer

_SECONDS_BETWEEN_REPORTS = 0.5


class Indexer:
    def __init__(
        self,
        catalog: Catalog,
        compute: Compute,
        tokenizer: TextTokenizer,
        embedder: Embedder,
        window_tokens: int,
        most_bytes: int,
    ) -> None:
        self._catalog, self._compute = catalog, compute
        self._tokenizer, self._embedder = tokenizer, embedder
        self._window_tokens, self._most_bytes = window_tokens, most_bytes
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[DocumentRecord, DocumentIndex]] = {}

    def index(self, document: str, progress: Progress) -> DocumentRecord:
        """Safe to repeat. A ready document is embedded again only if the embedder has changed."""
        record = self._catalog.record(document)
        embedder = f"{self._embedder.checkpoint.name}@{self._embedder.checkpoint.fingerprint}"
        if record.embedder == embedder:
            return record
        text = self._catalog.read(document, TEXT).decode()
        offsets = token_offsets(text, self._tokenizer.token_starts)
        if record.status == "ready":  # keep its windows, and so their state
            stored = self._unpack(document, text)
            spans = [Span(*span) for span in stored.spans.tolist()]
        else:
            spans = cut_windows(text, offsets, self._window_tokens)
        texts = [text[start:end] for start, end in spans]
        reported = time.monotonic()

        def report(done: int) -> None:
            nonlocal reported
            progress(done, len(texts))
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                self._catalog.update(document, only_if="indexing", progress=done / len(texts))

        progress(0, len(texts))
        vectors = embed_in_batches(
            texts,
            lambda batch: self._compute.run(lambda: self._embedder.embed_windows(batch)),
            report,
        )
        fields = {
            INDEX: pack_index(text, spans, vectors),
            WINDOW_KEYS: " ".join(map(window_key, texts)).encode(),
        }
        return self._catalog.update(
            document,
            fields,
            only_if=record.status,
            status="ready",
            progress=1,
            error=None,
            tokens=len(offsets),
            windows=len(spans),
            embedder=embedder,
        )

    def load(self, records: Sequence[DocumentRecord]) -> list[DocumentIndex]:
        """Keeps the most recently used indexes in memory, up to the limit."""
        indexes, needed = [], 0
        with self._lock:
            for record in records:
                indexes.append(self._load(record))
                if (needed := needed + indexes[-1].size) > self._most_bytes:
                    break
            excess = sum(index.size for _, index in self._loaded.values()) - self._most_bytes
            while excess > 0:
                excess -= self._loaded.pop(next(iter(self._loaded)))[1].size
        if needed > self._most_bytes:
            raise InvalidInput(
                f"These documents' indexes need more than {self._most_bytes / 1e6:,.0f} MB. "
                "Name fewer documents, or raise --index-memory."
            )
        return indexes

    def keep_only(self, records: Sequence[DocumentRecord]) -> None:
        with self._lock:
            for document in set(self._loaded) - {record.id for record in records}:
                del self._loaded[document]

    def _load(self, record: DocumentRecord) -> DocumentIndex:
        if record.status == "failed":
            raise NotReady(f"Indexing '{record.name}' failed: {record.error} Add it again.")
        if record.status == "indexing":
            raise NotReady(
                f"'{record.name}' is still indexing ({record.progress:.0%} done). Ask again when "
                "its status is ready; if indexing was interrupted, add it again to finish."
            )
        cached = self._loaded.pop(record.id, None)
        if cached is None or (cached[0] is not record and cached[0] != record):
            record = self.index(record.id, lambda *_: None)
            text = self._catalog.read(record.id, TEXT).decode()
            index = self._unpack(record.id, text)
            cached = record, index
        self._loaded[record.id] = cached
        return cached[1]

    def _unpack(self, document: str, text: str) -> DocumentIndex:
        blob = self._catalog.read(document, INDEX)
        # FAISS shares torch's OpenMP runtime, so it too must keep to the compute thread.
        return self._compute.run(lambda: DocumentIndex.unpack(document, text, blob))
