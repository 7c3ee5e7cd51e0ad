"""Takes running headers, footers and page numbers out of the flow of the text."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from indexer.parsers.pdf.geometry import Fragment, Row, main_of, step_between
from indexer.parsers.pdf.page import Page
from indexer.parsers.pdf.wrapping import text_of

_FIGURES = re.compile(r"\d[\d.,]*+")
_PAGE = r"(?:page|pg?\.|seite|p[aá]gina|pagina|side|sida|strona|стр\.|страница|第|صفحة|עמוד)"
_PAGE_NUMBER = re.compile(
    rf"[-–—(\[ ]{{0,3}}+({_PAGE} ?)?(\d{{1,5}}+|[ivx]{{1,7}}+)"
    r"( ?(?:/|of|von|de|sur|di|van) ?\d{1,5}+)?[-–—)\]页頁 ]{0,3}+",
    re.IGNORECASE,
)
_PAGE_IN_A_LINE = re.compile(
    rf"(?<![a-z]){_PAGE} ?\d{{1,5}}+|[|·•] ?\d{{1,3}}+$|^\d{{1,3}}+ ?[|·•]", re.IGNORECASE
)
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


@dataclass(slots=True)
class _EdgeRow:
    row: Row
    depth: float  # from the page's edge, in points
    is_outer: bool
    numbers: dict[Fragment, int]  # that may be the page's
    is_numbered: bool = False
    text: str = ""  # without a page number that stands alone
    wording: str = ""  # nor one among its words
    is_content: bool = False  # other pages hold another value in its place


type _Edges = tuple[list[_EdgeRow], list[_EdgeRow]]
type _Others = dict[int, _Edges]


def strip_margins(pages: list[Page]) -> list[Margins]:
    edges = [(_edge(page, is_top=True), _edge(page, is_top=False)) for page in pages]
    nearby: list[_Others] = []
    for index in range(len(pages)):
        near = range(max(index - _NEARBY, 0), min(index + _NEARBY + 1, len(pages)))
        nearby.append({at - index: edges[at] for at in near if at != index and pages[at].box.area})
    _compare_pages(edges, nearby)
    seen: set[str] = set()
    kept = []
    for page, sides, others in zip(pages, edges, nearby, strict=True):
        margins = Margins([], [])
        rows = page.rows
        for side, lines in enumerate(margins):
            count = _running_rows(rows[::-1] if side else rows, sides[side], side, others)
            for each in sides[side][:count][:: -1 if side else 1]:
                if each.text and (each.is_content or each.wording not in seen):
                    lines.append(each.text)
                    seen.add(each.wording)
            rows = rows[: len(rows) - count] if side else rows[count:]
        page.rows = rows
        kept.append(margins)
    return kept


def _compare_pages(edges: list[_Edges], nearby: list[_Others]) -> None:
    """Finds the page numbers, and then the lines whose values differ from page to page."""
    alike: defaultdict[tuple[int, str], list[_EdgeRow]] = defaultdict(list)
    for number, (sides, others) in enumerate(zip(edges, nearby, strict=True), 1):
        for side, edge in enumerate(sides):
            for each in edge:
                own = [at for at in each.numbers if _counts_pages(at, each, number, side, others)]
                each.is_numbered = bool(own)
                each.text = text_of([words for words in each.row if words not in own])
                each.wording = _PAGE_IN_A_LINE.sub("", each.text).replace(" ", "")
                label, colon, _ = each.text.partition(": ")
                if each.is_outer and each.wording:
                    alike[side, label if colon else _FIGURES.sub("0", each.wording)].append(each)
    for rows in alike.values():
        differ = len({each.wording for each in rows}) > 1
        for each in rows:
            each.is_content = differ


def _edge(page: Page, is_top: bool) -> list[_EdgeRow]:
    edge = []
    for row in page.rows[:_MOST_ROWS] if is_top else page.rows[: -_MOST_ROWS - 1 : -1]:
        y = main_of(row).baseline
        depth = y - page.box.top if is_top else page.box.bottom - y
        share = depth / max(page.box.bottom - page.box.top, 1)
        if share > _NUMBER_MARGIN or any(each.table or each.is_value for each in row):
            break
        labelled = {each for label, each in pairwise(row) if label.text.endswith((":", "#"))}
        numbers = {
            each: n
            for each in (row[0], row[-1], main_of(row), row[len(row) // 2])
            if each not in labelled and (n := _page_number(each)) is not None
        }
        edge.append(_EdgeRow(row, depth, share < _MARGIN or depth < _INCH, numbers))
    return edge


def _running_rows(inward: list[Row], edge: list[_EdgeRow], side: int, others: _Others) -> int:
    """Counts from the edge up to the last running row that stands apart from the body."""
    count = 0
    for index, each in enumerate(edge[: len(inward)]):
        body = inward[index + 1 :]
        if not body and not others:
            break
        if not each.is_numbered and not (body and _is_repeated(each, side, others)):
            break
        if not body or _stands_apart(each.row, body, each.is_numbered):
            count = index + 1
    return count


def _counts_pages(
    fragment: Fragment, edge: _EdgeRow, number: int, side: int, others: _Others
) -> bool:
    if len(edge.row) == 1 and edge.is_outer:
        label = _PAGE_NUMBER.fullmatch(fragment.text)
        if (label and label[1]) or (side and edge.numbers[fragment] == number):
            return True
    return any(
        edge.numbers[fragment] + distance in other.numbers.values()
        for distance, sides in others.items()
        for other in (*sides[0][:2], *sides[1][:2])
        if (edge.is_outer and other.is_outer) or _are_in_one_place(edge, other)
    )


def _are_in_one_place(one: _EdgeRow, other: _EdgeRow) -> bool:
    if abs(one.depth - other.depth) > 1:
        return False
    return max(one.depth, other.depth) < 2 * _INCH or len(one.row) == len(other.row) == 1


def _is_repeated(edge: _EdgeRow, side: int, others: _Others) -> bool:
    if not edge.is_outer or edge.is_content:
        return False
    repeats = sum(
        other.wording == edge.wording and abs(other.depth - edge.depth) < edge.row[0].size
        for sides in others.values()
        for other in sides[side]
    )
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
