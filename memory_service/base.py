"""The calls that `Memory` and `Client` build in the same way from their others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Self

from indexer.progress import Progress, silent
from memory_service.documents.export_file import save_export
from memory_service.documents.files import origin_of, read_path
from memory_service.replies import Answer, Document, Event, whole


def whole_answer[**P](stream: Callable[P, Iterable[Event]]) -> Callable[P, Answer]:
    def ask(*args: P.args, **kwargs: P.kwargs) -> Answer:
        """Takes the arguments of `ask_stream`, and waits for the whole answer."""
        return whole(stream(*args, **kwargs))

    return ask


class BaseMemory(ABC):
    @abstractmethod
    def submit(self, name: str | None, text: str, document: str | None = None) -> Document: ...

    @abstractmethod
    def submit_file(
        self,
        name: str,
        data: bytes,
        document: str | None = None,
        origin: str | None = None,
        keep_name: bool = False,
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

    def add(self, path: str | Path, progress: Progress = silent) -> Document:
        """Stores a file and indexes it. If it has changed, this makes a new version."""
        stored = self.submit_file(*read_path(path), origin=origin_of(path), keep_name=True)
        return self.index(stored.id, progress)

    def add_text(self, name: str, text: str, progress: Progress = silent) -> Document:
        return self.index(self.submit(name, text).id, progress)

    def update(self, document: str, text: str, progress: Progress = silent) -> Document:
        """Makes a new version, and indexes only the windows that changed."""
        return self.index(self.submit(None, text, document).id, progress)

    def restore(self, document: str, version: int, progress: Progress = silent) -> Document:
        """Makes an earlier version's text the current one, as a new version."""
        return self.index(self.submit_version(document, version).id, progress)

    def export(self, path: str | Path, *, overwrite: bool = False) -> list[str]:
        """Writes every version of this tenant's documents to a file. Gives their ids."""
        return save_export(Path(path).expanduser(), self.write_export, overwrite)
