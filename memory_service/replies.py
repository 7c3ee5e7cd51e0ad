"""What the document and question calls give back, in Python and over HTTP alike."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from indexer.catalog import DocumentRecord


class Document(DocumentRecord):
    windows_with_state: int


class Window(BaseModel):
    document: str
    window: int
    start: int = Field(description="An offset into the document's text, in code points.")
    end: int
    text: str
    score: float = Field(description="The reranker's logit. Higher is more relevant.")


class SearchResult(BaseModel):
    windows: list[Window]
    skipped: list[str] = Field(description="Documents left out because they are not ready.")


class Source(Window):
    state: Literal["loaded", "computed"]


class Timings(BaseModel):
    route: float
    load: float = Field(description="Includes computing any state that was absent.")
    read: float = Field(description="Running the question, up to the first token.")
    answer: float


class Sources(BaseModel):
    """The first event of a streamed answer."""

    sources: list[Source]


class Delta(BaseModel):
    """The next piece of a streamed answer."""

    text: str


class Answer(BaseModel):
    id: str
    found: bool
    answer: str | None
    finish_reason: Literal["stop", "length"]
    sources: list[Source] = Field(description="The windows that were read, best first.")
    skipped: list[str] = Field(description="Documents left out because they are not ready.")
    steered: bool = Field(description="Whether signals were injected into the answer.")
    signals_held: bool | None = Field(description="Whether each signal gave its token.")
    read_mode: Literal["state", "prefill"] = Field(
        description="`prefill` if the windows were run together as text, with no stored state."
    )
    timings_ms: Timings


Event = Sources | Delta | Answer


def whole(events: Iterable[Event]) -> Answer:
    *_, answer = events
    assert isinstance(answer, Answer)
    return answer
