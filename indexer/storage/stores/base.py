"""What a store must do. Stores hold opaque bytes, and may be shared between processes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from indexer.errors import NotFound, StoreError

FORMAT_VERSION = 3
RECORD, LABEL, TAG = "record", "label", "tag:"
# Neither a URL nor its parser's message is shown: they may hold a password.
BAD_LOCATION = (
    "A store is a folder or a URL such as redis://user:password@host:6379/0, "
    "with any special character in the password percent-encoded."
)


class DocumentStore(Protocol):
    """Durable. A document is a set of named fields; its RECORD field is small and always there.

    It can be found by its LABEL field, which no two documents share, and by the names of its
    fields that start with TAG.
    """

    def records(self, documents: Collection[str] | None = None) -> dict[str, bytes]:
        """Of those that exist, or of all."""

    def read(self, document: str, field: str) -> bytes | None: ...

    def read_many(self, document: str, fields: Sequence[str]) -> list[bytes | None]:
        """As they were at one moment. RECORD cannot be among them."""

    def fields(self, document: str) -> list[str]: ...

    def labelled(self, label: bytes) -> str | None: ...

    def tagged(self, first: str, last: str) -> set[str]:
        """The documents that have a tag from `first` to `last`."""

    def write(
        self, document: str, fields: Mapping[str, bytes | None], expected: bytes | None
    ) -> bool:
        """Writes all the fields, and removes those that are None.

        Does nothing unless RECORD is `expected` (None: no such document) and the LABEL is free.
        """

    def check_durable(self) -> None:
        """Raises if the store might lose a text that it has acknowledged."""

    def delete(self, document: str, expected: bytes | None = None) -> bool:
        """Takes with it the answers that read it. Does nothing if RECORD is not as `expected`."""

    def delete_answers(self, document: str) -> None: ...

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        """Keeps the answer for that long, unless one of its documents is already gone."""

    def get_answer(self, answer: str) -> bytes | None: ...

    def decision(self, name: str, proposal: str | None = None) -> str | None:
        """What every process is to agree on: the first value that was proposed, if any."""

    def close(self) -> None: ...


class Usage(NamedTuple):
    used: int
    budget: int


class StateStore(Protocol):
    """A cache under a byte budget."""

    budget: int | None  # None for the store's own share

    def present(self, keys: Collection[str]) -> set[str]: ...

    def get(self, key: str, *, use: bool = True) -> bytes | None: ...

    def put(self, key: str, value: bytes, *, used: bool) -> bool:
        """Gives whether the value is kept.

        A `used` value evicts the least recently used ones to make room. Any other evicts
        nothing, and is the first to go.
        """

    def keys(self, *, only_unused: bool = False) -> set[str]: ...

    def delete(self, keys: Collection[str]) -> None: ...

    def sweep(self) -> int:
        """Removes values that the ledger does not list. Gives how many."""

    def usage(self) -> Usage: ...

    def close(self) -> None: ...


def check_format(found: int, newest: int, location: str) -> None:
    if found > newest:
        raise StoreError(
            f"The store at {location} has format {found}, and this version reads formats up to "
            f"{newest}. Upgrade memory-service."
        )


def no_store_at(location: str) -> NotFound:
    return NotFound(f"There is no store at {location}. Check --store, or add a document first.")
