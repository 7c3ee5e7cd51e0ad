"""When each stretch of a text was written, by the dates that stand above it."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from indexer.text.line_patterns import DATE
from indexer.text.outline import Outline
from state_engine.errors import InvalidInput

_LANGUAGES = ["en", "de", "es", "fr", "it", "pt", "zh"]
_CLOCK = re.compile(r"(?<!\d)(\d\d?):([0-5]\d)(?::([0-5]\d))?\s?(?:([ap])\.?\s?m\b)?", re.I)
_YEAR_FIRST = re.compile(r"\d{4}")
_NUMBERS = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]")


class Period(NamedTuple):
    """In seconds since 1970. Both ends belong to it."""

    since: float = -math.inf
    until: float = math.inf

    @classmethod
    def of(cls, since: date | str | None, until: date | str | None) -> Self | None:
        """None if it has no end. A date stands for its whole day."""
        if since is None and until is None:
            return None
        first = -math.inf if since is None else _seconds("since", since, time.min)
        last = math.inf if until is None else _seconds("until", until, time.max)
        if first > last:
            raise InvalidInput("'since' is later than 'until'.")
        return cls(first, last)

    def holds(self, moment: datetime | None) -> bool:
        return self.since <= (moment or datetime.now(UTC)).timestamp() <= self.until


def _seconds(name: str, day: date | str, clock: time) -> float:
    if isinstance(day, str):
        try:  # not pydantic, which would take midnight for a whole day, and a year for seconds
            day = (date if len(day) <= len("2026-03-04") else datetime).fromisoformat(day.upper())
        except ValueError:
            raise InvalidInput(
                f"Invalid {name}: write it as 2026-03-04, or as 2026-03-04T09:30:00Z."
            ) from None
    moment = day if isinstance(day, datetime) else datetime.combine(day, clock)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def timeline_of(text: str, created: datetime) -> list[tuple[int, datetime]]:
    """Where each stretch starts, and its time. One with no date above it has `created`."""
    if not text:
        return []
    stretches = Outline(text).dates()
    written = [found[0] if (found := DATE.search(line)) else "" for _, line in stretches]
    order = _order_of(written, created)
    timeline, moment = [], created
    for (start, line), each in zip(stretches, written, strict=True):
        if not each:
            moment = created
        elif day := _day(each, order, created.date()):  # or else it only looked like a date
            moment = _at_its_hour(day, line)
        timeline.append((start, moment))
    return timeline


def _order_of(dates: Iterable[str], created: datetime) -> str:
    """Whether 03/04 is in March: by a number past 12, or else by which keeps the dates closer."""
    numeric = [found for each in dict.fromkeys(dates) if (found := _NUMBERS.match(each))]

    def oddness(order: str) -> tuple[int, int]:
        impossible = sum(int(each[1 + order.index("M")]) > 12 for each in numeric)
        days = filter(None, (_day(each.string, order, created.date()) for each in numeric))
        return impossible, sum(abs((after - before).days) for before, after in pairwise(days))

    return min("DMY", "MDY", key=oddness)


@lru_cache(maxsize=1 << 14)
def _day(written: str, order: str, today: date) -> datetime | None:
    if not written:
        return None
    import dateparser  # slow to import, and only a filter on time needs it

    day: datetime | None = dateparser.parse(
        written,
        languages=_LANGUAGES,
        settings={
            "DATE_ORDER": "YMD" if _YEAR_FIRST.match(written) else order,
            "PREFER_DATES_FROM": "past",  # for a date with no year
            "RELATIVE_BASE": datetime.combine(today, time.max),
        },
    )
    return day


def _at_its_hour(day: datetime, line: str) -> datetime:
    clock = time.min
    if (found := _CLOCK.search(line)) and (hour := int(found[1])) < 24:
        if found[4]:
            hour = hour % 12 + 12 * (found[4].lower() == "p")
        clock = time(hour, int(found[2]), int(found[3] or 0))
    return datetime.combine(day, clock, UTC)
