"""Stores new texts and new versions. Each is one write, so a crash leaves it whole or absent."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from indexer.errors import NotFound
from indexer.storage.catalog import (
    Catalog,
    DocumentRecord,
    Fields,
    VersionRecord,
    digest_of,
    text_field,
)
from indexer.storage.stores.base import LABEL
from state_engine.errors import InvalidInput


def add(
    catalog: Catalog,
    name: str,
    text: str,
    warnings: Sequence[str],
    origin: str | None,
    *,
    keep_name: bool = False,
) -> DocumentRecord:
    """A known origin's text is a version of its document.

    With no origin it is a new document, unless one was added with this name and text, and has not
    changed since.
    """
    version = _new_version(name, text, warnings)
    label = catalog.label(origin, name, version.digest)
    while True:
        if not (document := catalog.labelled(label)):
            record = DocumentRecord(
                **version.model_dump(include={"name", "created", "digest", "warnings"}),
                id=secrets.token_hex(8),
                origin=origin,
            )
            catalog.store.check_durable()
            if catalog.create(record, {**version.as_field, **text_field(text), LABEL: label}):
                return record
            continue
        with suppress(NotFound):  # removed or edited just now
            return _put(catalog, document, version, text, keep_name, origin, label)


def replace(
    catalog: Catalog, document: str, name: str | None, text: str, warnings: Sequence[str]
) -> DocumentRecord:
    version = _new_version(name or catalog.record(document).name, text, warnings)
    return _put(catalog, document, version, text, keep_name=name is None)


def restore(catalog: Catalog, document: str, number: int) -> DocumentRecord:
    version = catalog.version(document, number)
    text = catalog.text(document, version.digest)
    return replace(catalog, document, None, text, version.warnings)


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


def unlabelling(catalog: Catalog, record: DocumentRecord) -> dict[str, None]:
    """Once it has changed, adding a document's first name and text again makes another one."""
    label = catalog.label(None, record.name, record.latest_digest)
    return {LABEL: None} if catalog.labelled(label) == record.id else {}


def next_number(catalog: Catalog, record: DocumentRecord) -> int:
    given = [record.last_version] if record.digest else catalog.version_numbers(record.id)
    return max(given, default=0) + 1


def _new_version(name: str, text: str, warnings: Sequence[str]) -> VersionRecord:
    if not text.strip():
        raise InvalidInput(f"'{name}' is empty. Add a document that has text in it.")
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
    keep_name: bool,
    origin: str | None = None,
    found_by: bytes | None = None,
) -> DocumentRecord:
    def decide(record: DocumentRecord) -> tuple[dict[str, object], Fields] | None:
        if found_by and catalog.labelled(found_by) != document:
            raise NotFound
        name = record.name if keep_name and record.digest else given.name
        is_same = given.digest == record.latest_digest
        is_listed = is_same and catalog.lists(document, record.latest_version)
        is_sound = (
            is_listed and record.status != "failed" and catalog.can_read(document, given.digest)
        )
        if is_sound and name == record.name:
            return None
        catalog.store.check_durable()
        changes: dict[str, object] = {"name": name, "origin": origin or record.origin}
        fields: dict[str, bytes | None] = {}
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
