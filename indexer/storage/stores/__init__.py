"""Opens a store from its location: a folder, or a Redis URL."""

from pathlib import Path

from indexer.storage.stores.base import DocumentStore, StateStore
from indexer.storage.stores.folder import FolderDocuments, FolderStates


def open_documents(location: str, *, create: bool = True, durable: bool = False) -> DocumentStore:
    """`durable` is the user's word that a Redis server keeps what it has acknowledged."""
    if "://" in location:
        from indexer.storage.stores.redis import RedisDocuments

        return RedisDocuments(location, create, durable)
    return FolderDocuments(Path(location).expanduser(), create)


def open_states(location: str, budget: int | None) -> StateStore:
    if "://" in location:
        from indexer.storage.stores.redis import RedisStates

        return RedisStates(location, budget)
    return FolderStates(Path(location).expanduser(), budget)
