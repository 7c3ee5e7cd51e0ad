"""Who may call: the holder of a key or, where there are none, programs on this machine."""

import ipaddress
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_service.errors import Forbidden
from memory_service.memory import Memory
from memory_service.server.keys import Caller, Keys
from memory_service.server.problems import Problem

_PROBES = ("/healthz", "/readyz")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


async def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory.of(request.state.caller.tenant)


OwnMemory = Annotated[Memory, Depends(_memory)]  # the calling tenant's


async def may_steer(request: Request) -> None:
    if not request.state.caller.steer:
        raise Forbidden("This key may not steer the model. It needs `steer = true`.")


class AccessControl:
    def __init__(self, app: ASGIApp, keys: Keys, tenant: str) -> None:
        self._app, self._keys, self._local = app, keys, Caller.owner(tenant)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not (scope["path"] in _PROBES and scope["method"] == "GET"):
            request = Request(scope)
            if isinstance(found := self._caller(request), Problem):
                await found.response(request)(scope, receive, send)
                return
            request.state.caller = found
        await self._app(scope, receive, send)

    def _caller(self, request: Request) -> Caller | Problem | None:
        if self._keys:
            path = request.scope["path"]
            if request.method == "GET" and (path == "/" or path.startswith("/static/")):
                return None  # the page itself, which asks for the key
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            caller = self._keys.caller(key.encode("latin-1"))
            if caller and scheme.lower() == "bearer":
                return caller
            return Problem.of(401, "Send a valid API key as 'Authorization: Bearer KEY'.")
        # A web page can make the browser call loopback, under its own host name or origin.
        host = request.headers.get("host", "")
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdigit() else host
        origin = request.headers.get("origin", f"http://{host}")
        is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            request.headers.get("sec-fetch-dest") != "document"
        )
        if is_loopback(name.strip("[]")) and origin == f"http://{host}" and not is_embedded:
            return self._local
        return Problem.of(
            403, "Without an API key, this server answers only at localhost, and no other site."
        )
