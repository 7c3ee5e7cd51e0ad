"""What callers may pass. Every front is checked here, through the facade's signatures."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, Strict, ValidationError, validate_call

from indexer.storage.metadata import Key, Value, Where
from indexer.text.timeline import Period
from indexer.text.transcript import Message, Time, not_blank
from memory_service.records import Steering
from memory_service.replies import Turn
from memory_service.settings import DEFAULT_MAX_TOKENS, Kind
from state_engine.errors import InvalidInput

MOST_MESSAGES = 1000  # in one call


def _few_enough(messages: Sequence[Message]) -> Sequence[Message]:
    if len(messages) > MOST_MESSAGES:
        raise ValueError(f"one call takes at most {MOST_MESSAGES:,}")
    return messages


def _in_the_future(moment: datetime) -> datetime:
    if moment <= datetime.now(UTC):
        raise ValueError("it is in the past, so the document would be removed at once")
    return moment


# Any constraint also makes pydantic refuse lone surrogates, which cannot be stored or tokenised.
Text = Annotated[str, Field(min_length=0)]
Name = Annotated[str, Field(max_length=1024), AfterValidator(not_blank)]
Id = Annotated[str, Field(max_length=4096)]
Question = Annotated[str, Field(max_length=4000), AfterValidator(not_blank)]
Instructions = Annotated[str, Field(max_length=8000)]
Documents = Annotated[
    list[Id] | None, Field(min_length=1, description="Ids or names. Leave out for all of them.")
]
MaxTokens = Annotated[int, Field(ge=1, le=2048)]
Passage = Annotated[str, Field(max_length=20_000), AfterValidator(not_blank)]
SignalDigits = Annotated[str, Field(max_length=16 * 128, description="16 hex digits a token.")]
TokenChoice = int | Annotated[str, Field(min_length=1, max_length=100)]  # an id, or a text's first
TokenIndex = Annotated[int, Field(ge=0, lt=2048)]
Indices = Annotated[tuple[int, ...], Field(max_length=4096)]
Pairs = Annotated[tuple[tuple[int, int], ...], Field(max_length=4096, description="[layer, index]")]
Confidence = Annotated[float, Field(ge=0, le=1)]
History = Annotated[tuple[Turn, ...], Field(max_length=200, description="The oldest first.")]
VersionNumber = Annotated[int, Field(ge=1, lt=1 << 63)]
WindowCount = Annotated[int, Field(ge=1, le=100)]
Messages = Annotated[
    Sequence[Message], Field(description="The oldest first."), AfterValidator(_few_enough)
]
MetadataChanges = Annotated[dict[Key, Value | None], Field(description="Null removes a key.")]
Expiry = Annotated[Time, AfterValidator(_in_the_future)]
Bound = Annotated[
    Annotated[str, Field(max_length=64)]
    | Annotated[datetime, Strict()]
    | Annotated[date, Strict()],
    Field(description="Inclusive. A date stands for its whole day, and the default zone is UTC."),
]


class Selection(NamedTuple):
    """What a question or a search covers."""

    documents: list[str] | None = None  # ids or names
    where: Where | None = None
    period: Period | None = None
    messages: Sequence[Message] = ()  # that came with the question


@dataclass(frozen=True)
class AnswerRequest:
    """What a caller asks for."""

    question: str
    selection: Selection
    max_tokens: int = DEFAULT_MAX_TOKENS
    history: Sequence[Turn] = ()
    kind: Kind | None = None
    instructions: str | None = None
    min_confidence: float = 0
    windows: int | None = None
    steering: Steering | None = None


class Target(NamedTuple):
    """What a caller names: a past answer or a prompt, and perhaps an answer to suppose."""

    answer_id: str | None
    prompt: str | None
    answer: str | None = None


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Leaves out the offending values, which may be a whole document."""
    sentences = []
    for error in errors:
        # Keeps names and indices, and drops the labels that pydantic gives a union's members.
        path = [str(part) for part in error["loc"] if part != "body" and "[" not in str(part)]
        if error["type"] == "json_invalid":
            sentences.append(f"The body is not valid JSON: {error['ctx']['error']}.")
        else:
            message = error["msg"].removeprefix("Value error, ")
            sentences.append(f"Invalid {'.'.join(path) or 'request'}: {message}.")
    return " ".join(sentences)


def checked[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    validated = validate_call(method)
    names = method.__code__.co_varnames

    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return validated(*args, **kwargs)
        except ValidationError as invalid:
            if invalid.title != method.__qualname__:
                raise
            errors = []
            for error in invalid.errors():
                first, *rest = error["loc"]
                errors.append(
                    {**error, "loc": (names[first] if type(first) is int else first, *rest)}
                )
            raise InvalidInput(explain(errors)) from None

    return call
