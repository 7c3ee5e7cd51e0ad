"""Audit, injection and transplant on past answers and prompts, with real weights."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest

from memory_service import NotFound, WrongModel
from tests.memory_service.conftest import GULL, STEPS
from tests.models import EXAMPLE

pytestmark = pytest.mark.slow

FOUNDED = "Zarkov Industries was founded in the city of"


@pytest.fixture
def answer(memory):
    memory.add(EXAMPLE)
    return memory.ask(GULL, windows=3)


def test_an_audit_names_the_sentence_and_ablation_agrees(memory, answer):
    audit, text = memory.audit(answer.id, check=True), EXAMPLE.read_text()
    assert (audit.origin, audit.steered, audit.answer) == ("document", False, answer.answer)
    assert text[audit.top.start : audit.top.end] == audit.top.text
    assert audit.top.text.startswith("She grew tomatoes")
    assert audit.logprob_drift < 0.3
    for token in audit.tokens:
        assert sum(part["logit"] for part in token.parts) == pytest.approx(token.logit, abs=1e-3)
    strongest = max(audit.source_tokens, key=lambda token: token.logit)
    assert text[strongest.start : strongest.end] == strongest.text == " Admiral"
    window, heads = audit.checks.window, audit.checks.heads
    assert window.ablated.probability < 0.01 < min(each.probability for each in window.controls)
    assert heads.ablated.change < median(each.change for each in heads.controls)

    chosen = memory.audit(answer.id, head=(audit.top.layer, audit.top.head), max_parts=20)
    assert any(each.text.strip().startswith("Ad") for each in chosen.tokens[0].promotes)
    for token in chosen.tokens:
        assert sum(part["kind"] == "head" for part in token.parts) <= 20
        assert sum(part["logit"] for part in token.parts) == pytest.approx(token.logit, abs=1e-3)


def test_an_answer_from_the_weights_is_called_so(memory):
    memory.add_text("note", "The wind blew over the grey water all day.")
    audit = memory.audit(memory.ask("What is the capital of France?").id, answer="Paris")
    assert audit.origin == "weights"


def test_offsets_hold_for_decomposed_accents(memory):
    prompt = "Rene\u0301e Lefe\u0300vre came. It rained. Her name was Rene\u0301e"
    audit = memory.audit(prompt=prompt, answer="Lefèvre", token=0)
    assert audit.top.text == "Rene\u0301e Lefe\u0300vre came."
    assert "".join(t.text for t in audit.source_tokens if t.source == "prompt") == prompt


def test_an_audit_survives_a_restart_and_an_eviction(open_memory, store):
    first = open_memory(store)
    document = first.add(EXAMPLE)
    answer = first.ask(GULL)
    before = first.audit(answer.id)
    first.runtime.state_store.delete(first.runtime.state_store.keys())
    assert open_memory(store).audit(answer.id) == before
    first.remove(document.id)
    with pytest.raises(NotFound, match="kept for 7 days"):
        first.audit(answer.id)


def test_another_models_answer_is_refused(open_memory, answer, model_named):
    with pytest.raises(WrongModel, match="SmolLM2-360M"):
        open_memory(model=model_named("gemma3")).audit(answer.id)


@pytest.mark.parametrize("given", [{"answer": "Voltara"}, {}])
def test_signals_carry_a_fact_to_a_bare_prompt(memory, given):
    context = "Zarkov Industries was founded in Voltara"
    made = memory.signals(prompt=FOUNDED, context=context, **given)
    assert (made.reached, len(made.signals)) == (True, 16 * len(made.tokens))
    result = memory.inject(prompt=FOUNDED, signals=made.signals, model=made.model)
    assert "Voltara" not in result.baseline.text
    assert result.injected.text.startswith(" Voltara")


def test_signals_come_from_a_stored_document(memory, answer):
    made = memory.signals(prompt=GULL, documents=[answer.sources[0].document])
    assert "Admiral" in memory.inject(prompt=GULL, signals=made.signals).injected.text
    own = memory.signals(answer.id)
    result = memory.inject(answer.id, signals=own.signals, without_windows=True)
    assert "Admiral" not in result.baseline.text
    assert result.injected.text.startswith(answer.answer)


def test_a_signal_that_falls_short_says_so(open_memory, model_named):
    """A random model's logits are too small for any token to be this sure."""
    made = open_memory(model=model_named("qwen3")).signals(
        prompt=FOUNDED, answer="tower", probability=0.9999
    )
    assert not made.reached
    assert 0 < made.tokens[0].probability < 0.9999


def test_a_steered_answer_is_marked_in_its_reply_and_its_audit(memory, answer):
    made = memory.signals(answer.id, answer="Captain Biscuit")
    steered = memory.ask(GULL, windows=3, signals=made.signals, layer=made.layer)
    assert (steered.steered, steered.answer.startswith("Captain Biscuit")) == (True, True)
    assert steered.signals_held
    assert memory.ask(GULL, signals=made.signals[:8] + "0" * 8, max_tokens=1).signals_held is False
    audit = memory.audit(steered.id)
    assert (audit.steered, audit.origin, audit.logprob_drift < 0.3) == (True, "signals", True)
    assert [p["logit"] > 1 for p in audit.tokens[0].parts if p["kind"] == "signal"] == [True]


def test_a_past_answer_is_a_donor(memory, answer):
    result = memory.transplant(prompt="The capital of Australia is", donor_answer_id=answer.id)
    assert result.patched.top_tokens[0].id == memory.lens(answer.id).token.id
    assert [each.positions for each in result.beside] == ["all", "last", "boundary"]


def test_interventions_touch_neither_stored_state_nor_their_neighbours(memory, answer):
    stored = memory.runtime.state_store

    def snapshot():
        return {key: stored.get(key) for key in stored.keys()}  # noqa: SIM118 (not a dict)

    def plain():
        return memory.own.catalog.answer(memory.ask(STEPS).id).partition(b'"windows"')[2]

    signals = memory.signals(answer.id, answer="Biscuit").signals
    expected, before = plain(), snapshot()
    interventions = [
        lambda: memory.ask(STEPS, signals=signals, max_tokens=4),
        lambda: memory.inject(answer.id, signals=signals, max_tokens=4),
        lambda: memory.ablate(answer.id, mlps=[1], windows=[0], controls=0),
        lambda: memory.transplant(answer.id, donor="Hello", positions="last", max_tokens=2),
    ]
    with ThreadPoolExecutor(8) as pool:
        pairs = [(pool.submit(each), pool.submit(plain)) for each in interventions]
    assert all(changed.result() and beside.result() == expected for changed, beside in pairs)
    assert snapshot() == before


@pytest.mark.parametrize("read_mode", ["state", "prefill"])
def test_every_baseline_is_the_answer_that_was_shown(open_memory, read_mode):
    memory = open_memory(read_mode=read_mode)
    memory.add(EXAMPLE)
    shown = memory.ask("Why was the foghorn silenced?", max_tokens=40, min_confidence=0)
    was_cut = shown.finish_reason == "length"
    baselines = [
        memory.transplant(shown.id, donor="Hello", positions="last").baseline,
        memory.inject(shown.id, signals="0100000000000000").baseline,
    ]
    assert {(each.text.strip(), each.cut) for each in baselines} == {(shown.answer, was_cut)}
    idle = memory.ablate(shown.id, neurons=[(3, 7)], controls=0)
    assert (idle.new_answer.strip(), idle.new_answer_cut) == (shown.answer, was_cut)
    assert memory.transplant(shown.id, donor="Hello", max_tokens=1).baseline.cut
    assert memory.audit(memory.ask(GULL, max_tokens=1, min_confidence=0).id).cut


def test_removing_what_an_answer_rests_on_changes_it(memory, answer):
    assert "Admiral" not in memory.ablate(answer.id, windows=[0, 1, 2], controls=0).new_answer


def test_the_diagnostics_of_a_refusal_explain_the_check(memory, answer):
    refused = memory.ask("Which team won the football league in 1998?")
    audit = memory.audit(refused.id)
    assert (audit.found, audit.answer, audit.refusal.cause) == (False, None, "not_stated")
    assert [token.text for token in audit.tokens] == ["Not"]
    ablation = memory.ablate(refused.id, heads=[(audit.top.layer, audit.top.head)], controls=0)
    assert ablation.answer == "Not"
    assert ablation.probability == pytest.approx(audit.probability, rel=0.3)


def test_the_audit_of_an_unsure_answer_explains_what_was_withheld(memory, answer):
    refused = memory.ask(GULL, min_confidence=1)
    audit = memory.audit(refused.id)
    assert (refused.found, audit.found, audit.answer) == (False, False, None)
    assert (audit.refusal.reason, "Admiral" in audit.refusal.withheld) == (refused.reason, True)
    assert "".join(token.text for token in audit.tokens).strip() == audit.refusal.withheld
