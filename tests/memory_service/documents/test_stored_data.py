"""Stores that earlier versions wrote, and check."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import zipfile
from base64 import b64decode
from pathlib import Path

import pytest
from click.testing import CliRunner

from indexer.retrieval.encoders import Embedder
from indexer.storage.migration import migrate
from indexer.storage.stores import open_documents
from indexer.storage.stores.redis_server import Server
from memory_service import StoreError
from memory_service.cli import main
from memory_service.records import AnswerRecord
from tests.memory_service.conftest import chapters
from tests.memory_service.documents.test_versions import history
from tests.memory_service.server.test_faults import flip, flipped
from tests.models import EXAMPLE

# Each folder is a store as a release of that format wrote it. Never change one.
FORMATS = sorted((Path(__file__).parent / "formats").iterdir())
RELEASED = FORMATS[0].with_name("1-released")  # written by commit 929274d


def put_in_place(written, store):
    if "://" in store:
        redis = Server(store)
        redis("FLUSHALL")
        for command in json.loads((written / "redis.json").read_text()):
            redis(*map(b64decode, command))
    else:
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(written / "folder", store)


@pytest.mark.parametrize("written", FORMATS, ids=lambda path: path.name)
def test_every_earlier_store_opens_whole(open_tiny, store, written, monkeypatch):
    put_in_place(written, store)
    memory, expected = open_tiny(store), json.loads((written / "expected.json").read_text())
    with monkeypatch.context() as patch:
        patch.delattr(Embedder, "embed_windows")
        for tenant, texts in expected["texts"].items():
            own = memory.of(tenant)
            assert {each.id: own.text(each.id) for each in own.documents()} == texts
        (window,) = memory.search("What was the tern called?", k=1).windows
    assert (window.text, window.context) == tuple(expected["window"])
    record = AnswerRecord.model_validate_json(memory.own.catalog.answer(expected["answer"]))
    assert window.text in record.passages[0]
    report = memory.check()
    assert (report.damaged, report.repaired, report.states) == ([], [], expected["states"])
    assert memory.text(memory.index(expected["edited"]).id) == expected["edit"]
    edited = expected["edited"]
    assert history(memory, edited) == [expected["texts"]["default"][edited], expected["edit"]]
    imported = memory.of("new")
    texts = {each: imported.text(each) for each in imported.import_(written / "export.zip")}
    exported = zipfile.ZipFile(written / "export.zip")
    assert texts == {d: exported.read(f"{d}.txt").decode() for d in expected["texts"]["default"]}
    for own in (memory, imported):
        for origin, document in expected.get("origins", {}).items():
            before = history(own, document)
            assert own.submit_file("a.txt", b"Changed.", origin=origin).id == document
            assert history(own, document) == [*before, "Changed."]


def test_a_stored_conversation_opens_and_goes_on(open_tiny, store):
    put_in_place(written := RELEASED.with_name("3"), store)
    memory, expected = open_tiny(store), json.loads((written / "conversation.json").read_text())
    memory.of("new").import_(written / "conversation.zip")
    for own in (memory.of("chats"), memory.of("new")):
        (chat,) = own.documents(where={"user": "ana", "year": 2024})
        assert (chat.expires.year, own.text(chat.id)) == (2999, expected["text"])
        (window,) = own.search("What do I drive?", until="2024-06-01").windows
        assert window.text == expected["window"]
        assert own.append(chat.id, expected["messages"]).messages == len(expected["messages"])
        assert (
            own.append(chat.id, [{"speaker": "Ana", "text": "More."}]).messages == chat.messages + 1
        )


def migrate_until_killed(store, writes):
    documents = open_documents(store)
    write, done = documents.write, iter(range(writes))

    def write_or_die(*arguments):
        if next(done, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return write(*arguments)

    documents.write = write_or_die
    migrate(documents)


@pytest.mark.filterwarnings("ignore:This process.*fork")
def test_a_migration_goes_on_after_a_kill_at_any_write(store):
    def after_a_kill_at(writes):
        put_in_place(RELEASED, store)
        if "://" in store:
            Server(store)("CONFIG", "SET", "appendonly", "no")
        process = multiprocessing.get_context("fork").Process(
            target=migrate_until_killed, args=(store, writes)
        )
        process.start(), process.join()
        migrate(documents := open_documents(store))
        stored = {
            (name, field): documents.read(name, field)
            for name in documents.records()
            for field in ("record", *documents.fields(name))
        }
        documents.close()
        return process.exitcode, stored

    code, whole = after_a_kill_at(1000)
    assert code == 0
    for writes in range(len({name for name, _ in whole})):
        assert after_a_kill_at(writes) == (-signal.SIGKILL, whole)


@pytest.mark.parametrize("field", ["record", "text"])
def test_a_migration_keeps_what_it_can_of_a_damaged_document(open_tiny, store, field):
    put_in_place(RELEASED, store)
    expected = json.loads((RELEASED / "expected.json").read_text())
    flip(store, edited := expected["edited"], field)
    memory = open_tiny(store)
    assert len(memory.check().damaged) == 1
    assert memory.text(memory.restore(edited, 2).id) == expected["edit"]


def test_a_newer_store_is_refused_untouched(open_tiny, store):
    memory = open_tiny(store)
    memory.add(EXAMPLE)
    memory.close()
    if "://" in store:
        redis = Server(store)
        redis("SET", "memory-service:{documents}:format", 99)

        def snapshot():
            return {key: redis("DUMP", key) for key in redis("KEYS", "*")}
    else:
        sqlite3.connect(Path(store, "documents.sqlite")).execute("PRAGMA user_version = 99")

        def snapshot():
            return {path: path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}

    before = snapshot()
    with pytest.raises(StoreError, match=r"has format 99.*Upgrade"):
        open_tiny(store)
    assert snapshot() == before


def test_check_mends_what_it_can_and_names_the_rest(open_tiny, store, tmp_path, model_named):
    memory = open_tiny(store)
    mendable, lost = (memory.add_text("a", chapters(1, mark)).id for mark in "ab")
    memory.warm(mendable)
    states = memory.runtime.state_store
    whole = states.keys()
    states.put(key := min(whole), flipped(states.get(key)), used=True)
    states.put("0123-4567", b"an orphan", used=True)
    if "://" in store:
        Server(store)("SET", "memory-service:state:89ab-cdef", "a stray")
    else:
        Path(store, "states", "89ab-cdef").write_text("a stray")
    flip(store, mendable, "index"), flip(store, lost, "text")

    result = CliRunner().invoke(main, ["check", "--store", store, "--model", model_named("gemma3")])
    for finding in (f"{mendable} of default: its index was rebuilt", f"text of document {lost}"):
        assert finding in result.stdout
    assert (result.exit_code, "removed: 2." in result.stdout) == (1, True)
    assert states.keys() == whole - {key}
    with pytest.raises(StoreError, match=f"all but what is damaged in these documents: {lost}"):
        memory.export(tmp_path / "rest.zip")
    assert zipfile.ZipFile(tmp_path / "rest.zip").namelist() == [f"{mendable}.txt", "manifest.json"]
    memory.remove(lost)
    report = memory.check()
    assert (report.repaired, report.damaged, report.documents) == ([], [], 1)
