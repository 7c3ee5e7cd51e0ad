"""Replicas and workers as real processes, around a Redis cluster."""

import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from memory_service import InvalidInput, Settings
from memory_service.backends.read_mode import faster_mode
from memory_service.planning import estimate
from tests.memory_service.conftest import GULL, is_warm, window_states
from tests.memory_service.jobs.test_sharing import limited_user
from tests.models import EXAMPLE
from tests.servers import COMMAND, RedisServer, Service, wait_until


@pytest.mark.production
def test_replicas_share_documents_and_a_killed_workers_job_is_finished(
    redis_cluster, model_named, tmp_path
):
    text = "\n\n".join(f"Part {number}. {EXAMPLE.read_text()}" for number in range(600))
    with ExitStack() as stack:
        evicting = ("--maxmemory", "24mb", "--maxmemory-policy", "allkeys-lru")
        states = stack.enter_context(RedisServer(tmp_path, *evicting))
        options = ["--store", redis_cluster.url, "--state-store", states.url]
        options += ["--model", model_named("gemma3")]

        def start_worker():
            worker = stack.enter_context(subprocess.Popen([COMMAND, "worker", *options]))
            stack.callback(worker.kill)
            return worker

        first_worker = start_worker()
        one, other = (
            stack.enter_context(httpx.Client(base_url=f"{service.url}/v1", timeout=60))
            for service in [stack.enter_context(Service(*options, "--use-workers")) for _ in "12"]
        )
        added = one.post("/documents", json={"name": "parts", "text": text}).json()["id"]

        def document():
            return other.get(f"/documents/{added}").json()

        wait_until(lambda: document()["progress"])
        first_worker.kill()
        first_worker.wait()
        assert document()["status"] == "indexing"
        second_worker = start_worker()
        wait_until(lambda: document()["windows_with_state"])
        second_worker.terminate()
        assert second_worker.wait(30) == 0
        assert redis_cluster.keys_on_each_node("memory-service:state:*") == [0, 0, 0]

        answer = one.post("/query", json={"question": GULL, "max_tokens": 2}).json()["id"]
        assert other.post("/audit", json={"answer_id": answer}).json()["top"]["document"] == added
        assert other.post("/search", json={"query": GULL}).is_success
        one.delete(f"/documents/{added}")
        assert other.post("/search", json={"query": GULL}).status_code == 404


@pytest.mark.production
def test_a_worker_under_a_narrow_acl_takes_up_what_was_left_unindexed(serve, model_named, tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes") as redis:
        url = limited_user(redis)
        client = serve(url, "--use-workers", "--durable-store").client
        document = client.submit("left", EXAMPLE.read_text()).id
        command = [COMMAND, "worker", "--store", url, "--model", model_named("gemma3")]
        with subprocess.Popen(command) as worker:
            try:
                wait_until(lambda: is_warm(client.document(document)))
            finally:
                worker.kill()


def test_routing_memory_is_bounded(open_memory):
    memory = open_memory(index_memory="3kB")
    ids = [memory.add_text("note", f"Note number {number}.").id for number in range(6)]
    for document in ids:
        assert memory.search("note", [document]).windows[0].document == document
    assert 0 < len(memory.runtime.index_cache) < 3
    with pytest.raises(InvalidInput, match="--index-memory"):
        memory.search("note")


@pytest.mark.slow
def test_prefill_is_named_stores_nothing_and_can_be_audited(open_memory):
    memory = open_memory(read_mode="prefill")
    document = memory.add(EXAMPLE)
    answer = memory.ask(GULL, windows=2)
    assert (answer.read_mode, "Admiral" in answer.answer) == ("prefill", True)
    assert memory.document(document.id).windows_with_state == 0
    assert "Admiral" in memory.audit(answer.id).top.text


@pytest.mark.parametrize(
    ("prefill_cost", "expected"), [(0.5, "prefill"), (0.9, "state"), (9, "state")]
)
def test_prefill_is_chosen_only_where_it_clearly_wins(
    open_memory, model_named, monkeypatch, prefill_cost, expected
):
    memory, clock = open_memory(model=model_named("gemma3")), [0]
    read = memory.own.backend.load

    def read_on_the_clock(*arguments):
        clock[0] += prefill_cost if arguments[-1] == "prefill" else 1
        return read(*arguments)

    monkeypatch.setattr(memory.own.backend, "load", read_on_the_clock)
    monkeypatch.setattr(
        "memory_service.backends.read_mode.time", SimpleNamespace(perf_counter=lambda: clock[0])
    )
    assert (
        faster_mode(memory.own.backend, memory.own.states, memory.runtime.engine.prompt.prefix)
        == expected
    )
    assert memory.runtime.state_store.keys() == {memory.own.states.prefix_key}


def test_a_plan_predicts_the_size_of_the_state(open_memory, model_named):
    memory = open_memory(model=model_named("gemma3"))
    text = " ".join(f"{line} ({n})" for n in range(5) for line in EXAMPLE.read_text().split("\n\n"))
    document = memory.warm(memory.add_text("text", text).id)
    plan = estimate(Settings(model=model_named("gemma3")), document.tokens)
    store = memory.runtime.state_store
    of_windows = sum(len(store.get(key)) for key in window_states(store))
    assert plan.state_bytes["int4"] == pytest.approx(of_windows, rel=0.3)
