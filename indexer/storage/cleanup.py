"""Removes what a delete or a purge has left behind."""

from collections.abc import Iterable

from indexer.errors import NotFound, Removed
from indexer.storage.catalog import Catalog, DocumentRecord, all_records
from indexer.storage.keys import PREFIX, PROBE, window_of
from indexer.storage.stores.base import DocumentStore, StateStore


def remove_orphans(documents: DocumentStore, store: StateStore) -> int:
    """Removes the state that no document uses. Gives how many there were."""
    stored, in_use = store.keys(), {PREFIX, PROBE}
    for tenant, record in all_records(documents) if stored else []:
        in_use.update(Catalog(documents, tenant).window_keys(record.id))
    orphans = [key for key in stored if window_of(key) not in in_use]
    store.delete(orphans)
    return len(orphans)


def check_not_removed(catalog: Catalog, store: StateStore, read: Iterable[DocumentRecord]) -> None:
    """Call this after storing state or an answer: a removal that ran meanwhile did not see it."""
    gone = []
    for before in read:
        try:
            if catalog.record(before.id).purges != before.purges:
                catalog.delete_answers(before.id)
                gone.append(before.name)
        except NotFound:
            gone.append(before.name)
    if gone:
        remove_orphans(catalog.store, store)
        raise Removed(f"'{gone[0]}' was deleted or purged while it was being read.")
