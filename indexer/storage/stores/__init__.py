"""Opens a store from its location: a folder, or a Redis URL."""

from importlib import import_module
from typing import Any

from indexer.storage.stores.base import BAD_LOCATION, DocumentStore, StateStore
from state_engine.errors import InvalidInput

# By a URL's scheme. Each module has the two functions below, and is imported only when it is used.
_MODULES = {None: "folder", "redis": "redis", "rediss": "redis", "unix": "redis"}


def open_documents(location: str, *, create: bool = True, durable: bool = False) -> DocumentStore:
    """`durable` is the user's word that a server keeps what it has acknowledged."""
    store: DocumentStore = _module(location).open_documents(location, create, durable)
    return store


def open_states(location: str, budget: int | None) -> StateStore:
    store: StateStore = _module(location).open_states(location, budget)
    return store


def _module(location: str) -> Any:
    scheme = location.partition("://")[0] if "://" in location else None
    if scheme not in _MODULES:
        raise InvalidInput(BAD_LOCATION)
    return import_module(f"{__name__}.{_MODULES[scheme]}")
