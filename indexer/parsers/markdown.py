"""The marks with which every parser writes structure. `indexer.text` reads them back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

_BACKTICKS = re.compile("`++")


def one_line(text: str) -> str:
    return " ".join(text.split())


def heading(level: int, title: str) -> str:
    return f"{'#' * min(max(level, 1), 6)} {one_line(title)}"


def slide_heading(number: int, title: str) -> str:
    return heading(1, f"Slide {number}: {title}" if title.strip() else f"Slide {number}")


def sheet_heading(name: str) -> str:
    return heading(1, f"Sheet: {name}")


def table(rows: Iterable[Sequence[str]], numbers: Iterable[int] | None = None) -> Iterator[str]:
    """Yields the lines of a table whose first row is its header.

    `numbers` are the rows' own in a sheet. One is written only where counting would not give it.
    """
    counted = None
    for index, (row, number) in enumerate(zip(rows, numbers or count(), strict=False)):
        line = "| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in row) + " |"
        if not index:
            yield from (line, "|" + "-|" * len(row))
        else:
            yield line if numbers is None or number == counted else f"{line} (row {number})"
            counted = number + 1


def code_block(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(code))])
    return f"{fence}{language}\n{code.strip('\n')}\n{fence}"
