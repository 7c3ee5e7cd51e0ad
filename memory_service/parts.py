"""Wires the parts together. Each is built on first use, so a command pays only for its own."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from indexer.catalog import Catalog
from indexer.compute import Compute
from indexer.stores import open_documents, open_states
from memory_service.settings import Settings, parse_size

if TYPE_CHECKING:
    from indexer.indexing import Indexer
    from indexer.routing import Router
    from indexer.states import States
    from memory_service.pipeline import Pipeline
    from memory_service.reader import LocalReader, Reader
    from state_engine.engine import Engine

T = TypeVar("T")


class _part(Generic[T]):
    """A cached property that is built once, however many threads ask for it."""

    def __init__(self, build: Callable[["Parts"], T]) -> None:
        self._build = build

    def __get__(self, parts: "Parts", _: object) -> T:
        with parts.lock:
            if self._build.__name__ not in vars(parts):
                vars(parts)[self._build.__name__] = self._build(parts)
        built: T = vars(parts)[self._build.__name__]
        return built


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        budget = settings.state_budget_bytes
        self.catalog = Catalog(open_documents(str(settings.store)))
        self.state_store = open_states(settings.state_location, budget)
        self.compute = Compute()
        # With vLLM, only diagnostics run the language model here, and questions need not wait.
        self.routing = Compute() if settings.vllm_url else self.compute

    @_part
    def engine(self) -> "Engine":
        from state_engine.checkpoint import Checkpoint
        from state_engine.engine import Engine
        from state_engine.hardware import Hardware

        hardware = Hardware.choose(self.settings.device, self.settings.precision)
        return Engine(
            Checkpoint(str(self.settings.model), self.settings.revision),
            hardware,
            self.settings.codec,
        )

    @_part
    def router(self) -> "Router":
        from indexer.encoders import Embedder, Reranker
        from indexer.routing import Router

        return Router(Embedder(self.engine.hardware), Reranker(self.engine.hardware))

    @_part
    def indexer(self) -> "Indexer":
        from indexer.indexing import Indexer

        tokenizer, embedder = self.engine.tokenizer, self.router.embedder
        return Indexer(
            self.catalog,
            self.routing,
            tokenizer,
            embedder,
            self.settings.window_tokens,
            parse_size(self.settings.index_memory),
        )

    @_part
    def states(self) -> "States":
        from indexer.states import States

        return States(self.engine, self.state_store)

    @_part
    def local_reader(self) -> "LocalReader":
        from memory_service.reader import LocalReader

        return LocalReader(self.engine, self.states, self.compute)

    @_part
    def reader(self) -> "Reader":
        if not self.settings.vllm_url:
            return self.local_reader
        from memory_service.vllm.reader import VllmReader

        return VllmReader(self.settings.vllm_url, self.engine, self.states, self.routing)

    @_part
    def pipeline(self) -> "Pipeline":
        from memory_service.pipeline import Pipeline

        return Pipeline(
            self.catalog,
            self.routing,
            self.engine,
            self.indexer,
            self.router,
            self.reader,
            self.local_reader,
            self.settings.read_mode,
        )

    def signal_layer(self, chosen: int | None = None) -> int:
        """The default is measured once for each model."""
        from interp.calibration import measure_signal_layer
        from interp.context import check_range

        if chosen is not None:
            check_range("layer", chosen, self.engine.config.num_hidden_layers)
            return chosen
        name = f"signal layer of {self.engine.checkpoint.fingerprint}"
        return int(
            self.catalog.decide(
                name, lambda: str(self.compute.run(lambda: measure_signal_layer(self.engine)))
            )
        )

    def close(self) -> None:
        self.compute.close()
        self.routing.close()
        self.catalog.store.close()
        self.state_store.close()
