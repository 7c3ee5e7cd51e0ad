"""Takes in a request's body, and gives out its reply, at the caller's pace."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from anyio import SpooledTemporaryFile
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from memory_service.server.room import Room

_MOST_SILENT_SECONDS = 10
_PIECE_BYTES = 1 << 16
_READ_BYTES = 1 << 20
_LONGEST_REPLIES = 4  # so many always fit the room


class BodyLimits(NamedTuple):
    most_bytes: int
    most_in_memory: int  # a longer body goes to a temporary file
    room: Room

    def check(self, size: int) -> None:
        if size > self.most_bytes:
            raise HTTPException(413, f"This request holds at most {self.most_bytes >> 20} MiB.")


class Body(NamedTuple):
    messages: AsyncIterator[Message]
    dropped: asyncio.Future[None]  # done once another caller needs its room
    keep: Callable[[], None]  # raises if that has happened, and otherwise prevents it


@asynccontextmanager
async def whole_body(receive: Receive, tenant: str, limits: BodyLimits) -> AsyncIterator[Body]:
    """Waits for all of the body."""
    dropped = asyncio.get_running_loop().create_future()

    async def next_message() -> Message:
        arrived = asyncio.ensure_future(receive())
        try:
            await asyncio.wait(
                [arrived, dropped],
                timeout=_MOST_SILENT_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            is_silent = arrived.cancel()
        check_not_dropped()
        if is_silent:
            raise HTTPException(408, "The request's body stopped arriving.")
        if arrived.result()["type"] == "http.disconnect":
            raise ClientDisconnect
        return arrived.result()

    def check_not_dropped() -> None:
        if dropped.done():
            raise HTTPException(429, "Too many bodies are arriving at once. Try again shortly.")

    def keep() -> None:
        check_not_dropped()
        share.drop = None

    async def messages() -> AsyncIterator[Message]:
        for start in range(0, size or 1, _READ_BYTES):
            body, is_last = await file.read(_READ_BYTES), start + _READ_BYTES >= size
            yield {"type": "http.request", "body": body, "more_body": not is_last}

    async with SpooledTemporaryFile[bytes](limits.most_in_memory) as file:
        with limits.room.share(tenant, lambda: dropped.set_result(None)) as share:
            size, has_more = 0, True
            while has_more:
                message = await next_message()
                piece, has_more = message.get("body", b""), message.get("more_body", False)
                limits.check(size := size + len(piece))
                # A short body counts for more than its size, which bounds how many there are.
                limits.room.resize(share, max(size, limits.most_bytes // 64))
                await file.write(piece)
            await file.seek(0)
            yield Body(messages(), dropped, keep)


@asynccontextmanager
async def paced(send: Send, tenant: str, room: Room, *, runs_ahead: bool) -> AsyncIterator[Send]:
    """Gives a `send` whose unread bytes count against the room. The exit waits for the reader.

    With `runs_ahead`, that `send` never waits. A reply that is dropped ends unfinished.
    """
    unsent, unread, promised = asyncio.Queue[Message](), 0, 0

    def count(more: int) -> None:
        nonlocal unread
        unread += more
        # A file is kept whole until its end is read, and may be larger than the room.
        room.resize(share, min(max(unread, promised), room.most_bytes // _LONGEST_REPLIES))

    async def forward() -> None:
        try:
            with suppress(asyncio.QueueShutDown):
                while message := await unsent.get():
                    try:
                        await _send_in_pieces(send, message)
                    finally:
                        unsent.task_done()
                    count(-len(message.get("body", b"")))
        finally:
            unsent.shutdown(immediate=True)

    def drop() -> None:
        unsent.shutdown(immediate=True)
        forwarding.cancel()

    async def put(message: Message) -> None:
        nonlocal promised
        if message["type"] == "http.response.start":
            promised = int(Headers(raw=message["headers"]).get("content-length", 0))
        with suppress(asyncio.QueueShutDown):
            unsent.put_nowait(message)
            count(len(message.get("body", b"")))
            if not runs_ahead:
                await unsent.join()

    with room.share(tenant, drop) as share:
        forwarding = asyncio.create_task(forward())
        try:
            yield put
            unsent.shutdown()
            await asyncio.wait([forwarding])
            if not forwarding.cancelled():
                forwarding.result()
        finally:
            forwarding.cancel()


async def _send_in_pieces(send: Send, message: Message) -> None:
    """The server takes a message of any size at once, and would keep it until it is read."""
    body = message.get("body", b"")
    for start in range(0, len(body) or 1, _PIECE_BYTES):
        end = start + _PIECE_BYTES
        has_more = end < len(body) or message.get("more_body", False)
        await send({**message, "body": body[start:end], "more_body": has_more} if body else message)
