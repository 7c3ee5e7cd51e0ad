"""Says where a person would look for a place in a text, from the marks that parsers write."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from indexer.text.line_patterns import CLAUSE_NUMBER, heading_at, label_at

PAGE_BREAK = "\f"
LONGEST_CLAUSE = 4000  # characters, and that of a message too

_FIRST_LINE = re.compile(r"\S[^\n\f]*+")
_SLIDE = re.compile(r"# Slide (\d{1,6}+)(?=:|\n|\Z)")
_SHEET = re.compile(r"# Sheet: ([^\n]{1,200}+)")
_ROW_MARK = "| (row "
_ROW = re.compile(r"\| \(row (\d{1,9}+)\)(?=\n|\Z)")
_TIME = re.compile(
    r"\[?((?:[-\d/.]{6,10}+,? )?\d\d?:\d\d(?::\d\d)?(?:\s?[APap]\.?\s?[Mm]\.?)?)(?:\]| - )"
)


class Location(NamedTuple):
    line: int
    page: int | None
    slide: int | None
    sheet: str | None
    row: int | None
    clause: str | None
    time: str | None

    def __str__(self) -> str:
        """All but the line, which only a text file shows."""
        clause = self.clause and f"{'clause' if '.' in self.clause else 'item'} {self.clause}"
        named = {"page": self.page, "slide": self.slide, "sheet": self.sheet, "row": self.row}
        parts = [f"{name} {value}" for name, value in named.items() if value]
        return ", ".join(filter(None, [*parts, clause, self.time]))


def locate(text: str, offset: int) -> Location:
    title = _top_heading_above(text, offset)
    slide, sheet = _SLIDE.match(text, title), _SHEET.match(text, title)
    return Location(
        line=text.count("\n", 0, offset) + 1,
        page=text.count(PAGE_BREAK, 0, offset) + 1 if PAGE_BREAK in text else None,
        slide=int(slide[1]) if slide else None,
        sheet=sheet[1] if sheet else None,
        row=_row_at(text, offset),
        clause=clause_at(text, offset) or None,
        time=_time_at(text, offset),
    )


def title_of(text: str) -> str:
    """The heading that the text starts with, if it has one. A sheet's name is no title."""
    line = _FIRST_LINE.search(text, 0, 1000)
    if not line or _SHEET.match(line[0]) or not (heading := heading_at(text, line)):
        return ""
    slide = _SLIDE.match(line[0])
    return line[0][slide.end() + 1 :].strip() if slide else heading[1]


def _top_heading_above(text: str, offset: int) -> int:
    """Of a slide or a sheet, unless a later heading ends that. A comment in code is no heading."""
    start = max(text.rfind(f"\n# {kind}", 0, offset + 8) for kind in ("Slide ", "Sheet:")) + 1
    prose = text[start : offset + 2].split("```")[::2]
    return len(text) if any("\n# " in part for part in prose) else start


def clause_at(text: str, offset: int) -> str:
    """Such as "2.2", "2.2(a)" or "3". A paragraph without a number is in no clause."""
    items: dict[int, str] = {}  # by level
    for line in _lines_upwards(text, offset):
        if found := CLAUSE_NUMBER.match(line):
            if found["number"]:
                return found["number"] + "".join(reversed(items.values()))
            if (level := _level_of(found["item"], text, offset)) < min(items, default=3):
                items[level] = f"({found['item']})"
        elif line.startswith("#") or not (line.strip() or items):
            break
    return "".join(reversed(items.values()))


def _level_of(item: str, text: str, offset: int) -> int:
    """Letters come above Roman numerals, but "(i)" is a letter where it follows "(h)"."""
    if item.isdigit():
        return 2
    if item.strip("ivx"):
        return 0
    letter_before = f"({chr(ord(item[0]) - 1)}) "
    return int(len(item) > 1 or letter_before not in text[max(0, offset - LONGEST_CLAUSE) : offset])


def _time_at(text: str, offset: int) -> str | None:
    """Only a message goes on past an empty line."""
    is_apart = False
    for line in _lines_upwards(text, offset):
        if found := _TIME.match(line):
            return None if is_apart and not label_at(line, 0) else found[1]
        if line.startswith("#"):
            break
        is_apart = is_apart or not line.strip()
    return None


def _row_at(text: str, offset: int) -> int | None:
    """Counts on from the last row above that has its number."""
    line_end = text.find("\n", offset) % (len(text) + 1)
    mark = text.rfind(_ROW_MARK, 0, line_end)
    if mark < 0 or not (found := _ROW.match(text, mark)):
        return None
    lines = text.count("\n", mark, line_end)
    return int(found[1]) + lines if lines == text.count("\n|", mark, line_end) else None


def _lines_upwards(text: str, offset: int) -> Iterator[str]:
    """From the one that has the offset, which may be cut short."""
    first = max(0, offset - LONGEST_CLAUSE)
    *above, own = text[first:offset].split("\n")
    lines = [*above, own + text[offset : offset + 200].partition("\n")[0]]
    return reversed(lines[bool(first) :])
