"""The options that set metadata and expiry, and those that filter.

None is read from the environment, where a forgotten variable would choose what is deleted.
"""

import functools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from memory_service.cli.options import Command

_NUMBER = re.compile(r"^-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?")


def _value(text: str) -> Any:
    """An id such as 1e999 is too large to be a number."""
    is_json = text in ("true", "false") or (_NUMBER.fullmatch(text) and math.isfinite(float(text)))
    return json.loads(text) if is_json else text


def _each_key_once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Keeping only the last condition on a key would widen what `forget` deletes."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise click.BadParameter(f"{key!r} is given twice.")
        found[key] = value
    return found


def _pairs(texts: Iterable[str]) -> Iterator[tuple[str, Any]]:
    for text in texts:
        key, equals, value = text.partition("=")
        if text.lstrip().startswith("{"):
            try:
                yield from json.loads(text, object_pairs_hook=_each_key_once).items()
            except (ValueError, RecursionError) as error:
                raise click.BadParameter(f"{text!r} is not valid JSON: {error}.") from None
        elif key and equals and not key.endswith(("<", ">", "!")):
            yield key, _value(value)
        else:
            raise click.BadParameter(f"{text!r} is neither KEY=VALUE nor a JSON object.")


def _object_option(flag: str, about: str) -> Callable[[Command], Command]:
    return click.option(
        flag,
        metavar="KEY=VALUE",
        multiple=True,
        callback=lambda _context, _option, texts: _each_key_once(_pairs(texts)) if texts else None,
        help=about,
    )


metadata_option = _object_option("--metadata", "Or a JSON object. May be repeated.")
expires_option = click.option(
    "--expires", metavar="WHEN", help="Delete it then, such as 2030-05-16T09:00Z."
)
since_option = click.option(
    "--since", metavar="WHEN", help="Only from this date or time on. UTC unless it has an offset."
)
until_option = click.option("--until", metavar="WHEN", help="Only up to and including this one.")
_where_option = _object_option(
    "--where",
    'Only documents with this metadata. May be repeated, or JSON: {"year": {"$gte": 2024}}.',
)


def with_filters(command: Command) -> Command:
    """Adds --where, --since and --until, and passes them on as `filters`."""

    @functools.wraps(command)
    def run(where: Any, since: str | None, until: str | None, **arguments: Any) -> None:
        command(filters={"where": where, "since": since, "until": until}, **arguments)

    decorated: Command = _where_option(since_option(until_option(run)))
    return decorated
