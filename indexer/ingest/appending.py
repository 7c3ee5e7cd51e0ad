"""Appends and removes messages. Each change is one write, which holds the index as well."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from indexer.errors import NotReady
from indexer.ingest.indexing import Indexer, Vectors
from indexer.progress import silent
from indexer.storage.catalog import DocumentRecord, Fields
from indexer.storage.message_log import id_field, places_of, read_segments, stored_messages
from indexer.text.timeline import Period
from indexer.text.transcript import Message, in_segments
from state_engine.errors import InvalidInput

type _Change = tuple[dict[str, object], Fields] | None


class Appender:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer, self._catalog = indexer, indexer.catalog
        self._locks = WeakValueDictionary[str, threading.Lock]()
        self._choosing_a_lock = threading.Lock()

    def append(self, document: str, messages: Sequence[Message]) -> DocumentRecord:
        catalog = self._catalog
        vectors: Vectors = {}  # kept for the next try, where another process writes first

        def decide(record: DocumentRecord) -> _Change:
            if not (new := self._not_stored(document, messages)):
                return None
            catalog.store.check_durable()
            tail = range(record.appended.segments)[-1:]
            old = dict(zip(tail, read_segments(catalog, document, tail), strict=True))
            runs = in_segments([*(old[tail[0]].messages if old else ()), *new])
            segments = dict(enumerate(runs, max(old, default=0)))
            appended, fields = self._indexer.index_segments(record, segments, old, vectors)
            for number, own in segments.items():  # after a removal, an old one may move too
                placed = {each.id for each in old[number].messages} if number in old else ()
                fields |= {id_field(m.id): b"%d" % number for m in own if m.id not in placed}
            return {"appended": appended}, fields

        return self._change(document, decide)

    def remove(self, document: str, unwanted: str | Period) -> int:
        """Takes an id or a period, and gives how many went. The answers that quote them go too."""
        catalog = self._catalog
        gone: list[Message] = []
        vectors: Vectors = {}

        def is_unwanted(message: Message) -> bool:
            return (
                unwanted.holds(message.at)
                if isinstance(unwanted, Period)
                else unwanted == message.id
            )

        def decide(record: DocumentRecord) -> _Change:
            numbers: Sequence[int] = range(record.appended.segments)
            if isinstance(unwanted, str):
                numbers = [n for n in places_of(catalog, document, [unwanted]) if n is not None]
            stored = zip(numbers, read_segments(catalog, document, numbers), strict=True)
            old = {n: each for n, each in stored if any(map(is_unwanted, each.messages))}
            gone[:] = (m for each in old.values() for m in each.messages if is_unwanted(m))
            if not gone:
                return None
            left = {n: [m for m in each.messages if not is_unwanted(m)] for n, each in old.items()}
            appended, fields = self._indexer.index_segments(record, left, old, vectors)
            catalog.delete_answers(document)  # now too, or a crash after the write would keep them
            changes = {"appended": appended, "purges": record.purges + 1}
            return changes, {**fields, **{id_field(each.id): None for each in gone}}

        self._change(document, decide)
        if gone:
            catalog.delete_answers(document)
        return len(gone)

    def _change(self, document: str, decide: Callable[[DocumentRecord], _Change]) -> DocumentRecord:
        def once_indexed(record: DocumentRecord) -> _Change:
            if record.status == "failed":
                raise NotReady(f"'{record.name}' cannot be used: {record.error}")
            if record.embedder == self._indexer.embedder.identity:
                return decide(record)
            self._indexer.index(document, silent)
            return {}, {}  # its record has changed, so this is asked again

        with self._turn(document):
            return self._catalog.change(document, once_indexed)

    @contextmanager
    def _turn(self, document: str) -> Iterator[None]:
        """Not for safety: of writers that race, all but one would index the tail for nothing."""
        with self._choosing_a_lock:
            lock = self._locks.setdefault(document, threading.Lock())
        with lock:
            yield

    def _not_stored(self, document: str, messages: Sequence[Message]) -> list[Message]:
        """Each with its time and its id."""
        known = stored_messages(self._catalog, document, [each.id for each in messages if each.id])
        now, new = datetime.now(UTC), []
        for message in messages:
            if not (same := known.get(message.id)):
                filled = {"at": message.at or now, "id": message.id or secrets.token_hex(8)}
                new.append(message.model_copy(update=filled))
                known[new[-1].id] = message
            elif (same.speaker, same.text) != (message.speaker, message.text):
                raise InvalidInput(
                    f"Another message has the id '{message.id}', so nothing was appended. "
                    "Give this one a new id."
                )
        return new
