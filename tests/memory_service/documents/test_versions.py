"""Which document a text belongs to, and that only delete and purge destroy one."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from indexer.ingest import submission
from indexer.storage import versions
from indexer.storage.catalog import TEXT, Catalog, digest_of
from indexer.storage.stores import open_documents
from memory_service import NotFound, NotReady, StoreError
from tests.memory_service.conftest import GULL, window_states
from tests.models import EXAMPLE

TERMS = "Payment is due within thirty days, to the account that is named below."


def history(memory, document):
    return [memory.text(document, each.version) for each in memory.versions(document)]


def test_a_file_that_is_saved_over_keeps_every_version(open_tiny, store, tmp_path):
    memory, path = open_tiny(store), tmp_path / "a.txt"
    texts, ids = [f"Invoice 1. {TERMS}", f"Invoice 2. {TERMS}", "Tax return, page 1."], set()
    for text in (*texts, texts[-1]):
        path.write_text(text)
        ids.add(memory.add(path).id)
    (document,) = ids
    assert history(memory, document) == texts

    assert memory.restore(document, 1).version == 4
    assert [window.text for window in memory.search("invoice").windows] == texts[:1]
    assert [each.current for each in memory.versions(document)] == [False, False, False, True]
    assert (memory.add(path).version, memory.text(document)) == (5, texts[-1])
    with pytest.raises(NotFound, match="no version 6"):
        memory.restore(document, 6)


def test_one_text_under_two_names_is_two_documents_that_share_state(open_tiny, store, tmp_path):
    memory = open_tiny(store)
    for name in ("alice.txt", "bob.txt"):
        (tmp_path / name).write_text(TERMS)
    alice = memory.warm(memory.add(tmp_path / "alice.txt").id)
    bob = memory.add(tmp_path / "bob.txt")
    assert (bob.id != alice.id, bob.windows_with_state) == (True, 1)
    memory.remove(bob.id)
    assert (memory.documents(), memory.text(alice.id)) == ([alice], TERMS)


def test_a_name_alone_replaces_nothing_and_only_an_unchanged_document_is_found(open_tiny, store):
    memory = open_tiny(store)
    first = memory.submit("note", "First.").id
    assert memory.submit("note", "First.").id == first
    others = {memory.submit("note", "Second.").id, memory.submit("copy", "First.").id}
    others.add(memory.submit_file("note", b"First.", origin="a file").id)
    memory.submit(None, "Third.", first)
    others |= {memory.submit("note", text).id for text in ("First.", "Third.")}
    assert len(others | {first}) == 6


def test_a_file_keeps_the_name_that_it_was_given(open_tiny, tmp_path):
    memory = open_tiny()
    document = memory.submit_file("Terms", b"One.", origin="o").id
    assert memory.submit_file("a.txt", b"Two.", origin="o", keep_name=True).name == "Terms"
    renamed = memory.submit_file("Conditions", b"Two.", origin="o")
    assert (renamed.id, renamed.name, renamed.version) == (document, "Conditions", 2)


def test_a_purge_leaves_only_the_current_version(open_tiny, store):
    memory = open_tiny(store)
    document = memory.add_text("note", "The code word is xylophone.").id
    answer = memory.ask("Which word?", max_tokens=1, min_confidence=0).id
    memory.submit(None, TERMS, document)
    with pytest.raises(NotReady, match="Purge when"):
        memory.purge(document)
    memory.index(document)
    assert memory.audit(answer).top  # which stores the old window's state again

    memory.purge(document)
    assert (history(memory, document), memory.own.catalog.answer(answer)) == ([TERMS], None)
    assert memory.own.catalog.fields(document, TEXT) == [TEXT + digest_of(TERMS)]
    assert not window_states(memory.runtime.state_store)
    assert memory.update(document, "Later.").version == 3


def test_a_purge_does_not_leave_a_damaged_text_alone(open_tiny):
    memory = open_tiny()
    document = memory.update(memory.add_text("note", "First.").id, "Second.").id
    memory.own.catalog.update(document, {TEXT + digest_of("Second."): None})
    with pytest.raises(StoreError, match="damaged"):
        memory.purge(document)
    assert memory.text(memory.restore(document, 1).id) == "First."


def test_an_answer_that_meets_a_purge_leaves_no_record_of_the_old_text(open_tiny):
    memory = open_tiny()
    document = memory.add_text("note", "The code word is xylophone.").id
    put, purged = memory.own.catalog.put_answer, []

    def put_after_a_purge(*arguments):
        purged.append(memory.purge(memory.update(document, TERMS).id))
        put(*arguments)

    memory.own.catalog.put_answer = put_after_a_purge
    answer = memory.ask("Which word?", max_tokens=1, min_confidence=0)
    assert (len(purged), memory.own.catalog.answer(answer.id)) == (1, None)


@pytest.mark.parametrize("call", ["search", "ask"])
def test_the_other_documents_answer_when_one_is_deleted_meanwhile(open_tiny, monkeypatch, call):
    memory = open_tiny()
    gone, kept = [memory.add(EXAMPLE).id], memory.add_text("note", "A gull.").id
    shortlist = memory.runtime.retriever.shortlist

    def after_a_delete(*arguments):
        if gone:
            memory.remove(gone.pop())
        return shortlist(*arguments)

    monkeypatch.setattr(memory.runtime.retriever, "shortlist", after_a_delete)
    read = memory.search(GULL).windows if call == "search" else memory.ask(GULL, None, 1).sources
    assert [window.document for window in read] == [kept]


def test_warming_goes_on_after_a_purge(open_tiny):
    memory, purged = open_tiny(), []
    document = memory.add(EXAMPLE).id
    warmed = memory.warm(document, lambda *_: purged or purged.append(memory.purge(document)))
    assert (len(purged), warmed.windows_with_state) == (1, warmed.windows)


def test_a_question_that_fails_leaves_no_state_of_a_deleted_text(open_tiny, monkeypatch):
    memory = open_tiny()
    document, read = memory.add(EXAMPLE).id, memory.own.backend.load
    memory.prepare()

    def read_and_then_fail(*arguments):
        memory.remove(document), read(*arguments)
        raise InterruptedError

    monkeypatch.setattr(memory.own.backend, "load", read_and_then_fail)
    with pytest.raises(InterruptedError):
        memory.ask(GULL, kind="fact")
    assert not window_states(memory.runtime.state_store)


def test_adding_does_not_read_the_other_documents(open_tiny, store, monkeypatch):
    memory = open_tiny(store)
    monkeypatch.delattr(type(memory.runtime.document_store), "records")
    assert memory.add(EXAMPLE) == memory.add(EXAMPLE)


def test_racing_writers_make_one_document_and_lose_no_text(store):
    def write(writer):
        catalog = Catalog(open_documents(store), "default")
        return [submission.add(catalog, "a", f"{writer} {n}", [], "origin").id for n in range(10)]

    with ThreadPoolExecutor(4) as pool:
        (document,) = {each for ids in pool.map(write, range(4)) for each in ids}
    catalog = Catalog(open_documents(store), "default")
    stored = list(versions.versions_of(catalog, document))
    assert [each.number for each in stored] == list(range(1, 41))
    assert len({catalog.text(document, each.digest) for each in stored}) == 40


@pytest.mark.parametrize("seed", range(3))
def test_every_acknowledged_text_stays_until_it_is_deleted_or_purged(open_tiny, store, seed):
    memory, chance, expected = open_tiny(store), random.Random(seed), {}

    def noted(document, text):
        if expected.setdefault(document.id, [])[-1:] != [text]:
            expected[document.id].append(text)

    for _ in range(60):
        text, name = f"Text {chance.randrange(4)}.", chance.choice("ab")
        document = chance.choice([*expected] or [None])
        match chance.randrange(8) if document else 0:
            case 0:
                noted(memory.submit(name, text), text)
            case 1 | 2:
                noted(memory.submit_file(name, text.encode(), origin=chance.choice("xy")), text)
            case 3:
                noted(memory.submit(None, text, document), text)
            case 4:
                number = chance.choice(memory.versions(document)).version
                noted(memory.submit_version(document, number), memory.text(document, number))
            case 5:
                assert memory.text(memory.index(document).id) == expected[document][-1]
            case 6:
                del expected[memory.purge(memory.index(document).id).id][:-1]
            case 7:
                memory.remove(document)
                del expected[document]
        assert {each.id: history(memory, each.id) for each in memory.documents()} == expected
