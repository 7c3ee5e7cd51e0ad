"""What can go wrong with documents and stores."""

from state_engine.errors import MemoryServiceError


class NotFound(MemoryServiceError):
    """No document or answer has that id."""


class Removed(NotFound):
    """A document was deleted or purged while it was being read."""


class NotReady(MemoryServiceError):
    """The document exists, but cannot answer yet."""


class StoreError(MemoryServiceError):
    """The store cannot be reached, read or written."""


class CorruptData(StoreError):
    """Stored bytes fail their checksum or are of an unknown format."""


class ParserUnavailable(MemoryServiceError):
    """No file can be parsed at present, through no fault of the file."""
