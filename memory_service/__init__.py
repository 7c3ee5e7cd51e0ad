"""Answers questions over long documents from a language model's stored state."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from indexer.errors import NotFound, NotReady, StoreError
from memory_service.errors import Busy, Forbidden, ServerError, WrongModel
from memory_service.settings import Settings
from state_engine.errors import InvalidInput, MemoryServiceError, ModelError

if TYPE_CHECKING:
    from indexer.text.transcript import Message
    from memory_service.client import Client
    from memory_service.memory import Memory

__all__ = [
    "Busy",
    "Client",
    "Forbidden",
    "InvalidInput",
    "Memory",
    "MemoryServiceError",
    "Message",
    "ModelError",
    "NotFound",
    "NotReady",
    "ServerError",
    "Settings",
    "StoreError",
    "WrongModel",
]
_LATE = {
    "Client": "memory_service.client",
    "Memory": "memory_service.memory",
    "Message": "indexer.text.transcript",
}


def __getattr__(name: str) -> Any:
    # `memory-service --help` has no use for all that these import.
    if name in _LATE:
        return getattr(import_module(_LATE[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
