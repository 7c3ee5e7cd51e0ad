"""Reads tables whose cells are drawn with lines."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

from indexer.parsers.pdf.drawings import SNAP
from indexer.parsers.pdf.geometry import Box, Fragment, Row, Table, main_of, rows_of
from indexer.parsers.pdf.tables import has_figures, is_number, records
from indexer.parsers.pdf.wrapping import cell_text

_MOST_ROWS_OF_A_LABEL = 3
_MOST_LINES = 30  # in a cell; more are a page's columns inside a frame

type _Place = tuple[int, int]  # row and column


def with_ruled_tables(fragments: Row, rules: list[Box], walls: list[Box]) -> Row:
    """Replaces the fragments of each table by one that holds it."""
    for across, down in _grids(rules, walls):
        xs = _edges([wall.left for wall in down], [(rule.left, rule.right) for rule in across])
        ys = _edges([rule.top for rule in across], [(wall.top, wall.bottom) for wall in down])
        if len(xs) < 3 or len(ys) < 2:
            continue
        box = Box(xs[0], ys[0], xs[-1], ys[-1])
        inside = [each for each in fragments if box.holds(*each.centre)]
        if len(inside) < 2 or any(each.table for each in inside):
            continue
        if table := _table(inside, xs, ys, _cells(xs, ys, across, down)):
            size, order = main_of(inside).size, inside[0].order
            table = table._replace(bottom=box.bottom)
            whole = Fragment("", box.left, box.right, box.top + size, size, order, table=table)
            taken = set(inside)
            fragments = [*(each for each in fragments if each not in taken), whole]
    return fragments


def _grids(rules: list[Box], walls: list[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    """Sets of lines that meet, the smallest first."""
    groups: list[tuple[set[Box], list[Box]]] = []
    for wall in walls:
        met = {
            rule
            for rule in rules
            if wall.top - SNAP <= rule.top <= wall.bottom + SNAP
            and rule.left - SNAP <= wall.left <= rule.right + SNAP
        }
        if met:
            joined = [group for group in groups if not met.isdisjoint(group[0])]
            groups = [group for group in groups if met.isdisjoint(group[0])]
            down = [wall, *(each for _, others in joined for each in others)]
            groups.append((met.union(*(others for others, _ in joined)), down))
    for across, down in sorted(groups, key=lambda group: len(group[1])):
        yield list(across), down


def _edges(places: list[float], crossing: list[tuple[float, float]]) -> list[float]:
    """A table may lack its outer lines, and then ends where the crossing ones do."""
    edges = sorted(set(places))
    start, end = min(each[0] for each in crossing), max(each[1] for each in crossing)
    return [start] * (start < edges[0] - 3 * SNAP) + edges + [end] * (end > edges[-1] + 3 * SNAP)


def _cells(
    xs: list[float], ys: list[float], across: list[Box], down: list[Box]
) -> dict[_Place, _Place]:
    """Maps each place in the grid to the first place of the merged cell that covers it."""
    lines = defaultdict(list)
    for rule in across:
        lines["across", rule.top].append((rule.left, rule.right))
    for wall in down:
        lines["down", wall.left].append((wall.top, wall.bottom))
    cells: dict[_Place, _Place] = {}
    for row, column in product(range(len(ys) - 1), range(len(xs) - 1)):
        x, y = (xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2
        if column and not any(start < y < end for start, end in lines["down", xs[column]]):
            cells[row, column] = cells[row, column - 1]
        elif row and not any(start < x < end for start, end in lines["across", ys[row]]):
            cells[row, column] = cells[row - 1, column]
        else:
            cells[row, column] = row, column
    return cells


def _table(
    inside: Row, xs: list[float], ys: list[float], cells: dict[_Place, _Place]
) -> Table | None:
    held = _filled(inside, xs, ys, cells)
    used = sorted({column for _, column in held})
    starts = sorted({row for row, _ in held})
    # A form or a chart has boxes of all sizes, and a row of its own for hardly any.
    covered = sum(cells[row, column][1] == column for row, column in product(starts, used))
    if len(used) < 2 or covered * 2 < len(starts) * len(used) or len(held) * 8 < len(cells):
        return None
    if _has_unruled_columns(list(held.values())):
        return None
    rows: list[list[str]] = []
    for row in starts:
        own = [held.get((row, column), []) for column in used]
        if _holds_several_records(own):
            edges = [xs[column] for column in used]
            lines = rows_of(each for cell in own for each in cell)
            rows += records(lines, list(pairwise([*edges, xs[-1]])), [])
        elif any(len(cell) > _MOST_LINES and len(rows_of(cell)) > _MOST_LINES for cell in own):
            return None
        else:
            # A cell that spans rows speaks for each. One that spans a header does, too.
            places = [cells[row, column] for column in used]
            is_header = not rows and len(set(places)) > 1
            rows.append(
                [
                    cell_text(held.get(place, [])) if is_header or place[1] == column else ""
                    for place, column in zip(places, used, strict=True)
                ]
            )
    has_spans = 1 < len({cells[starts[0], column] for column in used}) < len(used)
    if has_spans and len(rows) > 2 and not has_figures(rows[1]):
        rows[:2] = [[" ".join(dict.fromkeys(pair)) for pair in zip(*rows[:2], strict=True)]]
    columns = [(xs[column], xs[column + 1]) for column in used]
    return Table(rows, columns) if len(rows) > 1 else None


def _filled(
    inside: Row, xs: list[float], ys: list[float], cells: dict[_Place, _Place]
) -> dict[_Place, Row]:
    """Parts a tall cell that has a line for each row beside it: only its rules were left out."""
    places: dict[Fragment, _Place] = {}
    written = defaultdict(set)
    for each in inside:
        x, y = each.centre
        row, column = bisect(ys, y, hi=len(ys) - 1) - 1, bisect(xs, x, hi=len(xs) - 1) - 1
        places[each] = row, column
        written[cells[row, column]].add(row)
    for (row, column), first in cells.items():
        if len(written[first]) > _MOST_ROWS_OF_A_LABEL:
            cells[row, column] = row, first[1]
    held = defaultdict(list)
    for each, place in places.items():
        held[cells[place]].append(each)
    return held


def _has_unruled_columns(cells: list[Row]) -> bool:
    """Lines may part only groups of columns. Then how the text lines up tells more."""
    lines = [line for cell in cells if len(cell) > 1 for line in rows_of(cell)]
    split = sum(sum(is_number(each.text) for each in line) > 1 for line in lines)
    return split > 2 and split * 4 > len(cells)


def _holds_several_records(cells: list[Row]) -> bool:
    """A statement often has lines between its columns, and none between its entries."""
    if sum(len(cell) > 1 for cell in cells) < 2:
        return False
    heights = [{round(each.baseline) for each in cell if is_number(each.text)} for cell in cells]
    return any(
        len(each) > 1 and len(each) * 2 > len(cell)
        for each, cell in zip(heights, cells, strict=True)
    )
