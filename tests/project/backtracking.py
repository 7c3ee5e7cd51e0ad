"""An upper bound, from a pattern's form alone, on the steps that `re` takes for each character."""

import re
from re import _parser
from typing import NamedTuple

LENGTH = 10**30  # of the text: so long that a bound which grows with it dwarfs any that does not
_SINGLE = {"ANY", "AT", "IN", "LITERAL", "NOT_LITERAL"}
_REPEATS = {"MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT"}


class Work(NamedTuple):
    steps: int  # to try every way of matching
    ways: int  # in which it can match: what follows it is tried after each


def steps_per_character(pattern: re.Pattern, is_tried_once=False):
    """A search tries the pattern at every character, unless it is anchored to the text's start."""
    items = list(_parser.parse(pattern.pattern, pattern.flags))
    is_anchored = items[0] == (_parser.AT, _parser.AT_BEGINNING) and not pattern.flags & re.M
    steps = _sequence(items, is_last=True).steps
    return steps // LENGTH if is_tried_once or is_anchored else steps


def _sequence(items, is_last):
    """`is_last` says that nothing after the items can fail."""
    steps, ways = 0, 1
    for index, (kind, value) in enumerate(items := list(items)):
        rest_is_optional = all(k.name in _REPEATS and v[0] == 0 for k, v in items[index + 1 :])
        work = _item(kind.name, value, is_last and rest_is_optional)
        steps, ways = steps + ways * work.steps, ways * work.ways
    return Work(steps, ways)


def _item(kind, value, is_last):
    if kind in _SINGLE:
        return Work(1, 1)
    if kind in _REPEATS:
        return _repeat(*value, kind == "POSSESSIVE_REPEAT", is_last)
    if kind == "SUBPATTERN":
        return _sequence(value[-1], is_last)
    if kind == "BRANCH":
        return Work(*map(sum, zip(*(_sequence(each, is_last) for each in value[1]), strict=True)))
    if kind == "ATOMIC_GROUP":
        return Work(_sequence(value, is_last).steps, 1)
    if kind in ("ASSERT", "ASSERT_NOT"):
        return Work(_sequence(value[1], is_last=False).steps, 1)
    raise NotImplementedError(f"No bound is known for {kind}.")


def _repeat(least, most, items, is_possessive, is_last):
    body = _sequence(items, is_last and least <= 1 and (is_possessive or most == 1))
    count = LENGTH if most == _parser.MAXREPEAT else most
    if body.ways > 1 and not (is_possessive and least <= 1):
        tries = [body.ways**taken for taken in range(min(count, 200) + 1)]
        return Work(body.steps * sum(tries[:-1]), 1 if is_possessive else sum(tries[least:]))
    # What a last repeat runs over becomes part of the match, and is not searched again.
    rounds = least + 1 if is_last else count
    return Work(body.steps * rounds, 1 if is_possessive else count - least + 1)
