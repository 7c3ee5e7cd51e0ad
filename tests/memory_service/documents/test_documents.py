"""Warming and removing."""

from pathlib import Path

import pytest

from indexer.storage.stores.base import RECORD
from indexer.storage.stores.redis_server import Server
from memory_service import NotFound, StoreError
from tests.memory_service.conftest import GULL, window_states
from tests.memory_service.server.test_faults import flip
from tests.models import EXAMPLE


def test_warming_resumes_where_it_was_interrupted(open_tiny, store):
    memory = open_tiny(store)
    document = memory.add(EXAMPLE)

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        memory.warm(document.id, interrupt)
    reports = []
    warmed = open_tiny(store).warm(document.id, lambda *report: reports.append(report))
    assert reports[-1] == (document.windows - 2, document.windows - 2)
    assert warmed.windows_with_state == document.windows


def test_warming_fills_the_budget_and_spares_what_a_question_used(open_tiny, store, tmp_path):
    other = open_tiny(str(tmp_path / "other"))
    other.own.states._prefixes.clear()  # a prefix that is in memory is not stored again
    other.prepare()
    engine, asked = other.runtime.engine, {"max_tokens": 1, "kind": "fact", "windows": 2}
    budget = other.runtime.state_store.usage().used + 5 * engine.state_bytes(160)
    other.own.states._prefixes.clear()
    memory = open_tiny(store, state_budget=budget)
    document = memory.add(EXAMPLE)
    read = len(memory.ask(GULL, **asked).sources)
    assert read < memory.warm(document.id).windows_with_state < document.windows
    assert 0 <= budget - memory.runtime.state_store.usage().used < 1.1 * engine.state_bytes(160)
    assert {source.state for source in memory.ask(GULL, **asked).sources} == {"loaded"}


def test_another_model_keeps_the_documents_and_builds_its_own_state(
    open_tiny, open_memory, model_named
):
    first = open_tiny()
    document = first.warm(first.add(EXAMPLE).id)
    second = open_memory(model=model_named("qwen3"))
    assert second.document(document.id).windows_with_state == 0
    assert second.ask(GULL, max_tokens=1).sources[0].state == "computed"


def test_removing_keeps_only_the_state_that_another_document_shares(open_tiny, store):
    memory = open_tiny(store)
    original = memory.warm(memory.add(EXAMPLE).id)
    longer = memory.add_text("longer", EXAMPLE.read_text() + "\nThe code word is xylophone.")
    shared = longer.windows_with_state
    assert 0 < shared < longer.windows
    memory.warm(longer.id)
    answer = memory.ask("What is the code word? A xylophone?", [longer.id], max_tokens=1)

    memory.remove(longer.id)
    assert memory.documents() == [original]
    assert len(window_states(memory.runtime.state_store)) == original.windows
    assert memory.own.catalog.answer(answer.id) is None
    assert all("xylophone" not in window.text for window in memory.search("xylophone").windows)
    if "://" not in store:
        files = [path for path in Path(store).rglob("*") if path.is_file()]
        assert not any(b"xylophone" in path.read_bytes() for path in files)


def test_a_document_removed_while_indexing_stays_removed(open_tiny):
    memory = open_tiny()
    document = memory.submit("example", EXAMPLE.read_text())
    with pytest.raises(NotFound):
        memory.index(document.id, lambda done, total: done == total and memory.remove(document.id))
    assert memory.documents() == []


def test_damaged_text_is_reported_and_mended_by_adding_it_again(open_tiny, store):
    memory = open_tiny(store)
    flip(store, document := memory.add(EXAMPLE).id, "text")
    with pytest.raises(StoreError, match="damaged"):
        memory.search(GULL, [document])
    assert memory.document(document).status == "failed"
    assert (memory.add(EXAMPLE).id, memory.text(document)) == (document, EXAMPLE.read_text())
    assert memory.search(GULL).windows


def test_a_damaged_record_spoils_no_other_document(open_tiny, store):
    memory = open_tiny(store)
    bad, good = (memory.add_text(name, f"A {name} document.").id for name in ("bad", "good"))
    documents = memory.own.catalog.store
    documents.write(
        f"default:{bad}", {RECORD: b"garbage"}, documents.read(f"default:{bad}", RECORD)
    )
    assert [each.status for each in memory.documents()] == ["failed", "ready"]
    assert [window.document for window in memory.search("document").windows] == [good]
    assert memory.add_text("bad", "A bad document.").status == "ready"


def test_a_document_removed_during_a_question_leaves_no_state(open_tiny, monkeypatch):
    memory = open_tiny()
    document, read = memory.add(EXAMPLE), memory.own.backend.load
    memory.prepare()
    monkeypatch.setattr(
        memory.own.backend, "load", lambda *a: memory.remove(document.id) or read(*a)
    )
    with pytest.raises(NotFound):
        memory.ask(GULL, kind="fact")
    assert not window_states(memory.runtime.state_store)


def test_state_built_for_another_codec_makes_room(open_tiny):
    first = open_tiny(codec="exact")
    document = first.warm(first.add(EXAMPLE).id)
    second = open_tiny(state_budget=first.runtime.state_store.usage().used)
    assert second.warm(document.id).windows_with_state == document.windows


def test_the_state_of_an_earlier_version_makes_room(open_tiny):
    memory = open_tiny()
    document = memory.warm(memory.add(EXAMPLE).id).id
    memory.runtime.state_store.budget = memory.runtime.state_store.usage().used
    memory.update(document, "A text that is longer than any one window was. " * 12)
    warmed = memory.warm(document)
    assert warmed.windows_with_state == warmed.windows


def test_documents_answer_while_the_state_store_is_down(open_tiny, redis_server):
    memory = open_tiny(state_store=redis_server.url)
    redis_server.kill()
    assert memory.add(EXAMPLE).status == "ready"
    assert memory.ask(GULL, max_tokens=1).sources[0].state == "computed"


def test_a_full_redis_still_answers_from_its_state(open_tiny, redis_server):
    memory = open_tiny(redis_server.url)
    memory.warm(memory.add(EXAMPLE).id)
    Server(redis_server.url)("CONFIG", "SET", "maxmemory", 1)
    assert memory.ask(GULL, max_tokens=1).sources[0].state == "loaded"
