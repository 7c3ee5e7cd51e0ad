"""Finds tables by how their text lines up, and carries a table on to the next page."""

import re
from bisect import insort
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from indexer.parsers.pdf.geometry import Box, Fragment, Interval, Row, Table, main_of, step_between
from indexer.parsers.pdf.wrapping import cell_text

_NUMBER = re.compile(r"[-+−–($€£¥ ]{0,4}+\d[\d.,:/' -]{0,40}+[%)€£ ]{0,3}+(?:[A-Z]{2,3}+)?")
_MARKER = re.compile(r"[^\w\s]|o|[(\[]?(?:[\d.]{1,12}+|[ivx]{1,5}+|[A-Za-z]|[ x])[.)\]]?")
_YEARS = re.compile(r"(?:19|20)\d\d(?:[-/]\d{2,4}+)?")
_CURRENCIES = frozenset("$€£¥")
_MOST_HEADER_ROWS = 4
_FARTHEST = 4  # ems from one row to the next
_TIGHT = 1.6  # ems from line to line inside a cell
_MOST_LONE_LINES = 12
_LONG_CELL = 50  # characters
_HALF_A_LINE = 0.9  # ems: cells that are centred in their row stand half a line apart


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def has_figures(cells: list[str]) -> bool:
    """A header has none, though it may have years."""
    return any(is_number(cell) and not _YEARS.fullmatch(cell) for cell in cells)


def with_tables(rows: list[Row], rules: list[Box]) -> Iterator[Row | Table]:
    rows = [_with_signs_on_amounts(row) for row in rows]
    start = failures = 0
    while start < len(rows):
        end = _end_of_run(rows, start)
        if end > start + 1 and (table := _table(rows[start:end], rules)):
            yield table
            start, failures = end, 0
            continue
        # The run may have begun with a line that is not part of the table.
        failures = (failures + 1) % _MOST_HEADER_ROWS if end > start + 1 else 0
        end = start + 1 if failures else end
        for row in rows[start:end]:
            if words := [each for each in row if not each.table]:
                yield words
            yield from (each.table for each in row if each.table)
        start = end


def continued(previous: Table, following: Row | Table) -> Table | None:
    """Gives what starts a page the columns and header of the table that ended the last one."""
    if not isinstance(following, Table):
        if len(following) == 2 and _is_a_list([following]):
            return None
        spans = [(each.left, each.right) for each in following]
        following = Table([[cell_text([each]) for each in following]], spans, following[0].baseline)
    header, *body = previous.rows
    if following.rows[0] == header:
        return following
    places = [_overlapped(previous.columns, *column) for column in following.columns]
    if any(len(each) != 1 for each in places):
        return None
    if not len(header) / 2 < len(places) == len({*map(tuple, places)}):
        return None
    rows = []
    for row in following.rows:
        cells = {column: cell for (column,), cell in zip(places, row, strict=True)}
        rows.append([cells.get(column, "") for column in range(len(header))])
    numeric = {at for row in body for at, cell in enumerate(row) if is_number(cell)}
    years = {at for row in body for at, cell in enumerate(row) if _YEARS.fullmatch(cell)}
    under_numbers = {at: rows[0][at] for at in numeric if rows[0][at]}
    if under_numbers and not any(
        is_number(cell) if at in years else has_figures([cell])
        for at, cell in under_numbers.items()
    ):
        return None  # it has a header of its own
    return Table([header, *rows], previous.columns, following.bottom)


def records(lines: list[Row], columns: list[Interval], rules: list[Box]) -> list[list[str]]:
    """Sorts lines into cells, and joins those that belong to one row."""
    steps = [step_between(*pair) for pair in pairwise(lines)]
    ruled = [_is_ruled_between(*pair, rules) for pair in pairwise(lines)]
    rules_part_rows = sum(ruled) >= 2 and sum(ruled) * 5 >= len(ruled)
    # Where rows stand further apart than a cell's lines, that alone tells them apart.
    wide = sorted(steps[1:] or steps or [0])[-1 if len(steps) < 8 else -2]
    rows: list[list[Row]] = []
    for index, line in enumerate(lines):
        cells: list[Row] = [[] for _ in columns]
        for each in line:
            cells[_column_of(each, columns)].append(each)
        if index and not ruled[index - 1] and (step := steps[index - 1]) < _TIGHT:
            is_closer = step < 0.85 * wide or rules_part_rows
            starts_next = index < len(steps) and (
                steps[index] < _HALF_A_LINE < step
                or (
                    len(line) == 1
                    and cells[0]
                    and not line[0].text[:1].islower()
                    and lines[index + 1][0].text[:1].islower()
                )
            )
            if step < _HALF_A_LINE or (not starts_next and _goes_on(rows[-1], cells, is_closer)):
                rows[-1] = [above + below for above, below in zip(rows[-1], cells, strict=True)]
                continue
        rows.append(cells)
    return [[cell_text(cell) for cell in row] for row in rows]


def _with_signs_on_amounts(row: Row) -> Row:
    """Accounts set a currency sign at its column's left edge, close to the amount before."""
    first = next((at for at, each in enumerate(row) if each.text in _CURRENCIES), None)
    if first is None or (first and is_number(row[first - 1].text)):
        return row
    signed = row[: first + 1]
    for each in row[first + 1 :]:
        rest, _, sign = signed[-1].text.rpartition(" ")
        amount = each.text.split(" ")[0]
        if sign in _CURRENCIES and (is_number(amount) or amount in ("-", "–", "—")):
            last = signed.pop()
            signed += [replace(last, text=rest, right=last.right - last.size)] if rest else []
            signed.append(replace(each, text=sign + each.text))
        else:
            signed.append(each)
    return signed


def _goes_on(row: list[Row], cells: list[Row], is_closer: bool) -> bool:
    pairs = [(above, below) for above, below in zip(row, cells, strict=True) if below]
    if any(above and is_number(below[0].text) for above, below in pairs):
        return False
    starts_small = all(below[0].text[:1].islower() for _, below in pairs)
    if not cells[0]:
        return is_closer or starts_small or len(pairs) == 1
    if not row[0]:
        return is_closer
    first_goes_on = cells[0][0].text[:1].islower() and not row[0][0].text[:1].islower()
    if first_goes_on and (not any(row[1:]) or (starts_small and is_closer)):
        return True
    return len(pairs) < sum(map(bool, row)) and (is_closer or (starts_small and len(pairs) == 1))


def _is_ruled_between(above: Row, below: Row, rules: list[Box]) -> bool:
    top, bottom = main_of(above).baseline, main_of(below).baseline
    left, right = below[0].left, below[-1].right
    return any(
        top < rule.top < bottom and rule.left < left + 5 and rule.right > right - 5
        for rule in rules
    )


def _end_of_run(rows: list[Row], start: int) -> int:
    """A run starts with a row of several fragments, and takes lone ones that keep to a column."""
    if any(each.table for each in rows[start]):
        return start + 1
    if len(rows[start]) < 2:
        following = rows[start + 1 : start + 2]
        is_centred = (
            following
            and len(following[0]) > 1
            and step_between(rows[start], *following) < _HALF_A_LINE
        )
        return _end_of_run(rows, start + 1) if is_centred else start + 1
    last, step = start, 0.0
    columns = [(each.left, each.right) for each in rows[start]]
    for index in range(start + 1, len(rows)):
        row = rows[index]
        step_before, step = step, step_between(rows[index - 1], row)
        if step > _FARTHEST or index - last > _MOST_LONE_LINES or any(each.table for each in row):
            break
        crossing = sum(len(_overlapped(columns, each.left, each.right)) > 1 for each in row)
        if crossing * 2 >= len(row) and (len(row) == 1 or index > start + 1):
            break
        if len(columns) > 2 and _is_an_item(row) and row[1].left + row[1].size < columns[1][0]:
            break  # a list under the table
        if len(row) > 1:
            if index > last + 1 and step_between(rows[last], rows[last + 1]) > 2 * _TIGHT - 0.8:
                break  # the lone line was the title of another table
            is_apart = index > start + 1 and step > 2 * max(_TIGHT, step_before)
            if is_apart and len(row) > len(columns) and not has_figures([e.text for e in row]):
                break  # the header of another table
            last = index
            columns = columns if len(row) < len(columns) else [(e.left, e.right) for e in row]
        elif index == last + 1 and step < (_TIGHT if row[0].left > columns[0][1] else _HALF_A_LINE):
            last = index  # the rest of a cell
    return last + 1


def _table(lines: list[Row], rules: list[Box]) -> Table | None:
    split = [line for line in lines if len(line) > 1 and not _is_loose_prose(line)]
    if len(split) < 2 or _is_a_list(split) or any(each.is_value for each in lines[0]):
        return None
    columns = _columns(lines)
    lines = [[part for each in line for part in _cut(each, columns)] for line in lines]
    fragments = [each for line in lines if len(line) > 1 for each in line]
    crossing = sum(len(_overlapped(columns, each.left, each.right)) > 1 for each in fragments)
    if len(columns) < 2 or crossing * 6 > len(fragments) or not _is_aligned(fragments, columns):
        return None
    if len(split) < 3 and len(lines) > 2 * len(split) + 2:
        return None
    rows = _with_one_header(records(lines, columns, rules))
    table = Table(rows, columns, lines[-1][0].baseline)
    return _with_headers_over_values(table) if len(rows) > 1 else None


def _is_loose_prose(line: Row) -> bool:
    """A justified line has wide spaces: all alike in a narrow column, or between sentences."""
    gaps = [(right.left - left.right) / left.size for left, right in pairwise(line)]
    if max(gaps) > 2.5 or any(is_number(each.text) for each in line):
        return False
    if max(len(each.text) for each in line) > _LONG_CELL:
        return max(gaps) < 2
    are_words = all(" " not in each.text for each in line)
    return are_words and len(gaps) > 1 and max(gaps) - min(gaps) < 0.15


def _cut(fragment: Fragment, columns: list[Interval]) -> Row:
    """Parts neighbouring cells that nearly touch."""
    words, parts = fragment.text.split(), []
    left, done = fragment.left, 0
    for cut in fragment.cuts:
        before = _overlapped(columns, left, cut.left)
        after = _overlapped(columns, cut.right, fragment.right)
        if before and after and before[-1] < after[0] and done < cut.words_before < len(words):
            text = " ".join(words[done : cut.words_before])
            parts.append(replace(fragment, text=text, left=left, right=cut.left))
            left, done = cut.right, cut.words_before
    return (
        [*parts, replace(fragment, text=" ".join(words[done:]), left=left)] if parts else [fragment]
    )


def _is_an_item(line: Row) -> bool:
    return len(line) == 2 and bool(_MARKER.fullmatch(line[0].text))


def _is_a_list(lines: list[Row]) -> bool:
    """Items behind their numbers, or values behind their labels."""
    labelled = sum(line[0].text.endswith(":") or line[1].is_value for line in lines)
    if labelled == len(lines) or (labelled * 2 > len(lines) and max(map(len, lines)) == 2):
        return True
    marked = sum(map(_is_an_item, lines))
    return marked == len(lines) or (
        marked * 2 > len(lines) and bool(_MARKER.fullmatch(lines[0][0].text))
    )


def _columns(lines: list[Row]) -> list[Interval]:
    """The fullest lines set the columns, so that a cell that spans two does not merge them."""
    columns: list[Interval] = []
    fullest_first = (each for line in sorted(lines, key=len, reverse=True) for each in line)
    for each in sorted(fullest_first, key=lambda each: bool(each.cuts)):
        match _overlapped(columns, each.left, each.right):
            case []:
                insort(columns, (each.left, each.right))
            case [at]:
                columns[at] = min(columns[at][0], each.left), max(columns[at][1], each.right)
    return columns


def _is_aligned(fragments: Row, columns: list[Interval]) -> bool:
    """The wide spaces of justified lines do not line up."""
    last: dict[int, Fragment] = {}
    aligned = compared = 0
    for each in fragments:
        column = _column_of(each, columns)
        if above := last.get(column):
            left, right = each.left - above.left, each.right - above.right
            compared += 1
            aligned += min(abs(left), abs(right), abs(left + right) / 2) < each.size / 2
        last[column] = each
    return aligned >= 0.6 * compared and compared * 3 >= len(fragments)


def _with_one_header(rows: list[list[str]]) -> list[list[str]]:
    """Joins the lines of words above the first figures, if they leave the first column empty."""
    top = rows[: _MOST_HEADER_ROWS + 1]
    count = next((at for at, row in enumerate(top) if has_figures(row[1:])), 0)
    while count > 1 and not any(rows[count - 1][1:]):  # the title of the first group of rows
        count -= 1
    if count > 1 and sum(bool(row[0]) for row in rows[:count]) <= 1:
        rows[:count] = [
            [" ".join(filter(None, cells)) for cells in zip(*rows[:count], strict=True)]
        ]
    return rows


def _with_headers_over_values(table: Table) -> Table:
    """Cells that are not set flush with their header can seem a column of their own."""
    rows, columns, _ = table
    if has_figures(rows[0]):
        return table
    gaps = {at: right[0] - left[1] for at, (left, right) in enumerate(pairwise(columns))}
    is_bare = [not any(row[at] for row in rows[1:]) for at in range(len(columns))]
    joined: set[int] = set()
    # A header over nothing has the first claim. Its values may be nearer to the next header.
    for at in sorted(gaps, key=lambda at: (0, at) if any(is_bare[at : at + 2]) else (1, gaps[at])):
        is_one = bool(rows[0][at]) != bool(rows[0][at + 1]) and not {at - 1, at + 1} & joined
        is_labels = not at and not rows[0][0]
        if is_one and not is_labels and not any(row[at] and row[at + 1] for row in rows):
            joined.add(at)
    for at in sorted(joined, reverse=True):
        columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
        for row in rows:
            row[at : at + 2] = [row[at] or row[at + 1]]
    return table


def _overlapped(columns: list[Interval], left: float, right: float) -> list[int]:
    margin = min(1, (right - left) / 4)
    left, right = left + margin, right - margin
    return [at for at, (start, end) in enumerate(columns) if start <= right and left <= end]


def _column_of(fragment: Fragment, columns: list[Interval]) -> int:
    if overlapped := _overlapped(columns, fragment.left, fragment.right):
        return overlapped[0]
    return min(range(len(columns)), key=lambda at: abs(columns[at][0] - fragment.left))
