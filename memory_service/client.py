"""`Memory`'s methods, carried out by a server. Importing this does not import torch."""

import functools
import inspect
import json
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import IO, Any, Concatenate
from urllib.parse import quote

import httpx
from httpx_sse import EventSource
from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from indexer.errors import NotFound, NotReady
from indexer.progress import Progress, silent
from indexer.storage.metadata import Metadata, Value, Where
from indexer.text.transcript import Message
from memory_service.base import BaseMemory, whole_answer
from memory_service.diagnostics.replies import Model
from memory_service.errors import STATUSES, ServerError
from memory_service.memory import Memory
from memory_service.replies import (
    Answer,
    Delta,
    Document,
    Event,
    Forgotten,
    Sources,
    Version,
    WindowMap,
)
from state_engine.errors import InvalidInput, MemoryServiceError

_SHORTEST_POLL, _LONGEST_POLL = 0.01, 0.25  # seconds
_ERRORS = {error.__name__: error for error in STATUSES}
_EVENTS: dict[str, type[Event]] = {"sources": Sources, "delta": Delta, "answer": Answer}


def _json(body: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"content": to_json(body), "headers": {"Content-Type": "application/json"}}
    except PydanticSerializationError as error:
        raise InvalidInput(f"An argument cannot be sent: {error}") from None


def _as_text(**fields: Any) -> dict[str, str]:
    """For a query or a form."""
    given = {name: value for name, value in fields.items() if value is not None}
    plain = json.loads(_json(given)["content"])
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in plain.items()}


def _arguments(method: Callable[..., object], *args: Any, **kwargs: Any) -> dict[str, Any]:
    given = inspect.signature(method).bind(None, *args, **kwargs).arguments
    return dict(list(given.items())[1:])


def _posted[**P, T](
    method: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate[Client, P], T]:
    """The server derives its endpoint from the same signature."""

    @functools.wraps(method)
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        reply = self._call("POST", method.__name__, **_json(_arguments(method, *args, **kwargs)))
        shape: TypeAdapter[T] = TypeAdapter(inspect.signature(method).return_annotation)
        return shape.validate_json(reply.content)

    return call


def _streamed[**P](
    method: Callable[Concatenate[Memory, P], object],
) -> Callable[Concatenate[Client, P], Generator[Event]]:
    @functools.wraps(method)
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[Event]:
        body = _json(_arguments(method, *args, **kwargs) | {"stream": True})
        with self._errors(), self._http.stream("POST", "/v1/query", **body) as reply:
            for event in EventSource(self._checked(reply)).iter_sse():
                if event.event == "problem":
                    raise _error(event.json())
                yield _EVENTS[event.event].model_validate_json(event.data)
                if event.event == "answer":
                    return
        raise ServerError("The server stopped in the middle of an answer. Ask again.")

    return call


def _error(problem: dict[str, Any]) -> MemoryServiceError:
    return _ERRORS.get(problem["kind"], ServerError)(problem["detail"])


def _path(document: str | None, more: str = "") -> str:
    if document is None:
        return "documents"
    if not document.strip("."):  # would name another path
        raise NotFound(f"No document has the id '{document}'.")
    return f"documents/{_escaped(document)}{more}"


def _escaped(segment: str) -> str:
    """Dots too, or ".." would name the path above."""
    return quote(segment, safe="", errors="replace").replace(".", "%2E")


class Client(BaseMemory):
    def __init__(self, url: str = "http://127.0.0.1:8000", api_key: str | None = None) -> None:
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={b"Authorization": f"Bearer {api_key}".encode()} if api_key else None,
                timeout=httpx.Timeout(None, connect=5),  # the queue may be long
            )
        except httpx.InvalidURL as error:
            raise InvalidInput(f"The server's address is not a URL: {error}") from None
        self._address = self._http.base_url.copy_with(userinfo=b"")

    def close(self) -> None:
        self._http.close()

    search = _posted(Memory.search)
    ask_stream = _streamed(Memory.ask_stream)
    ask = whole_answer(ask_stream)
    audit = _posted(Memory.audit)
    ablate = _posted(Memory.ablate)
    swap = _posted(Memory.swap)
    signals = _posted(Memory.signals)
    inject = _posted(Memory.inject)
    transplant = _posted(Memory.transplant)
    lens = _posted(Memory.lens)
    depth = _posted(Memory.depth)

    def model(self) -> Model:
        return Model.model_validate_json(self._call("GET", "model").content)

    def submit(
        self,
        name: str | None,
        text: str,
        document: str | None = None,
        *,
        origin: str | None = None,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document:
        attributes = {"origin": origin, "metadata": metadata, "expires": expires}
        return self._store(document, **_json({"name": name, "text": text} | attributes))

    def submit_file(
        self,
        name: str,
        data: bytes,
        document: str | None = None,
        origin: str | None = None,
        keep_name: bool = False,
        *,
        metadata: Metadata | None = None,
        expires: datetime | None = None,
    ) -> Document:
        fields = _as_text(origin=origin, keep_name=keep_name, metadata=metadata, expires=expires)
        return self._store(document, files={"file": (name, data)}, data=fields)

    def submit_version(self, document: str, version: int) -> Document:
        path = _path(document, f"/versions/{quote(str(version), safe='')}/restore")
        return Document(**self._call("POST", path).json())

    def index(self, document: str, progress: Progress = silent) -> Document:
        """Waits until the server has indexed it."""
        waited, started = False, time.monotonic()
        while (now := self.document(document)).status == "indexing" or now.updating:
            progress(round(100 * now.progress), 100)
            # An edit is soon done, and a long wait needs few requests.
            time.sleep(min(_LONGEST_POLL, _SHORTEST_POLL + (time.monotonic() - started) / 10))
            waited = True
        if now.status == "failed" or (waited and now.error):
            raise NotReady(f"Indexing '{now.name}' failed: {now.error}")
        if waited:
            progress(100, 100)
        return now

    def documents(
        self,
        *,
        where: Where | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> list[Document]:
        reply = self._call(
            "GET", "documents", params=_as_text(where=where, since=since, until=until)
        )
        return [Document(**each) for each in reply.json()]

    def forget(
        self,
        *,
        where: Where | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> Forgotten:
        query = _as_text(where=where, since=since, until=until)
        return Forgotten(**self._call("DELETE", "documents", params=query).json())

    def set_metadata(self, document: str, metadata: Mapping[str, Value | None]) -> Document:
        return Document(
            **self._call("PATCH", _path(document), **_json({"metadata": metadata})).json()
        )

    def set_expiry(self, document: str, expires: datetime | None) -> Document:
        return Document(
            **self._call("PATCH", _path(document), **_json({"expires": expires})).json()
        )

    def append(self, document: str, messages: Sequence[Message]) -> Document:
        body = _json({"messages": messages})
        return Document(**self._call("POST", _path(document, "/messages"), **body).json())

    def messages(
        self,
        document: str,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        last: int | None = None,
    ) -> list[Message]:
        query = _as_text(since=since, until=until, last=last)
        reply = self._call("GET", _path(document, "/messages"), params=query)
        return [Message(**each) for each in reply.json()]

    def remove_message(self, document: str, message: str) -> None:
        self._call("DELETE", _path(document, f"/messages/{_escaped(message)}"))

    def document(self, document: str) -> Document:
        return Document(**self._call("GET", _path(document)).json())

    def text(self, document: str, version: int | None = None) -> str:
        query = {} if version is None else {"version": version}
        return self._call("GET", _path(document, "/text"), params=query).content.decode()

    def versions(self, document: str) -> list[Version]:
        return [Version(**each) for each in self._call("GET", _path(document, "/versions")).json()]

    def purge(self, document: str) -> Document:
        return Document(**self._call("POST", _path(document, "/purge")).json())

    def write_export(self, file: IO[bytes]) -> list[str]:
        """The server refuses to export a store that is damaged, so nothing is left out."""
        with self._errors(), self._http.stream("GET", "/v1/export") as reply:
            file.writelines(self._checked(reply).iter_bytes())
        return []

    def tenant(self) -> str:
        """Whose documents the key gives."""
        return str(self._call("GET", "tenant").json()["tenant"])

    def windows(self, document: str) -> WindowMap:
        return WindowMap(**self._call("GET", _path(document, "/windows")).json())

    def remove(self, document: str) -> None:
        self._call("DELETE", _path(document))

    def warm(self, document: str, progress: Progress = silent) -> Document:
        return Document(**self._call("POST", _path(document, "/warm")).json())

    def _store(self, document: str | None, **request: Any) -> Document:
        method = "POST" if document is None else "PUT"
        return Document(**self._call(method, _path(document), **request).json())

    def _call(self, method: str, path: str, **request: Any) -> httpx.Response:
        with self._errors():
            return self._checked(self._http.request(method, f"/v1/{path}", **request))

    def _checked(self, reply: httpx.Response) -> httpx.Response:
        if reply.is_success and "x-request-id" in reply.headers:  # any other is not our server
            return reply
        reply.read()
        if reply.headers.get("content-type") == "application/problem+json":
            raise _error(reply.json())
        raise ServerError(f"{self._address} answered {reply.status_code}. Check the URL.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.LocalProtocolError:  # its message would show the key
            raise InvalidInput("The API key has a character that cannot be sent.") from None
        except httpx.HTTPError as error:
            raise ServerError(
                f"Cannot reach {self._address}: {error}. Start it with `memory-service serve`."
            ) from error
