"""The facade that every front calls."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from indexer.catalog import TEXT, DocumentRecord
from indexer.keys import PREFIX, state_key, window_of
from indexer.reading import decode_file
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
from state_engine.errors import InvalidInput, NotFound

Progress = Callable[[int, int], None]  # windows done, windows in all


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
        return self._describe([self.parts.catalog.add(name, text)])[0]

    @checked
    def index(self, document: Id, progress: Progress = _silent) -> Document:
        return self._describe([self.parts.indexer.index(document, progress)])[0]

    def documents(self) -> list[Document]:
        return self._describe(self.parts.catalog.records())

    @checked
    def document(self, document: Id) -> Document:
        return self._describe([self.parts.catalog.record(document)])[0]

    @checked
    def text(self, document: Id) -> str:
        """The text that all offsets refer to."""
        return self.parts.catalog.read(document, TEXT).decode()

    @checked
    def remove(self, document: Id) -> None:
        """Removes the text, its index, its answers and the state that no other document shares."""
        self.parts.catalog.delete(document)
        # Behind any question that is computing this document's state just now.
        self.parts.compute.run(self._remove_unused_state)

    @checked
    def warm(self, document: Id, progress: Progress = _silent) -> Document:
        """Builds the state of all the windows that fit the budget. Gives way to questions."""
        parts = self.parts
        (index,) = parts.indexer.load([parts.catalog.record(document)])
        texts = [index.text[start:end] for start, end in index.spans]
        if parts.states.missing_that_fit(texts):
            parts.reader.prepare()
        missing = parts.states.missing_that_fit(texts)  # the prefix has taken its share by now
        step = parts.reader.builds_at_once if missing else 1
        with ThreadPoolExecutor(step) as builders:
            for done in range(0, len(missing), step):
                progress(done, len(missing))
                kept = list(builders.map(parts.reader.build, missing[done : done + step]))
                try:
                    parts.catalog.record(document)
                except NotFound:
                    self._remove_unused_state()
                    raise
                if not all(kept):
                    break
            else:
                progress(len(missing), len(missing))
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
        from interp.injection import signal_layer

        steer = None
        if signals is not None:
            parse_signals(signals)
            self.parts.engine.checkpoint.check_fingerprint(model)
            steer = Steering(signals=signals, layer=signal_layer(self.parts.engine, layer))
        elif layer is not None or model is not None:
            raise InvalidInput("'layer' and 'model' describe signals, and none were given.")
        return self.parts.pipeline.answer(question, documents, max_tokens, windows, steer)

    def ask(self, question: str, documents: list[str] | None = None, **options: Any) -> Answer:
        """Takes the options of `ask_stream`."""
        return whole(self.ask_stream(question, documents, **options))

    def _describe(self, records: Sequence[DocumentRecord]) -> list[Document]:
        stored = self.parts.state_store.keys()

        def with_state(record: DocumentRecord) -> int:
            if not stored:
                return 0
            kind, windows = self.parts.engine.state_kind, self.parts.catalog.window_keys(record.id)
            return sum(state_key(window, kind) in stored for window in windows)

        return [Document(**vars(each), windows_with_state=with_state(each)) for each in records]

    def _remove_unused_state(self) -> None:
        catalog, store = self.parts.catalog, self.parts.state_store
        stored = store.keys()
        in_use = {PREFIX}.union(*(catalog.window_keys(each.id) for each in catalog.records()))
        store.delete([key for key in stored if window_of(key) not in in_use])
