"""The calls that `Memory` and `Client` build in the same way from their others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import IO, Self

from indexer.progress import Progress, silent
from indexer.storage.metadata import Metadata
from memory_service.documents.export_file import save_export
from memory_service.documents.files import origin_of, read_path
from memory_service.replies import Answer, Document, Event, whole
from state_engine.errors import InvalidInput


def whole_answer[**P](stream: Callable[P, Iterable[Event]]) -> Callable[P, Answer]:
    def ask(*args: P.args, **kwargs: P.kwargs) -> Answer:
        """Takes the arguments of `ask_stream`, and waits for the whole answer."""
        return whole(stream(*args, **kwargs))

    return ask


class BaseMemory(ABC):
    @abstractmethod
    def submit(
        self,
        name: str | None,
        text: str,
        document: str | None = None,
        *,
        origin: str | None = None,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document: ...

    @abstractmethod
    def submit_file(
        self,
        name: str,
        data: bytes,
        document: str | None = None,
        origin: str | None = None,
        keep_name: bool = False,
        *,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document: ...

    @abstractmethod
    def submit_version(self, document: str, version: int) -> Document: ...

    @abstractmethod
    def write_export(self, file: IO[bytes]) -> list[str]: ...

    @abstractmethod
    def index(self, document: str, progress: Progress = silent) -> Document: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(
        self,
        path: str | Path,
        progress: Progress = silent,
        *,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document:
        """Stores a file and indexes it. If it has changed, this makes a new version."""
        stored = self.submit_file(
            *read_path(path),
            origin=origin_of(path),
            keep_name=True,
            metadata=metadata,
            expires=expires,
        )
        return self.index(stored.id, progress)

    def add_text(
        self,
        name: str,
        text: str,
        progress: Progress = silent,
        *,
        origin: str | None = None,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document:
        if not text:  # `submit` would start a conversation
            raise InvalidInput(f"'{name}' is empty. Add a document that has text in it.")
        stored = self.submit(name, text, origin=origin, metadata=metadata, expires=expires)
        return self.index(stored.id, progress)

    def start_conversation(
        self,
        name: str = "conversation",
        *,
        origin: str | None = None,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document:
        """A new document with no text, to append to. A known `origin` gives its document again."""
        return self.submit(name, "", origin=origin, metadata=metadata, expires=expires)

    def update(self, document: str, text: str, progress: Progress = silent) -> Document:
        """Makes a new version, and indexes only the windows that changed."""
        return self.index(self.submit(None, text, document).id, progress)

    def restore(self, document: str, version: int, progress: Progress = silent) -> Document:
        """Makes an earlier version's text the current one, as a new version."""
        return self.index(self.submit_version(document, version).id, progress)

    def export(self, path: str | Path, *, overwrite: bool = False) -> list[str]:
        """Writes every version of this tenant's documents to a file. Gives their ids."""
        return save_export(Path(path).expanduser(), self.write_export, overwrite)
