"""Removes the state that no document uses any more."""

from collections.abc import Iterable

from indexer.catalog import Catalog
from indexer.keys import PREFIX, window_of
from indexer.stores.base import StateStore
from state_engine.errors import NotFound


def remove_orphans(catalog: Catalog, store: StateStore) -> None:
    stored = store.keys()
    in_use = {PREFIX}.union(*(catalog.window_keys(each.id) for each in catalog.records()))
    store.delete([key for key in stored if window_of(key) not in in_use])


def check_not_removed(catalog: Catalog, store: StateStore, documents: Iterable[str]) -> None:
    """Call this after storing state: a removal that ran meanwhile could not see that state."""
    try:
        for document in set(documents):
            catalog.record(document)
    except NotFound:
        remove_orphans(catalog, store)
        raise
