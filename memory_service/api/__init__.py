"""The HTTP API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from memory_service.api import diagnostics, documents, questions
from memory_service.api.access import MOST_REQUEST_BYTES, AccessControl
from memory_service.api.problems import PROBLEM_RESPONSES, handle_errors
from memory_service.background import Background
from memory_service.memory import Memory


def create_app(memory: Memory, api_key: str | None = None, *, use_workers: bool = False) -> FastAPI:
    """Without a key, the app answers only requests that are addressed to this machine."""
    background = Background(memory)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if not use_workers:
            background.start()
        yield
        await run_in_threadpool(background.stop)

    app = FastAPI(
        title="memory-service",
        version=version("memory-service"),
        lifespan=lifespan,
        responses=PROBLEM_RESPONSES,
        redoc_url=None,
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MOST_REQUEST_BYTES)
    app.add_middleware(AccessControl, api_key=api_key)
    handle_errors(app)
    app.include_router(documents.routes(memory, background), prefix="/v1")
    app.include_router(questions.routes(memory), prefix="/v1")
    app.include_router(diagnostics.routes(memory), prefix="/v1")

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        """The stores can be reached."""
        # Not on the threads that questions wait on: a busy server is still ready.
        await asyncio.to_thread(memory.parts.catalog.store.decision, "")
        await asyncio.to_thread(memory.parts.state_store.usage)
        return {"status": "ok"}

    return app
