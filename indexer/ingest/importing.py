"""Adds an export's documents, versions and messages. It destroys nothing, and can be repeated."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

from indexer.errors import NotFound
from indexer.ingest.submission import making_current, next_number, unlabelling
from indexer.storage.archive import Entry, Export
from indexer.storage.catalog import (
    Catalog,
    DocumentRecord,
    Fields,
    VersionRecord,
    digest_of,
    of_segment,
    text_field,
)
from indexer.storage.message_log import SEGMENT, Segment, places_of, stored_messages
from indexer.storage.stores.base import LABEL
from indexer.storage.versions import versions_of
from indexer.text.transcript import Message

if TYPE_CHECKING:  # it brings torch
    from indexer.ingest.appending import Appender

_MESSAGES_AT_ONCE = 1000


def import_texts(catalog: Catalog, export: Export) -> list[tuple[str, Entry]]:
    """Gives each entry after its document's id. Those that have expired are left out."""
    catalog.store.check_durable()
    now = datetime.now(UTC)
    current = [each for each in export.entries if not (each.expires and each.expires <= now)]
    return [(_import(catalog, entry, export), entry) for entry in current]


def import_messages(
    catalog: Catalog, appender: Appender, document: str, messages: list[Message]
) -> None:
    """Appends those that it lacks. One whose id another message has here gets a new id."""
    for batch in batched(messages, _MESSAGES_AT_ONCE, strict=False):
        known = stored_messages(catalog, document, [each.id for each in batch])
        appender.append(document, [_apart_from(known.get(each.id, each), each) for each in batch])


def _apart_from(stored: Message, exported: Message) -> Message:
    if (stored.speaker, stored.text) == (exported.speaker, exported.text):
        return exported
    return exported.model_copy(update={"id": digest_of(exported.model_dump_json())[:16]})


def _mend_segments(catalog: Catalog, document: str, messages: list[Message]) -> None:
    by_segment = defaultdict(list)
    places = places_of(catalog, document, [each.id for each in messages])
    for number, message in zip(places, messages, strict=True):
        if number is not None:
            by_segment[of_segment(SEGMENT, number)].append(message)
    stored = zip(by_segment, catalog.read_many(document, list(by_segment)), strict=True)
    if mended := {f: Segment(messages=by_segment[f]).to_bytes() for f, now in stored if not now}:
        catalog.update(document, mended, embedder=None)


def _import(catalog: Catalog, entry: Entry, export: Export) -> str:
    read_text = export.text
    current = next(each for each in entry.versions if each.number == entry.current)
    document = _found_or_created(catalog, entry, current, read_text(entry, current))
    numbers = _numbers(catalog, document)

    def adding(version: VersionRecord, now: DocumentRecord) -> tuple[dict[str, object], Fields]:
        free = next_number(catalog, now) if catalog.lists(document, version.number) else None
        number = numbers.get(_identity(version)) or free or version.number
        numbered = version.model_copy(update={"number": number})
        fields = numbered.as_field | text_field(read_text(entry, version))
        last = max(number, next_number(catalog, now) - 1)
        return {"last_version": last}, fields | (unlabelling(catalog, now) if last > 1 else {})

    for version in sorted(entry.versions, key=lambda each: each.number):
        if not (_identity(version) in numbers and catalog.can_read(document, version.digest)):
            catalog.change(document, partial(adding, version))
    catalog.change(document, partial(_choosing_current, catalog, entry, current))
    _mend_segments(catalog, document, export.messages(entry))
    return document


def _choosing_current(
    catalog: Catalog, entry: Entry, exported: VersionRecord, record: DocumentRecord
) -> tuple[dict[str, object], Fields] | None:
    """Of the store's current version and the export's, the one that was made later."""
    candidates = [
        each
        for each in versions_of(catalog, record.id)
        if not record.digest  # a damaged record does not say which was current
        or each.number == record.latest_version
        or _identity(each) == _identity(exported)
    ]
    if not candidates:  # purged meanwhile
        return None
    latest = max(candidates, key=lambda each: (each.created, each.number))
    is_as_it_should_be = latest.number == record.latest_version and record.status != "failed"
    if is_as_it_should_be or not catalog.can_read(record.id, latest.digest):
        return None
    changes = making_current(catalog, record, latest) | {"name": latest.name}
    if not record.digest:
        changes |= entry.model_dump(include={"origin", "created", "metadata", "expires"})
        changes |= {"last_version": next_number(catalog, record) - 1}
    return changes, {}


def _numbers(catalog: Catalog, document: str) -> dict[tuple[object, ...], int]:
    return {_identity(each): each.number for each in versions_of(catalog, document)}


def _identity(version: VersionRecord) -> tuple[object, ...]:
    """Its number will not do: two copies of a store number their own edits."""
    return version.created, version.digest


def _found_or_created(catalog: Catalog, entry: Entry, current: VersionRecord, text: str) -> str:
    document = entry.id
    while True:
        with suppress(NotFound):
            if _is_the_same(catalog, catalog.record(document), entry):
                return document
            document = digest_of(f"{document} {entry.created} {current.digest}")[:16]
            continue
        last = max(each.number for each in entry.versions)
        label = catalog.label(entry.origin, entry.name, current.digest, entry.metadata)
        is_free = (entry.origin or (last == 1 and text)) and not catalog.labelled(label)
        record = DocumentRecord(
            id=document,
            name=entry.name,
            created=entry.created,
            origin=entry.origin if is_free else None,
            warnings=current.warnings,
            version=current.number,
            digest=current.digest,
            last_version=last,
            metadata=entry.metadata,
            expires=entry.expires,
        )
        fields = {**current.as_field, **text_field(text), LABEL: label if is_free else None}
        if catalog.create(record, fields):
            return document


def _is_the_same(catalog: Catalog, record: DocumentRecord, entry: Entry) -> bool:
    """An id is not enough: format 1 derived it from the first text, which two stores may share."""
    shares_a_version = _numbers(catalog, record.id).keys() & map(_identity, entry.versions)
    if entry.is_undated and not shares_a_version:
        # Nothing says which text is the later, so both are to be searched.
        stored = {each.digest for each in versions_of(catalog, record.id)}
        return record.created == entry.created and entry.versions[0].digest in stored
    return bool(shares_a_version) or record.created == entry.created or not record.digest
