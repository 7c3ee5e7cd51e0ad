"""The one place that builds the objects and connects them.

Each is built on first use, and imported only then, so a command that runs no model never waits for
torch.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from indexer.errors import NotFound
from indexer.progress import Progress
from indexer.retrieval.index_cache import IndexCache
from indexer.storage.catalog import Catalog
from indexer.storage.cleanup import remove_expired
from indexer.storage.measurements import MeasureOnce, measure_once
from indexer.storage.migration import migrate
from indexer.storage.stores import open_documents, open_states
from indexer.storage.stores.base import DocumentStore, StateStore
from memory_service.documents.library import Library
from memory_service.jobs.document_jobs import Jobs
from memory_service.settings import Settings, check_tenant, parse_size

if TYPE_CHECKING:
    from indexer.ingest.appending import Appender
    from indexer.ingest.index_loader import IndexLoader
    from indexer.ingest.indexing import Indexer
    from indexer.ingest.warming import Warmer
    from indexer.retrieval.retriever import Retriever
    from indexer.storage.state_cache import StateCache
    from memory_service.answering.pipeline import Pipeline
    from memory_service.answering.plain_chat import PlainChat
    from memory_service.answering.router import Router
    from memory_service.backends.local import LocalBackend
    from memory_service.backends.protocol import Backend
    from memory_service.backends.vllm_client import VllmClient
    from memory_service.diagnostics.runner import Diagnostics
    from memory_service.replies import ReadMode
    from state_engine.engine import Engine
    from state_engine.scheduler import Scheduler


class _built_once[T]:
    """A cached property that is built once, however many threads ask for it."""

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build

    def __get__(self, owner: Runtime | TenantRuntime, _: object) -> T:
        with owner.lock:
            if self._build.__name__ not in vars(owner):
                vars(owner)[self._build.__name__] = self._build(owner)
        built: T = vars(owner)[self._build.__name__]
        return built


class Runtime:
    """What all tenants share."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock = settings, threading.RLock()
        self.index_cache = IndexCache(parse_size(settings.index_memory))
        self._tenants: dict[str, TenantRuntime] = {}
        self._may_create = False

    def of(self, tenant: str) -> TenantRuntime:
        with self.lock:
            if tenant not in self._tenants:
                self._tenants[tenant] = TenantRuntime(self, check_tenant(tenant))
            return self._tenants[tenant]

    def create_store(self) -> None:
        """Until this is called, a store that does not exist is an error."""
        self._may_create = True
        self.state_store  # noqa: B018 (a store that cannot be used is reported at once)

    def remove_expired(self) -> None:
        with suppress(NotFound):  # there is no store yet
            self.index_cache.drop(remove_expired(self.document_store, lambda: self.state_store))

    def check_reachable(self) -> None:
        self.document_store.decision("")
        self.state_store.usage()
        if self.settings.vllm_url:
            self.vllm_client.ping()

    def close(self) -> None:
        for name in ("scheduler", "routing_scheduler", "document_store", "state_store"):
            if name in vars(self):
                getattr(self, name).close()

    def new_jobs(self) -> Jobs:
        def index(tenant: str, document: str, progress: Progress) -> None:
            self.of(tenant).indexer.index(document, progress)

        def warm(tenant: str, document: str, progress: Progress) -> None:
            if self.of(tenant).pipeline.read_mode == "state":
                self.of(tenant).warmer.warm(document, progress)

        return Jobs(self.document_store, self.state_store, index, warm, self.remove_expired)

    @_built_once
    def document_store(self) -> DocumentStore:
        location, durable = str(self.settings.store), self.settings.durable_store
        store = open_documents(location, create=self._may_create, durable=durable)
        migrate(store)
        return store

    @_built_once
    def state_store(self) -> StateStore:
        self.document_store  # noqa: B018 (a missing store must not get a folder for state)
        return open_states(self.settings.state_location, self.settings.state_budget_bytes)

    @_built_once
    def measure_once(self) -> MeasureOnce:
        return partial(measure_once, self.document_store)

    @_built_once
    def engine(self) -> Engine:
        from memory_service.answering.prompts import WORDING
        from state_engine.checkpoint import Checkpoint
        from state_engine.engine import Engine
        from state_engine.hardware import Hardware, tune_memory

        tune_memory()
        settings = self.settings
        hardware = Hardware.choose(settings.device, settings.precision)
        checkpoint = Checkpoint(str(settings.model), settings.revision)
        return Engine(checkpoint, hardware, settings.codec, WORDING)

    @_built_once
    def scheduler(self) -> Scheduler:
        from state_engine.scheduler import Scheduler

        return Scheduler(self.engine.answers_that_fit)

    @_built_once
    def routing_scheduler(self) -> Scheduler:
        """With vLLM, the language model here serves diagnostics, which routing need not await."""
        from state_engine.scheduler import Scheduler

        return Scheduler() if self.settings.vllm_url else self.scheduler

    @_built_once
    def retriever(self) -> Retriever:
        from indexer.retrieval.calibration import CalibratedReranker
        from indexer.retrieval.encoders import Embedder, Reranker
        from indexer.retrieval.retriever import Retriever

        settings, hardware = self.settings, self.engine.hardware
        english, multilingual = (
            CalibratedReranker(Reranker(name, hardware), self.measure_once)
            for name in (settings.reranker, settings.multilingual_reranker)
        )
        return Retriever(Embedder(settings.embedder, hardware), english, multilingual)

    @_built_once
    def vllm_client(self) -> VllmClient:
        from memory_service.backends.vllm_client import VllmClient

        return VllmClient(str(self.settings.vllm_url), self.engine)


class TenantRuntime:
    """What is one tenant's own."""

    def __init__(self, shared: Runtime, name: str) -> None:
        self.name, self.lock, self._shared = name, shared.lock, shared

    @_built_once
    def catalog(self) -> Catalog:
        return Catalog(self._shared.document_store, self.name)

    @_built_once
    def library(self) -> Library:
        shared = self._shared
        return Library(
            self.catalog,
            shared.index_cache,
            lambda: shared.state_store,
            lambda: shared.engine.state_kind,
            lambda: self.appender,
        )

    @_built_once
    def indexer(self) -> Indexer:
        from indexer.ingest.indexing import Indexer

        shared = self._shared
        return Indexer(
            self.catalog,
            shared.routing_scheduler,
            shared.engine.tokenizer,
            shared.retriever.embedder,
            shared.settings.window_tokens,
        )

    @_built_once
    def appender(self) -> Appender:
        from indexer.ingest.appending import Appender

        return Appender(self.indexer)

    @_built_once
    def index_loader(self) -> IndexLoader:
        from indexer.ingest.index_loader import IndexLoader

        return IndexLoader(self.indexer, self._shared.index_cache, self._shared.routing_scheduler)

    @_built_once
    def states(self) -> StateCache:
        from indexer.storage.state_cache import StateCache

        return StateCache(self._shared.engine, self._shared.state_store, self.name)

    @_built_once
    def warmer(self) -> Warmer:
        from indexer.ingest.warming import Warmer

        scheduler = self._shared.routing_scheduler
        return Warmer(self.catalog, self.index_loader, self.states, self.backend, scheduler)

    @_built_once
    def local_backend(self) -> LocalBackend:
        from memory_service.backends.local import LocalBackend

        return LocalBackend(self._shared.engine, self.states, self._shared.scheduler)

    @_built_once
    def backend(self) -> Backend:
        if not (shared := self._shared).settings.vllm_url:
            return self.local_backend
        from memory_service.backends.vllm import VllmBackend

        return VllmBackend(shared.vllm_client, shared.engine, self.states, shared.routing_scheduler)

    @_built_once
    def router(self) -> Router:
        from memory_service.answering.router import Router
        from memory_service.answering.state_routing import StateRouting

        shared = self._shared
        by_state = StateRouting(shared.engine, self.states, shared.measure_once)
        stage = by_state.score if shared.settings.state_routing else None
        return Router(shared.retriever, shared.routing_scheduler, stage)

    @_built_once
    def pipeline(self) -> Pipeline:
        from memory_service.backends.read_mode import choose_read_mode

        shared = self._shared
        measured = self.backend, shared.engine, self.states, shared.measure_once
        choose = partial(choose_read_mode, shared.settings.read_mode, *measured)
        return self._pipeline(self.backend, choose)

    @_built_once
    def steering_pipeline(self) -> Pipeline:
        """vLLM has no way to steer."""
        if self.backend is self.local_backend:
            return self.pipeline
        return self._pipeline(self.local_backend, lambda: self.pipeline.read_mode)

    @_built_once
    def plain_chat(self) -> PlainChat:
        from memory_service.answering.plain_chat import reply_to

        return partial(reply_to, self._shared.engine, self.backend)

    @_built_once
    def diagnostics(self) -> Diagnostics:
        from memory_service.diagnostics.runner import Diagnostics
        from memory_service.diagnostics.subjects import Subjects

        shared, catalog = self._shared, self.catalog
        subjects = Subjects(catalog, shared.engine, self.states)
        return Diagnostics(shared.engine, subjects, shared.scheduler, shared.measure_once)

    def _pipeline(self, backend: Backend, choose_read_mode: Callable[[], ReadMode]) -> Pipeline:
        from memory_service.answering.pipeline import Pipeline
        from memory_service.answering.planner import Planner
        from memory_service.answering.scope import Scope
        from memory_service.answering.verifier import Verifier

        shared, engine = self._shared, self._shared.engine
        return Pipeline(
            engine,
            backend,
            Planner(engine.prompt, backend),
            self.router,
            Verifier(engine, backend, shared.measure_once),
            partial(Scope, self.catalog, shared.state_store, self.index_loader),
            choose_read_mode,
        )
