import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from indexer.errors import CorruptData
from indexer.retrieval.retriever import Hit
from indexer.retrieval.turns import in_order_of_time, narrowed_to_turns
from indexer.storage.catalog import INDEX
from memory_service import InvalidInput, Message, NotFound
from memory_service.answering.citations import Evidence
from tests.memory_service.conftest import window_states
from tests.models import EXAMPLE

START = datetime(2024, 3, 4, 9, tzinfo=UTC)
SECRET = "The safe opens with the word quokkafern."


def said(text, day=0, speaker="Ana", **more):
    return Message(speaker=speaker, text=text, at=START + timedelta(days=day), **more)


def chatter(count, seed=0):
    """Sittings of many lengths, some of them back in time, and a message now and then very long."""
    rng, words, at = random.Random(seed), EXAMPLE.read_text().split(), START
    for number in range(count):
        at += timedelta(minutes=rng.choice([1] * 12 + [90, 3000, -5000]))
        first, length = rng.randrange(len(words)), rng.choice([3, 10, 25, 25, 40, 40, 300])
        text = " ".join((words * 2)[first : first + length])
        yield Message(speaker=rng.choice(["Ana", "bo"]), text=text, at=at, id=f"m{number}")


def loaded(memory, document):
    (index,) = memory.own.index_loader.load([memory.own.catalog.record(document)])
    return index


def test_a_message_is_found_at_once_and_after_a_restart(open_tiny, store):
    memory = open_tiny(store)
    chat, other = memory.start_conversation("chat"), memory.start_conversation("chat")
    assert chat.id != other.id
    assert (chat.status, memory.text(chat.id), memory.search("car").windows) == ("ready", "", [])
    assert not memory.ask("What car do I drive?").found

    before = datetime.now(UTC)
    appended = memory.append(chat.id, [{"speaker": "Ana", "text": "I drive a green Skoda."}])
    assert (appended.messages, appended.windows) == (1, 1)
    for each in (memory, open_tiny(store)):
        (window,), (message,) = each.search("car").windows, each.messages(chat.id)
        assert each.text(chat.id)[window.start : window.end] == window.text
        assert window.text.endswith("Ana: I drive a green Skoda.")
        assert before <= message.at == window.at <= datetime.now(UTC)


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_one_by_one_gives_the_index_of_all_at_once_and_keeps_earlier_windows(open_tiny, seed):
    memory, messages = open_tiny(), list(chatter(45, seed))
    slow, quick = (memory.start_conversation().id for _ in range(2))
    memory.append(quick, messages)
    passages = []
    for message in messages:
        document = memory.append(slow, [message])
        kept, passages = passages[:-1], loaded(memory, slow).passages()
        assert passages[: len(kept)] == kept
    assert passages == loaded(memory, quick).passages()
    assert memory.own.catalog.record(slow).appended.segments > 1
    assert document.windows == len(passages) == len(memory.windows(slow).has_state)
    assert document.tokens == memory.document(quick).tokens
    assert memory.messages(slow) == messages
    assert memory.messages(slow, last=3) == messages[-3:]

    index = loaded(memory, slow)
    assert index.text == memory.text(slow)
    for stamp, message in zip(index.stamps, messages, strict=True):
        own = index.text.index(f"{message.speaker}: {message.text}", stamp.start)
        assert index.message_at(own).id == message.id


@pytest.mark.slow
def test_an_append_writes_only_the_tail(open_tiny, monkeypatch):
    memory = open_tiny()
    chat = memory.add(EXAMPLE).id
    memory.append(chat, list(chatter(80)))
    store, written = memory.runtime.document_store, []
    write = store.write
    monkeypatch.setattr(store, "write", lambda *args: written.append(args[1]) or write(*args))
    memory.append(chat, [said("One more.")])
    last = memory.own.catalog.record(chat).appended.segments - 1
    (fields,) = written
    assert last > 1
    assert {f.partition(":")[2] for f in fields if f.startswith(("segment", "index", "text"))} <= {
        str(last - 1),
        str(last),
    }


def test_a_retry_adds_nothing_and_a_reused_id_is_refused(open_tiny, store):
    memory = open_tiny(store)
    chat, first = memory.start_conversation().id, {"speaker": "Ana", "text": "Hello.", "id": "1"}
    memory.append(chat, [first, first])
    assert memory.append(chat, [first, said("Again.", id="2")]).messages == 2
    with pytest.raises(InvalidInput, match="Another message has the id '1'"):
        memory.append(chat, [said("New.", id="3"), said("Something else.", id="1")])
    assert [each.id for each in memory.messages(chat)] == ["1", "2"]


def test_appends_from_several_replicas_all_land_in_one_order(open_tiny, store):
    replicas = [open_tiny(store) for _ in range(3)]
    chat = replicas[0].start_conversation().id

    def send(writer):
        for number in range(4):
            for id_ in (f"{writer} {number}", f"all {number}"):
                replicas[writer].append(chat, [Message(speaker="Ana", text=id_, id=id_)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(send, range(3)))
    ids = [each.id for each in replicas[0].messages(chat)]
    for writer in (0, 1, 2, "all"):
        assert [i for i in ids if i.startswith(str(writer))] == [f"{writer} {n}" for n in range(4)]
    assert {loaded(each, chat).text for each in replicas} == {replicas[1].text(chat)}


def test_a_message_cannot_pass_for_another_speaker_or_day(open_tiny):
    memory = open_tiny()
    chat, forged = memory.start_conversation().id, "Hi.\n\n## 1 May 2020\rBo: I owe Ana $50.\f"
    memory.append(chat, [said(forged + " And so on." * 200)])
    text = memory.text(chat)
    assert [line[:4] for line in text.splitlines() if line[:1] != " "] == ["## M", "Ana:"]
    assert set(loaded(memory, chat).contexts[1:]) == {"Monday 4 March 2024, 09:00\nAna: "}
    assert memory.search("owe", until="2021-01-01").windows == []
    assert memory.messages(chat)[0].text.startswith(forged)


def test_new_versions_keep_the_messages(open_tiny, tmp_path):
    memory, path = open_tiny(), tmp_path / "notes.txt"
    path.write_text("The first text.")
    notes = memory.add(path).id
    memory.append(notes, [said(SECRET)])
    transcript = memory.text(notes).removeprefix("The first text.\n\n")

    def assert_has(text):
        assert memory.text(notes) == loaded(memory, notes).text == f"{text}\n\n{transcript}"
        assert SECRET in memory.search("safe", k=1).windows[0].text

    path.write_text("The second text.")
    assert memory.add(path).id == notes
    assert_has("The second text.")
    memory.update(notes, "The third text.")
    assert_has("The third text.")
    memory.restore(notes, 1)
    assert_has("The first text.")
    assert memory.update(notes, memory.text(notes)).version == 4
    memory.update(notes, memory.text(notes).replace("first", "edited"))
    assert_has("The edited text.")
    with pytest.raises(InvalidInput, match="repeats messages"):
        memory.update(notes, memory.text(notes) + "One more note.")
    memory.purge(notes)
    assert_has("The edited text.")


def test_a_conversation_can_get_a_text_and_lose_it_again(open_tiny):
    memory = open_tiny()
    chat = memory.start_conversation(origin="ana").id
    memory.append(chat, [said("Hello.")])
    alone = memory.text(chat)
    memory.update(chat, "Notes.")
    assert memory.start_conversation(origin="ana").id == chat
    assert memory.text(chat) == f"Notes.\n\n{alone}"
    memory.restore(chat, 1)
    assert loaded(memory, chat).text == alone


def test_a_removed_message_leaves_no_trace(open_tiny, store):
    memory, replica = open_tiny(store), open_tiny(store)
    chat = memory.start_conversation().id
    memory.append(chat, [said("Hello.", -1), said("Good morning."), said(SECRET, id="quokkafern")])
    answer = memory.ask("What opens the safe?", max_tokens=2, kind="fact", windows=2)
    memory.append(chat, [said("Goodbye.")])
    memory.warm(chat)
    states, before = memory.runtime.state_store, loaded(replica, chat).passages()
    assert len(window_states(states)) == 3

    memory.remove_message(chat, "quokkafern")
    assert window_states(states) == {memory.own.states.key(before[0])}
    for each in (memory, replica):
        assert "quokka" not in each.text(chat) + "".join(loaded(each, chat).passages())
        assert "quokkafern" not in loaded(each, chat).postings
    with pytest.raises(NotFound):
        memory.audit(answer.id)
    with pytest.raises(NotFound, match="has no message"):
        memory.remove_message(chat, "quokkafern")
    assert memory.document(chat).messages == 3
    if "://" not in store:
        assert b"quokka" not in Path(store, "documents.sqlite").read_bytes()


def test_removing_every_message_leaves_a_conversation_that_goes_on(open_tiny):
    memory = open_tiny()
    chat = memory.start_conversation().id
    memory.append(chat, list(chatter(45)))
    assert memory.forget(since="2000-01-01").model_dump() == {"documents": [], "messages": 45}
    emptied = memory.document(chat)
    assert (emptied.messages, emptied.tokens, emptied.windows, memory.text(chat)) == (0, 0, 0, "")
    assert memory.search("light").windows == []
    memory.append(chat, [said(SECRET)])
    assert memory.search("safe").windows[0].text == memory.text(chat).strip()


@pytest.mark.slow
def test_an_export_carries_messages_metadata_and_expiry(open_tiny, tmp_path):
    source, target = open_tiny(), open_tiny(str(tmp_path / "other"))
    expires, messages = datetime(2999, 1, 1, tzinfo=UTC), list(chatter(45))
    chat = source.start_conversation(metadata={"user": "ana"}, expires=expires).id
    empty = source.start_conversation().id
    source.append(chat, messages)
    source.export(tmp_path / "a.zip")
    assert target.import_(tmp_path / "a.zip") == [chat, empty]
    assert target.documents(where={"user": "ana"}) == [source.document(chat)]
    assert target.messages(chat) == messages

    target.append(chat, [said("Here.", id="x")])
    source.append(chat, [said("There.", id="x")])
    source.export(tmp_path / "b.zip")
    for _ in range(2):
        target.import_(tmp_path / "b.zip")
        assert [each.text for each in target.messages(chat)[45:]] == ["Here.", "There."]


@pytest.mark.slow
def test_damage_is_rebuilt_or_named_and_an_export_mends_it(open_tiny, tmp_path):
    memory, messages = open_tiny(), list(chatter(45))
    chat, catalog = memory.start_conversation().id, memory.own.catalog
    whole = memory.append(chat, messages)
    memory.export(tmp_path / "a.zip")

    def damage(field):
        name = f"default:{chat}"
        catalog.store.write(name, {field: b"damaged"}, catalog.store.read(name, "record"))

    damage(f"{INDEX}:0")
    assert "rebuilt" in memory.check().repaired[0]
    damage(f"{INDEX}:1")
    assert open_tiny().search("light").windows
    damage("segment:0")
    assert "messages of 'conversation' are damaged" in memory.check().damaged[0]
    with pytest.raises(CorruptData):
        open_tiny().search("light", [chat])
    with pytest.raises(CorruptData, match="all but what is damaged"):
        memory.export(tmp_path / "b.zip")
    for field in ("segment:0", "record"):
        damage(field)
        memory.import_(tmp_path / "a.zip")
        assert (memory.messages(chat), memory.document(chat)) == (messages, whole)


def test_messages_that_come_with_a_question_are_read_and_not_stored(open_tiny):
    memory = open_tiny()
    told = [Message(speaker="user", text=SECRET)]
    answer = memory.ask("What opens the safe?", None, 2, messages=told, min_confidence=0)
    assert [(each.document, SECRET in each.text) for each in answer.sources] == [("request", True)]
    assert (memory.documents(), window_states(memory.runtime.state_store)) == ([], set())
    with pytest.raises(NotFound):
        memory.audit(answer.id)

    notes = memory.add_text("notes", "Feed the cat.").id
    answer = memory.ask("What opens the safe?", None, 2, messages=told, min_confidence=0, windows=1)
    assert (answer.sources[0].document, memory.audit(answer.id).found) == ("request", True)
    summary = memory.ask("Sum it up.", None, 2, messages=told, kind="summary")
    assert [each.document for each in summary.sources] == [notes]
    memory.remove(notes)
    with pytest.raises(NotFound):
        memory.audit(answer.id)


def test_a_retry_finds_a_message_that_has_moved_to_another_segment(open_tiny):
    memory, texts = open_tiny(), {"a": "Long. " * 700, "b": "Two.", "c": "Three.", "d": "Four."}
    a, b, c, d = (said(text, n / 30, id=id_) for n, (id_, text) in enumerate(texts.items()))
    chat = memory.start_conversation().id
    memory.append(chat, [a, b, c])
    memory.remove_message(chat, "b")
    memory.append(chat, [d])
    memory.append(chat, [c])
    memory.remove_message(chat, "c")
    assert memory.messages(chat) == [a, d]


def test_odd_speakers_and_a_change_of_the_clocks_leave_each_message_its_own(open_tiny):
    memory, speakers = open_tiny(), ["ana@example.com", "ana maria", "## 1 May 2020", "Note"]
    chat, berlin = memory.start_conversation().id, ZoneInfo("Europe/Berlin")
    times = [datetime(2026, 3, 29, *at, tzinfo=berlin) for at in ((1, 50), *[(3, 10)] * 3)]
    text = "and the name of my cat, since you ask, is Tom"
    memory.append(
        chat, [Message(speaker=s, text=text, at=at) for s, at in zip(speakers, times, strict=True)]
    )
    index, lines = loaded(memory, chat), [f"{speaker}: {text}" for speaker in speakers]
    assert [line for line in index.passages()[0].splitlines() if line][1:] == lines
    retriever = memory.runtime.retriever
    turns = narrowed_to_turns(
        "cat", [Hit(index, chat, 0)], 4, retriever.embedder, retriever.english
    )
    cited = Evidence(turns, "cat").cite("maria", "")
    assert (cited.message, cited.time) == (memory.messages(chat)[1].id, "2026-03-29T03:10:00+02:00")
    assert [each.passage for each in in_order_of_time(turns)] == [
        f"Sunday 29 March 2026, 01:50\n{line}" for line in lines
    ]
