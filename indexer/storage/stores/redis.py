"""The Redis store. Keys that change together share a hash tag, and change in one script."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

from indexer.errors import StoreError
from indexer.storage.stores.base import (
    FORMAT_VERSION,
    LABEL,
    RECORD,
    TAG,
    Usage,
    check_format,
    no_store_at,
)
from indexer.storage.stores.redis_server import Server

_SHARE_OF_MAXMEMORY = 0.5
_BUDGET_WITHOUT_MAXMEMORY = 2 * 10**9
_MOST_SECONDS_UNLOGGED = 5

_DOCUMENTS = "memory-service:{documents}"
_RECORDS, _LABELS, _FORMAT = (f"{_DOCUMENTS}:{part}" for part in ("records", "labels", "format"))
_TAGS = (
    f"{_DOCUMENTS}:tags"  # sorted by its members, each of which is a tag, a space and a document
)
# The keys are the records, the labels, the document's fields, its answers and the tags. ARGV[1]
# names it.
_TAGGING = f"""
    local function is_tag(field) return string.sub(field, 1, {len(TAG)}) == '{TAG}' end
    local function untag(field)
        if is_tag(field) then redis.call('ZREM', KEYS[5], field .. ' ' .. ARGV[1]) end
    end
"""
_WRITE = f"""{_TAGGING}
    local document, expected, record, new, written = unpack(ARGV, 1, 5)
    if (redis.call('HGET', KEYS[1], document) or '') ~= expected then return 0 end
    local holder = redis.call('HGET', KEYS[2], new) or document
    if holder ~= document and redis.call('HEXISTS', KEYS[1], holder) == 1 then return 0 end
    local label = redis.call('HGET', KEYS[3], 'label')
    local last = 5 + 2 * written
    for i = 6, last, 2 do
        redis.call('HSET', KEYS[3], ARGV[i], ARGV[i + 1])
        if is_tag(ARGV[i]) then redis.call('ZADD', KEYS[5], 0, ARGV[i] .. ' ' .. document) end
    end
    for i = last + 1, #ARGV do
        redis.call('HDEL', KEYS[3], ARGV[i])
        untag(ARGV[i])
    end
    if record ~= '' then redis.call('HSET', KEYS[1], document, record) end
    if label and label ~= redis.call('HGET', KEYS[3], 'label') then
        redis.call('HDEL', KEYS[2], label)
    end
    if new ~= '' then redis.call('HSET', KEYS[2], new, document) end
    return 1
"""
_DELETE_ANSWERS = """
    for _, answer in ipairs(redis.call('ZRANGE', KEYS[4], 0, -1)) do redis.call('DEL', answer) end
    redis.call('DEL', KEYS[4])
"""
_DELETE = f"""{_TAGGING}
    if ARGV[2] ~= '' and ARGV[2] ~= redis.call('HGET', KEYS[1], ARGV[1]) then return 0 end
    {_DELETE_ANSWERS}
    for _, field in ipairs(redis.call('HKEYS', KEYS[3])) do untag(field) end
    redis.call('HDEL', KEYS[2], redis.call('HGET', KEYS[3], 'label') or '')
    redis.call('DEL', KEYS[3])
    redis.call('HDEL', KEYS[1], ARGV[1])
    return 1
"""
_PUT_ANSWER = """
    for i = 4, #ARGV do if redis.call('HEXISTS', KEYS[1], ARGV[i]) == 0 then return end end
    redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
    local now, day = tonumber(ARGV[3]), 86400000
    for i = 3, #KEYS do
        redis.call('ZREMRANGEBYSCORE', KEYS[i], 0, now - day)
        redis.call('ZADD', KEYS[i], now + ARGV[2], KEYS[2])
    end
"""


def _evicting_policy(server: Server) -> str | None:
    """That of any node which would drop documents when its memory is full."""
    for node in server.info("memory"):
        if node.get("maxmemory") and node["maxmemory_policy"].startswith("allkeys"):
            return str(node["maxmemory_policy"])
    return None


class RedisDocuments:
    def __init__(self, url: str, create: bool, is_stated_durable: bool) -> None:
        self._server, self._is_stated_durable = Server(url), is_stated_durable
        self._check_not_evicting()
        found = int(self._server("GET", _FORMAT) or 0)
        if not (found or create):
            raise no_store_at(self._server.address)
        check_format(found, FORMAT_VERSION, self._server.address)
        if found < FORMAT_VERSION:  # before any migration, to keep earlier releases out
            self._server("SET", _FORMAT, FORMAT_VERSION)

    def records(self, documents: Collection[str] | None = None) -> dict[str, bytes]:
        if documents is None:
            return {name.decode(): v for name, v in self._server("HGETALL", _RECORDS).items()}
        values = self._server("HMGET", _RECORDS, *documents) if documents else []
        return {name: value for name, value in zip(documents, values, strict=True) if value}

    def read(self, document: str, field: str) -> bytes | None:
        place = (_RECORDS, document) if field == RECORD else (self._fields(document), field)
        value: bytes | None = self._server("HGET", *place)
        return value

    def read_many(self, document: str, fields: Sequence[str]) -> list[bytes | None]:
        return list(self._server("HMGET", self._fields(document), *fields)) if fields else []

    def fields(self, document: str) -> list[str]:
        return [field.decode() for field in self._server("HKEYS", self._fields(document))]

    def labelled(self, label: bytes) -> str | None:
        document: bytes | None = self._server("HGET", _LABELS, label)
        # A label outlives a document that a server has evicted.
        return (
            document.decode() if document and self._server("HEXISTS", _RECORDS, document) else None
        )

    def tagged(self, first: str, last: str) -> set[str]:
        members = self._server("ZRANGEBYLEX", _TAGS, f"[{first} ", f"({last}!")
        return {each.decode().partition(" ")[2] for each in members}

    def write(
        self, document: str, fields: Mapping[str, bytes | None], expected: bytes | None
    ) -> bool:
        written = [item for item in fields.items() if item[0] != RECORD and item[1] is not None]
        removed = [field for field, value in fields.items() if value is None]
        known = (each or b"" for each in (expected, fields.get(RECORD), fields.get(LABEL)))
        return bool(self._run(_WRITE, document, *known, len(written), *chain(*written), *removed))

    def check_durable(self) -> None:
        """Asked at each new text, since a server's settings can change while it runs."""
        self._check_not_evicting()
        if self._is_stated_durable:
            return
        logs = [node.get("aof_enabled") for node in self._server.info("persistence")]
        if not all(logs):
            fault = "has appendonly off" if 0 in logs else "does not say whether appendonly is on"
            raise StoreError(
                f"Redis at {self._server.address} {fault}, so its crash could lose this text. "
                "Set `appendonly yes` in its configuration, and let this user run INFO. If it "
                "keeps its data in another way, say so with --durable-store."
            )

    def delete(self, document: str, expected: bytes | None = None) -> bool:
        return bool(self._run(_DELETE, document, expected or b""))

    def delete_answers(self, document: str) -> None:
        self._run(_DELETE_ANSWERS, document)

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        keys = (_RECORDS, f"{_DOCUMENTS}:answer:{answer}", *map(self._answers_of, documents))
        lifetime, now = round(seconds * 1000), round(time.time() * 1000)
        self._server.run(_PUT_ANSWER, keys, value, lifetime, now, *documents)

    def get_answer(self, answer: str) -> bytes | None:
        value: bytes | None = self._server("GET", f"{_DOCUMENTS}:answer:{answer}")
        return value

    def decision(self, name: str, proposal: str | None = None) -> str | None:
        if proposal is not None:
            self._server("HSETNX", f"{_DOCUMENTS}:decisions", name, proposal)
        value: bytes | None = self._server("HGET", f"{_DOCUMENTS}:decisions", name)
        return None if value is None else value.decode()

    def close(self) -> None:
        self._server.close()

    def _check_not_evicting(self) -> None:
        if policy := _evicting_policy(self._server):
            raise StoreError(
                f"Redis at {self._server.address} has maxmemory-policy {policy}, which would evict "
                "documents. Set it to noeviction, and give a server that evicts as --state-store."
            )

    def _run(self, script: str, document: str, *arguments: object) -> object:
        keys = (_RECORDS, _LABELS, self._fields(document), self._answers_of(document), _TAGS)
        result = self._server.run(script, keys, document, *arguments)
        self._wait_until_logged()
        return result

    def _wait_until_logged(self) -> None:
        """While a slow fsync runs, Redis replies first and writes its log up to 2 s later."""
        deadline = time.monotonic() + _MOST_SECONDS_UNLOGGED
        while self._server.info("persistence", holding=_RECORDS)[0].get("aof_buffer_length"):
            if time.monotonic() > deadline:
                raise StoreError(f"Redis at {self._server.address} cannot write its log to disk.")
            time.sleep(0.005)

    @staticmethod
    def _fields(document: str) -> str:
        return f"{_DOCUMENTS}:fields:{document}"

    @staticmethod
    def _answers_of(document: str) -> str:
        return f"{_DOCUMENTS}:answers-of:{document}"


_LEDGER = tuple(f"memory-service:{{states}}:{part}" for part in ("used", "sizes", "bytes", "gone"))
_LAST_USED, _SIZES, _BYTES, _GONE = _LEDGER
# A forgotten key waits in `gone` until its value is deleted, so a crash strands no value.
_FORGET = """
    local function forget(key)
        redis.call('ZREM', KEYS[1], key)
        redis.call('INCRBY', KEYS[3], 0 - (redis.call('HGET', KEYS[2], key) or 0))
        redis.call('HDEL', KEYS[2], key)
        redis.call('SADD', KEYS[4], key)
    end
"""
_FORGET_ALL = _FORGET + "for _, key in ipairs(ARGV) do forget(key) end"
_ADMIT = f"""{_FORGET}
    local key, size, budget, used = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
    local function growth() return size - (redis.call('HGET', KEYS[2], key) or 0) end
    while (redis.call('GET', KEYS[3]) or 0) + growth() > budget do
        if used == '0' or size > budget then return 0 end
        -- A server that evicts may have taken part of the ledger.
        local oldest = redis.call('ZRANGE', KEYS[1], 0, 0)[1] or redis.call('HKEYS', KEYS[2])[1]
        if oldest then forget(oldest) else redis.call('DEL', KEYS[3]) end
    end
    redis.call('INCRBY', KEYS[3], growth())
    redis.call('HSET', KEYS[2], key, size)
    redis.call('ZADD', KEYS[1], 'GT', used, key)
    redis.call('SREM', KEYS[4], key)
    return 1
"""


class RedisStates:
    """Values stay out of the scripts, which would copy them, and out of the ledger's slot."""

    def __init__(self, url: str, budget: int | None) -> None:
        self._server = Server(url)
        self.budget = budget

    @property
    def _budget(self) -> int:
        return self._default_budget if self.budget is None else self.budget

    @cached_property
    def _default_budget(self) -> int:
        limits = [node.get("maxmemory", 0) for node in self._server.info("memory", primaries=True)]
        if not all(limits):
            return _BUDGET_WITHOUT_MAXMEMORY
        return int(min(limits) * len(limits) * _SHARE_OF_MAXMEMORY)

    def present(self, keys: Collection[str]) -> set[str]:
        sizes = self._server("HMGET", _SIZES, *keys) if keys else []
        return {key for key, size in zip(keys, sizes, strict=True) if size is not None}

    def get(self, key: str, *, use: bool = True) -> bytes | None:
        value: bytes | None = self._server("GET", self._value(key))
        if value is None:
            self._server.run(_FORGET_ALL, _LEDGER, key)
        elif use:
            with suppress(StoreError):  # a full Redis refuses writes, and the value is still good
                self._server("ZADD", _LAST_USED, "XX", time.time(), key)
        return value

    def put(self, key: str, value: bytes, *, used: bool) -> bool:
        if self._server("EXISTS", _RECORDS) and _evicting_policy(self._server):
            return False  # Redis would make room for it by dropping documents
        when = time.time() if used else 0
        if not self._server.run(_ADMIT, _LEDGER, key, len(value), self._budget, when):
            return False
        self._delete_forgotten()
        try:
            self._server("SET", self._value(key), value)
        except StoreError:
            self.delete([key])
            raise
        if self._server("HEXISTS", _SIZES, key):
            return True
        self.delete([key])  # another process evicted it meanwhile
        return False

    def keys(self, *, only_unused: bool = False) -> set[str]:
        command = ("ZRANGEBYSCORE", _LAST_USED, 0, 0) if only_unused else ("HKEYS", _SIZES)
        return {key.decode() for key in self._server(*command)}

    def delete(self, keys: Collection[str]) -> None:
        self._server.run(_FORGET_ALL, _LEDGER, *keys)
        self._delete_forgotten()

    def sweep(self) -> int:
        with self._server.connection() as client:
            names = [name.decode() for name in client.scan_iter(self._value("*"), 1000)]
        stored = {name.removeprefix(self._value("")) for name in names}
        self.delete(strays := stored - self.keys())
        return len(strays)

    def usage(self) -> Usage:
        return Usage(int(self._server("GET", _BYTES) or 0), self._budget)

    def close(self) -> None:
        self._server.close()

    def _delete_forgotten(self) -> None:
        if forgotten := [key.decode() for key in self._server("SMEMBERS", _GONE)]:
            with self._server.connection() as client:
                client.delete(*map(self._value, forgotten))
            self._server("SREM", _GONE, *forgotten)

    @staticmethod
    def _value(key: str) -> str:
        return f"memory-service:state:{key}"


open_documents, open_states = RedisDocuments, RedisStates
