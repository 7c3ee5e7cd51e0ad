"""A document's name reaches routing and the prompt, and stays out of its state."""

import pytest

from memory_service.records import AnswerRecord
from tests.memory_service.conftest import window_states

TOWNS = ("orsby", "tarn", "velle", "skarn", "holm", "lunde")
BRIEFLY = {"max_tokens": 1, "kind": "fact", "min_confidence": 0}


@pytest.fixture
def memory(open_tiny):
    memory = open_tiny()
    memory.ids = {
        town: memory.add_text(f"lease_{town}.txt", f"The monthly rent is {800 + n} euros.").id
        for n, town in enumerate(TOWNS)
    }
    return memory


def asked(memory, answer):
    record = AnswerRecord.model_validate_json(memory.own.catalog.answer(answer.id))
    return memory.runtime.engine.tokenizer.decode(record.question_tokens)


def test_a_file_that_is_named_is_the_only_one_read_and_a_rename_builds_no_state(memory):
    answer = memory.ask("What is the rent in lease_tarn.txt?", **BRIEFLY)
    assert [each.document for each in answer.sources] == [memory.ids["tarn"]]
    assert asked(memory, answer).startswith("(The text is from lease_tarn.txt.)")
    states = window_states(memory.runtime.state_store)
    memory.submit("flat.txt", memory.text(memory.ids["tarn"]), memory.ids["tarn"])
    again = memory.ask("What is the rent in flat.txt?", **BRIEFLY)
    assert [(each.document, each.state) for each in again.sources] == [
        (memory.ids["tarn"], "loaded")
    ]
    assert window_states(memory.runtime.state_store) == states


def test_the_words_of_a_name_single_a_document_out_among_many_like_it(memory):
    for number in range(30):
        memory.add_text(f"lease_{number}.txt", f"The monthly rent of the lease is {number} euros.")
    for town in TOWNS:
        (best,) = memory.search(f"What is the monthly rent of the {town} lease?", k=1).windows
        assert best.document == memory.ids[town]


def test_documents_that_are_compared_are_each_read_under_their_name_and_can_be_audited(memory):
    answer = memory.ask("Is lease_holm.txt dearer than lease_velle.txt?", **BRIEFLY)
    assert {each.context for each in answer.sources} == {
        "From lease_holm.txt:\n",
        "From lease_velle.txt:\n",
    }
    assert (answer.read_mode, window_states(memory.runtime.state_store)) == ("prefill", set())
    assert memory.audit(answer.id).logprob_drift < 0.1


def test_a_summary_of_a_named_file_is_not_declined_for_the_length_of_others(memory):
    memory.add_text("long.txt", "".join(f"# Part {n}\n\nText {n}.\n\n" for n in range(30)))
    answer = memory.ask("Summarise lease_tarn.txt.", max_tokens=1, kind="summary")
    assert (answer.coverage.windows, answer.coverage.examined) == (1, 1)
