"""Reads CSV and its kin, whatever the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from indexer.parsers import limits
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.sheets import SEPARATORS
from indexer.parsers.sheets.tables import Row, paragraphs

_DECLARATION = re.compile(r'^"?sep=([^\n"])"?[,;\t]{0,1000}+\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 50_000
_STRAY_QUOTE = "Its quotation marks do not pair up, so each line was read as one row."


def parse(file: File) -> Extracted:
    text, warnings = file.decoded
    limits.check_characters(len(text))
    csv.field_size_limit(limits.MAX_CHARACTERS)
    if declared := _DECLARATION.match(text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = _separator(text[:_SAMPLE_CHARACTERS])
    try:
        rows = _rows(_records(text, separator, strict=True))
    except csv.Error:
        rows = _rows(_records(text, separator))
        # A quote that is never closed takes the rows after it into one cell.
        if any("\n" in cell and separator in cell for row in rows for cell in row.cells):
            rows = _rows(next(_records(line, separator), []) for line in text.split("\n"))
            warnings = [*warnings, _STRAY_QUOTE]
    return Extracted("\n\n".join(paragraphs(rows)) + "\n", warnings)


def _rows(records: Iterator[list[str]]) -> list[Row]:
    return [Row(n, [*map(str.strip, cells)]) for n, cells in enumerate(records, 1) if any(cells)]


def _records(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(sample: str) -> str:
    """The one that splits most rows alike. `csv.Sniffer` fails on titles and ragged rows."""

    def fitness(separator: str) -> tuple[float, ...]:
        records = [record for record in _records(sample, separator) if record]
        widths = Counter(len(record) for record in records if len(record) > 1)
        if not widths:
            return (0,)
        width, alike = widths.most_common(1)[0]
        if separator == "," and len(records[0]) == 1:  # one column needs no quotes around commas
            is_prose = sample.count(",") == sample.count(", ") and 2 * alike < len(records)
            if is_prose or _are_decimals(records[1:]):
                return (-1,)
        # Commas also stand in prose and in numbers, so they lose a tie.
        return (alike + widths.total()) / len(records), separator != ",", width

    return max(SEPARATORS, key=fitness)


def _are_decimals(records: list[list[str]]) -> bool:
    """As in a single column of amounts such as 12,50."""
    return all(
        len(each) <= 2 and re.fullmatch(r"-?[\d.]++(?:,\d++)?", ",".join(each)) for each in records
    )
