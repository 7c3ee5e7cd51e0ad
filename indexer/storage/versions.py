"""Lists and purges a document's versions."""

from collections.abc import Iterator
from contextlib import suppress

from indexer.errors import CorruptData, NotFound, NotReady
from indexer.storage.catalog import TEXT, VERSION, Catalog, DocumentRecord, Fields, VersionRecord


def versions_of(catalog: Catalog, document: str) -> Iterator[VersionRecord]:
    """The oldest first. Leaves out the damaged ones, which `check` names."""
    for number in catalog.version_numbers(document):
        with suppress(CorruptData, NotFound):
            yield catalog.version(document, number)


def purge(catalog: Catalog, document: str) -> DocumentRecord:
    """The answers go too, since they quote the windows that they read."""

    def decide(record: DocumentRecord) -> tuple[dict[str, object], Fields]:
        # Until then, the index may hold an earlier version, or be the only one that works.
        if record.status != "ready" or record.next_digest:
            raise NotReady(f"The latest text of '{record.name}' is not indexed. Purge when it is.")
        catalog.text(document, record.digest)  # a damaged text must not be the only one left
        kept = (TEXT + record.digest, f"{VERSION}{record.version}")
        gone = {each: None for each in catalog.fields(document, TEXT, VERSION) if each not in kept}
        return {"purges": record.purges + 1}, gone

    record = catalog.change(document, decide)
    catalog.delete_answers(document)
    return record
