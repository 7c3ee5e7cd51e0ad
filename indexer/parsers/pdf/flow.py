"""Writes pages as paragraphs, headings and tables, in the order of reading."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from indexer.parsers import markdown
from indexer.parsers.pdf.columns import regions
from indexer.parsers.pdf.direction import is_right_to_left
from indexer.parsers.pdf.geometry import Fragment, Row, Table, main_of
from indexer.parsers.pdf.headings import Bookmark, heading_levels
from indexer.parsers.pdf.margins import strip_margins
from indexer.parsers.pdf.page import Page
from indexer.parsers.pdf.tables import continued, with_tables
from indexer.parsers.pdf.wrapping import ending, ends_a_sentence, is_split, mend_hyphens, text_of

_PAGE_BREAK = "\n\f"
_BULLET = re.compile(
    "^(?:[•◦▪■●○‣\uf0a7\uf0b7]|[\uf000-\uf0ff] ) *"
)  # Word's bullets are private-use characters
_ITEM = re.compile(r"- |\d{1,3}+[.、)](?!\d)|[(（]\w{1,3}+[)）]|[一二三四五六七八九十]{1,3}+、")
_FIRST_WORD = re.compile(
    r"[^\s#，。、；]{1,200}+[，。、；]?"
)  # a clause, where words have no spaces
_PARAGRAPH_STEP = 1.25  # times the page's usual step from line to line
_WIDEST_LINE_STEP = 2.5  # ems, so that double spacing is no paragraph
_FULL = 0.7  # of the room for it: a line this long was broken for lack of more
_SHORT_LINE = 8  # ems
_SMALL_PRINT = 0.92


@dataclass(slots=True)
class _Paragraph:
    text: str
    size: float = 0
    is_open: bool = False  # its last sentence may go on


type _Block = _Paragraph | Table


def write_pages(pages: list[Page], bookmarks: Mapping[int, list[Bookmark]]) -> str:
    written: list[list[_Block]] = []
    last: _Block | None = None
    waiting: list[str] = []
    for index, (page, margins) in enumerate(zip(pages, strip_margins(pages), strict=True)):
        parts = [list(with_tables(rows, page.rules)) for rows in regions(page.rows, page.rules)]
        if parts and isinstance(last, Table) and _may_go_on(last, pages[index - 1]):
            parts[0][0] = continued(last, parts[0][0]) or parts[0][0]
        blocks = list(_blocks(parts, bookmarks.get(index, [])))
        notes = _take_footnotes(blocks)
        goes_on = _is_open(last) and bool(blocks) and isinstance(blocks[0], _Paragraph)
        if isinstance(last, _Paragraph) and goes_on:
            _finish_word(last, blocks[0])
        last = blocks[-1] if blocks else None
        # What is not part of the flow goes where it parts no sentence.
        end = len(blocks) - (_is_open(last) and index + 1 < len(pages))
        header, footer = [*waiting, *margins.header], margins.footer
        waiting = []
        if end < goes_on:  # one paragraph fills the page, so running lines wait for the next
            waiting, header, footer, end = header + footer, [], [], len(blocks)
        blocks[end:end] = [*notes, *map(_Paragraph, (*page.turned, *footer))]
        blocks[goes_on:goes_on] = map(_Paragraph, header)
        written.append(blocks)
    texts = ["\n\n".join(filter(None, map(_text, blocks))) for blocks in written]
    return mend_hyphens(_PAGE_BREAK.join(texts) if len(texts) > 1 else texts[0] + _PAGE_BREAK)


def _may_go_on(table: Table, page: Page) -> bool:
    """A table that stops in the upper half of its page was not cut by the page's end."""
    return table.bottom > (page.box.top + page.box.bottom) / 2


def _is_open(block: _Block | None) -> bool:
    return isinstance(block, _Paragraph) and block.is_open


def _text(block: _Block) -> str:
    if isinstance(block, _Paragraph):
        return block.text
    rows = block.rows
    if is_right_to_left("".join(rows[0])):
        rows = [row[::-1] for row in rows]
    return "\n".join(markdown.table(rows))


def _finish_word(paragraph: _Paragraph, following: _Block) -> None:
    """Brings back the end of a word that was split between two pages."""
    if not isinstance(following, _Paragraph) or not (tail := _FIRST_WORD.match(following.text)):
        return
    if not (joined := ending(paragraph.text, following.text, is_full=True)).endswith("\n"):
        paragraph.text, following.text = joined + tail[0], following.text[tail.end() :].lstrip()


def _take_footnotes(blocks: list[_Block]) -> list[_Block]:
    """Takes the small print from under a paragraph that goes on overleaf."""
    largest = 0.0
    for index in reversed(range(len(blocks))):
        if not isinstance(block := blocks[index], _Paragraph):
            break
        if largest and block.size * _SMALL_PRINT > largest:
            first = blocks[index + 1]
            if block.is_open and re.match(r"\[?\d|[*†‡]", _text(first)):
                notes, blocks[index + 1 :] = blocks[index + 1 :], []
                return notes
            break
        largest = max(largest, block.size)
    return []


def _blocks(parts: list[list[Row | Table]], bookmarks: list[Bookmark]) -> Iterator[_Block]:
    rows = [[each for each in part if not isinstance(each, Table)] for part in parts]
    levels = _levels([row for part in rows for row in part], bookmarks) if bookmarks else {}
    usual = _usual_step(rows)
    lines: list[str] = []
    above: Fragment | None = None
    is_full = False

    def close() -> Iterator[_Paragraph]:
        if lines and above:
            is_open = (
                is_full or len(lines) > 1 or lines[-1][-1:].islower()
            ) and not ends_a_sentence(lines[-1])
            yield _Paragraph("".join(lines), above.size, is_open or is_split(lines[-1]))
        lines.clear()

    for part, own in zip(parts, rows, strict=True):
        margin = max((row[-1].right for row in own), default=0)
        for index, row in enumerate(part):
            if isinstance(row, Table):
                yield from close()
                yield row
                continue
            text, line = _BULLET.sub("- ", text_of(row)), main_of(row)
            if line in levels:
                yield from (*close(), _Paragraph(markdown.heading(levels[line], text), line.size))
                continue
            if lines and above:
                step = line.baseline - above.baseline
                if not index and step < 0:  # the top of the next column
                    is_like = abs(line.size - above.size) < 0.1 * line.size
                    goes_on = is_like and not ends_a_sentence(lines[-1])
                else:
                    goes_on = step <= min(usual * _PARAGRAPH_STEP, line.size * _WIDEST_LINE_STEP)
                if goes_on:
                    lines[-1] = ending(lines[-1], text, is_full and not _ITEM.match(text))
                else:
                    yield from close()
            lines.append(text)
            above = line
            length = row[-1].right - row[0].left
            is_full = length > max(_FULL * (margin - row[0].left), _SHORT_LINE * line.size)
    yield from close()


def _levels(rows: list[Row], bookmarks: list[Bookmark]) -> dict[Fragment, int]:
    # Tallest first, since the text can repeat the title.
    lines = sorted(((main_of(row), text_of(row)) for row in rows), key=lambda pair: -pair[0].size)
    return heading_levels(lines, bookmarks)


def _usual_step(parts: list[list[Row]]) -> float:
    steps = sorted(
        main_of(below).baseline - main_of(above).baseline
        for rows in parts
        for above, below in pairwise(rows)
    )
    return steps[len(steps) // 4] if steps else 0  # not the median: half may end paragraphs
