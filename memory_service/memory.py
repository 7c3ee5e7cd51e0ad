"""The facade that every front calls."""

import copy
from collections.abc import Generator
from typing import Any, Self

from interp.signal import parse_signals
from memory_service.arguments import (
    Confidence,
    Documents,
    History,
    Id,
    Instructions,
    MaxTokens,
    Question,
    SignalDigits,
    WindowCount,
    check_fingerprint,
    checked,
)
from memory_service.base import Shortcuts, whole_answer
from memory_service.diagnostics.facade import Diagnostics
from memory_service.documents.library import Library
from memory_service.documents.store_check import Maintenance
from memory_service.records import Steering
from memory_service.replies import Event, Kind, SearchResult
from memory_service.runtime import Parts
from memory_service.settings import DEFAULT_MAX_TOKENS, DEFAULT_MIN_CONFIDENCE, Settings
from state_engine.errors import InvalidInput


class Memory(Library, Maintenance, Diagnostics, Shortcuts):
    """Takes the fields of `Settings` as keywords. Safe to share between threads.

    With `create=False`, a store that does not exist is created only by adding a document.
    """

    def __init__(self, *, create: bool = True, **settings: Any) -> None:
        self.parts = Parts(Settings(**settings))
        if create:
            self.parts.create_store()

    def close(self) -> None:
        self.parts.close()

    def of(self, tenant: str) -> Self:
        """Another tenant's documents, on the same models and stores."""
        other = copy.copy(self)
        other.parts = self.parts.of(tenant)
        return other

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
        steer = None
        if signals is not None:
            parse_signals(signals)
            check_fingerprint(self.parts.engine.checkpoint, model)
            steer = Steering(signals=signals, layer=self.parts.signal_layer(layer))
        elif layer is not None or model is not None:
            raise InvalidInput("'layer' and 'model' describe signals, and none were given.")
        return self.parts.pipeline.answer(
            question,
            documents,
            max_tokens,
            history=history,
            kind=kind,
            instructions=instructions,
            min_confidence=min_confidence,
            windows=windows,
            steer=steer,
        )

    ask = whole_answer(ask_stream)
