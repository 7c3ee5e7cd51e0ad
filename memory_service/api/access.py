"""Who may call: the holder of the key or, where there is none, programs on this machine."""

import ipaddress
import secrets

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_service.api.problems import Problem

MOST_REQUEST_BYTES = 64 << 20
_OPEN_PATHS = ("/healthz", "/readyz")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _too_large(request: Request) -> Problem | None:
    """Starlette enforces the limit, but answers a declared length in plain text."""
    if int(request.headers.get("content-length", 0)) <= MOST_REQUEST_BYTES:
        return None
    return Problem.of(413, f"A request holds {MOST_REQUEST_BYTES >> 20} MiB. Split the document.")


class AccessControl:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app, self._api_key = app, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in _OPEN_PATHS
        if guarded and (problem := self._refusal(request := Request(scope)) or _too_large(request)):
            challenge = {"WWW-Authenticate": "Bearer"} if problem.status == 401 else None
            await problem.response(challenge)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, request: Request) -> Problem | None:
        if self._api_key:
            given = request.headers.get("authorization", "").encode("latin-1")
            if not secrets.compare_digest(given, f"Bearer {self._api_key}".encode()):
                return Problem.of(401, "Send the API key as 'Authorization: Bearer KEY'.")
            return None
        # A web page can make the browser call loopback, under its own host name or origin.
        own_origin = f"{request.url.scheme}://{request.url.netloc}"
        origin = request.headers.get("origin", own_origin)
        if not is_loopback(request.url.hostname) or origin != own_origin:
            return Problem.of(
                403, "Without --api-key, this server answers only at localhost, and no other site."
            )
        return None
