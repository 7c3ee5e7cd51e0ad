import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from memory_service import InvalidInput
from memory_service.integrations import langgraph
from memory_service.integrations.langgraph import MemoryStore
from tests.servers import wait_until

ANA, BEN = ("users", "ana"), ("users", "ben")
CAR = "What car do I drive?"
FACTS = {
    "car": "I drive a green Skoda.",
    "pet": "My cat is called Miso.",
    "home": "I live in Oslo.",
}

LABELS = ("a", "ab", "b", "a/b", "*", "é\U0001f600")
KEYS = ("k", "K", "a.b", "")
FILTERS = (
    None,
    {"n": 1},
    {"n": {"$gt": 0, "$lte": 2}},
    {"n": {"$lt": "2"}, "tag": {"$ne": "x"}},
    {"n": {"$gte": 2}, "absent": None},
    {"tag": {"$eq": None}},
    {"tag": ["x", {"$gt": 1}]},
    {"tag": {"deep": "x"}},
)


def keys(items):
    return [item.key for item in items]


def random_op(pick):
    def labels(least):
        return tuple(pick.choices(LABELS, (6, 2, 1, 1, 1, 1), k=pick.randint(least, 3)))

    match pick.choice(("put", "put", "put", "delete", "get", "search", "search", "list")):
        case "put":
            tag = pick.choice(("x", None, ["x", 2], ["x", 1], {"deep": "x", "more": 1}))
            return PutOp(labels(1), pick.choice(KEYS), {"n": pick.randrange(4), "tag": tag}, False)
        case "delete":
            return PutOp(labels(1), pick.choice(KEYS), None)
        case "get":
            return GetOp(labels(1), pick.choice(KEYS))
        case "search":
            return SearchOp(labels(0)[:2], pick.choice(FILTERS), limit=1000)
    ends = pick.sample(("prefix", "suffix"), pick.randint(0, 2))
    conditions = tuple(MatchCondition(end, labels(1)[:2]) for end in ends)
    depth = pick.choice((None, 1, 2))
    return ListNamespacesOp(conditions, depth, pick.choice((2, 100)), pick.choice((0, 0, 1)))


def comparable(op, result):
    """Times differ, and the order of a search without a query is each store's own."""
    if isinstance(op, SearchOp):
        return {(item.namespace, item.key): (item.value, item.score) for item in result}
    if isinstance(op, GetOp) and result:
        return result.namespace, result.key, result.value
    return result


def holding(puts):
    """Built afresh each time, since it goes on listing a namespace that was emptied or read."""
    store, last = InMemoryStore(), {(op.namespace, op.key): op for op in puts}
    store.batch(op for op in last.values() if op.value is not None)
    return store


@pytest.fixture
def items(open_tiny):
    return MemoryStore(open_tiny())


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_random_batches_give_what_langgraphs_own_store_gives(front, seed):
    pick, ours, written = random.Random(seed), MemoryStore(front), []
    for number in range(60):
        ops = [random_op(pick) for _ in range(pick.randint(1, 5))]
        expected = [holding(written).batch([op])[0] for op in ops]
        given = asyncio.run(ours.abatch(iter(ops))) if number % 2 else ours.batch(iter(ops))
        assert list(map(comparable, ops, given, strict=True)) == list(
            map(comparable, ops, expected, strict=True)
        ), ops
        written += [op for op in ops if isinstance(op, PutOp)]
    assert len(ours.search((), limit=1000)) > 20


def test_values_come_back_exactly(front):
    store = MemoryStore(front)
    value = {
        "z": [1, 1.0, True, None, -0.0, 10**30, 1e-320, {}, []],
        "a": ' "quoted"\r\n\t\\ \x00 \u2028 e\u0301 \U0001f600 ',
        "": {"$gt": "# not a heading"},
        "long": "word " * 1000,
    }
    for each, index in ((value, None), ({"long": "é\U0001f600 " * 54_000}, False), ({}, None)):
        store.put(ANA, "key", each, index)
        assert repr(store.get(ANA, "key").value) == repr(each)


@pytest.mark.parametrize(
    "bad", [{1: "a"}, (1, 2), float("nan"), datetime(2024, 3, 4, tzinfo=UTC), "\ud800"], ids=ascii
)
def test_a_value_that_would_change_is_refused_and_the_old_one_stays(items, bad):
    items.put(ANA, "key", {"v": 1})
    with pytest.raises(InvalidInput):
        items.put(ANA, "key", {"v": bad})
    assert items.get(ANA, "key").value == {"v": 1}


def test_bad_operations_are_refused(items):
    items.put(ANA, "key", {"n": 1})
    with pytest.raises(InvalidNamespaceError):
        items.batch([GetOp(("users.ana",), "key")])
    with pytest.raises(InvalidInput, match=r"\$near"):
        items.search(ANA, filter={"n": {"$near": 1}})
    with pytest.raises(InvalidInput, match="at most 163,840"):
        items.put(ANA, "key", {"long": "x" * 163_840})
    with pytest.raises(InvalidInput, match="negative"):
        items.search(ANA, offset=-1)


def test_an_ordering_compares_dates_and_passes_over_what_it_cannot_compare(items):
    for key, day in {"old": "2024-01-01", "new": "2025-06-01", "none": None, "number": 3}.items():
        items.put(ANA, key, {"day": day}, index=False)
    assert keys(items.search(ANA, filter={"day": {"$gt": "2025-01-01"}})) == ["new"]


def test_a_query_ranks_only_the_items_in_its_namespace_and_filter(front):
    store = MemoryStore(front, fields=["text"])
    assert store.search(ANA, query=CAR) == []
    for key, text in FACTS.items():
        store.put(ANA, key, {"text": text, "is_car": key == "car"})
    store.put(("users", "anabel"), "fiat", {"text": "The car that I drive is a Fiat."})
    found = store.search(ANA, query=CAR)
    assert (found[0].key, set(keys(found))) == ("car", set(FACTS))
    assert found[0].score > found[1].score >= found[2].score
    assert set(keys(store.search(ANA, query=CAR, filter={"is_car": False}))) == {"pet", "home"}


def test_only_the_chosen_fields_are_searched(items):
    items.put(ANA, "hidden", {"text": FACTS["car"]}, index=False)
    items.put(ANA, "lacking", {"text": FACTS["car"]}, index=["absent"])
    notes = {"notes": [{"text": FACTS["pet"]}, {"text": FACTS["car"]}], "title": FACTS["home"]}
    items.put(ANA, "by title", notes, index=["title"])
    items.put(ANA, "by notes", notes, index=["notes[*].text"])
    found = items.search(ANA, query=CAR)
    assert keys(found) == ["by notes", "by title", "hidden", "lacking"]
    assert [item.score is None for item in found] == [False, False, True, True]
    items.put(ANA, "by notes", notes, index=False)
    assert keys(items.search(ANA, query=CAR, limit=1)) == ["by title"]


@pytest.mark.parametrize("query", [None, CAR])
def test_pages_hold_each_item_once(items, monkeypatch, query):
    monkeypatch.setattr(langgraph, "_WINDOWS_A_ROUND", 3)
    items.put(ANA, "many windows", {"text": " ".join(f"I drive car {n}." for n in range(150))})
    for number in range(7):
        items.put(ANA, str(number), {"text": f"Note {number}."}, index=None if number else False)
    whole = keys(items.search(ANA, query=query))
    pages = [keys(items.search(ANA, query=query, limit=3, offset=at)) for at in (0, 3, 6, 9)]
    assert len(set(whole)) == 8
    assert pages == [whole[:3], whole[3:6], whole[6:], []]


def test_other_documents_are_left_alone(front):
    store = MemoryStore(front)
    other = front.add_text("LangGraph item", FACTS["car"], metadata={"user": "ana"})
    store.put(ANA, "car", {"text": FACTS["car"]}, index=["text"])
    assert keys(store.search((), query=CAR)) == keys(store.search(())) == ["car"]
    assert store.list_namespaces() == [ANA]
    store.delete(ANA, "car")
    store.delete(ANA, "car")
    assert store.list_namespaces() == []
    assert [(each.id, each.version) for each in front.documents()] == [(other.id, 1)]


def test_racing_writers_leave_one_whole_item(open_tiny, store):
    memories = [open_tiny(store), open_tiny(store)]
    stores = [MemoryStore(each, fields=["text"]) for each in memories]

    def write(number):
        own = stores[number % 2]
        own.put(ANA, "key", {"n": number, "text": f"Note {number}."})
        own.put(BEN, "passing", {"text": f"Note {number}."})
        own.delete(BEN, "passing")
        (seen,) = [each for each in own.search((), query="note") if each.namespace == ANA]
        assert seen.value["text"] == f"Note {seen.value['n']}."

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(12)))
    item, (document,) = stores[0].get(ANA, "key"), memories[0].documents()
    assert memories[0].text(document.id) == item.value["text"]
    assert item.created_at < item.updated_at


def test_a_put_that_died_before_indexing_is_found(open_tiny, monkeypatch):
    dying = open_tiny()
    monkeypatch.setattr(dying, "index", lambda _: None)
    MemoryStore(dying).put(ANA, "car", {"text": FACTS["car"]})
    (found,) = MemoryStore(open_tiny()).search(ANA, query=CAR)
    assert found.score is not None


def test_reading_renews_a_ttl_and_a_put_replaces_it(front):
    def expiry():
        (document,) = front.documents()
        return document.expires

    store = MemoryStore(front, ttl={"default_ttl": 60})
    before = datetime.now(UTC)
    store.put(ANA, "key", {"v": 1})
    first = expiry()
    assert before <= first - timedelta(hours=1) <= datetime.now(UTC)
    store.get(ANA, "key", refresh_ttl=False)
    store.search(ANA, refresh_ttl=False)
    assert expiry() == first
    store.get(ANA, "key")
    second = expiry()
    store.search(ANA)
    assert first < second < expiry()
    store.put(ANA, "key", {"v": 1}, ttl=None)
    store.get(ANA, "key")
    assert expiry() is None


def test_an_expired_item_is_gone_and_its_key_can_be_used_again(items):
    items.put(BEN, "stays", {"v": 1})
    items.put(ANA, "key", {"v": 1}, ttl=0.02)
    wait_until(lambda: items.get(ANA, "key", refresh_ttl=False) is None)
    assert items.list_namespaces() == [BEN]
    assert keys(items.search((), query="v")) == ["stays"]
    items.put(ANA, "key", {"v": 2})
    assert items.get(ANA, "key").value == {"v": 2}


class Turn(TypedDict):
    user: str
    said: str
    recalled: list[str]


def assistant(memory):
    def recall(turn: Turn, runtime: Runtime):
        found = runtime.store.search(("users", turn["user"]), query=turn["said"], limit=1)
        return {"recalled": [item.value["text"] for item in found]}

    def remember(turn: Turn, runtime: Runtime):
        runtime.store.put(("users", turn["user"]), turn["said"], {"text": turn["said"]})

    graph = StateGraph(Turn).add_sequence([recall, remember]).add_edge(START, "recall")
    return graph.compile(store=MemoryStore(memory, fields=["text"]))


@pytest.mark.slow
def test_a_graph_remembers_across_a_restart(serve, store, open_tiny):
    first = serve(store, "--read-mode", "prefill")
    for text in FACTS.values():
        assistant(first.client).invoke({"user": "ana", "said": text})
    first.kill()
    graph = assistant(open_tiny(store))
    assert graph.invoke({"user": "ben", "said": CAR})["recalled"] == []
    assert asyncio.run(graph.ainvoke({"user": "ana", "said": CAR}))["recalled"] == [FACTS["car"]]
