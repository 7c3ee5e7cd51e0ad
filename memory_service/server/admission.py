"""Bounds the work that requests can start: how large they are, how many run and how many wait.

A request holds a place only while it depends on the server alone: from when its body is whole
until its reply is made. So a caller that sends or reads slowly keeps nobody waiting.
"""

import asyncio
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_service.documents.files import MOST_FILE_BYTES
from memory_service.server.problems import Problem
from memory_service.server.room import Room
from memory_service.server.transfers import Body, BodyLimits, paced, whole_body
from state_engine.cancellation import caller_left

_MOST_BODY_BYTES = 4 << 20  # of any request but an upload
_FORM_BYTES = 1 << 16
_ROOM_FOR_UPLOADS, _ROOM_FOR_BODIES, _ROOM_FOR_REPLIES = 2 << 30, 256 << 20, 512 << 20
_UPLOAD = re.compile("^/v1/documents(?:/[^/]*+)?")
_WARM = re.compile("(?s)^/v1/documents/.*/warm")
_APPEND = re.compile("^/v1/documents/[^/]*+/messages")


class Queue:
    """No tenant can keep another out, or have more than its share of the places in line."""

    def __init__(
        self, running: int, running_of_a_tenant: int, waiting: int, bodies: BodyLimits
    ) -> None:
        self.bodies, self._most = bodies, running_of_a_tenant + waiting
        self._turns = asyncio.Semaphore(running)
        self._turns_of = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(running_of_a_tenant)
        )
        self._depths = Counter[str]()

    @property
    def depth(self) -> int:
        return self._depths.total()

    def check_has_place(self, tenant: str) -> None:
        if self.depth >= self._most and self._depths[tenant]:
            raise HTTPException(429, "The server's queue is full. Try again shortly.")

    @contextmanager
    def place(self, tenant: str) -> Iterator[None]:
        self.check_has_place(tenant)
        self._depths[tenant] += 1
        try:
            yield
        finally:
            self._depths[tenant] -= 1

    @contextmanager
    def turn(self, tenant: str) -> Iterator[asyncio.Future[None]]:
        """Gives what is done once the turn has come."""
        held = ExitStack()

        async def take() -> None:
            for turns in (self._turns_of[tenant], self._turns):
                await turns.acquire()
                held.callback(turns.release)

        with held:
            held.callback((taking := asyncio.ensure_future(take())).cancel)
            yield taking


class Queues:
    def __init__(self, questions_at_once: int, most_waiting: int) -> None:
        # Only uploads use the disk: questions are answered when it is full.
        uploads = BodyLimits(MOST_FILE_BYTES + _FORM_BYTES, _FORM_BYTES, Room(_ROOM_FOR_UPLOADS))
        others = BodyLimits(_MOST_BODY_BYTES, _MOST_BODY_BYTES, Room(_ROOM_FOR_BODIES))
        self.by_name = {
            "questions": Queue(questions_at_once, questions_at_once, most_waiting, others),
            "uploads": Queue(3, 2, most_waiting, uploads),  # a file can take minutes to read
            "appends": Queue(8, 4, most_waiting, others),  # they need not wait for answers
            "warming": Queue(8, 1, 0, others),  # it can take hours
            "exports": Queue(2, 1, 0, others),
        }

    def of(self, scope: Scope) -> Queue | None:
        method, path = scope["method"], scope["path"]
        if (method, path) == ("GET", "/v1/export"):
            return self.by_name["exports"]
        if method not in ("POST", "PUT", "PATCH"):
            return None
        if method == "PATCH" or _APPEND.fullmatch(path):
            return self.by_name["appends"]
        if _WARM.fullmatch(path):
            return self.by_name["warming"]
        return self.by_name["uploads" if _UPLOAD.fullmatch(path) else "questions"]


class Admission:
    def __init__(self, app: ASGIApp, queues: Queues) -> None:
        self._app, self._queues, self._replies = app, queues, Room(_ROOM_FOR_REPLIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        caller, queue = scope.get("state", {}).get("caller"), self._queues.of(scope)
        tenant = caller.tenant if caller else ""
        runs_ahead = scope["method"] != "GET"
        async with paced(send, tenant, self._replies, runs_ahead=runs_ahead) as reply:
            if queue is None:
                await self._app(scope, receive, reply)
                return
            request = Request(scope, receive)
            try:
                queue.bodies.check(int(request.headers.get("content-length", 0)))
                queue.check_has_place(tenant)  # before the body is sent for nothing
                with suppress(ClientDisconnect):
                    async with whole_body(receive, tenant, queue.bodies) as body:
                        await self._in_turn(queue, tenant, request, body, reply)
            except (HTTPException, OSError) as error:
                await Problem.from_error(error).response(request)(scope, receive, reply)

    async def _in_turn(
        self, queue: Queue, tenant: str, request: Request, body: Body, send: Send
    ) -> None:
        """A caller that leaves gives up its place, or stops its work at the model's next pass."""

        async def receive() -> Message:
            return await anext(body.messages, None) or await asyncio.shield(disconnect)

        async def reply(message: Message) -> None:
            if request.method == "GET":  # an export is whole before its first byte is sent
                place.close()
            await send(message)

        with ExitStack() as place:
            place.enter_context(queue.place(tenant))
            turn, left = place.enter_context(queue.turn(tenant)), threading.Event()
            disconnect, token = asyncio.ensure_future(request.receive()), caller_left.set(left)
            disconnect.add_done_callback(lambda _: left.set())
            try:
                waited: list[asyncio.Future[Any]] = [turn, disconnect, body.dropped]
                await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
                body.keep()
                if not disconnect.done():
                    await self._app(request.scope, receive, reply)
            finally:
                caller_left.reset(token)
                disconnect.cancel()
