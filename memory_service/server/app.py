"""Puts the routes and the middleware together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool

from memory_service.errors import Forbidden
from memory_service.jobs.background import Background
from memory_service.memory import Memory
from memory_service.server.access import AccessControl
from memory_service.server.admission import Admission, Queues
from memory_service.server.keys import Keys
from memory_service.server.monitoring import Metrics, RequestLog
from memory_service.server.problems import PROBLEM_RESPONSES, handle_errors
from memory_service.server.routes import diagnostics, documents, messages, openai, page, questions
from memory_service.settings import DEFAULT_MAX_QUEUE
from state_engine.scheduler import ANSWERS_AT_ONCE

_AT_ONCE_WITH_VLLM = 64


def create_app(
    memory: Memory,
    keys: Keys | None = None,
    *,
    use_workers: bool = False,
    max_queue: int = DEFAULT_MAX_QUEUE,
) -> FastAPI:
    """Without keys, the app answers only requests that are addressed to this machine."""
    runtime, tenant = memory.runtime, memory.tenant()
    background = Background(runtime.new_jobs())
    at_once = _AT_ONCE_WITH_VLLM if runtime.settings.vllm_url else ANSWERS_AT_ONCE
    queues = Queues(at_once, max_queue)
    metrics = Metrics(runtime.state_store, queues)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens += at_once
        if not use_workers:
            background.start()
        yield
        await run_in_threadpool(background.stop)

    app = FastAPI(
        title="memory-service",
        version=version("memory-service"),
        lifespan=lifespan,
        responses=PROBLEM_RESPONSES,
        docs_url=None,  # these two would run another site's scripts beside private documents
        redoc_url=None,
    )
    app.state.memory, app.state.background, app.state.metrics = memory, background, metrics
    app.add_middleware(Admission, queues=queues)
    app.add_middleware(AccessControl, keys=keys or Keys(tenant), tenant=tenant)
    app.add_middleware(RequestLog, metrics=metrics)
    handle_errors(app)
    for module in (messages, documents, questions, diagnostics, openai, page):
        app.include_router(module.router)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        """The stores can be reached, and so can vLLM if it is used."""
        # Not on the threads that questions wait on: a busy server is still ready.
        await asyncio.to_thread(runtime.check_reachable)
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def prometheus(request: Request) -> Response:
        if not request.state.caller.metrics:
            raise Forbidden("Metrics cover every tenant. The key needs `metrics = true`.")
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app
