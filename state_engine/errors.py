"""The root of the project's errors, and the engine's own. A message names cause and remedy."""


class MemoryServiceError(Exception):
    """The root of the tree."""


class InvalidInput(MemoryServiceError):
    """The caller's file, question or option cannot be used as it is."""


class ModelError(MemoryServiceError):
    """The model cannot be fetched or is not supported."""


class OutOfMemory(ModelError):
    """The models' device has no room for the work at present."""


class CorruptState(MemoryServiceError):
    """A state's bytes fail their checksum or are of an unknown format."""


class Cancelled(MemoryServiceError):
    """Nobody is waiting for the result any more."""
