"""Brings a store of format 1 to format 2, which keeps versions. Format 3 only adds to that.

Each document moves in one write, so a migration that is killed goes on at the next start.
"""

import json
from contextlib import suppress

from indexer.errors import CorruptData, NotFound
from indexer.storage.catalog import (
    TEXT,
    Catalog,
    DocumentRecord,
    VersionRecord,
    digest_of,
    seal,
    text_field,
    unseal,
)
from indexer.storage.stores.base import LABEL, RECORD, DocumentStore

_DONE = "migrated to format 2"
_TEXT, _NEXT_TEXT = "text", "next-text"  # format 1 held only these: the second is an edit


def migrate(store: DocumentStore) -> None:
    if store.decision(_DONE):
        return
    for name in store.records():
        with suppress(NotFound):  # removed meanwhile
            while not _migrate(store, name):
                pass
    store.decision(_DONE, "yes")


def _migrate(store: DocumentStore, name: str) -> bool:
    """Gives False where another process got there first."""
    tenant, _, document = name.partition(":")
    catalog, before = Catalog(store, tenant), store.read(name, RECORD)
    record = catalog.record(document)
    if before is None or _TEXT not in store.fields(name):
        return True
    fields: dict[str, bytes | None] = {}
    for number, field in enumerate((_TEXT, _NEXT_TEXT), record.version):
        old, fields[field] = store.read(name, field) or seal(b""), None
        try:
            if text := unseal(old, "").decode():
                fields |= text_field(text) | _version(record, number, text).as_field
        except CorruptData:  # its bytes are kept until a purge or a delete
            fields[f"{TEXT}damaged {field}"] = old
            digest = record.digest if field == _TEXT else record.latest_digest
            fields |= _version(record, number, "").model_copy(update={"digest": digest}).as_field
    if not record.digest:  # it stays damaged, and restoring a version mends it
        sealed = {field: value and seal(value) for field, value in fields.items()}
        return store.write(name, sealed, before)

    # Files with the same text shared a document. It keeps the first, whose name it has.
    origin = next(iter(json.loads(unseal(before, "")).get("origins", [])), "") or None
    last = record.version + bool(record.next_digest)
    label = catalog.label(origin, record.name, record.digest, {})
    if (origin or last == 1) and not catalog.labelled(label):
        fields[LABEL] = label
    changes = {"origin": origin, "last_version": last, "next_version": record.next_digest and last}
    return catalog.write(record.model_copy(update=changes), fields, before)


def _version(record: DocumentRecord, number: int, text: str) -> VersionRecord:
    """Format 1 did not note when a text was edited."""
    known = record.model_dump(include={"name", "created", "warnings"})
    return VersionRecord(**known, number=number, digest=digest_of(text), characters=len(text))
