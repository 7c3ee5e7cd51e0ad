"""Takes a stored text, and its messages, to a ready routing index."""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from indexer.errors import CorruptData, NotFound
from indexer.progress import Progress, silent
from indexer.retrieval.document_index import Layout, StoredIndex
from indexer.retrieval.encoders import Embedder
from indexer.retrieval.lexical import Postings
from indexer.storage import message_log
from indexer.storage.catalog import (
    INDEX,
    WINDOW_KEYS,
    Appended,
    Catalog,
    DocumentRecord,
    of_segment,
)
from indexer.storage.keys import window_key
from indexer.storage.message_log import SEGMENT, Segment
from indexer.text.edits import Cut, cut_text
from indexer.text.outline import Outline
from indexer.text.transcript import Message, Transcript
from state_engine.scheduler import Scheduler
from state_engine.tokenizer import TextTokenizer

_SECONDS_BETWEEN_REPORTS = 0.5

type Vectors = dict[str, np.ndarray]  # by their windows' keys


class Indexed(NamedTuple):
    stored: StoredIndex
    keys: list[str]  # of its windows
    tokens: int

    @property
    def fields(self) -> dict[str, bytes]:
        return {INDEX: self.stored.to_bytes(), WINDOW_KEYS: " ".join(self.keys).encode()}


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

    def index_text(
        self,
        outline: Outline,
        window_tokens: int | None,
        before: Indexed | None,
        vectors: Vectors,
        progress: Progress = silent,
    ) -> Indexed:
        """Embeds the windows that are neither in `before` nor in `vectors`, and adds them there."""
        if not outline.text:
            return Indexed(StoredIndex.empty(), [], 0)
        old, was = before and before.stored, None
        if before and old:
            was = Cut(old.layout.text, old.layout.spans, before.tokens)
            vectors.update(zip(before.keys, old.vectors, strict=True))
        most_tokens, tenant = window_tokens or self._window_tokens, self.catalog.tenant
        cut = cut_text(outline.text, outline, self._tokenizer.token_starts, most_tokens, was)
        layout = Layout.of(cut, outline)
        passages = layout.passages()
        keys = [window_key(tenant, passage) for passage in passages]
        if fresh := {k: text for k, text in zip(keys, passages, strict=True) if k not in vectors}:
            progress(0, len(fresh))
            in_turn = partial(self._scheduler.run_in_turn, tenant)
            embedded = self.embedder.embed_windows(
                list(fresh.values()), in_turn, lambda done: progress(done, len(fresh))
            )
            vectors.update(zip(fresh, embedded.astype(np.float16), strict=True))
        language = layout.languages[0]
        if before and old and old.layout.languages[0] == language:
            places = defaultdict(list)  # a passage may be there more than once
            for window, key in enumerate(before.keys):
                places[key].append(window)
            origins = [places[key].pop() if places[key] else -1 for key in keys]
            postings = old.postings.edited(passages, origins, language)
        else:
            postings = Postings.build(passages, language)
        stored = StoredIndex(layout, np.stack([vectors[key] for key in keys]), postings)
        return Indexed(stored, keys, cut.tokens)

    def index_segments(
        self,
        record: DocumentRecord,
        messages: Mapping[int, list[Message]],
        old: Mapping[int, Segment],
        vectors: Vectors,
        progress: Progress = silent,
    ) -> tuple[Appended, dict[str, bytes]]:
        """Gives the new totals, and the fields that put these messages in place of `old`."""
        segments, fields = {}, dict[str, bytes]()
        for done, (number, own) in enumerate(messages.items(), 1):
            before = self._segment_before(record, number, old[number]) if number in old else None
            new = self.index_text(Transcript(own).outline, record.window_tokens, before, vectors)
            segments[number] = Segment(messages=own, tokens=new.tokens, windows=len(new.keys))
            written = new.fields | {SEGMENT: segments[number].to_bytes()}
            fields |= {of_segment(field, number): value for field, value in written.items()}
            progress(done, len(messages))
        return message_log.with_totals(record.appended, old.values(), segments), fields

    def _segment_before(self, record: DocumentRecord, number: int, old: Segment) -> Indexed | None:
        names = [of_segment(field, number) for field in (SEGMENT, INDEX, WINDOW_KEYS)]
        now, blob, keys = self.catalog.read_many(record.id, names)
        if not (now and blob and keys and Segment.from_bytes(now) == old):
            return None
        stored = StoredIndex.from_bytes(Transcript(old.messages).text, blob)
        return Indexed(stored, keys.decode().split(), old.tokens)

    def _build(self, record: DocumentRecord, progress: Progress) -> None:
        catalog, wanted = self.catalog, record.latest_digest
        if not wanted:
            raise CorruptData(record.error)
        is_afresh = record.embedder != self.embedder.identity

        def is_still_wanted(now: DocumentRecord) -> bool:
            is_the_same = (now.version, now.next_version) == (record.version, record.next_version)
            if now.appended != record.appended if is_afresh else now.embedder != record.embedder:
                return False
            return is_the_same and (now.created, now.latest_digest) == (record.created, wanted)

        reported = time.monotonic()

        def report(done: int, total: int) -> None:
            nonlocal reported
            progress(done, total)
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                now = catalog.update(record.id, only_if=is_still_wanted, progress=done / total)
                if not is_still_wanted(now):
                    raise _Superseded

        try:
            text = catalog.text(record.id, wanted)
        except NotFound:
            raise _Superseded from None
        before = None if is_afresh else self._indexed_before(record)
        indexed = self.index_text(Outline(text), record.window_tokens, before, {}, report)
        fields, changes = indexed.fields, {}
        if is_afresh and (numbers := message_log.segment_numbers(catalog, record.id)):
            stored = message_log.read_segments(catalog, record.id, numbers)
            messages = {n: each.messages for n, each in zip(numbers, stored, strict=True)}
            uncounted = Appended(changes=record.appended.changes)
            changes["appended"], of_segments = self.index_segments(
                record.model_copy(update={"appended": uncounted}), messages, {}, {}, report
            )
            fields |= of_segments
        catalog.update(
            record.id,
            fields,
            is_still_wanted,
            status="ready",
            progress=1,
            error=None,
            tokens=indexed.tokens,
            windows=len(indexed.keys),
            version=record.latest_version,
            next_version=None,
            digest=wanted,
            next_digest=None,
            embedder=self.embedder.identity,
            window_tokens=record.window_tokens or self._window_tokens,
            **changes,
        )

    def _indexed_before(self, record: DocumentRecord) -> Indexed | None:
        """What an edit starts from."""
        catalog = self.catalog
        with suppress(CorruptData, NotFound):
            text = catalog.text(record.id, record.digest)
            blob, keys = catalog.read_many(record.id, [INDEX, WINDOW_KEYS])
            if blob and keys and catalog.record(record.id).version == record.version:
                stored = StoredIndex.from_bytes(text, blob)
                return Indexed(stored, keys.decode().split(), record.tokens)
        return None
