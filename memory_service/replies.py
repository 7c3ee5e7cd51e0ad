"""What the document and question calls give back, in Python and over HTTP alike."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from indexer.storage.metadata import Metadata
from memory_service.settings import Kind

ReadMode = Literal["state", "prefill"]


class Document(BaseModel):
    id: str
    name: str
    created: datetime
    status: Literal["indexing", "ready", "failed"]
    updating: bool = Field(description="An edit is being indexed. Until then the old text answers.")
    progress: float = Field(description="The share of indexing that is done, from 0 to 1.")
    version: int = Field(description="The number of the version that answers.")
    tokens: int
    windows: int
    windows_with_state: int
    error: str | None
    warnings: list[str] = Field(description="What could not be read from the file.")
    metadata: Metadata
    expires: datetime | None = Field(description="When it will be removed.")
    messages: int = Field(description="How many have been appended to it.")


class Forgotten(BaseModel):
    documents: list[str] = Field(description="The ids of those that were removed whole.")
    messages: int = Field(description="How many were removed from other documents.")


class Version(BaseModel):
    version: int
    created: datetime
    name: str = Field(description="What the document was called then.")
    characters: int
    current: bool


class WindowMap(BaseModel):
    """A document's windows, in order."""

    starts: list[int]
    ends: list[int]
    has_state: list[bool]


class StoreCheck(BaseModel):
    documents: int
    states: int
    repaired: list[str] = Field(description="What was wrong, and has been put right.")
    damaged: list[str] = Field(description="What cannot be put right without the original file.")


class Window(BaseModel):
    document: str
    window: int
    start: int = Field(description="An offset into the document's text, in code points.")
    end: int
    text: str
    context: str = Field(
        description="What is read before it: headings, date, speaker, clause, table header."
    )
    at: datetime | None = Field(None, description="The time of its last message, if it has any.")
    score: float = Field(description="About 1 for a window that answers, -1 for one that doesn't.")
    scores: dict[str, float] = Field(
        description="By stage: `dense`, `lexical`, `rerank`, and at times `name` and `state`."
    )


class SearchResult(BaseModel):
    windows: list[Window]
    skipped: list[str] = Field(description="Documents left out because they are not ready.")
    reranker: str = Field(description="The model that ranked them, chosen by language.")


class Turn(BaseModel):
    """An earlier question, and its answer if it had one."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    question: str = Field(max_length=4000)
    answer: str | None = Field(default=None, max_length=20_000)


class Source(Window):
    state: Literal["loaded", "computed", "unread"]


class Citation(BaseModel):
    document: str
    window: int
    start: int
    end: int
    text: str
    line: int
    page: int | None
    slide: int | None
    sheet: str | None
    row: int | None = Field(description="As the sheet or the CSV file numbers it.")
    clause: str | None = Field(description="Such as `2.2(a)`.")
    time: str | None = Field(description="Of a subtitle or a message, as the text gives it.")
    message: str | None = Field(description="The id of the appended message that it is in.")
    location: str = Field(description="Those six in words, such as `page 3, clause 2.2`.")
    heading: str | None
    answer_id: str = Field(description="Names the answer, or a list's item, to the diagnostics.")


class Coverage(BaseModel):
    windows: int = Field(description="In the documents. The routing index covers them all.")
    examined: int
    share: float


class Calculation(BaseModel):
    expression: str = Field(description="As the model wrote it.")
    value: float


class Refusal(BaseModel):
    cause: Literal["not_stated", "unsure", "too_long"]
    reason: str
    withheld: str = Field(
        default="", description="How the model's answer began. Do not rely on it."
    )
    answerable: float | None = None
    confidence: float | None = None
    signs: dict[str, float] = Field(default={}, description="What those two were computed from.")


class Usage(BaseModel):
    prompt_tokens: int = Field(description="Includes those whose state was loaded.")
    completion_tokens: int


class Timings(BaseModel):
    route: float = Field(description="Includes the model's choice of kind and of a second search.")
    load: float = Field(description="Includes computing any state that was absent.")
    read: float = Field(description="Running the check and the question, up to the first token.")
    answer: float


class Sources(BaseModel):
    """The first event of a streamed answer."""

    sources: list[Source]


class Delta(BaseModel):
    """The next piece of a streamed answer."""

    text: str


class Answer(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)
    id: str
    kind: Kind
    found: bool
    answer: str | None = None
    reason: str | None = Field(description="Why there is no answer.")
    confidence: float = Field(0, description="The probability that the answer is right.")
    answerable: float = Field(0, description="The probability that the documents answer at all.")
    calculation: Calculation | None = None
    restated: str | None = Field(description="The question as the model read it after `history`.")
    look_up: str | None = Field(
        None, description="The model's own second search, if the answer used one."
    )
    citations: list[Citation] = []
    coverage: Coverage | None = Field(description="For every kind but `fact`.")
    finish_reason: Literal["stop", "length"] = "stop"
    sources: list[Source] = Field(description="The windows that were read, the best first.")
    skipped: list[str] = Field(description="Documents left out because they are not ready.")
    steered: bool = Field(description="Whether signals were injected into the answer.")
    signals_held: bool | None = Field(description="Whether each signal gave its token.")
    read_mode: ReadMode = Field(
        description="`prefill` if the windows were run together as text, with no stored state."
    )
    usage: Usage
    timings_ms: Timings


class ChatTurn(NamedTuple):
    is_reply: bool
    text: str


class PlainReply(BaseModel):
    text: str
    finish_reason: Literal["stop", "length"]
    usage: Usage


Event = Sources | Delta | Answer


def whole(events: Iterable[Event]) -> Answer:
    *_, answer = events
    assert isinstance(answer, Answer)
    return answer
