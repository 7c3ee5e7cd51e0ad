"""The product with little memory. The CPU's allocator refuses, as a GPU's would."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from fastapi.testclient import TestClient

from memory_service import Memory
from memory_service.jobs.document_jobs import Postponed
from memory_service.server.app import create_app
from memory_service.server.keys import Keys
from state_engine.device_memory import within_memory
from state_engine.errors import OutOfMemory
from state_engine.hardware import Hardware
from tests.state_engine.conftest import PASSAGES, open_engine


@pytest.fixture(scope="module")
def memory(model_named, tmp_path_factory):
    store = str(tmp_path_factory.mktemp("store"))
    with Memory(store=store, model=model_named("qwen3"), precision="float32") as memory:
        yield memory


def exhaust():
    torch.empty(1 << 60, dtype=torch.uint8)


def cramp(module, most_rows=0):
    return module.register_forward_pre_hook(lambda _, x: exhaust() if len(x[0]) > most_rows else x)


def test_what_the_work_held_is_released_though_the_error_is_kept():
    held = []

    def work():
        tensor = torch.ones(3)
        held.append(weakref.ref(tensor))
        exhaust()

    with pytest.raises(OutOfMemory) as kept:
        within_memory(work)()
    assert (held[0](), kept.value.__context__) == (None, None)
    with pytest.raises(RuntimeError, match="must match"):
        within_memory(lambda: torch.ones(2) + torch.ones(3))()


def test_indexing_is_postponed_and_fails_no_document(memory):
    document, jobs = memory.submit("a", PASSAGES[0]).id, memory.runtime.new_jobs()
    with (
        cramp(memory.runtime.retriever.embedder.model.encoder.layer[0]),
        pytest.raises(Postponed, match="out of memory"),
    ):
        jobs.run("index", f"default:{document}")
    assert memory.document(document).status == "indexing"
    jobs.run("index", f"default:{document}")
    assert memory.document(document).status == "ready"


def test_a_question_gets_503_and_the_next_an_answer(memory):
    asked = {"question": "Who?", "documents": [memory.add_text("b", PASSAGES[2]).id]}
    asked |= {"max_tokens": 2, "kind": "fact"}
    memory.prepare()
    client = TestClient(create_app(memory, Keys("default", None, None)), "http://127.0.0.1")
    reranker = memory.runtime.retriever.english.reranker.model
    for module in (memory.runtime.engine.model.decoder.layers[1], reranker.classifier):
        with cramp(module):
            reply = client.post("/v1/query", json=asked)
        assert (reply.status_code, "out of memory" in reply.text) == (503, True)
    assert client.post("/v1/query", json=asked).status_code == 200


def test_state_is_built_in_smaller_batches(memory, monkeypatch):
    reader, windows = memory.own.backend, [f"{digit} gulls" for digit in range(5)]
    reader.prepare()
    assert reader.batches(windows) == [windows]
    with cramp(memory.runtime.engine.model.decoder.layers[1], most_rows=2):
        assert reader.build(windows) == [True] * 5
    assert all(map(memory.own.states.find, windows))
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: 1 << 20)
    assert len(reader.batches(windows)) > 1


@pytest.mark.parametrize(("megabytes", "at_once"), [(1, 1), (140, 2)])
def test_no_more_questions_run_than_fit(memory, monkeypatch, megabytes, at_once):
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: megabytes << 20)  # one takes 32 MB
    together, running = threading.Barrier(at_once, timeout=30), set()

    def question(number):
        running.add(number)
        together.wait()
        memory.own.backend.store([f"Question {number}"])
        seen = len(running)
        together.wait()
        running.remove(number)
        yield seen

    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda n: list(memory.own.backend.run_answer(question(n))), range(6))
        assert list(answers) == [[at_once]] * 6


def test_a_long_prompt_gives_the_same_in_several_passes(model_named, monkeypatch):
    model, tokens = open_engine(model_named("gemma3")).model, list(range(4, 154))
    whole, lengths = model.forward(tokens, model.new_cache()), []
    monkeypatch.setattr("state_engine.model.language_model._MOST_TOKENS_IN_A_PASS", 64)
    model.decoder.layers[0].register_forward_pre_hook(lambda _, x: lengths.append(x[0].shape[1]))
    torch.testing.assert_close(model.forward(tokens, model.new_cache()), whole, atol=1e-3, rtol=0)
    assert lengths == [64, 64, 22]
