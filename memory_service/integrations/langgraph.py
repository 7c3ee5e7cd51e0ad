"""A LangGraph store.

Each item is one document. Its metadata holds the value, and its text holds only what is to be
indexed, so a put is one write and a read never sees half of one.
"""

import asyncio
import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import batched, islice
from typing import Any, NamedTuple, override

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)
from langgraph.store.base.embed import get_text_at_path

from indexer.errors import NotFound
from memory_service.client import Client
from memory_service.memory import Memory
from memory_service.replies import Document
from state_engine.errors import InvalidInput

_NAME = "LangGraph item"  # the same for all, since search favours a name that the query mentions
_ADDRESS, _NAMESPACE, _KEY = "langgraph.address", "langgraph.namespace", "langgraph.key"
_UPDATED, _TTL, _INDEXED = "langgraph.updated", "langgraph.ttl", "langgraph.indexed"
_PREFIX, _VALUE = "langgraph.prefix.", "langgraph.value."  # before a depth, and a piece's number
_PIECE, _MOST_PIECES = 4096, 40  # metadata has short strings, and at most 64 keys
_NOTHING_INDEXED = "(not indexed)"  # a document cannot be blank
_WINDOWS_A_ROUND = 40  # fixed, so that every page is cut from the same order
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class _Found(NamedTuple):
    document: Document
    score: float | None = None


class MemoryStore(BaseStore):
    """`fields` are the paths to index where a put names none. By default it is the whole value."""

    supports_ttl = True

    def __init__(
        self,
        memory: Memory | Client,
        *,
        fields: Sequence[str] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        self._memory, self._fields, self.ttl_config = memory, fields, ttl

    @override
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads come first, and a key's last put is what counts."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = list(map(self._read, ops))
        for put in {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values():
            if put.value is None:
                self._delete(put)
            else:
                self._put(put, put.value)
        return results

    @override
    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._list_namespaces(op)
            case PutOp():
                return None
        raise InvalidInput(f"{type(op).__name__} is not an operation of a LangGraph store.")

    def _get(self, op: GetOp) -> Item | None:
        for document in self._memory.documents(where={_ADDRESS: _address(op)}):
            if op.refresh_ttl:
                self._renew(document)
            return Item(**_item_fields(document))
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        documents = [
            document
            for document in self._under(op.namespace_prefix)
            if all(_matches(_value(document).get(k), v) for k, v in (op.filter or {}).items())
        ]
        query = (op.query or "").strip()
        page = _page(self._ranked(query, documents) if query else map(_Found, documents), op)
        for found in page if op.refresh_ttl else ():
            self._renew(found.document)
        return [SearchItem(**_item_fields(document), score=score) for document, score in page]

    def _ranked(self, query: str, documents: list[Document]) -> Iterator[_Found]:
        """Each item by its best window, and then those that have nothing indexed."""
        left = {each.id: each for each in documents if _is_indexed(each)}
        for each in left.values():
            if each.status == "indexing" or each.updating:  # its put may have been cut short
                with suppress(NotFound):
                    self._memory.index(each.id)
        while left:
            try:
                windows = self._memory.search(query, list(left), _WINDOWS_A_ROUND).windows
            except NotFound:  # one has been deleted, or has expired
                present = {each.id for each in self._under(())}
                if present >= left.keys():
                    raise
                left = {id_: each for id_, each in left.items() if id_ in present}
                continue
            if not windows:
                break
            for window in windows:
                if document := left.pop(window.document, None):
                    yield _Found(document, window.score)
        yield from (_Found(each) for each in documents if each.id in left or not _is_indexed(each))

    def _list_namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        namespaces = {
            namespace[: op.max_depth]
            for namespace in map(_namespace, self._under(()))
            if all(_fits(namespace, condition) for condition in op.match_conditions or ())
        }
        return _page(sorted(namespaces), op)

    def _under(self, prefix: tuple[str, ...]) -> list[Document]:
        return self._memory.documents(where=_prefix_field(prefix))

    def _put(self, op: PutOp, value: Mapping[str, Any]) -> None:
        metadata = _metadata(op, value)
        fields = () if op.index is False else self._fields if op.index is None else op.index
        text = "\n\n".join(each for path in fields for each in get_text_at_path(value, path))
        stored = self._memory.submit(
            _NAME,
            text.strip() or _NOTHING_INDEXED,
            origin=f"langgraph:{_address(op)}",
            metadata=metadata | {_INDEXED: bool(text.strip())},
            expires=_expiry(op.ttl),
        )
        if op.ttl is None and stored.expires:  # the value before had a TTL
            self._set_expiry(stored)
        with suppress(NotFound):  # deleted just now
            self._memory.index(stored.id)

    def _delete(self, op: PutOp) -> None:
        self._memory.forget(where={_ADDRESS: _address(op)})

    def _renew(self, document: Document) -> None:
        if _TTL in document.metadata:
            self._set_expiry(document)

    def _set_expiry(self, document: Document) -> None:
        """Repeats if a put has changed the TTL meanwhile."""
        with suppress(NotFound):
            while True:
                ttl = document.metadata.get(_TTL)
                document = self._memory.set_expiry(document.id, _expiry(ttl))
                if document.metadata.get(_TTL) == ttl:
                    return


def _address(op: GetOp | PutOp) -> str:
    return hashlib.sha256(json.dumps([op.namespace, op.key]).encode()).hexdigest()


def _prefix_field(prefix: tuple[str, ...]) -> dict[str, Any]:
    """LangGraph allows no full stop in a label."""
    return {f"{_PREFIX}{len(prefix)}": ".".join(prefix)}


def _metadata(op: PutOp, value: Mapping[str, Any]) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        _ADDRESS: _address(op),
        _NAMESPACE: ".".join(op.namespace),
        _KEY: op.key,
        _UPDATED: datetime.now(UTC).isoformat(),
    }
    for depth in range(len(op.namespace) + 1):
        metadata |= _prefix_field(op.namespace[:depth])
    for number, piece in enumerate(batched(_encoded(value), _PIECE, strict=False)):
        metadata[f"{_VALUE}{number}"] = "".join(piece)
    return metadata if op.ttl is None else metadata | {_TTL: op.ttl}


def _namespace(document: Document) -> tuple[str, ...]:
    return tuple(filter(None, str(document.metadata[_NAMESPACE]).split(".")))


def _value(document: Document) -> Any:
    pieces = (document.metadata.get(f"{_VALUE}{each}", "") for each in range(_MOST_PIECES))
    return json.loads("".join(map(str, pieces)))


def _is_indexed(document: Document) -> bool:
    return bool(document.metadata[_INDEXED]) and document.status != "failed"


def _item_fields(document: Document) -> dict[str, Any]:
    updated = datetime.fromisoformat(str(document.metadata[_UPDATED]))
    return {
        "namespace": _namespace(document),
        "key": document.metadata[_KEY],
        "value": _value(document),
        "created_at": document.created,
        "updated_at": max(updated, document.created),
    }


def _encoded(value: Mapping[str, Any]) -> str:
    try:
        encoded = json.dumps(dict(value), ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"The value cannot be stored as JSON: {error}.") from None
    if json.loads(encoded) != dict(value):
        raise InvalidInput("JSON would change the value. Use lists, and only strings as keys.")
    if len(encoded) > (most := _PIECE * _MOST_PIECES):
        raise InvalidInput(
            f"The value's JSON has {len(encoded):,} characters, of at most {most:,}."
        )
    return encoded


def _expiry(minutes: Any) -> datetime | None:
    return None if minutes is None else datetime.now(UTC) + timedelta(minutes=minutes)


def _page[T](found: Iterable[T], op: SearchOp | ListNamespacesOp) -> list[T]:
    if min(op.offset, op.limit) < 0:
        raise InvalidInput("'limit' and 'offset' cannot be negative.")
    return list(islice(found, op.offset, op.offset + op.limit))


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    step = {"prefix": 1, "suffix": -1}[condition.match_type]
    pairs = zip(condition.path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(a in ("*", b) for a, b in pairs)


def _matches(value: Any, wanted: Any) -> bool:
    match wanted:
        case dict() if any(key.startswith("$") for key in wanted):
            return all(_holds(value, *each) for each in wanted.items())
        case dict():
            return isinstance(value, dict) and all(
                _matches(value.get(key), each) for key, each in wanted.items()
            )
        case list() | tuple():
            is_alike = isinstance(value, list) and len(value) == len(wanted)
            return is_alike and all(map(_matches, value, wanted, strict=True))
    return bool(value == wanted)


def _holds(value: Any, comparison: str, other: Any) -> bool:
    if comparison in ("$eq", "$ne"):
        return bool(value == other) == (comparison == "$eq")
    if not (compare := _ORDERINGS.get(comparison)):
        raise InvalidInput(f"A filter takes $eq, $ne, {', '.join(_ORDERINGS)}; not {comparison}.")
    try:
        return bool(compare(float(value), float(other)))
    except TypeError, ValueError, OverflowError:
        return isinstance(value, str) and isinstance(other, str) and compare(value, other)
