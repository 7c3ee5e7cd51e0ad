"""Reads RTF, with its tracked changes accepted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup import RTF_START
from indexer.parsers.markup.rtf import groups
from indexer.parsers.markup.rtf.tokens import ENDNOTE, Token, tokens
from indexer.parsers.markup.writing.equations import linear
from indexer.parsers.markup.writing.inline import RAISED_HALF_POINTS, Effect
from indexer.parsers.markup.writing.layout import Aside, Layout, Omission
from indexer.parsers.markup.writing.lists import BULLET
from indexer.parsers.markup.writing.numerals import numeral
from indexer.parsers.markup.writing.tables import Cell

type _Format = dict[str, int]

_SKIPPED = {
    "fonttbl", "colortbl", "info", "nonshppict", "nonesttables", "shprslt", "xe", "tc", "pn", "sn",
    "mmathPict", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "revtbl", "filetbl", "template",
}  # fmt: skip
_OMITTED: dict[str, Omission] = {
    "pict": "picture", "NeXTGraphic": "picture", "object": "embedded object",
    "annotation": "comment",
}  # fmt: skip
_CAPTURED = {
    "stylesheet", "listtable", "listoverridetable", "listtext", "pntext", "fldinst", "moMath", "sp",
}  # fmt: skip
_MARGINS = [edge + page for edge in ("header", "footer") for page in ("", "l", "r", "f")]
_ASIDES: dict[str, Aside] = {
    "footnote": "note", ENDNOTE: "note", "shptxt": "box", "dptxbxtext": "box",
    **dict.fromkeys(_MARGINS, "margin"),
}  # fmt: skip
# A group that starts with \* is skipped, unless it is one of these or of those above.
_ENTERED = {"shpinst", "shppict", "do", "ud", "nesttableprops", "moMathPara", "fldrslt"}
_CHARACTER_WORDS = {"super", "sub", "up", "strike", "striked", "v", "deleted"}
_PARAGRAPH_WORDS = {"s", "outlinelevel", "ls", "ilvl", "intbl", "itap"}
_OPPOSITES = {"super": "sub", "sub": "super"}
_TABLE_WORDS = {"trowd", "clmrg", "clvmrg", "cellx", "cell", "nestcell", "row", "nestrow"}
_BODY_OUTLINE_LEVEL = 9


def parse(file: File) -> Extracted:
    start = RTF_START.match(file.data)
    return _Document(tokens(file.data, start.end() if start else 0)).read()


@dataclass
class _Story:
    """The body, or an aside: each has its own tables and its own paragraph in progress."""

    depth: int  # of its group
    label: str = ""
    in_row: bool = False
    needs_row: bool = True
    needs_cell: bool = True
    shapes: list[Cell] = field(
        default_factory=list
    )  # of the row's cells; `left` is where each ends
    next_shape: Cell = field(default_factory=Cell)


class _Document:
    def __init__(self, stream: Iterator[Token]) -> None:
        self._tokens = stream
        self._layout = Layout()
        self._characters: _Format = {}
        self._paragraph: _Format = {}
        self._outer: list[tuple[_Format, _Format]] = []
        self._stories = [_Story(-1)]
        self._heading_styles: dict[int, int] = {}
        self._lists = groups.Lists()
        self._note_counts: Counter[str] = Counter()
        self._awaits_note = False  # its mark has been met

    def read(self) -> Extracted:
        is_optional = False
        for word, value in self._tokens:
            if isinstance(value, str):
                self._write(value)
            elif word == "{":
                self._outer.append((self._characters, self._paragraph))
            elif word == "}":
                self._end_group()
            elif word != "*" and not self._enter(word, value):
                if is_optional and word not in _ENTERED:
                    self._skip_group()
                else:
                    self._obey(word, 1 if value is None else value)
            is_optional = word == "*"
        is_cut = bool(self._outer)
        while self._outer:
            self._end_group()
        text, warnings = self._layout.finish()
        return Extracted(text, warnings + ["The file ends early. It may be truncated."] * is_cut)

    def _end_group(self) -> None:
        is_last = len(self._outer) == 1
        if (
            is_last or len(self._outer) == self._stories[-1].depth
        ) and self._layout.has_pending_text:
            self._end_paragraph()
        while len(self._outer) == self._stories[-1].depth:
            self._stories.pop()
            self._layout.end_aside()
        if self._outer:
            self._characters, self._paragraph = self._outer.pop()

    def _skip_group(self) -> None:
        groups.skip_group(self._tokens)
        self._end_group()

    def _enter(self, word: str, number: int | None) -> bool:
        """Starts a group that is not part of the running text, if the word names one."""
        if word in _OMITTED:
            self._layout.omitted[_OMITTED[word]] += 1
            self._skip_group()
        elif word in _SKIPPED or (word in _ASIDES and "deleted" in self._characters):
            self._skip_group()
        elif word in _CAPTURED:
            group = groups.read_group(word, number, self._tokens)
            self._end_group()
            self._use(group)
        elif word in _ASIDES:
            self._start_aside(_ASIDES[word], is_endnote=word == ENDNOTE)
        else:
            return False
        return True

    def _use(self, group: Element) -> None:
        match group.tag:
            case "stylesheet":
                self._heading_styles.update(groups.heading_styles(group))
            case "listtable" | "listoverridetable":
                self._lists.add(group)
            case "listtext" | "pntext":
                label = groups.text_of(group).strip()
                is_a_number = any(map(str.isalnum, label)) and label != "o"
                self._stories[-1].label = label if is_a_number or not label else BULLET
            case "fldinst":
                self._write(groups.field_symbol(group))
            case "moMath":
                self._write(linear(groups.as_omml(group)), "equation")
            case "sp":  # a shape's property
                self._layout.omitted["picture"] += group.find(".//pict") is not None

    def _obey(self, word: str, number: int) -> None:
        """Formats are replaced and not changed, since the outer groups share them."""
        if word in _CHARACTER_WORDS:
            self._characters = _without(self._characters, word, _OPPOSITES.get(word, word))
            if number >= (RAISED_HALF_POINTS if word == "up" else 1):
                self._characters[word] = number
        elif word in _PARAGRAPH_WORDS:
            self._paragraph = self._paragraph | {word: number}
        elif word == "plain":
            self._characters = {}
        elif word == "nosupersub":
            self._characters = _without(self._characters, "super", "sub")
        elif word == "pard":
            self._paragraph = {}
        elif word == "par":
            if self._is_shown() or ("v" in self._characters and self._layout.has_pending_text):
                self._end_paragraph()
        elif word in ("sect", "page", "column"):
            if self._layout.has_pending_text:
                self._end_paragraph()
        elif word == "chftn":
            self._awaits_note = len(self._stories) == 1
        elif word in _TABLE_WORDS:
            self._obey_table_word(word, number)

    def _obey_table_word(self, word: str, number: int) -> None:
        story = self._stories[-1]
        match word:
            case "trowd":
                story.shapes, story.in_row = [], True
            case "clmrg" | "clvmrg":
                story.next_shape.joins = "left" if word == "clmrg" else "above"
            case "cellx":
                story.next_shape.left = number
                story.shapes.append(story.next_shape)
                story.next_shape = Cell()
            case "cell" | "nestcell":
                story.in_row = True
                self._end_paragraph()
                story.needs_cell = True
            case "row" | "nestrow":
                edge = 0
                for cell, shape in zip(self._layout.row, story.shapes, strict=False):
                    cell.width, cell.joins = max(shape.left - edge, 1), shape.joins
                    edge += cell.width
                story.in_row, story.needs_row, story.needs_cell = word == "nestrow", True, True

    def _is_shown(self) -> bool:
        return "v" not in self._characters and "deleted" not in self._characters

    def _write(self, text: str, effect: Effect = "") -> None:
        if self._characters and not self._is_shown():
            return
        if not self._layout.has_pending_text:
            if not text.strip(" \0"):
                return
            self._find_cell()
        self._layout.write(text, effect or _effect(self._characters))

    def _find_cell(self) -> None:
        """RTF has no word for a table's start or end. Each paragraph says how deep it lies."""
        layout, story = self._layout, self._stories[-1]
        depth = max(self._paragraph.get("itap", 0), self._paragraph.get("intbl", 0), story.in_row)
        while layout.table_depth > depth:
            layout.end_table()
            story.needs_row = story.needs_cell = False
        while True:
            if story.needs_row:
                layout.start_row()
            if story.needs_cell:
                layout.start_cell()
            story.needs_row = story.needs_cell = layout.table_depth < depth
            if not story.needs_row:
                return
            layout.start_table()

    def _end_paragraph(self) -> None:
        if not self._layout.has_pending_text:
            self._find_cell()
        paragraph, story = self._paragraph, self._stories[-1]
        by_style = self._heading_styles.get(paragraph.get("s", 0), _BODY_OUTLINE_LEVEL)
        if 0 <= (level := paragraph.get("outlinelevel", by_style)) < _BODY_OUTLINE_LEVEL:
            self._layout.mark_heading(level + 1)
        depth = paragraph.get("ilvl", 0)
        counted = self._lists.count(paragraph.get("ls", 0), depth)
        # Most writers also store the label as it was shown.
        if label := BULLET if counted == BULLET else story.label or counted:
            self._layout.mark_item(label, depth)
        story.label = ""
        self._layout.end_paragraph()

    def _start_aside(self, aside: Aside, *, is_endnote: bool) -> None:
        mark = ""
        if aside == "note" and self._awaits_note:
            self._awaits_note = False
            format_ = "lowerRoman" if is_endnote else "decimal"
            self._note_counts[format_] += 1
            mark = f"[{numeral(self._note_counts[format_], format_)}]"
            self._write(mark, "note")
        self._layout.start_aside(aside)
        self._stories.append(_Story(len(self._outer)))
        self._characters, self._paragraph = {}, {}
        self._write(f"{mark} ")


def _without(format_: _Format, *words: str) -> _Format:
    return {word: number for word, number in format_.items() if word not in words}


def _effect(characters: _Format) -> Effect:
    if "super" in characters or "up" in characters:
        return "raised"
    if "sub" in characters:
        return "lowered"
    return "struck" if "strike" in characters or "striked" in characters else ""
