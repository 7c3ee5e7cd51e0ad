"""Runs an answer for a request, whole or as server-sent events."""

import logging
from collections.abc import AsyncIterator, Callable, Generator, Iterable
from contextlib import closing

from fastapi import Request
from fastapi.sse import EventSourceResponse
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from memory_service.server.problems import Problem
from state_engine.errors import Cancelled

_log = logging.getLogger(__name__)


async def awaited[E](request: Request, ask: Callable[[], Generator[E]]) -> E:
    """Gives the last event, which is the whole reply."""
    events: list[E] = await run_in_threadpool(
        lambda: list(request.app.state.metrics.observed(ask()))
    )
    return events[-1]


async def streamed[E](
    request: Request,
    ask: Callable[[], Generator[E]],
    frames: Callable[[E | Problem], Iterable[bytes]],
) -> EventSourceResponse:
    """Waits for the first event, so that an early error gets its own status."""
    events: Generator[E] = request.app.state.metrics.observed(await run_in_threadpool(ask))
    first = await run_in_threadpool(lambda: next(events))

    async def body() -> AsyncIterator[bytes]:
        with closing(events):
            yield b"".join(frames(first))
            try:
                async for event in iterate_in_threadpool(events):
                    yield b"".join(frames(event))
            except Cancelled:
                pass
            except Exception as error:
                _log.exception("A streamed answer failed.")
                yield b"".join(frames(Problem.from_error(error)))

    return EventSourceResponse(body(), headers={"X-Accel-Buffering": "no"})
