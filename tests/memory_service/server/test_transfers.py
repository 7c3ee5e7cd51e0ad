"""Callers that send or read slowly, against a real server whose app has no model."""

import asyncio
import socket
import threading
import zlib
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from memory_service.server import admission, transfers
from memory_service.server.room import Room
from tests.servers import wait_until

MIB = 1 << 20
LONG_REPLY = 16 * MIB  # more than the sockets' buffers hold


def echoing_app(made):
    app = FastAPI()

    @app.post("/v1/documents")
    @app.post("/v1/documents/long/purge")
    @app.post("/v1/query")
    async def checksum(request: Request):
        return zlib.crc32(await request.body())

    @app.post("/v1/stream")
    async def stream():
        async def pieces():
            for _ in range(LONG_REPLY // MIB):
                yield bytes(MIB)
            made.append("stream")

        return StreamingResponse(pieces())

    @app.get("/v1/text")
    async def text():
        made.append("text")
        return Response(bytes(LONG_REPLY))

    @app.get("/v1/export")
    async def export():
        made.append("export")
        pieces = (bytes(MIB) for _ in range(LONG_REPLY // MIB))
        return StreamingResponse(pieces, headers={"Content-Length": str(LONG_REPLY)})

    @app.post("/v1/documents/long/warm")
    @app.put("/v1/documents/long")
    async def warm(request: Request):
        await request.body()
        await request.receive()  # until the caller leaves

    return app


@pytest.fixture
def server(monkeypatch):
    """It has one place for questions, two for a tenant's uploads, and none to wait in."""
    monkeypatch.setattr(admission, "_ROOM_FOR_UPLOADS", 20 * MIB)
    monkeypatch.setattr(admission, "_ROOM_FOR_REPLIES", 20 * MIB)
    made, queues = [], admission.Queues(1, 0)
    admitted = admission.Admission(echoing_app(made), queues)

    async def app(scope, receive, send):
        tenant = Request(scope).headers.get("tenant", "ada")
        scope["state"]["caller"] = SimpleNamespace(tenant=tenant)
        await admitted(scope, receive, send)

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = listener.getsockname()
        running = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        thread = threading.Thread(target=lambda: asyncio.run(running.serve([listener])))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)

        def begin(line, length=0, sent=0, tenant="ada"):
            """Sends part of a request, and reads nothing."""
            caller = stack.enter_context(socket.create_connection(address, 20))
            headers = f"Host: a\r\nTenant: {tenant}\r\nContent-Length: {length}"
            caller.sendall(f"{line} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + bytes(sent))
            return caller

        http = httpx.Client(base_url=f"http://127.0.0.1:{address[1]}", timeout=5)
        yield SimpleNamespace(begin=begin, http=stack.enter_context(http), made=made, queues=queues)


def status(caller):
    return int(caller.recv(12)[-3:])


def is_whole(caller):
    received = 0
    while received < LONG_REPLY and (piece := caller.recv(MIB)):
        received += len(piece)
    return received >= LONG_REPLY


@pytest.mark.parametrize("path", ["/v1/documents", "/v1/query"])
def test_slow_bodies_hold_no_place_and_are_served_when_whole(server, path):
    slow = [server.begin(f"POST {path}", 2, 1) for _ in range(6)]
    for body in (b"", bytes(range(251)) * 10_000):
        assert server.http.post(path, content=body).json() == zlib.crc32(body)
    for caller in slow:
        caller.sendall(b"!")
        assert status(caller) == 200


def test_a_body_that_stalls_is_given_up(server, monkeypatch):
    monkeypatch.setattr(transfers, "_MOST_SILENT_SECONDS", 0.1)
    assert status(server.begin("POST /v1/documents", 2, 1)) == 408


@pytest.mark.parametrize(("count", "size"), [(2, 8 * MIB), (8, 1)], ids=["long", "many"])
def test_a_tenant_that_fills_the_room_loses_its_own_oldest_body(server, count, size):
    others = server.begin("POST /v1/documents", 2, 1, tenant="bo")
    oldest, *_, newest = [server.begin("POST /v1/documents", size + 1, size) for _ in range(count)]
    assert server.http.post("/v1/documents", content=bytes(4 * MIB)).is_success
    assert status(oldest) == 429
    for caller in (others, newest):
        caller.sendall(b"!")
        assert status(caller) == 200


def test_a_body_in_use_is_never_dropped_and_gives_its_room_back():
    room, dropped = Room(10), []
    with room.share("ada", lambda: dropped.append("whole")) as whole:
        room.resize(whole, 9)
        whole.drop = None
        with room.share("bo", lambda: dropped.append("arriving")) as arriving:
            room.resize(arriving, 2)
    with room.share("bo", lambda: dropped.append("later")) as later:
        room.resize(later, 10)
    assert dropped == ["arriving"]


def test_a_slow_reader_holds_no_place_and_gets_all_of_its_reply(server):
    slow = server.begin("POST /v1/stream")
    wait_until(lambda: server.made and not server.queues.by_name["questions"].depth, 10)
    assert server.http.post("/v1/query").is_success
    assert is_whole(slow)


@pytest.mark.parametrize("line", ["POST /v1/stream", "GET /v1/text", "GET /v1/export"])
def test_unread_replies_are_bounded_at_the_cost_of_the_oldest(server, line):
    callers = []
    for _ in range(6):
        callers.append(server.begin(line))
        callers[-1].recv(1)
        wait_until(lambda: len(server.made) == len(callers), 10)
    assert (is_whole(callers[0]), is_whole(callers[-1])) == (False, True)


def test_a_tenant_that_fills_its_places_and_the_queue_keeps_no_other_out(server):
    for _ in range(2):
        server.begin("PUT /v1/documents/long")
    wait_until(lambda: server.queues.by_name["uploads"].depth == 2, 10)
    assert server.http.post("/v1/documents").status_code == 429
    assert server.http.post("/v1/documents", headers={"Tenant": "bo"}).is_success
    assert server.http.post("/v1/documents/long/purge").is_success


def test_a_body_that_waits_for_its_turn_gives_way_to_another_tenants(server):
    uploads = server.queues.by_name["uploads"]
    uploads._most, callers = 10, []
    for size in (1, 1, 14 * MIB):
        callers.append(server.begin("PUT /v1/documents/long", size, size))
        wait_until(lambda: uploads.depth == len(callers), 10)
    assert server.http.post("/v1/documents", content=b"a", headers={"Tenant": "bo"}).is_success
    assert status(callers[-1]) == 429


def test_each_tenant_has_its_own_place_to_warm(server):
    for tenant in ("ada", "bo"):
        server.begin("POST /v1/documents/long/warm", tenant=tenant)
    wait_until(lambda: server.queues.by_name["warming"].depth == 2, 10)
    assert server.http.post("/v1/documents/long/warm").status_code == 429
