"""Messages, and the text that is written from them. Stored indexes hold offsets into that text."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta, timezone
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from indexer.text.line_patterns import DATED, Label, label_at
from indexer.text.outline import Outline, Section

LONGEST_MESSAGE = 100_000  # characters
# A message's own line has a colon before a space or at its end, so it cannot match.
SITTING = re.compile(r"^## [^:\n]{1,40}+(?::\d\d)?$", re.MULTILINE)

_PAUSE = timedelta(hours=1)  # a longer one ends a sitting
_NUMBER = re.compile(r"^[-+]?[\d.]*+")
_UNDATED = "Just now"
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 4000, 12_000  # characters
# Not strftime's names, which follow the locale.
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _not_a_number(given: object) -> object:
    """Pydantic would take the year 2024 for that many seconds after 1970."""
    if not isinstance(given, date) and _NUMBER.fullmatch(str(given)):
        raise ValueError("write it as 2026-03-04T09:30:00Z")
    return given


def _with_a_zone(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:  # another zone would put it past the calendar's end
        raise ValueError("its year is out of range")
    # A fixed offset, as it is stored: times in a named zone subtract by the clock on the wall.
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))


# It keeps its own offset, since "yesterday" is counted from the speaker's date.
Time = Annotated[datetime, BeforeValidator(_not_a_number), AfterValidator(_with_a_zone)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    speaker: Annotated[str, Field(max_length=100), AfterValidator(not_blank)]
    text: Annotated[str, Field(max_length=LONGEST_MESSAGE), AfterValidator(not_blank)]
    at: Time | None = Field(default=None, description="By default, when it is received.")
    id: str | None = Field(
        default=None, min_length=1, max_length=256, description="Makes a retry add nothing."
    )


class Transcript:
    """A heading with the time opens each sitting, within which time does not go back."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        self.starts: list[int] = []  # of each message, or of the heading above it
        self._sections: list[Section] = []
        self._turns: list[Label] = []
        lines, offset = [], 0
        for before, message in zip([None, *messages], messages, strict=False):
            self.starts.append(offset)
            if not before or _opens_a_sitting(before, message):
                title = _title(message.at)
                lines.append("\n" * bool(before) + f"## {title}\n")
                end = offset + len(lines[-1])
                self._sections.append(Section(offset + bool(before), end - 1, DATED, title))
                offset = end
            speaker, said = " ".join(message.speaker.split()), message.text.strip()
            opening = "\n" if said.startswith(("```", "|")) else " "
            # Indented, so that no line of a message passes for another speaker's or a heading.
            line = f"{speaker}:" + "\n    ".join((opening + said).splitlines()) + "\n"
            # An odd name's line would be taken for the rest of the line above.
            gap = "" if label_at(line, 0) else "\n"
            self._turns.append(Label(offset + len(gap), f"{speaker}:", speaker, is_bare=True))
            lines.append(gap + line)
            offset += len(lines[-1])
        self.text = "".join(lines)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.text, (self._sections, self._turns))


def gap_after(text: str) -> str:
    """What parts a text from the transcript that follows it."""
    return "" if not text else "\n" if text.endswith("\n") else "\n\n"


def joined(texts: Iterable[str]) -> str:
    parts = [""]
    for text in filter(None, texts):
        parts += gap_after(parts[-1]), text
    return "".join(parts)


def in_segments(messages: Iterable[Message]) -> list[list[Message]]:
    """Runs of bounded size, which end with a sitting where they can. Each is indexed alone."""
    segments: list[list[Message]] = []
    size = 0
    for message in messages:
        has_paused = segments and _opens_a_sitting(segments[-1][-1], message)
        if not segments or size >= (_SHORTEST_SEGMENT if has_paused else _LONGEST_SEGMENT):
            segments.append([])
            size = 0
        segments[-1].append(message)
        size += len(message.speaker) + len(message.text)
    return segments


def _opens_a_sitting(before: Message, message: Message) -> bool:
    if not (before.at and message.at):
        return before.at != message.at
    is_soon = timedelta() <= message.at - before.at <= _PAUSE
    return not is_soon or message.at.date() != before.at.date()


def _title(at: datetime | None) -> str:
    if not at:
        return _UNDATED
    return f"{_DAYS[at.weekday()]} {at.day} {_MONTHS[at.month - 1]} {at.year}, {at:%H:%M}"
