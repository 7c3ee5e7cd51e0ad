"""/v1/chat/completions and /v1/models, in OpenAI's format. A "model" says what is searched."""

import json
import secrets
import time
from collections.abc import Generator, Iterator
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import BaseModel, Field

from indexer.errors import NotFound
from indexer.storage.metadata import Where
from indexer.text.transcript import LONGEST_MESSAGE, Message
from memory_service.arguments import MOST_MESSAGES, Id, Text
from memory_service.memory import Memory
from memory_service.replies import Answer, ChatTurn, Delta, Event, PlainReply, Turn
from memory_service.server.access import OwnMemory
from memory_service.server.problems import Problem
from memory_service.server.routes.streaming import awaited, streamed
from memory_service.settings import DEFAULT_MAX_TOKENS
from state_engine.errors import InvalidInput

ALL, NO_SEARCH = "all", "no-search"
_MOST_TURNS = 20

router = APIRouter(prefix="/v1")


class ContentPart(BaseModel):
    """Any other kind than `text` and `refusal`, such as `image_url`, is left unread."""

    type: str
    text: Text | None = None
    refusal: Text | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Text | list[ContentPart] | None = None
    refusal: Text | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(filter(None, (each.text or each.refusal for each in self.content)))
        return self.content or self.refusal or ""


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class ChatRequest(BaseModel):
    """System turns are the answer's instructions. Decoding is greedy: other fields are ignored."""

    model: Id = Field(description=f"A document's id or name, `{ALL}`, or `{NO_SEARCH}`.")
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = 1
    user: Id | None = Field(None, description="Search only documents with this `user` in metadata.")


def _models(memory: Memory) -> list[dict[str, Any]]:
    ready = [each for each in memory.records() if each.status == "ready"]
    listed = [(ALL, "All documents", 0.0), (NO_SEARCH, "No search", 0.0)]
    listed += [(each.id, each.name, each.created.timestamp()) for each in ready]
    return [
        {
            "id": id_,
            "object": "model",
            "created": int(at),
            "owned_by": "memory-service",
            "name": name,
        }
        for id_, name, at in listed
    ]


def _documents(memory: Memory, model: str, where: Where | None) -> list[str] | None:
    if model == ALL:
        return None
    if found := [each.id for each in memory.records(where) if model in (each.id, each.name)]:
        return found
    raise NotFound(f"No document is called '{model}'. Use '{ALL}', or list /v1/models.")


def _conversation(messages: list[ChatMessage]) -> list[ChatTurn]:
    """The turns that have text, up to the question. What tools did about it is left out."""
    roles = [each.role for each in messages if each.role not in ("system", "developer")]
    if "user" not in roles or roles[-1] == "assistant":
        raise InvalidInput("The last of the messages must be the user's question.")
    spoken = [each for each in messages if each.role in ("user", "assistant")]
    while spoken[-1].role != "user":
        spoken.pop()
    if not spoken[-1].text.strip():
        raise InvalidInput("The question's text is empty. Images, audio and files are not read.")
    return [ChatTurn(each.role == "assistant", each.text) for each in spoken if each.text.strip()]


def _ask(memory: Memory, body: ChatRequest) -> Generator[Event | PlainReply]:
    *earlier, last = _conversation(body.messages)
    # Clients send their own model's limit, which is far more than an answer takes.
    most = min(body.max_completion_tokens or body.max_tokens or DEFAULT_MAX_TOKENS, 2048)
    told = "\n".join(each.text for each in body.messages if each.role in ("system", "developer"))
    if body.model == NO_SEARCH:
        opening = [ChatTurn(False, told)] if told else []
        return memory.chat_stream([*opening, *earlier, last], most)
    turns: list[Turn] = []
    for message in earlier:
        if not message.is_reply:
            turns.append(Turn(question=message.text[:4000]))
        elif turns:
            turns[-1] = Turn(question=turns[-1].question, answer=message.text[:4000])
    where: Where | None = None if body.user is None else {"user": body.user}
    return memory.ask_stream(
        last.text,
        _documents(memory, body.model, where),
        most,
        where=where,
        history=tuple(turns[-_MOST_TURNS:]),
        messages=_as_messages(earlier),
        instructions=told,
    )


def _as_messages(turns: list[ChatTurn]) -> tuple[Message, ...]:
    messages = (
        Message(speaker="assistant" if turn.is_reply else "user", text=part)
        for turn in turns
        for start in range(0, len(turn.text), LONGEST_MESSAGE)
        if (part := turn.text[start : start + LONGEST_MESSAGE]).strip()
    )
    return tuple(messages)[-MOST_MESSAGES:]


def _usage(reply: Answer | PlainReply) -> dict[str, int]:
    usage = dict(reply.usage)
    return usage | {"total_tokens": sum(usage.values())}


def _own_fields(reply: Answer | PlainReply) -> dict[str, Any]:
    return {"memory_service": reply.model_dump(mode="json")} if isinstance(reply, Answer) else {}


@router.get("/models")
def list_models(memory: OwnMemory) -> dict[str, Any]:
    return {"object": "list", "data": _models(memory)}


@router.get("/models/{model:path}")
def get_model(model: str, memory: OwnMemory) -> dict[str, Any]:
    for each in _models(memory):
        if model in (each["id"], each["name"]):
            return each
    raise NotFound(f"No document is called '{model}'. List /v1/models.")


@router.post("/chat/completions", response_model=None)
async def chat(
    body: ChatRequest, request: Request, memory: OwnMemory
) -> dict[str, Any] | EventSourceResponse:
    """The field `memory_service` has the whole reply of /v1/query, with its citations."""
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
    head["model"] = body.model

    if not body.stream:
        reply = await awaited(request, lambda: _ask(memory, body))
        assert isinstance(reply, Answer | PlainReply)
        text = reply.text if isinstance(reply, PlainReply) else reply.reason or reply.answer
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}
        return head | whole | _own_fields(reply)

    opening = [{"role": "assistant", "content": ""}]

    def chunk(delta: dict[str, Any] | None, finish: str | None = None, **more: Any) -> bytes:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        fields = {**head, "object": "chat.completion.chunk", "choices": choices, **more}
        return format_sse_event(data_str=json.dumps(fields))

    def frames(event: Event | PlainReply | Problem) -> Iterator[bytes]:
        if opening:
            yield chunk(opening.pop())
        if isinstance(event, Problem):
            yield format_sse_event(data_str=json.dumps(event.as_openai_gives_it()))
        elif isinstance(event, Delta):
            yield chunk({"content": event.text})
        elif isinstance(event, Answer | PlainReply):
            if isinstance(event, Answer) and not event.found:
                yield chunk({"content": event.reason})
            yield chunk({}, event.finish_reason, **_own_fields(event))
            if body.stream_options and body.stream_options.include_usage:
                yield chunk(None, usage=_usage(event))
            yield format_sse_event(data_str="[DONE]")

    return await streamed(request, lambda: _ask(memory, body), frames)
