"""Wires the parts together. Each is built on first use, so a command pays only for its own."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from indexer.compute import Batcher, Compute
from indexer.storage.catalog import Catalog
from indexer.storage.migration import migrate
from indexer.storage.stores import open_documents, open_states
from indexer.storage.stores.base import DocumentStore, StateStore
from memory_service.settings import Settings, check_tenant, parse_size

if TYPE_CHECKING:
    from indexer.ingest.index_loader import LoadedIndexes
    from indexer.ingest.indexing import Indexer
    from indexer.retrieval.retriever import Router
    from indexer.storage.state_cache import States
    from memory_service.answering.pipeline import Pipeline
    from memory_service.backends.local import LocalReader, Reader, Step
    from memory_service.backends.vllm_client import VllmServer
    from state_engine.engine import Engine


class _own[T]:
    """A cached property that is built once for each tenant, however many threads ask for it."""

    def __init__(self, build: Callable[[Parts], T]) -> None:
        self._build = build

    def __get__(self, parts: Parts, _: object) -> T:
        with parts.lock:
            if self._build.__name__ not in vars(parts):
                vars(parts)[self._build.__name__] = self._build(parts)
        built: T = vars(parts)[self._build.__name__]
        return built


class _shared[T](_own[T]):
    """Built once for all tenants."""

    def __get__(self, parts: Parts, _: object) -> T:
        built = vars(parts)[self._build.__name__] = super().__get__(parts.root, None)
        return built


class Parts:
    def __init__(self, settings: Settings, root: Parts | None = None, tenant: str = "") -> None:
        self.settings, self.tenant = settings, tenant or settings.tenant
        self.root: Parts = root or self
        self.lock: threading.RLock = root.lock if root else threading.RLock()
        self._tenants = {self.tenant: self}
        self._may_create = False

    def create_store(self) -> None:
        """Until this is called, a store that does not exist is an error."""
        self.root._may_create = True
        self.state_store  # noqa: B018 (a store that cannot be used is reported at once)

    def of(self, tenant: str) -> Parts:
        with self.lock:
            if tenant not in self.root._tenants:
                self.root._tenants[tenant] = Parts(self.settings, self.root, check_tenant(tenant))
            return self.root._tenants[tenant]

    @_shared
    def document_store(self) -> DocumentStore:
        location, durable = str(self.settings.store), self.settings.durable_store
        store = open_documents(location, create=self._may_create, durable=durable)
        migrate(store)
        return store

    @_shared
    def state_store(self) -> StateStore:
        self.document_store  # noqa: B018 (a missing store must not get a folder for state)
        return open_states(self.settings.state_location, self.settings.state_budget_bytes)

    @_shared
    def compute(self) -> Compute:
        return Compute()

    @_shared
    def routing(self) -> Compute:
        # With vLLM, only diagnostics run the language model here, and questions need not wait.
        return Compute() if self.settings.vllm_url else self.compute

    @_shared
    def engine(self) -> Engine:
        from memory_service.answering.prompts import TASKS
        from state_engine.engine import Engine
        from state_engine.hardware import Hardware, tune_memory
        from state_engine.model.checkpoint import Checkpoint

        tune_memory()
        hardware = Hardware.choose(self.settings.device, self.settings.precision)
        return Engine(
            Checkpoint(str(self.settings.model), self.settings.revision),
            hardware,
            self.settings.codec,
            TASKS["fact"].chats,
        )

    @_shared
    def decode_step(self) -> Step:
        from state_engine.model.decoding import Decoding, Token, advance

        def serve(waiting: Sequence[Decoding]) -> list[list[Token]]:
            return advance(self.engine.model, waiting)

        return Batcher(self.compute, serve)

    @_shared
    def long_reading(self) -> threading.Lock:
        """Held while many windows are in this process's memory."""
        return threading.Lock()

    @_shared
    def router(self) -> Router:
        from indexer.retrieval.calibration import Judge
        from indexer.retrieval.encoders import Embedder, Reranker
        from indexer.retrieval.retriever import Router

        settings, hardware = self.settings, self.engine.hardware
        return Router(
            Embedder(settings.embedder, hardware),
            Judge(Reranker(settings.reranker, hardware), self.catalog.decide),
            Judge(Reranker(settings.multilingual_reranker, hardware), self.catalog.decide),
        )

    @_shared
    def loaded(self) -> LoadedIndexes:
        from indexer.ingest.index_loader import LoadedIndexes

        return LoadedIndexes(self.routing, parse_size(self.settings.index_memory))

    @_shared
    def vllm(self) -> VllmServer:
        from memory_service.backends.vllm_client import VllmServer

        return VllmServer(str(self.settings.vllm_url), self.engine)

    @_own
    def catalog(self) -> Catalog:
        return Catalog(self.document_store, self.tenant)

    @_own
    def indexer(self) -> Indexer:
        from indexer.ingest.indexing import Indexer

        tokenizer, embedder = self.engine.tokenizer, self.router.embedder
        return Indexer(self.catalog, self.routing, tokenizer, embedder, self.settings.window_tokens)

    @_own
    def states(self) -> States:
        from indexer.storage.state_cache import States

        return States(self.engine, self.state_store, self.tenant)

    @_own
    def local_reader(self) -> LocalReader:
        from memory_service.backends.local import LocalReader

        return LocalReader(self.engine, self.states, self.compute, self.decode_step)

    @_own
    def reader(self) -> Reader:
        if not self.settings.vllm_url:
            return self.local_reader
        from memory_service.backends.vllm import VllmReader

        return VllmReader(self.vllm, self.engine, self.states, self.routing)

    @_own
    def pipeline(self) -> Pipeline:
        from memory_service.answering.pipeline import Pipeline

        return Pipeline(self)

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
        for store in ("document_store", "state_store"):
            if store in vars(self.root):
                getattr(self, store).close()
