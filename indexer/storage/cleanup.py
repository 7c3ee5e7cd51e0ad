"""Removes documents that have expired, and what a delete or a purge has left behind."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from indexer.errors import NotFound, Removed, StoreError
from indexer.storage.catalog import Catalog, DocumentRecord, all_records, expired
from indexer.storage.keys import PREFIX, PROBE, window_of
from indexer.storage.stores.base import DocumentStore, StateStore


def remove_orphans(documents: DocumentStore, store: StateStore) -> int:
    """Removes the state that no document uses. Gives how many there were."""
    stored, in_use = store.keys(), {PREFIX, PROBE}
    for tenant, record in all_records(documents) if stored else []:
        in_use.update(Catalog(documents, tenant).window_keys(record))
    orphans = [key for key in stored if window_of(key) not in in_use]
    store.delete(orphans)
    return len(orphans)


def remove_expired(
    documents: DocumentStore, state_store: Callable[[], StateStore]
) -> list[tuple[str, str]]:
    """Gives each one's tenant and id. With none due, this is one quick read."""
    due = expired(documents)
    for tenant, record in due:
        with suppress(NotFound):
            Catalog(documents, tenant).delete(record.id, record.__eq__)
    if due:
        with suppress(StoreError):  # documents work without it, and a later removal tidies it
            remove_orphans(documents, state_store())
    return [(tenant, record.id) for tenant, record in due]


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
