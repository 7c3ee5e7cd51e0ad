"""/v1/search and /v1/query"""

import logging
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from memory_service.api.endpoints import body_of, expose
from memory_service.api.problems import Problem
from memory_service.memory import Memory
from memory_service.replies import Answer, Event

_log = logging.getLogger(__name__)


def _frame(event: BaseModel) -> bytes:
    return format_sse_event(event=type(event).__name__.lower(), data_str=event.model_dump_json())


async def _frames(first: Event, rest: Generator[Event, None, None]) -> AsyncIterator[bytes]:
    with closing(rest):  # a client that leaves stops the decoding
        yield _frame(first)
        try:
            async for event in iterate_in_threadpool(rest):
                yield _frame(event)
        except Exception as error:
            _log.exception("A streamed answer failed.")
            yield _frame(Problem.from_error(error))


def routes(memory: Memory) -> APIRouter:
    router = APIRouter()
    expose(router, "/search", memory.search)
    query_request = body_of(memory.ask_stream, "QueryRequest", stream=(bool, False))

    @router.post(
        "/query", response_model=Answer, responses={200: {"content": {"text/event-stream": {}}}}
    )
    async def query(
        body: query_request,  # type: ignore[valid-type]
        request: Request,
    ) -> Event | EventSourceResponse:
        """Answers a question. With `stream`, sends the events `sources`, `delta` and `answer`."""
        arguments: dict[str, Any] = dict(body)
        stream = arguments.pop("stream")
        events = memory.ask_stream(**arguments)
        # The first event is awaited here, so that an early error gets its own status.
        first = await run_in_threadpool(lambda: next(events))
        if stream:
            return EventSourceResponse(_frames(first, events), headers={"X-Accel-Buffering": "no"})
        with closing(events):
            async for event in iterate_in_threadpool(events):
                if await request.is_disconnected():
                    raise HTTPException(408, "The client left before the answer was done.")
                last = event
        return last

    return router
