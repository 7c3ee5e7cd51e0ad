"""Word's fields that store no result, in DOCX and RTF alike."""

import re

from indexer.parsers.markup.writing.equations import fraction
from indexer.parsers.markup.writing.layout import Layout
from indexer.parsers.markup.writing.symbols import as_drawn

_SYMBOL = re.compile(r'^SYMBOL (\d{1,3}+) \\f "([^"]*+)"', re.IGNORECASE)
_FRACTION = re.compile(r"^EQ \\f ?\(([^\\,;]++)[,;]([^\\,;)]++)\)$", re.IGNORECASE)
# Text with a reading above it, as Japanese has.
_RUBY = re.compile(r"\\o\\a\w\(\\s\\up ?\d{1,3}+\([^)]{0,100}+\)[,;]([^)]{0,100}+)\)$")


def write_field(layout: Layout, instruction: str) -> None:
    instruction = " ".join(instruction.split())
    if found := _SYMBOL.match(instruction):
        layout.write(as_drawn(chr(int(found[1])), found[2]))
    elif found := _FRACTION.match(instruction):
        layout.write(fraction(found[1], found[2]), "equation")
    elif instruction[:3].upper() == "EQ ":
        if found := _RUBY.search(instruction):
            layout.write(found[1])
        else:
            layout.omitted["equation"] += 1
