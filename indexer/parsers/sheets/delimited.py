"""Reads CSV and its kin, whatever the separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from indexer.parsers import limits
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.sheets import SEPARATORS
from indexer.parsers.sheets.tables import Row, paragraphs

_DECLARATION = re.compile(r'^"?sep=([^\n"])"?[,;\t]{0,1000}+\n', re.IGNORECASE)
_ESCAPE = re.compile(r'\\[\\"]')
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
    records = _well_quoted(text, separator)
    if separator == "\t" and (unquoted := _unquoted(text, records)):
        records = unquoted
    elif records is None:
        records = list(_records(text, separator))
        # A quote that is never closed takes the rows after it into one cell.
        if any("\n" in cell and separator in cell for cells in records for cell in cells):
            records = [_line(line, separator, len(records[0])) for line in text.split("\n")]
            warnings = [*warnings, _STRAY_QUOTE]
    rows = [Row(n, [*map(str.strip, cells)]) for n, cells in enumerate(records, 1) if any(cells)]
    return Extracted("\n\n".join(paragraphs(rows)) + "\n", warnings)


def _well_quoted(text: str, separator: str) -> list[list[str]] | None:
    """A cell's quotes are doubled or have a backslash. `escapechar` drops other backslashes."""
    spellings = [text]
    if '\\"' in text:
        spellings.append(_ESCAPE.sub(lambda found: found[0].replace('\\"', '""'), text))
    readings = []
    for spelling in spellings:
        with suppress(csv.Error):
            readings.append(list(_records(spelling, separator, strict=True)))
    return min(readings, key=lambda records: len(set(map(len, records))), default=None)


def _unquoted(text: str, quoted: list[list[str]] | None) -> list[list[str]]:
    """Many TSV files use no quoting. Empty unless the lines are rows that quoting would break."""
    lines = text.removesuffix("\n").split("\n")
    if quoted and len(quoted) == len(lines):
        return []
    records = [line.split("\t") for line in lines]
    return records if len({len(cells) for cells in records if any(cells)}) == 1 else []


def _line(line: str, separator: str, width: int) -> list[str]:
    """Its quotes count as text if only that gives it the first row's width."""
    readings = next(_records(line, separator), []), line.split(separator)
    return min(readings, key=lambda cells: len(cells) != width)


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
