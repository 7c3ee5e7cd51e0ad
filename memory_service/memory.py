"""The facade that every front calls."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from indexer.catalog import TEXT, DocumentRecord
from indexer.cleanup import check_not_removed, remove_orphans
from indexer.compute import Progress
from indexer.keys import state_key
from indexer.reading import decode_file
from indexer.warming import build_all
from interp.signal import parse_signals
from memory_service.arguments import (
    Documents,
    Id,
    MaxTokens,
    Name,
    Question,
    SignalDigits,
    Text,
    WindowCount,
    checked,
)
from memory_service.diagnostics.facade import Diagnostics
from memory_service.parts import Parts
from memory_service.records import Steering
from memory_service.replies import Answer, Document, Event, SearchResult, whole
from memory_service.settings import DEFAULT_MAX_TOKENS, Settings
from state_engine.errors import InvalidInput, StoreError


def _silent(done: int, total: int) -> None:
    pass


class Memory(Diagnostics):
    """Takes the fields of `Settings` as keywords. Safe to share between threads."""

    def __init__(self, **settings: Any) -> None:
        self.parts = Parts(Settings(**settings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.parts.close()

    def add(self, path: str | Path, progress: Progress = _silent) -> Document:
        """Stores a text file and indexes it. Adding the same text again does no work."""
        path = Path(path)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InvalidInput(f"Cannot read '{path}': {error.strerror}.") from error
        name = path.name.encode(errors="replace").decode()
        return self.index(self.submit(name, decode_file(data, name)).id, progress)

    def add_text(self, name: str, text: str, progress: Progress = _silent) -> Document:
        return self.index(self.submit(name, text).id, progress)

    @checked
    def submit(self, name: Name, text: Text) -> Document:
        """Stores a text and returns at once. `index` makes it ready."""
        self.parts.engine  # noqa: B018 (a model that cannot be used must not leave a document behind)
        return self._describe(self.parts.catalog.add(name, text))

    @checked
    def index(self, document: Id, progress: Progress = _silent) -> Document:
        return self._describe(self.parts.indexer.index(document, progress))

    def documents(self) -> list[Document]:
        return list(map(self._describe, self.parts.catalog.records()))

    @checked
    def document(self, document: Id) -> Document:
        return self._describe(self.parts.catalog.record(document))

    @checked
    def text(self, document: Id) -> str:
        """The text that all offsets refer to."""
        return self.parts.catalog.read(document, TEXT).decode()

    @checked
    def remove(self, document: Id) -> None:
        """Removes the text, its index, its answers and the state that no other document shares."""
        self.parts.catalog.delete(document)
        remove_orphans(self.parts.catalog, self.parts.state_store)

    @checked
    def warm(self, document: Id, progress: Progress = _silent) -> Document:
        """Builds the state of all the windows that fit the budget. Gives way to questions."""
        parts = self.parts
        (index,) = parts.indexer.load([parts.catalog.record(document)])
        texts = [index.text[start:end] for start, end in index.spans]
        if parts.states.missing_that_fit(texts):
            parts.reader.prepare()
        missing = parts.states.missing_that_fit(texts)  # the prefix has taken its share by now

        def report(done: int) -> None:
            check_not_removed(parts.catalog, parts.state_store, [document])
            progress(done, len(missing))

        report(0)
        if missing:
            reader = parts.reader
            build_all(missing, reader.build, reader.builds_at_once, parts.states.has_room, report)
        return self.document(document)

    @checked
    def search(
        self, query: Question, documents: Documents = None, k: WindowCount = 4
    ) -> SearchResult:
        """Finds the windows that are most relevant to a query."""
        return self.parts.pipeline.search(query, documents, k)

    @checked
    def ask_stream(
        self,
        question: Question,
        documents: Documents = None,
        max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
        *,
        windows: WindowCount | None = None,
        signals: SignalDigits | None = None,
        layer: int | None = None,
        model: Id | None = None,
    ) -> Generator[Event, None, None]:
        """Yields `Sources`, a `Delta` for each piece of text, then the whole `Answer`.

        `windows` fixes how many are read. `signals`, `layer` and `model` steer the answer.
        """
        steer = None
        if signals is not None:
            parse_signals(signals)
            self.parts.engine.checkpoint.check_fingerprint(model)
            steer = Steering(signals=signals, layer=self.parts.signal_layer(layer))
        elif layer is not None or model is not None:
            raise InvalidInput("'layer' and 'model' describe signals, and none were given.")
        return self.parts.pipeline.answer(question, documents, max_tokens, windows, steer)

    def ask(self, question: str, documents: list[str] | None = None, **options: Any) -> Answer:
        """Takes the options of `ask_stream`."""
        return whole(self.ask_stream(question, documents, **options))

    def _describe(self, record: DocumentRecord) -> Document:
        parts, with_state = self.parts, 0
        with suppress(StoreError):  # state is a cache, and documents work without it
            if record.status == "ready" and parts.state_store.usage().used:
                kind = parts.engine.state_kind
                keys = [state_key(window, kind) for window in parts.catalog.window_keys(record.id)]
                with_state = sum(map(parts.state_store.present(keys).__contains__, keys))
        return Document(**vars(record), windows_with_state=with_state)
