"""The pipeline, through the Python interface, on real weights."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from indexer.retrieval.encoders import Embedder
from memory_service import InvalidInput, NotFound, NotReady
from memory_service.records import AnswerRecord
from memory_service.replies import Delta
from memory_service.web.export import audit_page
from tests.memory_service.conftest import GULL, STEPS
from tests.models import EXAMPLE

VAULT = "The password of the vault is {}."
PASSWORD = "What is the password of the vault?"


def record_of(memory, answer):
    return AnswerRecord.model_validate_json(memory.own.catalog.answer(answer.id))


def states(answer):
    return {source.state for source in answer.sources}


def test_after_a_restart_only_the_question_is_run(open_memory, store, monkeypatch):
    first = open_memory(store)
    document = first.add(EXAMPLE)
    cold = first.ask(GULL)
    assert ("Admiral" in cold.answer, states(cold)) == (True, {"computed"})
    source = cold.sources[0]
    assert EXAMPLE.read_text()[source.start : source.end] == source.text

    monkeypatch.delattr(Embedder, "embed_windows")
    second, passes = open_memory(store), []
    assert second.add(EXAMPLE).id == document.id
    embedding = second.runtime.engine.model.decoder.embed_tokens
    with embedding.register_forward_pre_hook(lambda _, x: passes.append(x[0].tolist())):
        warm = second.ask(GULL)
    assert (warm.answer, states(warm)) == (cold.answer, {"loaded"})
    run = second.runtime.engine.tokenizer.decode([token for each in passes for token in each])
    assert (GULL in run, "tomatoes" in run, "ferry" in run) == (True, False, False)
    assert record_of(second, warm).logprobs == record_of(second, cold).logprobs


def test_the_answer_follows_the_state_and_not_the_text(open_memory, store):
    memory = open_memory(store)
    ids = [memory.add_text(word, VAULT.format(word)).id for word in ("marmalade", "trombone")]
    assert "marmalade" in memory.ask(PASSWORD, ids[:1]).answer
    assert "trombone" in memory.ask(PASSWORD, ids[1:]).answer

    key, stored = memory.own.states.key, memory.runtime.state_store
    stored.put(key(VAULT.format("marmalade")), stored.get(key(VAULT.format("trombone"))), used=True)
    assert "trombone" in memory.ask(PASSWORD, ids[:1], min_confidence=0).answer


@pytest.mark.slow
def test_damaged_state_is_computed_again(memory):
    memory.add_text("vault", text := VAULT.format("marmalade"))
    before = memory.ask(PASSWORD)
    key, stored = memory.own.states.key(text), memory.runtime.state_store
    stored.put(key, stored.get(key)[:-1] + b"?", used=True)
    after = memory.ask(PASSWORD)
    assert (after.answer, states(after)) == (before.answer, {"computed"})
    assert states(memory.ask(PASSWORD)) == {"loaded"}


@pytest.mark.slow
def test_with_no_room_for_state_it_still_answers(open_memory):
    memory = open_memory(state_budget=0)
    document = memory.add(EXAMPLE)
    assert "212" in memory.ask(STEPS).answer
    assert memory.warm(document.id).windows_with_state == 0


def test_a_fact_across_a_window_boundary_is_answered(open_memory):
    memory = open_memory(window_tokens=64)
    filler = "The wind blew over the grey water all day. " * 4
    text = f"{filler}Ottilie Fenn keeps the ferry inn.\n\nShe has a parrot called Bishop. {filler}"
    memory.add_text("inn", text)
    first = min(memory.search("inn", k=100).windows, key=lambda window: window.start)
    assert first.text.endswith("ferry inn.")
    assert "Bishop" in memory.ask("What is Ottilie Fenn's parrot called?").answer


def test_a_search_covers_one_document_several_or_all(memory):
    texts = ["Otters hold hands while they sleep.", "Basalt is volcanic.", "Rye makes dark bread."]
    ids = [memory.add_text("note", text).id for text in texts]

    def found(documents):
        return [w.document for w in memory.search("which animals nap together?", documents).windows]

    assert found(ids[1:2]) == ids[1:2]
    assert set(found(ids[1:])) == set(ids[1:])
    assert (found(None)[0], len(found(None))) == (ids[0], 3)


@pytest.mark.slow
def test_questions_at_the_same_time_get_their_own_answers(memory):
    memory.add(EXAMPLE)
    with ThreadPoolExecutor(4) as pool:
        answers = [reply.answer for reply in pool.map(memory.ask, [GULL, STEPS] * 2)]
    assert answers == [memory.ask(GULL).answer, memory.ask(STEPS).answer] * 2


def test_a_cut_answer_says_so(memory):
    memory.add(EXAMPLE)
    assert memory.ask(STEPS, max_tokens=1).finish_reason == "length"
    assert memory.ask(STEPS).finish_reason == "stop"


def test_mistakes_are_named_and_lose_nothing(memory, tmp_path):
    with pytest.raises(NotFound, match="no documents"):
        memory.ask(GULL)
    pending = memory.submit("pending", "Not indexed yet.")
    with pytest.raises(NotReady, match="'pending' is still indexing"):
        memory.ask(GULL)
    document = memory.add(EXAMPLE)
    (tmp_path / "empty.txt").touch()
    for error, message, call in [
        (InvalidInput, "'empty.txt' is empty", lambda: memory.add(tmp_path / "empty.txt")),
        (InvalidInput, "No such file", lambda: memory.add(tmp_path / "none.txt")),
        (InvalidInput, "Invalid text", lambda: memory.add_text("odd", "\ud800")),
        (InvalidInput, "question: it is empty", lambda: memory.ask(" \n")),
        (InvalidInput, "max_tokens", lambda: memory.ask(GULL, max_tokens=0)),
        (InvalidInput, "documents", lambda: memory.ask(GULL, [])),
        (NotFound, "'nope'", lambda: memory.ask(GULL, ["nope"])),
        (NotFound, "'nope'", lambda: memory.remove("nope")),
        (NotReady, "still indexing", lambda: memory.ask(GULL, [pending.id])),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert memory.documents() == [pending, document]
    assert memory.search(GULL).skipped == [pending.id]


@pytest.mark.slow
def test_the_streamed_pieces_are_the_answer_and_the_answer_is_the_models_tokens(open_tiny):
    memory = open_tiny()  # it writes broken characters and stray spaces
    memory.add(EXAMPLE)
    for kind in ("fact", "list", "calculation"):
        *events, reply = memory.ask_stream(GULL, None, 40, kind=kind, min_confidence=0)
        written = memory.runtime.engine.tokenizer.decode(record_of(memory, reply).answer_tokens)
        assert "".join(e.text for e in events if isinstance(e, Delta)) == reply.answer
        assert reply.answer == written.strip()


def test_a_summary_of_a_long_document_is_declined_and_the_audit_says_why(open_tiny):
    memory = open_tiny()
    long = memory.add_text("long", EXAMPLE.read_text() * 8)
    declined = memory.ask("Summarise this.", kind="summary")
    assert (declined.found, f"all {long.windows} windows" in declined.reason) == (False, True)
    audit = memory.audit(declined.id)
    assert (audit.found, audit.refusal.reason, audit.top) == (False, declined.reason, None)
    assert declined.reason in audit_page(memory, answer_id=declined.id)
    with pytest.raises(InvalidInput, match="read nothing"):
        memory.lens(declined.id)
