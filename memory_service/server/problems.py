"""Errors as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from memory_service.arguments import explain
from memory_service.errors import STATUSES
from state_engine.errors import MemoryServiceError

_MEDIA_TYPE = "application/problem+json"
_KINDS = {401: "Forbidden", 403: "Forbidden", 404: "NotFound", 429: "Busy", 500: "ServerError"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}
_OPENAI_PATHS = ("/v1/chat/", "/v1/models")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    kind: str = Field(description="The name of the error that the Python client raises.")

    @classmethod
    def of(cls, status: int, detail: str, kind: str | None = None) -> Problem:
        return cls(
            title=HTTPStatus(status).phrase,
            status=status,
            detail=detail.encode(errors="replace").decode(),
            kind=kind or _KINDS.get(status, "InvalidInput"),
        )

    @classmethod
    def from_error(cls, error: Exception) -> Problem:
        if isinstance(error, RequestValidationError):
            if isinstance(error.body, bytes):
                return cls.of(415, "Send JSON, with the header 'Content-Type: application/json'.")
            return cls.of(422, explain(error.errors()))
        if isinstance(error, HTTPException):
            if isinstance(error.__cause__, UnicodeError):
                return cls.of(400, "The body is not UTF-8. Encode it as that.")
            return cls.of(error.status_code, error.detail)
        if isinstance(error, ClientDisconnect):
            return cls.of(408, "The request was cut off.")
        if isinstance(error, OSError):
            return cls.of(503, f"The server's disk failed: {error.strerror}.", "StoreError")
        for kind, status in STATUSES.items():
            if isinstance(error, kind):
                return cls.of(status, str(error), kind.__name__)
        return cls.of(500, "The server met an unexpected error. Its log has the cause.")

    def as_openai_gives_it(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.detail, "type": kind, "param": None, "code": self.kind}}

    def response(self, request: Request, headers: Mapping[str, str] | None = None) -> Response:
        headers = headers or _HEADERS.get(self.status)
        if request.scope["path"].startswith(_OPENAI_PATHS):
            status = 400 if self.status == 422 else self.status
            return JSONResponse(self.as_openai_gives_it(), status, headers)
        return Response(self.model_dump_json(), self.status, headers, _MEDIA_TYPE)


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": "The cause and the remedy.",
        "content": {_MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses in ("4XX", "5XX")
}


def handle_errors(app: FastAPI) -> None:
    async def respond(request: Request, error: Exception) -> Response:
        return Problem.from_error(error).response(request, getattr(error, "headers", None))

    expected = MemoryServiceError, RequestValidationError, HTTPException, ClientDisconnect
    for kind in (*expected, OSError, Exception):
        app.add_exception_handler(kind, respond)
