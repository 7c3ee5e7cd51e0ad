"""A document's metadata, the conditions that select by it, and the tags that find it quickly."""

import hashlib
import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, TypedDict

from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    WrapValidator,
    with_config,
)

from indexer.storage.stores.base import TAG

MOST_KEYS = 64


def _explained(expected: str) -> WrapValidator:
    """One error, where pydantic would give one for each member of a union."""

    def validate(given: object, handler: Callable[[object], object]) -> object:
        try:
            return handler(given)
        except ValidationError:
            raise ValueError(f"give {expected}") from None

    return WrapValidator(validate)


Key = Annotated[StrictStr, Field(min_length=1, max_length=256)]
Ordered = (
    Annotated[StrictStr, Field(max_length=4096)]
    | Annotated[StrictInt, Field(ge=-(2**63), lt=2**64)]
    | Annotated[StrictFloat, Field(allow_inf_nan=False)]
)
Value = Annotated[
    StrictBool | Ordered, _explained("a number, a boolean, or a string of at most 4,096 characters")
]
Metadata = Annotated[dict[Key, Value], Field(max_length=MOST_KEYS)]

Comparison = TypedDict(
    "Comparison",
    {
        "$eq": Value,
        "$ne": Value,
        "$in": Annotated[list[Value], Field(max_length=1000)],
        "$gt": Ordered,
        "$gte": Ordered,
        "$lt": Ordered,
        "$lte": Ordered,
    },
    total=False,
)
with_config(ConfigDict(extra="forbid"))(Comparison)
_Condition = Annotated[
    Value | Annotated[Comparison, Field(min_length=1)],
    _explained(f"a value, or an object with any of {', '.join(Comparison.__annotations__)}"),
]
Where = Annotated[dict[Key, _Condition], Field(max_length=MOST_KEYS)]

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def matches(metadata: Metadata, where: Where) -> bool:
    return all(_holds(metadata.get(key), *test) for key, test in _tests(where))


def tag(tenant: str, key: str, value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return TAG + hashlib.sha256(json.dumps([tenant, key, whole]).encode()).hexdigest()[:32]


def needed_tags(tenant: str, where: Where) -> list[list[str]]:
    """A document that matches has a tag from each of these lists."""
    return [
        [tag(tenant, key, each) for each in (operand if name == "$in" else [operand])]
        for key, (name, operand) in _tests(where)
        if name in ("$eq", "$in")
    ]


def _tests(where: Where) -> Iterator[tuple[str, tuple[str, Any]]]:
    for key, wanted in where.items():
        tests = wanted.items() if isinstance(wanted, Mapping) else [("$eq", wanted)]
        yield from ((key, test) for test in tests)


def _holds(value: object, name: str, operand: Any) -> bool:
    if name == "$in":
        return any(_holds(value, "$eq", each) for each in operand)
    is_alike = _sort_of(value) is _sort_of(operand)
    if name in _ORDERS:
        return is_alike and _ORDERS[name](value, operand)
    return (is_alike and value == operand) == (name == "$eq")


def _sort_of(value: object) -> type:
    """1 is 1.0, but neither "1" nor true."""
    return float if type(value) is int else type(value)
