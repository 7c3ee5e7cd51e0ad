"""Collects a document's text as a parser meets it, and lays it out."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from indexer.parsers.extracted import Extracted
from indexer.parsers.limits import check_characters, check_limit
from indexer.parsers.markdown import one_line
from indexer.parsers.markup.writing import inline
from indexer.parsers.markup.writing.blocks import Block, pieces
from indexer.parsers.markup.writing.inline import Effect
from indexer.parsers.markup.writing.lists import BULLET
from indexer.parsers.markup.writing.tables import Cell, Row, check_cells, table_blocks

# A box follows the paragraph that it is anchored in. Notes, then page margins, end the text.
type Aside = Literal["box", "note", "margin"]
type Omission = Literal[
    "picture", "recording", "embedded object", "chart", "diagram", "comment", "slide"
]

_MAX_NESTING = 100
_MAX_LIST_DEPTH = 10
_PAGE_NUMBER = re.compile(r"\bpage\b[ \d]{0,9}+(?:(?:of\b|/)[ \d]{0,9}+)?$", re.IGNORECASE)


@dataclass
class _Table:
    outside: list[Block]
    rows: list[Row] = field(default_factory=list)
    cells: int = 0


class _Flow:
    """The body's text, or an aside's."""

    def __init__(self, aside: Aside | None = None) -> None:
        self.aside = aside
        self.blocks: list[Block] = []
        self.target = self.blocks  # or the blocks of the cell that is open
        self.tables: list[_Table] = []
        self.runs: list[tuple[Effect, list[str]]] = []
        self.boxes: list[Block] = []
        self.heading = 0
        self.label = ""
        self.indent = 0
        self.label_forms: dict[int, str] = {}  # of the last item at each depth


class Layout:
    def __init__(self) -> None:
        self.omitted: Counter[Omission] = Counter()
        self.characters = 0
        self._flow = _Flow()
        self._outer: list[_Flow] = []
        self._notes: list[Block] = []
        self._margins: dict[Block, None] = {}

    def write(self, text: str, effect: Effect = "") -> None:
        if not text:
            return
        self.characters += len(text)
        check_characters(self.characters)
        runs = self._flow.runs
        if runs and runs[-1][0] == effect != "equation":
            runs[-1][1].append(text)
        else:
            runs.append((effect, [text]))

    @property
    def has_pending_text(self) -> bool:
        return bool(self._flow.runs)

    def end_line(self) -> None:
        runs = self._flow.runs
        if runs and not runs[-1][1][-1].endswith("\n"):
            self.write("\n")

    def add(self, block: Block) -> None:
        self.end_block()
        self._flow.target.append(block)

    def mark_heading(self, level: int) -> None:
        self._flow.heading = level

    def mark_item(self, label: str, depth: int = 0) -> None:
        """An item is indented only under one whose label looks like its own."""
        flow, depth = self._flow, min(depth, _MAX_LIST_DEPTH)
        form = flow.label_forms[depth] = _form_of(label)
        flow.label = label
        flow.indent = sum(flow.label_forms.get(above) == form for above in range(depth))

    def end_block(self) -> None:
        """An empty block hands its marks on, so that <li><p>text is still an item."""
        flow = self._flow
        if flow.runs and (text := _tidy(self.take_text())):
            self._add_marked(text)
        if flow.boxes:
            flow.target += flow.boxes
            flow.boxes = []

    def end_paragraph(self) -> None:
        """An empty paragraph still shows its number, as in a table's first column."""
        self.end_block()
        flow = self._flow
        if flow.label not in ("", BULLET):
            self._add_marked("")
        flow.heading, flow.label = 0, ""

    def end_code(self, language: str = "") -> None:
        if code := self.take_text().rstrip().replace("\f", " "):  # \f means a page
            self.end_paragraph()
            self.add(Block("code", code, language))

    @property
    def table_depth(self) -> int:
        return len(self._flow.tables)

    @property
    def row(self) -> Row:
        """The cells so far, for formats that give a cell's shape after its start."""
        tables = self._flow.tables
        return tables[-1].rows[-1] if tables and tables[-1].rows else []

    def start_table(self) -> None:
        self.end_paragraph()
        self._flow.tables.append(_Table(self._flow.target))
        check_limit(self.table_depth, _MAX_NESTING, "nested tables")

    def start_row(self) -> None:
        self.end_cell()
        if self._flow.tables:
            self._flow.tables[-1].rows.append([])

    def start_cell(self, width: int = 1, height: int = 1) -> Cell:
        self.end_block()
        cell = Cell(width, height)
        if tables := self._flow.tables:
            table = tables[-1]
            table.cells += 1
            check_cells(table.cells)
            if not table.rows:
                table.rows.append([])
            table.rows[-1].append(cell)
            self._flow.target = cell.blocks
        return cell

    def end_cell(self) -> None:
        """Text between cells, such as a caption, comes before the table."""
        self.end_block()
        if self._flow.tables:
            self._flow.target = self._flow.tables[-1].outside

    def end_table(self) -> None:
        self.end_cell()
        if self._flow.tables:
            self._flow.target += table_blocks(self._flow.tables.pop().rows)

    def start_aside(self, aside: Aside) -> None:
        self._outer.append(self._flow)
        self._flow = _Flow(aside)
        check_limit(len(self._outer), _MAX_NESTING, "nested text boxes")

    def end_aside(self) -> None:
        self._end_flow()
        ended, self._flow = self._flow, self._outer.pop()
        if ended.aside == "box":
            self._flow.boxes += ended.blocks
        elif ended.aside == "note":
            self._notes += ended.blocks
        else:  # each is kept once, and without its page number
            for block in ended.blocks:
                text = _PAGE_NUMBER.sub("", block.text).strip()
                if text.strip("0123456789-–/| "):
                    self._margins[Block("paragraph", text)] = None

    def finish(self) -> Extracted:
        self._end_flow()
        text = "".join(pieces([*self._flow.blocks, *self._notes, *self._margins]))
        counts = [f"{n:,} {name}{'s' * (n > 1)}" for name, n in self.omitted.items() if n]
        warning = f"Left out, with any words in them: {', '.join(counts)}."
        return Extracted(text, [warning] if counts else [])

    def _end_flow(self) -> None:
        self.end_block()
        while self._flow.tables:
            self.end_table()

    def take_text(self) -> str:
        runs, self._flow.runs = self._flow.runs, []
        if len(runs) == 1 and not runs[0][0]:
            text = "".join(runs[0][1])
        else:
            text = inline.join([(effect, "".join(texts)) for effect, texts in runs])
        return text.replace("\N{SOFT HYPHEN}", "")

    def _add_marked(self, text: str) -> None:
        flow = self._flow
        if flow.heading:
            block = Block("heading", text, flow.label * (flow.label != BULLET), flow.heading)
        elif flow.label:
            block = Block("item", text, flow.label, flow.indent)
        else:
            block = Block("paragraph", text)
        flow.target.append(block)
        flow.heading, flow.label = 0, ""


def _tidy(text: str) -> str:
    if "\n" not in text:
        return one_line(text)
    lines = "\n".join(map(one_line, text.split("\n")))
    return "\n\n".join(filter(None, (part.strip() for part in lines.split("\n\n"))))


def _form_of(label: str) -> str:
    """The same for 9. and 10., but not for 9.1 or (a)."""
    form = re.sub(r"\d++", "1", label)
    return re.sub(r"[A-Z]++", "A", re.sub(r"[a-z]++", "a", form))
