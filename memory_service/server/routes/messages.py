"""/v1/documents/{id}/messages"""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, PositiveInt

from indexer.text.transcript import Message
from memory_service.arguments import Bound, Messages
from memory_service.memory import Memory
from memory_service.replies import Document
from memory_service.server.access import OwnMemory

router = APIRouter(prefix="/v1/documents")


class NewMessages(BaseModel):
    model_config = ConfigDict(extra="forbid")
    messages: Messages


@router.post("/{id:path}/messages", description=Memory.append.__doc__)
def append_messages(id: str, body: NewMessages, memory: OwnMemory) -> Document:
    return memory.append(id, body.messages)


@router.get("/{id:path}/messages", description=Memory.messages.__doc__)
def list_messages(
    id: str,
    memory: OwnMemory,
    since: Bound | None = None,
    until: Bound | None = None,
    last: PositiveInt | None = None,
) -> list[Message]:
    return memory.messages(id, since=since, until=until, last=last)


@router.delete(
    "/{id}/messages/{message:path}", status_code=204, description=Memory.remove_message.__doc__
)
def remove_message(id: str, message: str, memory: OwnMemory) -> None:
    memory.remove_message(id, message)
