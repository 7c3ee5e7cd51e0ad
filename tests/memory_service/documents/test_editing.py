"""The same content saved in other ways, and content that changes."""

import textwrap
import unicodedata

import numpy as np
import pytest

from indexer.retrieval.document_index import StoredIndex
from indexer.retrieval.encoders import Embedder
from indexer.storage.catalog import INDEX
from tests.indexer.parsers.sample_files import pdf, scan
from tests.models import EXAMPLE

PARTS = [f"# Part {n}\n\n{EXAMPLE.read_text().replace('212', str(300 + n))}" for n in range(4)]
CAFE = EXAMPLE.read_text().replace("named Admiral", "named Amédée")


def wrapped(text):
    return "\n\n".join(
        textwrap.fill(part, 60, break_on_hyphens=False) for part in text.split("\n\n")
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("bom.txt", CAFE.encode("utf-8-sig")),
        ("wide.TXT", CAFE.encode("utf-16")),
        ("windows", CAFE.replace("\n", "\r\n").encode("cp1252")),
        ("wrapped.md", wrapped(CAFE).encode()),
        ("line.txt", " ".join(CAFE.split()).encode()),
        ("decomposed.txt", unicodedata.normalize("NFD", CAFE).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_however_a_file_was_saved_it_gives_the_same_answers(memory, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    memory.add(tmp_path / name)
    assert "Amédée" in memory.ask("What was the one-legged gull named?").answer
    reply = memory.ask("When was the lamp first lit?")
    assert "9 October 1877" in reply.answer
    assert " ".join(reply.citations[0].text.split()) == "Its lamp was first lit on 9 October 1877."


@pytest.mark.slow
def test_a_pdf_is_cited_by_page_and_heading_and_its_scanned_page_is_named(memory):
    pages = "Tides\nThe tide turns at noon.", scan, "Birds\nThe tern was called Pilot."
    data = pdf(*pages, bookmarks=[(1, "Tides", 0), (3, "Birds", 0)])
    document = memory.index(memory.submit_file("SCAN", data).id)
    (cited,) = memory.ask("What was the tern called?").citations
    assert (cited.page, cited.heading, cited.text) == (3, "Birds", "The tern was called Pilot.")
    assert " 2" in document.warnings[0]


@pytest.fixture
def embedded(monkeypatch):
    seen, embed = [], Embedder.embed_windows

    def noted(embedder, texts, *more):
        seen.extend(texts)
        return embed(embedder, texts, *more)

    monkeypatch.setattr(Embedder, "embed_windows", noted)
    return seen


@pytest.mark.slow
def test_an_edit_indexes_only_what_changed_and_the_old_text_answers_meanwhile(
    open_tiny, store, embedded
):
    memory, text = open_tiny(store), "\n".join(PARTS)
    before = memory.warm(memory.add_text("parts", text).id)
    answer = memory.ask("How many steps has 302?", max_tokens=1, min_confidence=0)
    embedded.clear()
    assert (memory.add_text("parts", text), embedded) == (before, [])

    edited = text.replace("302 steps", "302 ladders") + "\nThe code word is xylophone."
    assert memory.submit(None, edited, before.id).updating
    assert memory.text(before.id) == text
    assert "xylophone" not in memory.search("xylophone").windows[0].text

    after = memory.index(before.id)
    assert (after.name, after.version, after.updating) == ("parts", 2, False)
    assert 2 <= len(embedded) <= 4 < before.windows / 4
    assert "xylophone" in memory.search("xylophone").windows[0].text
    assert after.windows - after.windows_with_state == len(embedded)
    assert memory.audit(answer.id).top.document == before.id
    assert memory.add_text("parts", text).id != before.id
    assert memory.text(before.id) == edited


def test_an_edited_document_has_the_index_of_a_new_one(open_tiny):
    memory, text = open_tiny(), "\n".join(PARTS)
    edited = text.replace("302 steps", "302 steps.\n\n## Stairs\n\nThey are steep")
    document = memory.update(memory.add_text("parts", text).id, edited)
    fresh = memory.of("other").add_text("parts", edited)
    assert (document.tokens, document.windows) == (fresh.tokens, fresh.windows)
    ours, theirs = (
        StoredIndex.from_bytes("", each.own.catalog.read(id_, INDEX))
        for each, id_ in ((memory, document.id), (memory.of("other"), fresh.id))
    )
    np.testing.assert_equal(vars(ours.layout), vars(theirs.layout))
    np.testing.assert_equal(vars(ours.postings), vars(theirs.postings))
    np.testing.assert_allclose(ours.vectors, theirs.vectors, atol=0.01)


def test_the_latest_of_two_edits_wins(open_tiny):
    memory = open_tiny()
    document = memory.add_text("note", "First.").id
    memory.submit(None, "Second.", document)
    edits = ["Third."]
    memory.index(document, lambda *_: edits and memory.submit(None, edits.pop(), document))
    assert [window.text for window in memory.search("note").windows] == ["Third."]


def test_an_upload_that_races_with_an_edit_does_not_undo_it(open_tiny, store, monkeypatch):
    memory = open_tiny(store)
    document, catalog = memory.add_text("note", "First.").id, memory.own.catalog
    labelled, edits = catalog.labelled, ["Second."]

    def found_and_then_edited(label):
        read = labelled(label)
        if edits:
            memory.update(document, edits.pop())
        return read

    monkeypatch.setattr(catalog, "labelled", found_and_then_edited)
    assert memory.text(memory.add_text("note", "First.").id) == "First."
    assert memory.text(document) == "Second."


def test_a_job_that_fails_is_reported_and_spares_the_old_text_and_a_newer_edit(
    open_tiny, monkeypatch
):
    memory, newer = open_tiny(), []
    edited, fresh = memory.add_text("note", "First.").id, memory.submit("new", "New.").id

    def fail(*_):
        if newer:
            memory.submit(None, newer.pop(), edited)
        raise RuntimeError("It broke.")

    monkeypatch.setattr(Embedder, "embed_windows", fail)
    memory.submit(None, "Second.", edited)
    for document in (edited, fresh):
        memory.runtime.new_jobs().run("index", f"default:{document}")
    states = [(each.status, each.updating, each.error) for each in memory.documents()]
    assert states == [("ready", False, "It broke."), ("failed", False, "It broke.")]
    memory.submit(None, "Second.", edited), newer.append("Third.")
    memory.runtime.new_jobs().run("index", f"default:{edited}")
    monkeypatch.undo()
    assert memory.text(memory.index(edited).id) == "Third."
    assert memory.text(edited, 2) == "Second."
