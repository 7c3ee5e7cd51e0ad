"""A document's messages as they are stored: in numbered segments, each with an index of its own.

An append rewrites only the last segment, so it costs the same however many there are.
"""

from collections.abc import Iterable, Sequence
from compression import zstd
from typing import Self

from pydantic import BaseModel

from indexer.errors import CorruptData
from indexer.storage.catalog import Appended, Catalog, DocumentRecord, digest_of, of_segment
from indexer.text.transcript import Message, Transcript, joined

SEGMENT = "segment"


class Segment(BaseModel):
    messages: list[Message] = []
    tokens: int = 0
    windows: int = 0

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls.model_validate_json(zstd.decompress(stored))

    def to_bytes(self) -> bytes:
        return zstd.compress(self.model_dump_json().encode())


def id_field(message: str | None) -> str:
    """Holds the number of the message's segment."""
    return f"message:{digest_of(message or '')[:32]}"


def with_totals(appended: Appended, old: Iterable[Segment], new: dict[int, Segment]) -> Appended:
    signed = [*((-1, each) for each in old), *((1, each) for each in new.values())]
    return Appended(
        segments=max(appended.segments, max(new, default=-1) + 1),
        messages=appended.messages + sum(sign * len(each.messages) for sign, each in signed),
        tokens=appended.tokens + sum(sign * each.tokens for sign, each in signed),
        windows=appended.windows + sum(sign * each.windows for sign, each in signed),
        changes=appended.changes + 1,
    )


def segment_from(stored: bytes | None, catalog: Catalog, document: str) -> Segment:
    if stored is None:
        name = catalog.record(document).name  # or it has just been deleted
        raise CorruptData(f"Stored messages of '{name}' are damaged. Import an export of it.")
    return Segment.from_bytes(stored)


def read_segments(catalog: Catalog, document: str, numbers: Sequence[int]) -> list[Segment]:
    stored = catalog.read_many(document, [of_segment(SEGMENT, each) for each in numbers])
    return [segment_from(each, catalog, document) for each in stored]


def places_of(catalog: Catalog, document: str, ids: Sequence[str | None]) -> list[int | None]:
    """The segment of each message, or None if there is no such message."""
    stored = catalog.read_many(document, list(map(id_field, ids)))
    return [None if each is None else int(each) for each in stored]


def stored_messages(
    catalog: Catalog, document: str, ids: Sequence[str | None]
) -> dict[str | None, Message]:
    """Those that have these ids, and the others of their segments."""
    numbers = {each for each in places_of(catalog, document, ids) if each is not None}
    segments = read_segments(catalog, document, sorted(numbers))
    return {message.id: message for each in segments for message in each.messages}


def segment_numbers(catalog: Catalog, document: str) -> list[int]:
    """Found without the record, which may be damaged."""
    fields = catalog.fields(document, f"{SEGMENT}:")
    return sorted(int(each.partition(":")[2]) for each in fields)


def messages_of(catalog: Catalog, record: DocumentRecord) -> list[Message]:
    segments = read_segments(catalog, record.id, range(record.appended.segments))
    return [message for each in segments for message in each.messages]


def transcript_of(catalog: Catalog, record: DocumentRecord) -> str:
    segments = read_segments(catalog, record.id, range(record.appended.segments))
    return joined(Transcript(each.messages).text for each in segments)
