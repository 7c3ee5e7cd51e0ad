"""Places on a page, in points. The page is turned so that its text is upright, and y runs down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

ASCENT, DESCENT = 0.8, 0.2  # like every distance in ems, these are shares of the font size
CELL_GAP = 0.75  # ems: wider than a space, and narrower than what parts columns
UNORDERED = -1
SIDEWAYS = 0.01  # the size given to text that is not upright: it only marks where it starts
_LEVEL = 0.55  # ems between baselines: more than a power is raised, and less than a line

type Interval = tuple[float, float]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


class Table(NamedTuple):
    rows: list[list[str]]
    columns: list[Interval]
    bottom: float = 0


class Cut(NamedTuple):
    """A gap that may part two cells, or be only a wide space."""

    words_before: int
    left: float
    right: float


@dataclass(slots=True, eq=False)
class Fragment:
    """A stretch of one line with no wide gap in it. Its text runs from left to right, as seen."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int = UNORDERED  # in which it was drawn
    is_value: bool = False  # of a form's field
    cuts: tuple[Cut, ...] = ()
    table: Table | None = None  # a ruled table takes part in the layout as one fragment

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - self.size * (ASCENT - DESCENT) / 2

    @property
    def box(self) -> Box:
        top, bottom = self.baseline - ASCENT * self.size, self.baseline + DESCENT * self.size
        return Box(self.left, top, self.right, bottom)


type Row = list[Fragment]


def turn(x: float, y: float, quarters: int) -> tuple[float, float]:
    """Takes a point of the PDF's own space, where y runs up, and turns it clockwise."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[quarters]


def turn_box(corners: Sequence[float], quarters: int) -> Box:
    x0, y0 = turn(corners[0], corners[1], quarters)
    x1, y1 = turn(corners[2], corners[3], quarters)
    return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


def rows_of(fragments: Iterable[Fragment]) -> list[Row]:
    """Groups those that stand level, from the top down and from left to right."""
    rows: list[Row] = []
    anchor, size = float("-inf"), 0.0
    for each in sorted(fragments, key=attrgetter("baseline")):
        larger = min(each.size, 2 * size) if each.size > size else size
        if each.baseline < anchor + _LEVEL * larger:
            rows[-1].append(each)
            if larger > 1.1 * size:  # the row began with a raised mark
                anchor, size = each.baseline, larger
        else:
            rows.append([each])
            anchor, size = each.baseline, each.size
    for row in rows:
        row.sort(key=attrgetter("left"))
    return rows


def main_of(row: Row) -> Fragment:
    return row[0] if len(row) == 1 else max(row, key=lambda each: len(each.text))


def step_between(above: Row, below: Row) -> float:
    """From baseline to baseline, in ems."""
    upper, lower = main_of(above), main_of(below)
    return abs(lower.baseline - upper.baseline) / min(upper.size, lower.size)
