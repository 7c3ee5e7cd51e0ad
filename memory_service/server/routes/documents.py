"""/v1/documents, and their export."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, Json, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from indexer.errors import CorruptData
from indexer.storage.metadata import Metadata, Where
from memory_service.arguments import Bound, Expiry, MetadataChanges, Name, Text, VersionNumber
from memory_service.memory import Memory
from memory_service.replies import Document, Forgotten, Version, WindowMap
from memory_service.server.access import OwnMemory
from state_engine.cancellation import check_not_cancelled
from state_engine.errors import InvalidInput

router = APIRouter(prefix="/v1")


class Attributes(BaseModel):
    model_config = ConfigDict(extra="forbid")
    origin: Name | None = None
    metadata: Metadata | None = None
    expires: Expiry | None = None


class NewText(Attributes):
    name: Name | None = None
    text: Text = Field("", description="Without one, a new document is an empty conversation.")


class FormFields(Attributes):
    model_config = ConfigDict(extra="ignore")
    metadata: Json[Metadata] | None = None


class Changes(BaseModel):
    model_config = ConfigDict(extra="forbid")
    metadata: MetadataChanges = {}
    expires: Expiry | None = Field(None, description="Null keeps it for good.")


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid")  # or a mistyped bound would delete too much
    where: str | None = Field(None, description='JSON, such as {"user": "ana"}.')
    since: Bound | None = None
    until: Bound | None = None

    def arguments(self, request: Request) -> dict[str, Any]:
        given = request.query_params
        if repeated := [name for name in vars(self) if len(given.getlist(name)) > 1]:
            raise InvalidInput(f"Give '{repeated[0]}' once.")
        with _as_a_bad_request("where"):
            where = None if self.where is None else _WHERE.validate_json(self.where)
        return {"where": where, "since": self.since, "until": self.until}


class ListFilter(Filter):
    model_config = ConfigDict(extra="ignore")


_WHERE = TypeAdapter[Where](Where)
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "origin": {"type": "string", "description": "A known origin makes a new version."},
        "keep_name": {"type": "boolean", "description": "Do not rename that origin's document."},
        "metadata": {"type": "string", "description": "A JSON object."},
        "expires": {"type": "string", "format": "date-time"},
    },
}
_BODIES = {
    "multipart/form-data": {"schema": _FORM},
    "application/json": {"schema": NewText.model_json_schema()},
}
_ZIP = "application/zip"
_UPLOAD = {"requestBody": {"required": True, "content": _BODIES}}


@contextmanager
def _as_a_bad_request(*place: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        errors = [{**each, "loc": (*place, *each["loc"])} for each in invalid.errors()]
        raise RequestValidationError(errors) from None


def _to_be_indexed(request: Request, memory: Memory, stored: Document) -> Document:
    request.app.state.background.wake(f"{memory.tenant()}:{stored.id}")
    return stored


async def _store(request: Request, memory: Memory, document: str | None) -> Document:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in _BODIES:
        raise HTTPException(415, "Send a multipart 'file', or JSON with 'name' and 'text'.")
    if media_type == "application/json":
        with _as_a_bad_request():
            body = await run_in_threadpool(NewText.model_validate_json, await request.body())
        submit = partial(memory.submit, **dict(body), document=document)
    else:
        async with request.form(max_files=1, max_fields=8) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise InvalidInput("The form has no file in a field named 'file'.")
            with _as_a_bad_request():
                fields = FormFields.model_validate({k: v for k, v in form.items() if v})
            name, data = file.filename or "untitled", await file.read()
            keep_name = str(form.get("keep_name")).lower() == "true"
        submit = partial(
            memory.submit_file, name, data, document, keep_name=keep_name, **dict(fields)
        )
    stored = await run_in_threadpool(submit)
    return _to_be_indexed(request, memory, stored)


@router.post("/documents", status_code=202, openapi_extra=_UPLOAD)
async def add_document(request: Request, memory: OwnMemory) -> Document:
    """Stores a document and returns at once. It answers when its status is `ready`."""
    return await _store(request, memory, None)


@router.put("/documents/{id:path}", status_code=202, openapi_extra=_UPLOAD)
async def replace_document(id: str, request: Request, memory: OwnMemory) -> Document:
    """Makes a new version. The earlier one answers for as long as `updating` is true."""
    return await _store(request, memory, id)


@router.patch("/documents/{id:path}")
def change_document(id: str, body: Changes, memory: OwnMemory) -> Document:
    """Changes what is given. Nothing is indexed again."""
    changed = memory.set_metadata(id, body.metadata)
    return memory.set_expiry(id, body.expires) if "expires" in body.model_fields_set else changed


@router.get("/documents", description=Memory.documents.__doc__)
def list_documents(
    given: Annotated[ListFilter, Query()], request: Request, memory: OwnMemory
) -> list[Document]:
    return memory.documents(**given.arguments(request))


@router.delete("/documents", description=Memory.forget.__doc__)
def forget(given: Annotated[Filter, Query()], request: Request, memory: OwnMemory) -> Forgotten:
    return memory.forget(**given.arguments(request))


@router.get("/documents/{id:path}/text", response_class=PlainTextResponse)
def get_text(id: str, memory: OwnMemory, version: VersionNumber | None = None) -> PlainTextResponse:
    """The text that all offsets refer to, messages included, or else one version's alone."""
    headers = {"X-Content-Type-Options": "nosniff"}
    return PlainTextResponse(memory.text(id, version), headers=headers)


@router.get("/documents/{id:path}/versions", description=Memory.versions.__doc__)
def list_versions(id: str, memory: OwnMemory) -> list[Version]:
    return memory.versions(id)


@router.post("/documents/{id:path}/versions/{version}/restore", status_code=202)
def restore_version(
    id: str, version: VersionNumber, request: Request, memory: OwnMemory
) -> Document:
    """Makes a new version with that one's text. It answers when `updating` is false."""
    stored = memory.submit_version(id, version)
    return _to_be_indexed(request, memory, stored)


@router.post("/documents/{id:path}/purge", description=Memory.purge.__doc__)
def purge_versions(id: str, memory: OwnMemory) -> Document:
    return memory.purge(id)


@router.get("/documents/{id:path}/windows", description=Memory.windows.__doc__)
def get_windows(id: str, memory: OwnMemory) -> WindowMap:
    return memory.windows(id)


@router.post("/documents/{id:path}/warm", description=Memory.warm.__doc__)
def warm_document(id: str, memory: OwnMemory) -> Document:
    return memory.warm(id, lambda *_: check_not_cancelled())


@router.delete("/documents/{id:path}", status_code=204)
def remove_document(id: str, memory: OwnMemory) -> None:
    memory.remove(id)


@router.get("/documents/{id:path}")  # the last, since it would take the others' paths for names
def get_document(id: str, memory: OwnMemory) -> Document:
    return memory.document(id)


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_ZIP: {}}}})
def export(memory: OwnMemory) -> StreamingResponse:
    """A zip file with every version of every document."""
    with ExitStack() as until_written:
        file = until_written.enter_context(tempfile.TemporaryFile())
        if damaged := ", ".join(memory.write_export(file)):
            raise CorruptData(
                f"These documents are damaged: {damaged}. Mend or delete them, or export the "
                "rest on the server's own command line."
            )
        until_written.pop_all()

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, 1 << 20), b"")

    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": 'attachment; filename="memory-service.zip"',
    }
    return StreamingResponse(chunks(), headers=headers, media_type=_ZIP)


@router.get("/tenant")
def get_tenant(memory: OwnMemory) -> dict[str, str]:
    """Whose documents the caller's key gives."""
    return {"tenant": memory.tenant()}
