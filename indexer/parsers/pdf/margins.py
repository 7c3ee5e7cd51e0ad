"""Takes running headers, footers and page numbers out of the flow of the text."""

import re
from itertools import pairwise
from typing import NamedTuple

from indexer.parsers.pdf.geometry import Fragment, Row, main_of, step_between
from indexer.parsers.pdf.page import Page
from indexer.parsers.pdf.wrapping import text_of

_DIGITS = re.compile(r"\d{1,9}+")
_PAGE = r"(?:page|pg?\.|seite|p[aá]gina|pagina|side|sida|strona|стр\.|страница|第|صفحة|עמוד)"
_PAGE_NUMBER = re.compile(
    rf"[-–—(\[ ]{{0,3}}+({_PAGE} ?)?(\d{{1,5}}+|[ivx]{{1,7}}+)"
    r"( ?(?:/|of|von|de|sur|di|van) ?\d{1,5}+)?[-–—)\]页頁 ]{0,3}+",
    re.IGNORECASE,
)
_NUMBERED = re.compile(rf"(?:{_PAGE}|[|·•–—-]) ?\d|\d ?[|·•–—]|^\d{{1,4}}+ \D", re.IGNORECASE)
_ROMAN = {"i": 1, "v": 5, "x": 10}
_MOST_ROWS = 4
_MARGIN, _NUMBER_MARGIN = 0.16, 0.45  # of the page's height
_INCH = 72
_FAR = 3  # ems: more than any spacing of lines
_SHORT_CELL = 16  # characters
_NEARBY = 4  # pages; facing pages may differ, and so may chapters


class Margins(NamedTuple):
    """The running lines that first appear on a page. They are kept once, as they may hold facts."""

    header: list[str]
    footer: list[str]


def strip_margins(pages: list[Page]) -> list[Margins]:
    edges = [(_edge(page, is_top=True), _edge(page, is_top=False)) for page in pages]
    seen: dict[str, tuple[int, str]] = {}
    kept = []
    for index, page in enumerate(pages):
        near = range(max(index - _NEARBY, 0), min(index + _NEARBY + 1, len(pages)))
        others = {at - index: edges[at] for at in near if at != index and pages[at].box.area}
        margins = Margins([], [])
        rows = page.rows
        for side, lines in enumerate(margins):
            inward = rows[::-1] if side else rows
            count = _running_rows(inward, edges[index][side], side, index + 1, others)
            for row in inward[:count][:: -1 if side else 1]:
                words = text_of([each for each in row if _page_number(each) is None])
                if words and _is_new(words, index, seen):
                    lines.append(words)
            rows = rows[: len(rows) - count] if side else rows[count:]
        page.rows = rows
        kept.append(margins)
    return kept


def _is_new(words: str, index: int, seen: dict[str, tuple[int, str]]) -> bool:
    """Notes each line under its own words, and under those without its numbers."""
    wording = _DIGITS.sub("0", words) + "\n"
    page, last = seen.get(wording, (index, ""))
    is_new = words not in seen and not (last and _changes(last, words) <= {0, index - page})
    seen[words] = seen[wording] = index, words
    return is_new


def _changes(before: str, after: str) -> set[int]:
    pairs = zip(_DIGITS.findall(before), _DIGITS.findall(after), strict=False)
    return {int(new) - int(old) for old, new in pairs}


class _EdgeRow(NamedTuple):
    row: Row
    depth: float  # from the page's edge, in points
    is_outer: bool
    numbers: list[int]  # that may be the page's
    wording: str  # without its numbers


type _Others = dict[int, tuple[list[_EdgeRow], list[_EdgeRow]]]


def _edge(page: Page, is_top: bool) -> list[_EdgeRow]:
    edge = []
    for row in page.rows[:_MOST_ROWS] if is_top else page.rows[: -_MOST_ROWS - 1 : -1]:
        y = main_of(row).baseline
        depth = y - page.box.top if is_top else page.box.bottom - y
        share = depth / max(page.box.bottom - page.box.top, 1)
        if share > _NUMBER_MARGIN or any(each.table or each.is_value for each in row):
            break
        numbers = [
            n
            for each in (row[0], row[-1], main_of(row), row[len(row) // 2])
            if (n := _page_number(each)) is not None
        ]
        wording = "".join(_DIGITS.sub("", each.text) for each in row).replace(" ", "")
        edge.append(_EdgeRow(row, depth, share < _MARGIN or depth < _INCH, numbers, wording))
    return edge


def _running_rows(
    inward: list[Row], edge: list[_EdgeRow], side: int, number: int, others: _Others
) -> int:
    """Counts from the edge up to the last running row that stands apart from the body."""
    count = 0
    for index, each in enumerate(edge):
        body = inward[index + 1 :]
        if not body and not others:
            break
        is_numbered = _is_numbered(each, number, side, others)
        if not is_numbered and not (body and _is_repeated(each, side, others)):
            break
        if not body or _stands_apart(each.row, body, is_numbered):
            count = index + 1
    return count


def _is_numbered(edge: _EdgeRow, number: int, side: int, others: _Others) -> bool:
    if not edge.numbers:
        return False
    if len(edge.row) == 1 and edge.is_outer:
        label = _PAGE_NUMBER.fullmatch(edge.row[0].text)
        if (label and label[1]) or (side and edge.numbers[0] == number):
            return True
    return any(
        own + distance in other.numbers
        for distance, sides in others.items()
        for other in (*sides[0][:2], *sides[1][:2])
        if (edge.is_outer and other.is_outer) or _are_in_one_place(edge, other)
        for own in edge.numbers
    )


def _are_in_one_place(one: _EdgeRow, other: _EdgeRow) -> bool:
    if abs(one.depth - other.depth) > 1:
        return False
    return max(one.depth, other.depth) < 2 * _INCH or len(one.row) == len(other.row) == 1


def _is_repeated(edge: _EdgeRow, side: int, others: _Others) -> bool:
    if not edge.is_outer:
        return False
    text = text_of(edge.row)
    counts_pages = side or _NUMBERED.search(text)  # unlike "Invoice 12" over each page
    repeats = 0
    for distance, sides in others.items():
        for other in sides[side]:
            if other.wording == edge.wording and abs(other.depth - edge.depth) < edge.row[0].size:
                changes = _changes(text, text_of(other.row))
                repeats += changes <= {0, distance if counts_pages else 0}
    return repeats >= (2 if len(others) > _NEARBY else 1)


def _stands_apart(row: Row, body: list[Row], is_numbered: bool) -> bool:
    if len(row) < 3 and main_of(row).size < 0.85 * max(main_of(each).size for each in body[:3]):
        return True
    step = step_between(row, body[0])
    steps = (step_between(*pair) for pair in pairwise(body[:5]))
    usual = min((each for each in steps if each < _FAR), default=1.2)
    if step < max(1.5, 1.15 * min(usual, 2.2)):
        return False
    if not is_numbered and main_of(row).size > 1.25 * max(main_of(each).size for each in body):
        return False  # the title of several slides
    return step > _FAR or not _heads_a_table(row, body[:3], is_numbered)


def _heads_a_table(row: Row, below: list[Row], is_numbered: bool) -> bool:
    """A table's header is repeated too, and its rows may be numbered."""
    cells = [each for line in below for each in line]
    if len(row) < max(2, *map(len, below)) or len(cells) == len(below):
        return False
    is_flush = all(any(abs(each.left - cell.left) < 1 for cell in cells) for each in row)
    has_short_cells = sum(len(cell.text) < _SHORT_CELL for cell in cells) * 2 >= len(cells)
    return is_flush or (has_short_cells and (not is_numbered or len(row) > 2))


def _page_number(fragment: Fragment) -> int | None:
    if not (match := _PAGE_NUMBER.fullmatch(text_of([fragment]))):
        return None
    if match[2].isdecimal():
        return int(match[2])
    values = [_ROMAN.get(letter, 1) for letter in match[2].lower()]
    following = [*values[1:], 0]
    return sum(-one if one < next_ else one for one, next_ in zip(values, following, strict=True))
