"""/v1/documents"""

from fastapi import APIRouter, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from indexer.reading import decode_file
from memory_service.api.endpoints import body_of
from memory_service.background import Background
from memory_service.memory import Memory
from memory_service.replies import Document
from state_engine.errors import InvalidInput

_FILE_SCHEMA = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "string", "format": "binary"}},
}


def routes(memory: Memory, background: Background) -> APIRouter:
    router = APIRouter(prefix="/documents")
    new_document = body_of(memory.submit, "NewDocument")
    bodies = {
        "multipart/form-data": {"schema": _FILE_SCHEMA},
        "application/json": {"schema": new_document.model_json_schema()},
    }

    async def name_and_text(request: Request) -> dict[str, str]:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in bodies:
            raise HTTPException(415, "Send a multipart 'file', or JSON with 'name' and 'text'.")
        if media_type == "application/json":
            try:
                return dict(new_document.model_validate_json(await request.body()))
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None
        async with request.form(max_files=1) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise InvalidInput("The form has no file in a field named 'file'.")
            name, data = file.filename or "untitled", await file.read()
        return {"name": name, "text": await run_in_threadpool(decode_file, data, name)}

    @router.post(
        "", status_code=202, openapi_extra={"requestBody": {"required": True, "content": bodies}}
    )
    async def add_document(request: Request) -> Document:
        """Stores a document and returns at once. It answers when its status is `ready`."""
        fields = await name_and_text(request)
        document = await run_in_threadpool(memory.submit, fields["name"], fields["text"])
        background.wake()
        return document

    @router.get("")
    def list_documents() -> list[Document]:
        return memory.documents()

    @router.get("/{id}")
    def get_document(id: str) -> Document:
        return memory.document(id)

    @router.get("/{id}/text", response_class=PlainTextResponse)
    def get_text(id: str) -> PlainTextResponse:
        """The text that all offsets refer to."""
        return PlainTextResponse(memory.text(id), headers={"X-Content-Type-Options": "nosniff"})

    @router.delete("/{id}", status_code=204)
    def remove_document(id: str) -> None:
        memory.remove(id)

    return router
