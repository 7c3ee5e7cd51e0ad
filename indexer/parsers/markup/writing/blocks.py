"""The paragraphs, headings, items, code and tables that a text is made of."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from indexer.parsers import markdown
from indexer.parsers.markup.writing.lists import BULLET

type Kind = Literal["paragraph", "heading", "item", "code", "table"]


class Block(NamedTuple):
    kind: Kind
    text: str
    label: str = ""  # a number or a bullet; for code, its language
    level: int = 0  # of a heading, or how far an item is indented

    def written(self) -> str:
        if self.kind == "code":
            return markdown.code_block(self.text, self.label)
        text = f"{self.label} {self.text}".strip() if self.label else self.text
        return (
            markdown.heading(self.level, text)
            if self.kind == "heading"
            else "  " * self.level + text
        )

    def in_a_cell(self) -> str:
        if self.kind == "table":
            header, _, *rows = self.text.split("\n")
            return "; ".join(row[2:-2].replace(" | ", ", ") for row in (header, *rows))
        if self.kind == "code" or not self.label:
            return self.text
        return f"{'•' if self.label == BULLET else self.label} {self.text}"  # not a minus sign


def pieces(blocks: Iterable[Block]) -> Iterator[str]:
    last = None
    for block in blocks:
        if last:
            yield "\n" if last == block.kind == "item" else "\n\n"
        yield block.written()
        last = block.kind
    if last:
        yield "\n"
