"""Answers questions over long documents from a language model's stored state."""

from typing import TYPE_CHECKING, Any

from memory_service.settings import Settings
from state_engine.errors import (
    InvalidInput,
    MemoryServiceError,
    ModelError,
    NotFound,
    NotReady,
    StoreError,
    WrongModel,
)

if TYPE_CHECKING:
    from memory_service.memory import Memory

__all__ = [
    "InvalidInput",
    "Memory",
    "MemoryServiceError",
    "ModelError",
    "NotFound",
    "NotReady",
    "Settings",
    "StoreError",
    "WrongModel",
]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and `memory-service --help` has no use for it.
    if name == "Memory":
        from memory_service.memory import Memory

        return Memory
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
