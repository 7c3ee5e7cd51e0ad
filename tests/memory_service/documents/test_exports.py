"""Export and import lose nothing, and destroy nothing."""

import json
import stat
import zipfile
from datetime import UTC, datetime

import pytest

from indexer.storage.catalog import digest_of
from memory_service import InvalidInput, NotFound, StoreError
from tests.memory_service.documents.test_versions import history
from tests.memory_service.server.test_faults import flip, flipped
from tests.models import EXAMPLE


@pytest.fixture
def source(open_tiny, tmp_path):
    return open_tiny(str(tmp_path / "source"))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.zip"


def contents(memory):
    return [
        (d.id, d.name, d.created, d.status, memory.versions(d.id), history(memory, d.id))
        for d in memory.documents()
    ]


def test_documents_move_with_their_ids_versions_and_origins(open_tiny, source, store, file):
    target, path = open_tiny(store), file.with_name("a.txt")
    source.update(source.add_text("notes\n/..", "First.").id, "Zweite Fassung: ü.\r\n")
    path.write_text("Invoice 1.")
    invoice = source.add(path).id
    source.of("other").add_text("not ours", "Another tenant's.")
    source.export(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert target.import_(file) == target.import_(file)
    assert contents(target) == contents(source)

    path.write_text("Invoice 2.")
    assert target.add(path).id == invoice
    target.import_(file)
    assert history(target, invoice) == ["Invoice 1.", "Invoice 2."]
    assert (target.text(invoice), len(target.documents())) == ("Invoice 2.", 2)


@pytest.mark.parametrize("has_diverged", [False, True])
def test_an_exported_text_becomes_current_only_if_it_was_made_later(
    open_tiny, source, file, has_diverged
):
    target, document = open_tiny(), source.add_text("note", "First.").id
    source.export(file), target.import_(file)
    source.update(document, "Theirs."), source.export(file, overwrite=True)
    if has_diverged:
        target.update(document, "Ours.")
    target.import_(file), target.import_(file)
    assert history(target, document) == ["First.", *["Ours."] * has_diverged, "Theirs."]
    assert target.text(document) == ("Ours." if has_diverged else "Theirs.")
    assert target.update(document, "Next.").version == 3 + has_diverged


def test_exports_from_before_and_after_a_purge_give_the_latest_text(open_tiny, source, file):
    document, later = source.add_text("note", "Old.").id, file.with_name("later.zip")
    source.export(file), source.purge(source.update(document, "New.").id), source.export(later)
    for tenant, files in (("a", (file, later)), ("b", (later, file))):
        target = source.of(tenant)
        assert [target.import_(each) for each in files] == [[document]] * 2
        assert (target.text(document), history(target, document)) == ("New.", ["Old.", "New."])


@pytest.mark.parametrize("field", ["record", "version:1", "version:2"])
def test_an_export_mends_any_damage_and_keeps_the_later_text(open_tiny, store, file, field):
    memory = open_tiny(store)
    document = memory.index(memory.submit_file("a", b"One.", origin="o").id).id
    memory.update(document, "Two."), memory.export(file), memory.update(document, "Three.")
    before = contents(memory)
    flip(store, document, field), memory.import_(file)
    assert (contents(memory), memory.check().damaged) == (before, [])
    assert memory.submit_file("a", b"Four.", origin="o").id == document


def test_a_sound_text_is_exported_though_its_entry_is_damaged(source, file, tmp_path):
    document = source.add_text("note", "First.").id
    flip(str(tmp_path / "source"), document, "version")
    with pytest.raises(StoreError, match="has all but"):
        source.export(file)
    assert source.of("other").text(*source.of("other").import_(file)) == "First."


def test_an_export_brings_back_what_was_purged_or_damaged(open_tiny, store, file):
    memory = open_tiny(store)
    document = memory.update(memory.add_text("note", "First.").id, "Second.").id
    before = contents(memory)
    memory.export(file), memory.purge(document), flip(store, document, "text")
    with pytest.raises(StoreError, match="left as it was"):
        memory.export(file, overwrite=True)
    memory.import_(file)
    assert contents(memory) == before


def test_an_export_replaces_a_file_only_when_told_and_never_with_nothing(source, file):
    file.write_text("A good backup.")
    with pytest.raises(NotFound, match="'default' has no documents"):
        source.export(file, overwrite=True)
    source.add_text("note", "First.")
    with pytest.raises(InvalidInput, match="exists"):
        source.export(file)
    assert file.read_text() == "A good backup."
    assert len(source.export(file, overwrite=True)) == 1
    assert sorted(path.name for path in file.parent.iterdir()) == [file.name, "source"]


def write_format_1(file, created, text="A text."):
    entry = {"id": "0" * 16, "name": "a", "warnings": [], "origins": [], "digest": digest_of(text)}
    with zipfile.ZipFile(file, "w") as archive:
        manifest = {"format": 1, "documents": [entry | {"created": created}]}
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr(f"{entry['id']}.txt", text)
    return file


def test_a_time_with_no_zone_is_utc_and_an_id_alone_joins_no_documents(source, file):
    source.add_text("note", "First.")
    source.import_(write_format_1(file, "2026-05-01T12:00:00"))
    assert source.documents()[0].created == datetime(2026, 5, 1, 12, tzinfo=UTC)
    write_format_1(file, "2026-06-01T12:00:00+02:00", "Another text.")
    assert source.import_(file) == source.import_(file) != ["0" * 16]
    source.import_(write_format_1(file, "2026-05-01T12:00:00", "Edited, earlier or later."))
    assert len(source.documents()) == 4


def test_a_damaged_or_newer_export_adds_nothing(source, file, tmp_path):
    source.add_text("first", "First."), source.add(EXAMPLE), source.export(file)
    file.write_bytes(flipped(file.read_bytes()))
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as newer:
        newer.writestr("manifest.json", '{"format": 99}')
    for path, message in (
        (file, "damaged"),
        (newer.filename, "Upgrade"),
        (EXAMPLE, "damaged"),
        (write_format_1(tmp_path / "early.zip", "0001-01-01T00:00:00+05:00"), "damaged"),
        (write_format_1(tmp_path / "blank.zip", "2026-05-01T12:00:00Z", " "), "damaged"),
    ):
        with pytest.raises(InvalidInput, match=message):
            source.of("other").import_(path)
    assert source.of("other").documents() == []
