"""Stores new texts and new versions. Each is one write, so a crash leaves it whole or absent."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from indexer.errors import CorruptData, NotFound
from indexer.storage.catalog import (
    Catalog,
    DocumentRecord,
    VersionRecord,
    digest_of,
    text_field,
)
from indexer.storage.message_log import transcript_of
from indexer.storage.metadata import MOST_KEYS, Metadata, Value, matches
from indexer.storage.stores.base import LABEL
from indexer.text.transcript import gap_after
from state_engine.errors import InvalidInput

type _Change = tuple[dict[str, object], dict[str, bytes | None]]


class Attributes(NamedTuple):
    """What comes with a text. A document keeps its own where one is None."""

    metadata: Metadata | None = None
    expires: datetime | None = None
    is_of_a_file: bool = False


_UNCHANGED = Attributes()


def add(
    catalog: Catalog,
    name: str,
    text: str,
    warnings: Sequence[str],
    origin: str | None,
    attributes: Attributes = _UNCHANGED,
    *,
    keep_name: bool = False,
) -> DocumentRecord:
    """A known origin's text is a version of its document.

    With no origin it is a new document, unless one was added with this name, text and metadata, and
    has not changed since.
    """
    version = _new_version(name, _not_blank(name, text), warnings)
    label = catalog.label(origin, name, version.digest, attributes.metadata or {})
    while True:
        if document := catalog.labelled(label):
            with suppress(NotFound):  # removed or edited just now
                return _put(catalog, document, version, text, attributes, keep_name, origin, label)
        elif record := _created(catalog, version, text, attributes, origin, label):
            return record


def start_conversation(
    catalog: Catalog, name: str, origin: str | None, attributes: Attributes
) -> DocumentRecord:
    """A document with no text. A known origin gives its document as it is."""
    version = _new_version(name, "", [])
    label = catalog.label(origin, name, "", {}) if origin else None
    while True:
        if label and (document := catalog.labelled(label)):
            with suppress(NotFound):
                return catalog.record(document)
        elif record := _created(catalog, version, "", attributes, origin, label):
            return record


def replace(
    catalog: Catalog,
    document: str,
    name: str | None,
    text: str,
    warnings: Sequence[str],
    attributes: Attributes = _UNCHANGED,
) -> DocumentRecord:
    record = catalog.record(document)
    own = _without_messages(catalog, record, _not_blank(name or record.name, text))
    version = _new_version(name or record.name, own, warnings)
    return _put(catalog, document, version, own, attributes, keep_name=name is None)


def restore(catalog: Catalog, document: str, number: int) -> DocumentRecord:
    earlier = catalog.version(document, number)
    text = catalog.text(document, earlier.digest)
    version = _new_version(earlier.name, text, earlier.warnings)
    return _put(catalog, document, version, text, _UNCHANGED, keep_name=True)


def set_metadata(
    catalog: Catalog, document: str, changes: Mapping[str, Value | None]
) -> DocumentRecord:
    def decide(record: DocumentRecord) -> _Change | None:
        merged = {k: v for k, v in {**record.metadata, **changes}.items() if v is not None}
        if len(merged) > MOST_KEYS:
            raise InvalidInput(f"A document's metadata has at most {MOST_KEYS} keys.")
        return _attributing(catalog, Attributes(merged), record)

    return catalog.change(document, decide)


def give_up(catalog: Catalog, tried: DocumentRecord, error: str) -> None:
    """Where only an edit failed, the version before it goes on answering."""

    def is_unchanged(now: DocumentRecord) -> bool:
        return now.needs_indexing and now.latest_digest == tried.latest_digest

    if tried.next_digest:
        catalog.update(tried.id, {}, is_unchanged, next_version=None, next_digest=None, error=error)
    else:
        catalog.update(tried.id, {}, is_unchanged, status="failed", error=error)


def making_current(
    catalog: Catalog, record: DocumentRecord, version: VersionRecord
) -> dict[str, object]:
    """A ready document goes on answering from its text until the new one is indexed."""
    changes: dict[str, object] = {"warnings": version.warnings, "error": None}
    at_once = {"version": version.number, "next_version": None, "next_digest": None}
    if record.status != "ready" or not catalog.can_read(record.id, record.digest):
        afresh = {"status": "indexing", "progress": 0, "embedder": None, "digest": version.digest}
        return changes | at_once | afresh
    if version.digest == record.digest:
        return changes | at_once | {"progress": 1}
    return changes | {"next_version": version.number, "next_digest": version.digest, "progress": 0}


def unlabelling(catalog: Catalog, record: DocumentRecord) -> dict[str, bytes | None]:
    """Once it has changed, adding a document's first name and text again makes another one."""
    label = catalog.label(None, record.name, record.latest_digest, record.metadata)
    return {LABEL: None} if catalog.labelled(label) == record.id else {}


def next_number(catalog: Catalog, record: DocumentRecord) -> int:
    given = [record.last_version] if record.digest else catalog.version_numbers(record.id)
    return max(given, default=0) + 1


def _not_blank(name: str, text: str) -> str:
    if not text.strip():
        raise InvalidInput(f"'{name}' is empty. Add a document that has text in it.")
    return text


def _without_messages(catalog: Catalog, record: DocumentRecord, text: str) -> str:
    """A text that was fetched and edited still ends with the messages, which are kept anyway."""
    try:
        transcript = transcript_of(catalog, record)
    except CorruptData:
        return text
    if not transcript:
        return text
    current, own = "", text
    with suppress(CorruptData):
        current = catalog.text(record.id, record.digest)
    start = text.find(transcript[: transcript.find("\n") + 1])
    # The copy may lack the latest messages, or its last line break.
    if start >= 0 and transcript.startswith(text[start:].rstrip()):
        own = current if text[:start] == current + gap_after(current) else text[:start].rstrip()
    said = {line for line in transcript.splitlines() if line[:1].strip()}
    if not said.isdisjoint(set(own.splitlines()).difference(current.splitlines())):
        raise InvalidInput(
            f"That text repeats messages of '{record.name}', which an update keeps and cannot "
            "change. Send the text without them, as its current version has it."
        )
    return own


def _created(
    catalog: Catalog,
    version: VersionRecord,
    text: str,
    attributes: Attributes,
    origin: str | None,
    label: bytes | None,
) -> DocumentRecord | None:
    """None where another process has just taken the label."""
    record = DocumentRecord(
        **version.model_dump(include={"name", "created", "digest", "warnings"}),
        id=secrets.token_hex(8),
        status="indexing" if text else "ready",
        progress=not text,
        origin=origin,
        metadata=attributes.metadata or {},
        expires=attributes.expires,
    )
    catalog.store.check_durable()
    fields = {**version.as_field, **text_field(text), LABEL: label}
    return record if catalog.create(record, fields) else None


def _check_same_owner(record: DocumentRecord, given: Metadata | None) -> None:
    """Adding one user's file for another must not take it, and its messages, from the first."""
    if given is not None and not matches(given, dict(record.metadata)):
        raise InvalidInput(
            f"'{record.name}' is stored from that origin, as {record.id}, with other metadata. "
            "Change that document's metadata first, or add a copy of the file."
        )


def _attributing(catalog: Catalog, given: Attributes, record: DocumentRecord) -> _Change | None:
    changes: dict[str, object] = {}
    fields: dict[str, bytes | None] = {}
    if given.expires and given.expires != record.expires:
        changes["expires"] = given.expires
    # By repr, since true equals 1.
    if given.metadata is not None and repr(given.metadata) != repr(record.metadata):
        changes["metadata"] = given.metadata
        label = catalog.label(None, record.name, record.latest_digest, given.metadata)
        if (fields := unlabelling(catalog, record)) and catalog.labelled(label) in (
            None,
            record.id,
        ):
            fields[LABEL] = label
    return (changes, fields) if changes else None


def _new_version(name: str, text: str, warnings: Sequence[str]) -> VersionRecord:
    return VersionRecord(
        number=1,
        created=datetime.now(UTC),
        name=name,
        digest=digest_of(text),
        characters=len(text),
        warnings=list(warnings),
    )


def _put(
    catalog: Catalog,
    document: str,
    given: VersionRecord,
    text: str,
    attributes: Attributes,
    keep_name: bool,
    origin: str | None = None,
    found_by: bytes | None = None,
) -> DocumentRecord:
    def decide(record: DocumentRecord) -> _Change | None:
        if found_by and catalog.labelled(found_by) != document:
            raise NotFound
        name = record.name if keep_name and record.digest else given.name
        is_same = given.digest == record.latest_digest
        is_listed = is_same and catalog.lists(document, record.latest_version)
        is_sound = (
            is_listed and record.status != "failed" and catalog.can_read(document, given.digest)
        )
        if origin and (attributes.is_of_a_file or record.appended.messages):
            _check_same_owner(record, attributes.metadata)
        changes, fields = _attributing(catalog, attributes, record) or ({}, {})
        if found_by and not origin:
            # Two callers have added the same thing, and it stays for as long as either asked.
            ends = [each for each in (record.expires, attributes.expires) if each]
            longest = max(ends) if len(ends) == 2 else None
            changes, fields = {} if longest == record.expires else {"expires": longest}, {}
        if is_sound and name == record.name and not changes:
            return None
        catalog.store.check_durable()
        changes |= {"name": name, "origin": origin or record.origin}
        if not is_sound:
            number = record.latest_version if is_same else next_number(catalog, record)
            version = given.model_copy(update={"number": number, "name": name})
            changes |= making_current(catalog, record, version)
            changes["last_version"] = max(number, record.last_version)
            fields |= text_field(text)
            if not is_listed:
                fields |= version.as_field
        if name != record.name or not is_same:
            fields |= unlabelling(catalog, record)
        return changes, fields

    return catalog.change(document, decide)
