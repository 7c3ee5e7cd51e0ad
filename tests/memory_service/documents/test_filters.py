import random
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from indexer.storage.metadata import matches
from memory_service import InvalidInput, NotFound, StoreError
from tests.memory_service.conftest import chapters, window_states
from tests.memory_service.documents.test_messages import START, chatter, loaded, said

DIARY = "# Diary\n\n## 4 March 2024\n\nI planted beans.\n\n## 9 June 2024\n\nI picked the beans."


def names(documents):
    return [each.name for each in documents]


@pytest.mark.parametrize(
    ("wanted", "values"),
    [
        (1, [1, 1.0]),
        (True, [True]),
        ("1", ["1"]),
        ({"$in": ["1", 2.5]}, ["1", 2.5]),
        ({"$gt": 1, "$lte": 2.5}, [2.5]),
        ({"$gte": "0"}, ["1"]),
        ({"$ne": 1}, [True, "1", 2.5, None]),
    ],
)
def test_a_condition_tells_types_apart(wanted, values):
    every = [1, 1.0, True, "1", 2.5, None]
    held = [each for each in every if matches({} if each is None else {"k": each}, {"k": wanted})]
    assert repr(held) == repr(values)


def test_tags_find_what_a_scan_finds_through_any_changes(open_tiny, store):
    memory, rng, values = open_tiny(store), random.Random(3), [1, 1.0, True, "1", "a b", None]
    memory.of("other").start_conversation(metadata={"a": 1})
    ids = [memory.start_conversation().id for _ in range(6)]
    for step in range(60):
        memory.set_metadata(rng.choice(ids), {rng.choice("ab"): rng.choice(values)})
        if step % 20 == 19:
            memory.remove(ids.pop())
        tests = [*values[:-1], {"$in": [1, "a b"]}, {"$ne": "1"}, {"$in": []}]
        where = {key: rng.choice(tests) for key in rng.sample("ab", rng.randint(1, 2))}
        scanned = [each for each in memory.documents() if matches(each.metadata, where)]
        assert memory.documents(where=where) == scanned
    for each in ids:
        memory.remove(each)
    assert len(memory.runtime.document_store.tagged("tag:", "tag:~")) == 1


def test_one_users_text_is_not_anothers_document(open_tiny):
    memory = open_tiny()
    ana, bo = (memory.add_text("a", "Same.", metadata={"user": name}) for name in ("ana", "bo"))
    assert ana.id != bo.id
    assert memory.add_text("a", "Same.", metadata={"user": "ana"}).id == ana.id
    with pytest.raises(InvalidInput, match="2 documents are called 'a'"):
        memory.text("a")
    assert [w.document for w in memory.search("same", ["a"], where={"user": "bo"}).windows] == [
        bo.id
    ]
    assert memory.search("same", [ana.id], where={"user": "bo"}).windows == []
    refused = memory.ask("What is the same?", where={"user": "cy"})
    assert (refused.found, refused.sources) == (False, [])
    with pytest.raises(NotFound, match="is not kept"):
        memory.audit(refused.id)

    assert memory.set_metadata(ana.id, {"user": "cy"}).version == 1
    assert memory.add_text("a", "Same.", metadata={"user": "cy"}).id == ana.id
    assert memory.add_text("a", "Same.", metadata={"user": "ana"}).id != ana.id
    assert memory.update(bo.id, "Other.").metadata == {"user": "bo"}


def test_a_name_reads_and_only_an_id_changes(open_tiny):
    memory = open_tiny()
    diary = memory.add_text("diary", DIARY)
    assert (memory.document("diary"), memory.text("diary")) == (diary, DIARY)
    assert memory.versions("diary") == memory.versions(diary.id)
    assert memory.search("beans", ["diary"]).windows[0].document == diary.id
    for change in (memory.remove, memory.purge, lambda name: memory.update(name, "Gone.")):
        with pytest.raises(NotFound):
            change("diary")


def test_a_narrow_period_finds_its_own_windows_among_better_ones(open_tiny):
    memory = open_tiny()
    memory.add_text("lighthouse", chapters(12))
    chat = memory.start_conversation().id
    memory.append(chat, [said("The tower has many steps.", day) for day in range(60)])
    memory.append(chat, [said("Soup for lunch.", 70)])
    day = (START + timedelta(days=70)).date()
    (found,) = memory.search("How many steps has the tower?", since=day, until=day).windows
    assert found.text.endswith("Soup for lunch.")


def test_no_text_from_outside_a_period_is_routed_to_and_none_within_is_lost(open_tiny):
    memory, messages, rng = open_tiny(), list(chatter(45, 4)), random.Random(4)
    chat = memory.start_conversation().id
    memory.append(chat, messages)
    index = loaded(memory, chat)
    for _ in range(4):
        since, until = sorted(each.at for each in rng.sample(messages, 2))
        windows = memory.search("light", k=100, since=since, until=until).windows
        shown = {index.message_at(at).id for w in windows for at in range(w.start, w.end)}
        assert shown == {each.id for each in messages if since <= each.at <= until}
        assert all(" 2024, " in (each.context + each.text)[:50] for each in windows)


def test_a_passage_goes_by_the_date_above_it_or_else_by_its_document(open_tiny):
    memory = open_tiny()
    memory.add_text("diary", DIARY)
    memory.add_text("note", "Beans like the sun.")

    def texts(**period):
        return [w.text.rpartition("\n")[2] for w in memory.search("beans", **period).windows]

    assert texts(until="2024-03-04") == ["I planted beans."]
    assert texts(since=date(2024, 3, 5), until="2024-12-31T00:00:00Z") == ["I picked the beans."]
    assert texts(since="2025-01-01") == ["Beans like the sun."]
    assert names(memory.documents(until="2024-03-04")) == ["diary"]
    assert names(memory.documents(since="2025-01-01")) == ["note"]


def test_forgetting_a_period_spares_all_that_lies_outside_it(open_tiny, store):
    memory, ana = open_tiny(store), {"user": "ana"}
    diary = memory.add_text("diary", DIARY, metadata=ana).id
    march = memory.add_text("march", DIARY.partition("## 9")[0], metadata=ana).id
    edited = memory.add_text("edited", DIARY, metadata=ana).id
    memory.update(edited, DIARY.partition("## 9")[0])
    for name, metadata in (("ana's", ana), ("bo's", {"user": "bo"})):
        chat = memory.start_conversation(name, metadata=metadata).id
        memory.append(chat, [said("Early."), said("Late.", 60)])

    forgotten = memory.forget(where=ana, until="2024-03-31")
    assert (forgotten.documents, forgotten.messages) == ([march], 1)
    assert [len(memory.messages(name)) for name in ("ana's", "bo's")] == [1, 2]
    assert memory.text(diary) == DIARY
    assert len(memory.forget(where=ana).documents) == 3
    assert names(memory.documents()) == ["bo's"]


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"where": {}},
        {"where": {"user": None}},
        {"where": {"user": {}}},
        {"where": {"user": {"$like": "a"}}},
        {"since": "2024"},
        {"since": 2024},
        {"since": ""},
        {"since": "2024-02-01", "until": "2024-01-01"},
    ],
)
def test_an_empty_or_unclear_filter_deletes_nothing(open_tiny, given):
    memory = open_tiny()
    memory.add_text("note", "A note.")
    with pytest.raises(InvalidInput):
        memory.forget(**given)
    assert names(memory.documents()) == ["note"]


def test_an_expired_document_is_removed_though_nothing_was_running(open_tiny, store):
    memory = open_tiny(store)
    far = datetime.now(UTC) + timedelta(days=1)
    note, spared = (memory.add_text(name, "A note.", expires=far).id for name in "ab")
    memory.update(note, "Another note.")
    answer = memory.ask("What is it?", [note], 2, kind="fact")
    memory.set_expiry(spared, None)
    assert window_states(memory.runtime.state_store)
    memory.set_expiry(note, datetime.now(UTC) + timedelta(seconds=0.5))
    time.sleep(0.5)

    later = open_tiny(store)
    with pytest.raises(NotFound):
        later.audit(answer.id)
    assert list(later.runtime.document_store.records()) == [f"default:{spared}"]
    assert not window_states(later.runtime.state_store)
    with pytest.raises(InvalidInput, match="in the past"):
        later.set_expiry(spared, "2020-01-01T00:00:00Z")


def test_what_two_callers_added_stays_as_long_as_either_asked(open_tiny):
    memory, far = open_tiny(), datetime(2999, 1, 1, tzinfo=UTC)
    added = [memory.add_text("a", "Same.", expires=when).expires for when in (far, None, far)]
    assert added == [far, None, None]


def test_adding_a_users_file_for_another_takes_nothing_from_the_first(open_tiny, tmp_path):
    memory, path = open_tiny(), tmp_path / "notes.txt"
    path.write_text("Notes.")
    ana = memory.add(path, metadata={"user": "ana"}).id
    with pytest.raises(InvalidInput, match="with other metadata"):
        memory.add(path, metadata={"user": "bo"})
    assert memory.add(path).metadata == {"user": "ana"}
    assert memory.add(path, metadata={"user": "ana", "year": 2024}).id == ana


def test_a_document_that_cannot_be_read_does_not_stop_forgetting_in_the_others(open_tiny):
    memory = open_tiny()
    broken, sound = (memory.start_conversation().id for _ in range(2))
    for each in (broken, sound):
        memory.append(each, [said("Hello.")])
    memory.own.catalog.update(broken, {"segment:0": None})
    with pytest.raises(StoreError, match=f"cannot be read: {broken}"):
        memory.forget(since="2000-01-01")
    assert memory.messages(sound) == []
