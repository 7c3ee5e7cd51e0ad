"""One contract, held by every store."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from indexer.errors import NotFound, StoreError
from indexer.storage.stores import open_documents, open_states
from indexer.storage.stores.base import LABEL, RECORD
from indexer.storage.stores.redis_server import Server
from state_engine.errors import InvalidInput
from tests.servers import RedisServer, free_port


@pytest.fixture(
    params=[
        "folder",
        "redis_server",
        "redis_cluster",
        "redis_tls",
        pytest.param("kvrocks", marks=pytest.mark.production),
    ]
)
def store(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "store")
    return request.getfixturevalue(request.param).url


def test_documents_are_written_whole_and_seen_by_another_connection(store):
    assert open_documents(store).write("a", {RECORD: b"1", "text": b"\0\xff"}, None)
    documents = open_documents(store)
    assert documents.records() == {"a": b"1"}
    assert documents.read("a", "text") == b"\0\xff"
    assert documents.read("a", "other") is None
    assert documents.read("b", RECORD) is None


def test_a_write_needs_the_record_it_expects(store):
    documents = open_documents(store)
    documents.write("a", {RECORD: b"1", "text": b"kept"}, None)
    assert not documents.write("a", {RECORD: b"2", "text": b"lost"}, None)
    assert not documents.write("a", {RECORD: b"2", "text": b"lost"}, b"stale")
    assert documents.write("a", {RECORD: b"2"}, b"1")
    assert documents.read("a", "text") == b"kept"
    documents.delete("a")
    assert not documents.write("a", {RECORD: b"3"}, b"2")
    assert (documents.records(), documents.read("a", "text")) == ({}, None)


def test_a_label_finds_one_document_until_it_is_removed(store):
    documents = open_documents(store)
    assert documents.write("a", {RECORD: b"1", LABEL: b"x", "text": b"a"}, None)
    assert not documents.write("b", {RECORD: b"1", LABEL: b"x"}, None)
    assert documents.write("a", {"text": None}, b"1")
    assert (documents.labelled(b"x"), {*documents.fields("a")} - {RECORD}) == ("a", {LABEL})
    assert documents.write("a", {LABEL: None}, b"1")
    assert documents.write("b", {RECORD: b"1", LABEL: b"x"}, None)
    documents.delete("a")
    assert documents.labelled(b"x") == "b"
    documents.delete("b")
    assert documents.labelled(b"x") is None


def test_a_store_is_not_created_to_be_read(store, tmp_path):
    for _ in range(2):
        with pytest.raises(NotFound, match="There is no store at"):
            open_documents(store, create=False)
    assert not (tmp_path / "store").exists()
    open_documents(store).close()
    assert open_documents(store, create=False).records() == {}


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.38"):
        open_documents(str(tmp_path))


def test_answers_expire_and_go_with_their_documents(store):
    documents = open_documents(store)
    for name in "ab":
        documents.write(name, {RECORD: b"1"}, None)
    documents.put_answer("both", b"x", ["a", "b"], 60)
    documents.put_answer("only-a", b"y", ["a"], 60)
    documents.put_answer("brief", b"z", ["a"], 0.01)
    assert documents.get_answer("both") == b"x"
    documents.delete("b")
    documents.put_answer("late", b"x", ["b"], 60)
    time.sleep(0.05)
    kept = [documents.get_answer(name) for name in ("both", "only-a", "brief", "late")]
    assert kept == [None, b"y", None, None]


def test_the_least_recently_used_state_goes_first(store):
    states = open_states(store, 30)
    for key in "abc":
        assert states.put(key, bytes(10), used=True)
    assert states.get("a") == bytes(10)
    assert states.put("d", bytes(20), used=True)
    assert states.keys() == {"a", "d"}
    assert states.get("b") is None
    assert states.usage() == (30, 30)


def test_state_built_ahead_evicts_nothing_and_goes_first(store):
    states = open_states(store, 20)
    states.put("asked", bytes(10), used=True)
    states.put("asked", bytes(10), used=False)
    assert states.put("built", bytes(10), used=False)
    assert not states.put("more", bytes(10), used=False)
    assert states.keys(only_unused=True) == states.present(["built", "more"]) == {"built"}
    states.put("new", bytes(10), used=True)
    assert states.keys() == {"asked", "new"}


def test_a_state_beyond_the_budget_evicts_nothing(store):
    states = open_states(store, 20)
    states.put("a", bytes(10), used=True)
    assert not states.put("huge", bytes(21), used=True)
    assert states.keys() == {"a"}


def test_replacing_and_deleting_keep_the_count(store):
    states = open_states(store, 100)
    states.put("a", bytes(10), used=True)
    states.put("a", bytes(30), used=True)
    states.put("b", bytes(5), used=True)
    assert states.usage().used == 35
    states.delete(["a", "unknown"])
    states.delete([])
    assert (states.usage().used, states.get("a")) == (5, None)


def test_many_writers_keep_to_the_budget(store):
    def write(writer):
        states = open_states(store, 100)
        for number in range(30):
            states.put(f"{writer}-{number}", bytes(10), used=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    states = open_states(store, 100)
    if "://" in store:
        server, names = Server(store), [f"{w}-{n}" for w in range(4) for n in range(30)]
        values = [name for name in names if server("EXISTS", f"memory-service:state:{name}")]
    else:
        values = list(Path(store, "states").iterdir())
    assert len(values) == len(states.keys()) == 10


def test_a_newer_format_is_refused(store):
    open_documents(store).close()
    if "://" in store:
        Server(store)("SET", "memory-service:{documents}:format", 99)
    else:
        sqlite3.connect(Path(store, "documents.sqlite")).execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="Upgrade"):
        open_documents(store)


def test_a_folder_is_private_to_its_owner(tmp_path):
    open_documents(str(tmp_path)).write("a", {RECORD: b"1"}, None)
    open_states(str(tmp_path), 10).put("a", b"1", used=True)
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_redis_errors_never_show_the_password():
    with pytest.raises(StoreError, match=r"Cannot use Redis at redis://127\.0\.0\.1") as error:
        open_documents(f"redis://user:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(error.value)
    with pytest.raises(InvalidInput) as error:
        open_documents("redis://user:hunter2")
    assert "hunter2" not in str(error.value)


def test_a_redis_that_would_evict_documents_is_refused(tmp_path):
    with RedisServer(
        tmp_path, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"
    ) as server:
        assert open_states(server.url, None).usage().budget == 32 << 20
        with pytest.raises(StoreError, match="would evict documents"):
            open_documents(server.url)


def test_state_spreads_over_a_cluster(redis_cluster):
    states = open_states(redis_cluster.url, 1000)
    for number in range(30):
        states.put(f"key-{number}", b"x", used=False)
    assert all(redis_cluster.keys_on_each_node("memory-service:state:*"))


def test_tls_checks_the_certificate_and_the_password(redis_tls):
    with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
        open_documents(redis_tls.url.partition("?")[0])
    with pytest.raises(StoreError, match="password"):
        open_documents(redis_tls.url.replace("p%40ss", "wrong"))


def test_the_first_decision_stands(store):
    documents = open_documents(store)
    assert [documents.decision("mode", each) for each in (None, "a", "b", None)] == [None, *"aaa"]


@pytest.mark.parametrize("lost", ["used", "sizes", "bytes"])
def test_the_ledger_survives_losing_a_part_to_eviction(redis_server, lost):
    states = open_states(redis_server.url, 20)
    for key in "ab":
        states.put(key, bytes(10), used=True)
    Server(redis_server.url)("DEL", f"memory-service:{{states}}:{lost}")
    assert all(states.put(key, bytes(10), used=True) for key in "cde")
