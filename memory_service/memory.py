"""The facade that every front calls. Its signatures are also the HTTP API's and the client's."""

import copy
import functools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Concatenate, Literal, Self

from pydantic import Field, PositiveInt

from indexer.ingest import importing, submission
from indexer.ingest.submission import Attributes
from indexer.parsers import Extracted, read_file
from indexer.progress import Progress, silent
from indexer.storage import archive
from indexer.storage.catalog import DocumentRecord
from indexer.storage.metadata import Metadata, Where
from indexer.text.timeline import Period
from indexer.text.transcript import Message
from interp.results import Ablation, Depth, Lens, Removal, Swap, Transplant
from memory_service.arguments import (
    AnswerRequest,
    Bound,
    Confidence,
    Documents,
    Expiry,
    History,
    Id,
    Indices,
    Instructions,
    MaxTokens,
    Messages,
    MetadataChanges,
    Name,
    Pairs,
    Passage,
    Question,
    Selection,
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
    ChatTurn,
    Delta,
    Document,
    Event,
    Forgotten,
    PlainReply,
    SearchResult,
    StoreCheck,
    Version,
    WindowMap,
)
from memory_service.runtime import Runtime
from memory_service.settings import DEFAULT_MAX_TOKENS, DEFAULT_MIN_CONFIDENCE, Kind, Settings
from state_engine.errors import InvalidInput


def _public[**P, T](
    method: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate[Memory, P], T]:
    """Checks the arguments. No call sees a document that has expired, whoever ran meanwhile."""

    @functools.wraps(call := checked(method))
    def after_expiry(self: Memory, /, *args: P.args, **kwargs: P.kwargs) -> T:
        self.runtime.remove_expired()
        return call(self, *args, **kwargs)

    return after_expiry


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

    @_public
    def search(
        self,
        query: Question,
        documents: Documents = None,
        k: WindowCount = 4,
        *,
        where: Where | None = None,
        since: Bound | None = None,
        until: Bound | None = None,
    ) -> SearchResult:
        """Finds the windows that are most relevant to a query."""
        return self.own.pipeline.search(
            query, Selection(documents, where, Period.of(since, until)), k
        )

    @_public
    def ask_stream(
        self,
        question: Question,
        documents: Documents = None,
        max_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
        *,
        where: Where | None = None,
        since: Bound | None = None,
        until: Bound | None = None,
        history: History = (),
        messages: Messages = (),
        kind: Kind | None = None,
        instructions: Instructions | None = None,
        min_confidence: Confidence = DEFAULT_MIN_CONFIDENCE,
        windows: WindowCount | None = None,
        signals: SignalDigits | None = None,
        layer: int | None = None,
        model: Id | None = None,
    ) -> Generator[Event]:
        """Yields `Sources`, a `Delta` for each piece of text, then the whole `Answer`.

        `messages` are searched beside the documents, and not stored.
        `kind` overrides the model's choice, and `windows` fixes how many are read.
        `instructions` set the answer's language, length or form.
        `signals`, `layer` and `model` steer the answer.
        """
        if signals is None and (layer is not None or model is not None):
            raise InvalidInput("'layer' and 'model' describe signals, and none were given.")
        steering = None if signals is None else self.own.diagnostics.steering(signals, layer, model)
        request = AnswerRequest(
            question,
            Selection(documents, where, Period.of(since, until), messages),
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
        self, messages: Sequence[ChatTurn], max_tokens: int
    ) -> Generator[Delta | PlainReply]:
        """Has the language model reply by itself: nothing is searched, checked or recorded."""
        return self.own.plain_chat(messages, max_tokens)

    # Documents

    @_public
    def submit(
        self,
        name: Name | None,
        text: Text,
        document: Id | None = None,
        *,
        origin: Name | None = None,
        metadata: Metadata | None = None,
        expires: Expiry | None = None,
    ) -> Document:
        """Stores a text, or an edit of `document`, and returns at once. `index` makes it ready.

        A text from a known `origin`, which is any label, is a new version. An empty one starts a
        conversation.
        """
        attributes = Attributes(metadata, expires)
        if text or document is not None:
            return self._submit(
                name, Extracted(check_length(text), []), document, origin, attributes
            )
        self.create_store()
        return self.own.library.start_conversation(name or "conversation", origin, attributes)

    @_public
    def submit_file(
        self,
        name: Name,
        data: bytes,
        document: Id | None = None,
        origin: Name | None = None,
        keep_name: bool = False,
        *,
        metadata: Metadata | None = None,
        expires: Expiry | None = None,
    ) -> Document:
        """As `submit`. With `keep_name`, that origin's document is not renamed."""
        parsed = read_file(check_size(name, data), name)
        return self._submit(
            name,
            parsed,
            document,
            origin,
            Attributes(metadata, expires, is_of_a_file=True),
            keep_name,
        )

    @_public
    def submit_version(self, document: Id, version: VersionNumber) -> Document:
        """Stores an earlier version's text as a new version, and returns at once."""
        return self.own.library.restore(document, version)

    @_public
    def index(self, document: Id, progress: Progress = silent) -> Document:
        self.own.catalog.record(document)  # a wrong id should not wait for the models
        return self.own.library.describe(self.own.indexer.index(document, progress))

    @_public
    def warm(self, document: Id, progress: Progress = silent) -> Document:
        """Builds the state of all the windows that fit the budget. Gives way to questions."""
        found = self.own.catalog.find(document).id  # a wrong id should not wait for the models
        self.own.warmer.warm(found, progress)
        return self.document(found)

    @_public
    def documents(
        self, *, where: Where | None = None, since: Bound | None = None, until: Bound | None = None
    ) -> list[Document]:
        """With `since` or `until`, those that have a passage in that period."""
        return self.own.library.documents(where, Period.of(since, until))

    @_public
    def records(self, where: Where | None = None) -> list[DocumentRecord]:
        """As `documents`, but faster, since it does not look at their state."""
        return self.own.catalog.records(where)

    @_public
    def document(self, document: Id) -> Document:
        return self.own.library.describe(self.own.catalog.find(document))

    @_public
    def text(self, document: Id, version: VersionNumber | None = None) -> str:
        """The text that all offsets refer to, messages included, or else one version's alone."""
        return self.own.library.text(document, version)

    @_public
    def versions(self, document: Id) -> list[Version]:
        """Every text that the document has had, the oldest first."""
        return self.own.library.versions(document)

    @_public
    def windows(self, document: Id) -> WindowMap:
        """Where each window lies, and whether its state is stored."""
        record = self.own.catalog.find(document)
        (index,) = self.own.index_loader.load([record])
        starts, ends = index.spans.T.tolist()
        has_state = self.own.library.have_state(self.own.catalog.record(record.id))
        return WindowMap(starts=starts, ends=ends, has_state=has_state)

    @_public
    def purge(self, document: Id) -> Document:
        """Destroys every version but the current one, their state, and the recorded answers."""
        return self.own.library.purge(document)

    @_public
    def remove(self, document: Id) -> None:
        """Removes every version, the answers and the state that no other document shares."""
        self.own.library.remove(document)

    @_public
    def forget(
        self, *, where: Where | None = None, since: Bound | None = None, until: Bound | None = None
    ) -> Forgotten:
        """Removes the documents that `where` selects.

        With `since` or `until`, removes only their messages of that period, and those documents
        whose text lies wholly in it.
        """
        return self.own.library.forget(where, Period.of(since, until))

    @_public
    def set_metadata(self, document: Id, metadata: MetadataChanges) -> Document:
        """Sets these keys, and removes those that are None. Nothing is indexed again."""
        record = submission.set_metadata(self.own.catalog, document, metadata)
        return self.own.library.describe(record)

    @_public
    def set_expiry(self, document: Id, expires: Expiry | None) -> Document:
        return self.own.library.describe(self.own.catalog.update(document, expires=expires))

    def _submit(
        self,
        name: str | None,
        parsed: Extracted,
        document: str | None,
        origin: str | None,
        attributes: Attributes,
        keep_name: bool = False,
    ) -> Document:
        self.runtime.engine  # noqa: B018 (a model that cannot be used must leave no document behind)
        if document is not None:
            return self.own.library.replace(document, name, parsed, attributes)
        self.create_store()
        return self.own.library.add(name or "untitled", parsed, origin, attributes, keep_name)

    # Messages

    @_public
    def append(self, document: Id, messages: Messages) -> Document:
        """Returns once they are durable and answerable. A known `id` adds nothing."""
        self.own.catalog.record(document)
        return self.own.library.describe(self.own.appender.append(document, messages))

    @_public
    def messages(
        self,
        document: Id,
        *,
        since: Bound | None = None,
        until: Bound | None = None,
        last: PositiveInt | None = None,
    ) -> list[Message]:
        """In the order in which they were appended. `last` gives only so many, from the end."""
        return self.own.library.messages(document, Period.of(since, until), last)

    @_public
    def remove_message(self, document: Id, message: Id) -> None:
        """Also removes its state, and the recorded answers that read the document."""
        self.own.library.remove_message(document, message)

    # The store

    def create_store(self) -> None:
        self.runtime.create_store()

    def write_export(self, file: IO[bytes]) -> list[str]:
        """Gives the ids of the documents of which something is damaged, and left out."""
        self.runtime.remove_expired()
        return archive.write(self.own.catalog, file)

    def import_(self, path: str | Path, progress: Progress = silent) -> list[str]:
        """Adds and indexes the documents of an export. Gives their ids."""
        with archive.opened(Path(path).expanduser()) as export:
            self.create_store()
            self.runtime.remove_expired()
            own = self.own
            imported = importing.import_texts(own.catalog, export)
            for document, entry in imported:
                own.indexer.index(document, progress)
                importing.import_messages(
                    own.catalog, own.appender, document, export.messages(entry)
                )
        return [document for document, _ in imported]

    def check(self, progress: Progress = silent) -> StoreCheck:
        """Verifies every tenant's data, rebuilds what it can, and removes what nothing uses."""
        self.runtime.remove_expired()
        stores = self.runtime.document_store, self.runtime.state_store
        return check_store(*stores, lambda tenant, id_: self.of(tenant).index(id_), progress)

    # Diagnostics. Each takes either a `prompt` or an `answer_id`.

    @_public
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

    @_public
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

    @_public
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

    @_public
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

    @_public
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

    @_public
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

    @_public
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

    @_public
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
