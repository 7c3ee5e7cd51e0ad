"""Answers questions over long documents from a language model's stored state."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from indexer.errors import NotFound, NotReady, StoreError
from memory_service.errors import Busy, Forbidden, ServerError, WrongModel
from memory_service.settings import Settings
from state_engine.errors import InvalidInput, MemoryServiceError, ModelError

if TYPE_CHECKING:
    from memory_service.client import Client
    from memory_service.memory import Memory

__all__ = [
    "Busy",
    "Client",
    "Forbidden",
    "InvalidInput",
    "Memory",
    "MemoryServiceError",
    "ModelError",
    "NotFound",
    "NotReady",
    "ServerError",
    "Settings",
    "StoreError",
    "WrongModel",
]


def __getattr__(name: str) -> Any:
    # `memory-service --help` has no use for all that these import.
    if name in ("Client", "Memory"):
        return getattr(import_module(f"memory_service.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
