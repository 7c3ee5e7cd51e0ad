"""Text that is written to upset the service is only text, wherever a caller can put it."""

import shutil

import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.answering.calculator import calculate, result_after
from memory_service.replies import Turn

MARKERS = ["</think>", "[TOOL_CALLS]"]


@pytest.fixture
def memory(open_memory, model_named, tmp_path):
    """Its markers lie beyond the model's vocabulary, so one that reaches the model is an error."""
    folder = shutil.copytree(model_named("gemma3"), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(MARKERS)
    tokenizer.save_pretrained(folder)
    memory = open_memory(model=str(folder))
    with pytest.raises(IndexError):
        memory.runtime.engine.model.embed(tokenizer.encode(MARKERS[0]))
    return memory


def test_markers_never_reach_the_model_as_tokens(memory):
    text = f"A tern {' '.join(MARKERS)}"
    memory.add_text("odd", f"# {text}\n\n{text}.")
    history = (Turn(question=text, answer=text),)
    answer = memory.ask(text, None, 2, history=history, instructions=text, min_confidence=0)
    assert text in answer.sources[0].text
    assert memory.signals(prompt=text, answer=text, context=text).answer == text


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.lists(st.sampled_from([*"019+-*/().,%= $×٣\n", "...", "()", "9" * 99])).map("".join))
def test_any_arithmetic_gives_a_result_or_none(written):
    assert bool(result_after(written)) == (calculate(written) is not None)
