"""Errors as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from memory_service.arguments import explain
from state_engine import errors

_MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type, int] = {
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.NotReady: 409,
    errors.WrongModel: 409,
    errors.CorruptData: 500,
    errors.StoreError: 503,
    errors.ModelError: 503,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str

    @classmethod
    def of(cls, status: int, detail: str) -> "Problem":
        printable = detail.encode(errors="replace").decode()
        return cls(title=HTTPStatus(status).phrase, status=status, detail=printable)

    @classmethod
    def from_error(cls, error: Exception) -> "Problem":
        if isinstance(error, RequestValidationError):
            if isinstance(error.body, bytes):
                return cls.of(415, "Send JSON, with the header 'Content-Type: application/json'.")
            return cls.of(422, explain(error.errors()))
        if isinstance(error, HTTPException):
            if isinstance(error.__cause__, UnicodeError):
                return cls.of(400, "The body is not UTF-8. Encode it as that.")
            return cls.of(error.status_code, error.detail)
        if isinstance(error, errors.MemoryServiceError):
            return cls.of(
                next(s for kind, s in _STATUSES.items() if isinstance(error, kind)), str(error)
            )
        return cls.of(500, "The server met an unexpected error. Its log has the cause.")

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        retry = {"Retry-After": "2"} if self.status == 503 else None
        return Response(self.model_dump_json(), self.status, headers or retry, _MEDIA_TYPE)


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": "The cause and the remedy.",
        "content": {_MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for statuses in ("4XX", "5XX")
}


def handle_errors(app: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> Response:
        return Problem.from_error(error).response(getattr(error, "headers", None))

    for kind in (errors.MemoryServiceError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)
