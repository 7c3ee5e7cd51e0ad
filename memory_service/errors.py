"""The service's own errors, and the HTTP status of every error that a caller can get."""

from indexer.errors import CorruptData, NotFound, NotReady, StoreError
from state_engine.errors import Cancelled, InvalidInput, MemoryServiceError, ModelError


class WrongModel(MemoryServiceError):
    """An answer or a signal was made with another model than the one that is served."""


class Forbidden(MemoryServiceError):
    """The server refuses the caller's key, or the key lacks a permission."""


class Busy(MemoryServiceError):
    """The server's queue is full."""


class ServerError(MemoryServiceError):
    """A client cannot reach its server, or the server failed."""


# The errors that a server reports by name, and the client raises again. A subclass comes first.
STATUSES: dict[type[MemoryServiceError], int] = {
    InvalidInput: 422,
    Forbidden: 403,
    NotFound: 404,
    Cancelled: 408,
    NotReady: 409,
    WrongModel: 409,
    Busy: 429,
    CorruptData: 500,
    StoreError: 503,
    ModelError: 503,
}
