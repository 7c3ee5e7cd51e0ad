"""Counts the items of a list with several levels, as word processors do."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from indexer.parsers.markup.writing.numerals import numeral

BULLET = "-"
_PLACEHOLDER = re.compile(r"%(10|[1-9])")
_LONGEST_TEMPLATE = 200


class Level(NamedTuple):
    format: str = "bullet"
    template: str = ""  # %1 stands for the number of the first level
    start: int = 1
    restarts_after: int | None = None  # an item of this many first levels; by default, all above
    is_legal: bool = False  # shows the levels above in digits


class ListCounter:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def label(self, levels: Mapping[int, Level], depth: int, number: int | None = None) -> str:
        """Counts the next item, unless its number is given."""
        level, numbers = levels.get(depth, Level()), self._numbers
        numbers[depth] = numbers.get(depth, level.start - 1) + 1 if number is None else number
        for other, each in levels.items():
            if other < depth:  # a list that opens with 1.1 goes on with 2
                numbers.setdefault(other, each.start)
            elif other > depth and (each.restarts_after is None or depth < each.restarts_after):
                numbers.pop(other, None)
        if level.format == "bullet":
            return BULLET

        def spell(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            shown = levels.get(index, Level())
            if shown.format == "bullet":
                return ""
            in_digits = level.is_legal and shown.format != "decimalZero"
            return numeral(
                numbers.get(index, shown.start), "decimal" if in_digits else shown.format
            )

        return _PLACEHOLDER.sub(spell, level.template[:_LONGEST_TEMPLATE]).strip()
