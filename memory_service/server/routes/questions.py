"""/v1/search and /v1/query"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel

from memory_service.memory import Memory
from memory_service.replies import Answer, Event
from memory_service.server.access import OwnMemory, may_steer
from memory_service.server.routes.endpoints import body_of, expose
from memory_service.server.routes.streaming import awaited, streamed

router = APIRouter(prefix="/v1")
expose(router, Memory.search)
_QueryRequest = body_of(Memory.ask_stream, "QueryRequest", stream=(bool, False))


def _frames(event: BaseModel) -> Iterator[bytes]:
    yield format_sse_event(event=type(event).__name__.lower(), data_str=event.model_dump_json())


@router.post(
    "/query", response_model=Answer, responses={200: {"content": {"text/event-stream": {}}}}
)
async def query(
    body: _QueryRequest,  # type: ignore[valid-type]
    request: Request,
    memory: OwnMemory,
) -> Event | EventSourceResponse:
    """Answers a question. With `stream`, sends the events `sources`, `delta` and `answer`."""
    arguments: dict[str, Any] = dict(body)
    if arguments["signals"] is not None:
        await may_steer(request)
    stream = arguments.pop("stream")
    ask = partial(memory.ask_stream, **arguments)
    if stream:
        return await streamed(request, ask, _frames)
    return await awaited(request, ask)
