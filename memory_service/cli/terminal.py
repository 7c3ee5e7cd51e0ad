"""Writing to a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A document must not be able to send commands to the terminal."""
    return _CONTROL.sub(" ", text)


def warn(message: str) -> None:
    click.secho(printable(message), fg="yellow", err=True)


def utc(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else ""


def print_json(replies: Iterable["BaseModel"]) -> None:
    click.echo(json.dumps([each.model_dump(mode="json") for each in replies]))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Each row takes one line. Numbers stand to the right, and an empty column is left out."""
    columns = []
    for heading, *values in zip(headings, *rows, strict=True):
        if values and all(value == "" for value in values):
            continue
        cells = [heading, *(f"{v:,}" if isinstance(v, int) else _one_line(v) for v in values)]
        pad = str.rjust if any(isinstance(value, int) for value in values) else str.ljust
        width = max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    for line in zip(*columns, strict=True):
        click.echo("  ".join(line).rstrip())


def _one_line(value: object) -> str:
    return " ".join(printable(str(value)).split())


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Appears with the first report of work, so nothing shows where there is none to do."""
    from tqdm import tqdm

    with ExitStack() as stack:
        bar = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and total:
                interval = 0.1 if sys.stderr.isatty() else 5
                bar = tqdm(
                    desc=printable(description),
                    total=total,
                    bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
                    mininterval=interval,
                    smoothing=0.05,
                )
                stack.enter_context(bar)
            if bar is not None:
                bar.total = total
                bar.update(done - bar.n)

        yield report
