"""Wires the parts together. Each is built on first use, so a command pays only for its own."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from indexer.catalog import Catalog
from indexer.compute import Compute
from indexer.stores import open_documents, open_states
from memory_service.settings import Settings

if TYPE_CHECKING:
    from indexer.indexing import Indexer
    from indexer.routing import Router
    from indexer.states import States
    from memory_service.pipeline import Pipeline
    from memory_service.reader import LocalReader
    from state_engine.engine import Engine

T = TypeVar("T")


def _part(build: Callable[["Parts"], T]) -> "cached_property[T]":
    """A cached property that is built once, however many threads ask at the same time."""

    def build_once(parts: "Parts") -> Any:
        with parts.lock:
            if build.__name__ not in vars(parts):
                vars(parts)[build.__name__] = build(parts)
            return vars(parts)[build.__name__]

    return cached_property(build_once)


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        budget = settings.state_budget_bytes
        self.catalog = Catalog(open_documents(str(settings.store)))
        self.state_store = open_states(str(settings.store), budget)
        self.compute = Compute()

    @_part
    def engine(self) -> "Engine":
        from state_engine.checkpoint import Checkpoint
        from state_engine.engine import Engine
        from state_engine.hardware import Hardware

        hardware = Hardware.choose(self.settings.device, self.settings.precision)
        return Engine(Checkpoint(str(self.settings.model)), hardware, self.settings.codec)

    @_part
    def router(self) -> "Router":
        from indexer.encoders import Embedder, Reranker
        from indexer.routing import Router

        return Router(Embedder(self.engine.hardware), Reranker(self.engine.hardware))

    @_part
    def indexer(self) -> "Indexer":
        from indexer.indexing import Indexer

        tokenizer, embedder = self.engine.tokenizer, self.router.embedder
        return Indexer(self.catalog, self.compute, tokenizer, embedder, self.settings.window_tokens)

    @_part
    def states(self) -> "States":
        from indexer.states import States

        return States(self.engine, self.state_store)

    @_part
    def reader(self) -> "LocalReader":
        from memory_service.reader import LocalReader

        return LocalReader(self.engine, self.states, self.compute)

    @_part
    def pipeline(self) -> "Pipeline":
        from memory_service.pipeline import Pipeline

        return Pipeline(
            self.catalog, self.compute, self.engine, self.indexer, self.router, self.reader
        )

    def close(self) -> None:
        self.compute.close()
        self.catalog.store.close()
        self.state_store.close()
