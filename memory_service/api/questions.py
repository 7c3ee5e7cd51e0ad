"""/v1/search and /v1/query"""

import logging
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from typing import Any

from fastapi import APIRouter
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel
from starlette.concurrency import iterate_in_threadpool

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
    def query(body: query_request) -> Answer | EventSourceResponse:  # type: ignore[valid-type]
        """Answers a question. With `stream`, sends the events `sources`, `delta` and `answer`."""
        arguments: dict[str, Any] = dict(body)
        if not arguments.pop("stream"):
            return memory.ask(**arguments)
        events = memory.ask_stream(**arguments)
        # The first event is awaited here, so that an early error gets its own status.
        frames = _frames(next(events), events)
        return EventSourceResponse(frames, headers={"X-Accel-Buffering": "no"})

    return router
