"""The facade that every front calls. Its signatures are also the HTTP API's and the client's."""

import copy
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Literal, Self

from pydantic import Field

from indexer.ingest import importing
from indexer.parsers import Extracted, read_file
from indexer.progress import Progress, silent
from indexer.storage import archive
from indexer.storage.catalog import DocumentRecord
from interp.results import Ablation, Depth, Lens, Removal, Swap, Transplant
from memory_service.arguments import (
    AnswerRequest,
    Confidence,
    Documents,
    History,
    Id,
    Indices,
    Instructions,
    MaxTokens,
    Name,
    Pairs,
    Passage,
    Question,
    SignalDigits,
    Target,
    Text,
    TokenChoice,
    TokenIndex,
    VersionNumber,
    WindowCount,
    checked,
)
from memory_service.base import BaseMemory, whole_answer
from memory_service.diagnostics.replies import Audit, Injection, Model, Signals
from memory_service.documents.files import check_length, check_size
from memory_service.documents.store_check import check_store
from memory_service.replies import (
    Delta,
    Document,
    Event,
    Message,
    PlainReply,
    SearchResult,
    StoreCheck,
    Version,
    WindowMap,
)
from memory_service.runtime import Runtime
from memory_service.settings import DEFAULT_MAX_TOKENS, DEFAULT_MIN_CONFIDENCE, Kind, Settings
from state_engine.errors import InvalidInput


class Memory(BaseMemory):
    """Takes the fields of `Settings` as keywords. Safe to share between threads.

    With `create=False`, a store that does not exist is created only by adding a document.
    """

    def __init__(self, *, create: bool = True, **settings: Any) -> None:
        self.runtime = Runtime(Settings(**settings))
        self.own = self.runtime.of(self.runtime.settings.tenant)
        if create:
            self.create_store()

    def close(self) -> None:
        self.runtime.close()

    def of(self, tenant: str) -> Self:
        """Another tenant's documents, on the same models and stores."""
        other = copy.copy(self)
        other.own = self.runtime.of(tenant)
        return other

    def tenant(self) -> str:
        return self.own.name

    # Questions

    def prepare(self) -> None:
        """Loads the models, which the first question would otherwise do."""
        self.own.pipeline.prepare()

    @checked
    def search(
        self, query: Question, documents: Documents = None, k: WindowCount = 4
    ) -> SearchResult:
        """Finds the windows that are most relevant to a query."""
        return self.own.pipeline.search(query, documents, k)

    @checked
    def ask_stream(
        self,
        question: Question,
        documents: Documents = None,
        max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
        *,
        history: History = (),
        kind: Kind | None = None,
        instructions: Instructions | None = None,
        min_confidence: Confidence = DEFAULT_MIN_CONFIDENCE,
        windows: WindowCount | None = None,
        signals: SignalDigits | None = None,
        layer: int | None = None,
        model: Id | None = None,
    ) -> Generator[Event]:
        """Yields `Sources`, a `Delta` for each piece of text, then the whole `Answer`.

        `kind` overrides the model's choice, and `windows` fixes how many are read.
        `instructions` set the answer's language, length or form.
        `signals`, `layer` and `model` steer the answer.
        """
        if signals is None and (layer is not None or model is not None):
            raise InvalidInput("'layer' and 'model' describe signals, and none were given.")
        steering = None if signals is None else self.own.diagnostics.steering(signals, layer, model)
        request = AnswerRequest(
            question,
            documents,
            max_tokens,
            history,
            kind,
            instructions,
            min_confidence,
            windows,
            steering,
        )
        return (self.own.steering_pipeline if steering else self.own.pipeline).answer(request)

    ask = whole_answer(ask_stream)

    def chat_stream(
        self, messages: Sequence[Message], max_tokens: int
    ) -> Generator[Delta | PlainReply]:
        """Has the language model reply by itself: nothing is searched, checked or recorded."""
        return self.own.plain_chat(messages, max_tokens)

    # Documents

    @checked
    def submit(self, name: Name | None, text: Text, document: Id | None = None) -> Document:
        """Stores a text, or an edit of `document`, and returns at once. `index` makes it ready."""
        return self._submit(name, Extracted(check_length(text), []), document)

    @checked
    def submit_file(
        self,
        name: Name,
        data: bytes,
        document: Id | None = None,
        origin: Name | None = None,
        keep_name: bool = False,
    ) -> Document:
        """As `submit`. A file from a known `origin`, which is any label, is a new version.

        With `keep_name`, that origin's document is not renamed.
        """
        parsed = read_file(check_size(name, data), name)
        return self._submit(name, parsed, document, origin, keep_name)

    @checked
    def submit_version(self, document: Id, version: VersionNumber) -> Document:
        """Stores an earlier version's text as a new version, and returns at once."""
        return self.own.library.restore(document, version)

    @checked
    def index(self, document: Id, progress: Progress = silent) -> Document:
        self.own.catalog.record(document)  # a wrong id should not wait for the models
        return self.own.library.describe(self.own.indexer.index(document, progress))

    @checked
    def warm(self, document: Id, progress: Progress = silent) -> Document:
        """Builds the state of all the windows that fit the budget. Gives way to questions."""
        self.own.catalog.record(document)
        self.own.warmer.warm(document, progress)
        return self.document(document)

    def documents(self) -> list[Document]:
        return self.own.library.documents()

    def records(self) -> list[DocumentRecord]:
        """As `documents`, but faster, since it does not look at their state."""
        return self.own.catalog.records()

    @checked
    def document(self, document: Id) -> Document:
        return self.own.library.document(document)

    @checked
    def text(self, document: Id, version: VersionNumber | None = None) -> str:
        """The text that all offsets refer to, or that of another version."""
        return self.own.library.text(document, version)

    @checked
    def versions(self, document: Id) -> list[Version]:
        """Every text that the document has had, the oldest first."""
        return self.own.library.versions(document)

    @checked
    def windows(self, document: Id) -> WindowMap:
        """Where each window lies, and whether its state is stored."""
        (index,) = self.own.index_loader.load([self.own.catalog.record(document)])
        starts, ends = index.spans.T.tolist()
        return WindowMap(starts=starts, ends=ends, has_state=self.own.library.have_state(document))

    @checked
    def purge(self, document: Id) -> Document:
        """Destroys every version but the current one, their state, and the recorded answers."""
        return self.own.library.purge(document)

    @checked
    def remove(self, document: Id) -> None:
        """Removes every version, the answers and the state that no other document shares."""
        self.own.library.remove(document)

    def _submit(
        self,
        name: str | None,
        parsed: Extracted,
        document: str | None,
        origin: str | None = None,
        keep_name: bool = False,
    ) -> Document:
        self.runtime.engine  # noqa: B018 (a model that cannot be used must leave no document behind)
        if document is not None:
            return self.own.library.replace(document, name, parsed)
        self.create_store()
        return self.own.library.add(name or "untitled", parsed, origin, keep_name)

    # The store

    def create_store(self) -> None:
        self.runtime.create_store()

    def write_export(self, file: IO[bytes]) -> list[str]:
        """Gives the ids of the documents of which something is damaged, and left out."""
        return archive.write(self.own.catalog, file)

    def import_(self, path: str | Path, progress: Progress = silent) -> list[str]:
        """Adds and indexes the documents of an export. Gives their ids."""
        with archive.opened(Path(path).expanduser()) as (entries, read_text):
            self.create_store()
            ids = importing.import_(self.own.catalog, entries, read_text)
        return [self.own.indexer.index(each, progress).id for each in ids]

    def check(self, progress: Progress = silent) -> StoreCheck:
        """Verifies every tenant's data, rebuilds what it can, and removes what nothing uses."""
        stores = self.runtime.document_store, self.runtime.state_store
        return check_store(*stores, lambda tenant, id_: self.of(tenant).index(id_), progress)

    # Diagnostics. Each takes either a `prompt` or an `answer_id`.

    @checked
    def audit(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        rival: TokenChoice | None = None,
        head: tuple[int, int] | None = None,
        token: int | None = None,
        check: bool = False,
        max_tokens: MaxTokens = 1,
        max_parts: Annotated[int, Field(ge=0, le=1_000_000)] = 100_000,
    ) -> Audit:
        """Splits each answer token's logit into the embedding, MLPs, and heads by source."""
        target = Target(answer_id, prompt, answer)
        return self.own.diagnostics.audit(target, max_tokens, rival, head, token, check, max_parts)

    @checked
    def ablate(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        heads: Pairs = (),
        mlps: Indices = (),
        neurons: Pairs = (),
        windows: Indices = (),
        controls: Annotated[int, Field(ge=0, le=32)] = 3,
        seed: int = 0,
        max_tokens: MaxTokens = 1,
    ) -> Ablation:
        """Removes heads, MLPs, neurons or windows, beside as many random ones."""
        target = Target(answer_id, prompt, answer)
        removal = Removal(list(heads), list(mlps), list(neurons), list(windows))
        return self.own.diagnostics.ablate(target, max_tokens, removal, controls, seed)

    @checked
    def swap(
        self,
        answer_id: Id | None = None,
        *,
        layer: int,
        donor_layer: int | None = None,
        prompt: Passage | None = None,
        answer: Question | None = None,
        controls: Annotated[int, Field(ge=0, le=32)] = 3,
        seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
        max_tokens: MaxTokens = 1,
    ) -> Swap:
        """Puts another layer's MLP in place of a layer's own, beside random changes as large."""
        target = Target(answer_id, prompt, answer)
        return self.own.diagnostics.swap(target, max_tokens, (layer, donor_layer), controls, seed)

    @checked
    def signals(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Question | None = None,
        answer: Question | None = None,
        context: Passage | None = None,
        documents: Documents = None,
        layer: int | None = None,
        probability: Annotated[float, Field(gt=0, lt=1)] = 0.9,
    ) -> Signals:
        """Derives the eight-byte signals that make a prompt, or a past question, give an answer."""
        if sum(each is not None for each in (answer_id, context, documents)) > 1:
            raise InvalidInput("Give only one of answer_id, context and documents.")
        source: Target | str | None = context
        if prompt and not (context or answer_id) and (documents or not answer):
            source = Target(self.ask(prompt, documents, 32, kind="fact", min_confidence=0).id, None)
        return self.own.diagnostics.signals(
            Target(answer_id, prompt, answer), source, layer, probability
        )

    @checked
    def inject(
        self,
        answer_id: Id | None = None,
        *,
        signals: SignalDigits,
        prompt: Passage | None = None,
        layer: int | None = None,
        model: Id | None = None,
        without_windows: bool = False,
        max_tokens: MaxTokens | None = None,
    ) -> Injection:
        """Runs with and without signals. By default it goes on for eight tokens after them."""
        target, steering = (
            Target(answer_id, prompt),
            self.own.diagnostics.steering(signals, layer, model),
        )
        return self.own.diagnostics.inject(target, steering, without_windows, max_tokens)

    @checked
    def transplant(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        donor: Passage | None = None,
        donor_answer_id: Id | None = None,
        layer: int | None = None,
        positions: Literal["all", "last", "boundary"]
        | Annotated[Indices, Field(min_length=1)] = "all",
        sweep: bool = False,
        max_tokens: MaxTokens | None = None,
    ) -> Transplant:
        """Replaces the residual entering a layer with a donor's. Tokens are paired from the end."""
        target, source = Target(answer_id, prompt), Target(donor_answer_id, donor)
        return self.own.diagnostics.transplant(target, source, layer, positions, sweep, max_tokens)

    @checked
    def lens(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        token: TokenIndex = 0,
        paths: Annotated[tuple[TokenChoice, ...], Field(max_length=32)] = (),
    ) -> Lens:
        """Shows the top tokens at every layer, where one of the answer's tokens is predicted."""
        return self.own.diagnostics.lens(Target(answer_id, prompt, answer), token, paths)

    @checked
    def depth(
        self,
        answer_id: Id | None = None,
        *,
        prompt: Passage | None = None,
        answer: Question | None = None,
        token: TokenIndex = 0,
    ) -> Depth:
        """Gives each block's share of the residual's change, and the prediction if cut there."""
        return self.own.diagnostics.depth(Target(answer_id, prompt, answer), token)

    def model(self) -> Model:
        """Describes the model that is served, as read from it."""
        return self.own.diagnostics.model(self.runtime.settings.window_tokens)
