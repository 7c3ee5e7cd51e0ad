"""Takes a stored text to a ready routing index."""

import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

from indexer.errors import CorruptData, NotFound
from indexer.progress import Progress
from indexer.retrieval.document_index import Layout, StoredIndex
from indexer.retrieval.encoders import Embedder
from indexer.retrieval.lexical import Postings
from indexer.storage.catalog import INDEX, WINDOW_KEYS, Catalog, DocumentRecord
from indexer.storage.keys import window_key
from indexer.text.edits import Cut, cut_text
from indexer.text.outline import Outline
from state_engine.scheduler import Scheduler
from state_engine.tokenizer import TextTokenizer

_SECONDS_BETWEEN_REPORTS = 0.5


class _Superseded(Exception):
    pass


class Indexer:
    def __init__(
        self,
        catalog: Catalog,
        scheduler: Scheduler,
        tokenizer: TextTokenizer,
        embedder: Embedder,
        window_tokens: int,
    ) -> None:
        self.catalog, self._scheduler = catalog, scheduler
        self._tokenizer, self.embedder = tokenizer, embedder
        self._window_tokens = window_tokens

    def index(self, document: str, progress: Progress) -> DocumentRecord:
        """Safe to repeat. Only windows that this embedder has not seen in it are embedded."""
        while True:
            record = self.catalog.record(document)
            if record.embedder == self.embedder.identity and not record.needs_indexing:
                return record
            with suppress(_Superseded):
                self._build(record, progress)

    def _build(self, record: DocumentRecord, progress: Progress) -> None:
        catalog, wanted = self.catalog, record.latest_digest
        if not wanted:
            raise CorruptData(record.error)

        def is_still_wanted(now: DocumentRecord) -> bool:
            is_the_same = (now.version, now.next_version) == (record.version, record.next_version)
            return is_the_same and (now.created, now.latest_digest) == (record.created, wanted)

        try:
            text = catalog.text(record.id, wanted)
        except NotFound:
            raise _Superseded from None
        window_tokens = record.window_tokens or self._window_tokens
        before, old_keys = self._indexed_before(record)
        was = Cut(before.layout.text, before.layout.spans, record.tokens) if before else None
        outline = Outline(text)
        cut = cut_text(text, outline, self._tokenizer.token_starts, window_tokens, was)
        layout = Layout.of(cut, outline)
        passages = layout.passages()
        keys = [window_key(catalog.tenant, passage) for passage in passages]
        vectors = dict(zip(old_keys, before.vectors, strict=True)) if before else {}
        fresh = {key: text for key, text in zip(keys, passages, strict=True) if key not in vectors}
        reported = time.monotonic()

        def report(done: int) -> None:
            nonlocal reported
            progress(done, len(fresh))
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                now = catalog.update(record.id, only_if=is_still_wanted, progress=done / len(fresh))
                if not is_still_wanted(now):
                    raise _Superseded

        if fresh:
            progress(0, len(fresh))
            in_turn = partial(self._scheduler.run_in_turn, catalog.tenant)
            embedded = self.embedder.embed_windows(list(fresh.values()), in_turn, report)
            vectors.update(zip(fresh, embedded.astype(np.float16), strict=True))
        language = layout.languages[0]
        if before and before.layout.languages[0] == language:
            places = defaultdict(list)  # a passage may be there more than once
            for window, key in enumerate(old_keys):
                places[key].append(window)
            origins = [places[key].pop() if places[key] else -1 for key in keys]
            postings = before.postings.edited(passages, origins, language)
        else:
            postings = Postings.build(passages, language)
        fields = {
            INDEX: StoredIndex(layout, np.stack([vectors[k] for k in keys]), postings).to_bytes(),
            WINDOW_KEYS: " ".join(keys).encode(),
        }
        catalog.update(
            record.id,
            fields,
            is_still_wanted,
            status="ready",
            progress=1,
            error=None,
            tokens=cut.tokens,
            windows=len(keys),
            version=record.latest_version,
            next_version=None,
            digest=wanted,
            next_digest=None,
            embedder=self.embedder.identity,
            window_tokens=window_tokens,
        )

    def _indexed_before(self, record: DocumentRecord) -> tuple[StoredIndex | None, list[str]]:
        """The index that an edit starts from, and its windows' keys."""
        catalog = self.catalog
        if record.embedder == self.embedder.identity:
            with suppress(CorruptData, NotFound):
                keys, text = catalog.window_keys(record.id), catalog.text(record.id, record.digest)
                index = StoredIndex.from_bytes(text, catalog.read(record.id, INDEX))
                are_a_set = catalog.record(record.id).version == record.version
                if are_a_set and keys:
                    return index, keys
        return None, []
