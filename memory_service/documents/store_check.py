"""Verifies every tenant's data, rebuilds what it can, and removes what nothing uses."""

from collections.abc import Callable

from indexer.errors import CorruptData, NotFound
from indexer.progress import Progress
from indexer.storage.catalog import (
    INDEX,
    WINDOW_KEYS,
    Catalog,
    DocumentRecord,
    all_records,
    of_segment,
)
from indexer.storage.cleanup import remove_orphans
from indexer.storage.message_log import read_segments
from indexer.storage.stores.base import DocumentStore, StateStore
from memory_service.replies import StoreCheck
from state_engine.errors import CorruptState


def check_store(
    documents: DocumentStore,
    states: StateStore,
    index: Callable[[str, str], object],
    progress: Progress,
) -> StoreCheck:
    """`index` takes a tenant and a document's id."""
    from state_engine.state.window_state import WindowState

    records = all_records(documents)
    report = StoreCheck(documents=len(records), states=0, repaired=[], damaged=[])
    for tenant, record in records:
        name = f"Document {record.id} of {tenant}"
        try:
            if _has_a_damaged_index(catalog := Catalog(documents, tenant), record):
                catalog.update(record.id, embedder=None)
                index(tenant, record.id)
                report.repaired.append(f"{name}: its index was rebuilt.")
        except CorruptData as error:
            report.damaged.append(f"{name}: {error}")
        except NotFound:
            pass  # it was removed meanwhile

    if orphans := remove_orphans(documents, states) + states.sweep():
        report.repaired.append(f"States that no document uses were removed: {orphans}.")
    keys = states.keys()
    for done, key in enumerate(keys, 1):
        try:
            if (blob := states.get(key, use=False)) is not None:
                WindowState.from_bytes(blob)
                report.states += 1
        except CorruptState:
            states.delete([key])
            report.repaired.append(f"State {key} was damaged, and has been removed.")
        progress(done, len(keys))
    return report


def _has_a_damaged_index(catalog: Catalog, record: DocumentRecord) -> bool:
    """Raises where a version, a message or the record is damaged: nothing can rebuild those."""
    if not record.digest:
        raise CorruptData(record.error)
    for number in {record.version, *catalog.version_numbers(record.id)}:
        catalog.text(record.id, catalog.version(record.id, number).digest)
    segments = range(record.appended.segments)
    read_segments(catalog, record.id, segments)
    fields = [INDEX, WINDOW_KEYS]
    fields += [of_segment(field, number) for field in fields for number in segments]
    has_an_index = record.status == "ready" and record.embedder is not None
    return has_an_index and None in catalog.read_many(record.id, fields)
