"""What a store must do. Stores hold opaque bytes, and may be shared between processes."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from state_engine.errors import StoreError

FORMAT_VERSION = 1
RECORD = "record"


class DocumentStore(Protocol):
    """Durable. A document is a set of named fields; its RECORD field is small and always there."""

    def records(self) -> list[bytes]: ...

    def read(self, document: str, field: str) -> bytes | None: ...

    def write(self, document: str, fields: Mapping[str, bytes], expected: bytes | None) -> bool:
        """Writes all the fields, or none unless RECORD is `expected` (None: no such document)."""

    def delete(self, document: str) -> None:
        """Takes with it the answers that read the document."""

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        """Keeps the answer for that long, unless one of its documents is already gone."""

    def get_answer(self, answer: str) -> bytes | None: ...

    def close(self) -> None: ...


class Usage(NamedTuple):
    used: int
    budget: int


class StateStore(Protocol):
    """A cache under a byte budget."""

    budget: int | None  # None for the store's own share

    def has(self, key: str) -> bool: ...

    def get(self, key: str) -> bytes | None:
        """Counts as a use."""

    def put(self, key: str, value: bytes, *, used: bool) -> bool:
        """Gives whether the value is kept.

        A `used` value evicts the least recently used ones to make room. Any other evicts
        nothing, and is the first to go.
        """

    def keys(self) -> set[str]: ...

    def delete(self, keys: Collection[str]) -> None: ...

    def usage(self) -> Usage: ...

    def close(self) -> None: ...


def check_format(found: int, location: str) -> None:
    if found != FORMAT_VERSION:
        raise StoreError(
            f"The store at {location} has format {found}, and this version reads format "
            f"{FORMAT_VERSION}. Upgrade memory-service."
        )
