"""A real `vllm serve` with the connector, over a real Redis.

It runs in float32 so that tokens can be compared. Its cache and its steps are small, so that
prefills are split and requests are preempted.
"""

import json
import os
import secrets
import shutil
import subprocess
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import httpx
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from memory_service import Memory, ModelError
from tests.models import EXAMPLE, SMALL
from tests.servers import ROOT, RedisServer, Service, Vllm, free_port, wait_until
from tests.state_engine.conftest import PASSAGES, QUESTION

pytestmark = pytest.mark.production

Read = namedtuple("Read", "mode loaded tokens")
SMALL_CACHE = {SMALL: 56, "gemma3": 160}  # blocks of 32 tokens
LONGEST = {SMALL: 1728, "gemma3": 2496}
INTERPRETED_TRITON = ROOT / "tests" / "production" / "interpreted_triton"


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


def cramped_vllm(name, model, redis):
    more = (
        *("--enforce-eager", "--max-model-len", LONGEST[name]),
        *("--max-num-batched-tokens", 96),
        *("--max-num-seqs", 8, "--block-size", 32),
        *("--num-gpu-blocks-override", SMALL_CACHE[name]),
    )
    server = Vllm("--model", model, "--store", redis.url, "--precision", "float32", more=more)
    server.settings = {"model": model, "store": redis.url, "precision": "float32"}
    return server


@pytest.fixture(scope="module", params=SMALL_CACHE)
def vllm(request, redis, model_named):
    with cramped_vllm(request.param, model_named(request.param), redis) as server:
        yield server


@pytest.fixture(scope="module")
def memory_with(vllm):
    @cache
    def opened(codec):
        memory = stack.enter_context(Memory(**vllm.settings, vllm_url=vllm.url, codec=codec))
        memory.own.backend.prepare()
        return memory

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def memory(request, memory_with):
    """Were its codec a module's parameter, pytest would start vLLM again for each."""
    return memory_with(getattr(request, "param", "exact"))


def fresh(count):
    """Windows that neither the store nor vLLM's prefix cache has seen."""
    return [f"{secrets.token_hex(3)} {passage}" for passage in PASSAGES[:count]]


def read(backend, memory, windows, mode="state", max_tokens=12, watched=(), examples=None):
    def work():
        prompt = memory.runtime.engine.prompt
        reading = backend.load(
            prompt.prefix_with(examples) if examples is not None else prompt.prefix, windows, mode
        )
        tokens = list(reading.generate(prompt.question(QUESTION), max_tokens))
        if watched:
            with reading.scoring(prompt.question(QUESTION), watched) as result:
                tokens[0] = tokens[0]._replace(watched=result())
        yield Read(reading.mode, reading.were_stored, tokens)

    (reading,) = backend.run_answer(work())
    return reading


def assert_same(first, second):
    ids, logprobs, _ = zip(*first.tokens, strict=True)
    assert ids == tuple(token.id for token in second.tokens)
    assert logprobs == pytest.approx([token.logprob for token in second.tokens], abs=5e-3)


def test_exact_state_gives_what_the_text_gives_and_is_not_computed(memory, vllm):
    backend, windows = memory.own.backend, fresh(1)
    assert backend.build(windows) == [True]
    before = vllm.computed_tokens()
    from_state = read(backend, memory, windows)
    assert vllm.computed_tokens() - before == len(memory.runtime.engine.prompt.question(QUESTION))
    assert (from_state.mode, from_state.loaded) == ("state", [True])
    assert_same(from_state, read(backend, memory, windows, "prefill"))


@pytest.mark.parametrize("memory", ["exact", "int4"], indirect=True)
@pytest.mark.parametrize("order", [1, -1], ids=["vllm writes", "in-process writes"])
def test_each_engine_reads_what_the_other_wrote(memory, order):
    writer, other = (memory.own.backend, memory.own.local_backend)[::order]
    windows = fresh(3)
    written, loaded = read(writer, memory, windows), read(other, memory, windows)
    assert (written.loaded, loaded.loaded) == ([False] * 3, [True] * 3)
    assert_same(written, loaded)


@pytest.mark.parametrize("mode", ["state", "prefill"])
def test_both_engines_read_examples_and_weigh_tokens_alike(memory, mode):
    windows, examples = fresh(2), [(*fresh(1), "Who?", "Nobody")]
    ours, theirs = (
        read(backend, memory, windows, mode, watched=[77, 9, 77], examples=examples)
        for backend in (memory.own.backend, memory.own.local_backend)
    )
    assert_same(ours, theirs)
    assert ours.mode == mode
    assert ours.tokens[0].watched == pytest.approx(theirs.tokens[0].watched, abs=5e-3)


def test_vllm_writes_the_keys_and_values_that_transformers_computes(memory):
    (text,) = fresh(1)
    memory.own.backend.build([text])
    saved = memory.own.states.find(text)
    expected = memory.runtime.engine.capture(
        memory.own.states.prefix, memory.runtime.engine.prompt.window(text)
    )
    assert_close(saved.keys.data, expected.keys.data, atol=2e-3, rtol=1e-3)
    assert_close(saved.values.data, expected.values.data, atol=2e-3, rtol=1e-3)
    assert saved.residual is None
    assert_close(memory.own.states.residual(text), expected.residual)
    assert memory.own.states.find(text).residual is not None


@pytest.mark.parametrize("fault", ["evicted", "corrupted"])
def test_state_lost_just_before_loading_is_computed_again(memory, monkeypatch, fault):
    windows = fresh(2)
    key, keep = memory.own.states.key(windows[1]), memory.own.backend.store

    def keep_and_lose(texts):
        keep(texts)
        if fault == "evicted":
            memory.runtime.state_store.delete([key])
        else:
            memory.runtime.state_store.put(
                key, memory.runtime.state_store.get(key)[:-4] + b"oops", used=True
            )
        return [True, True]

    monkeypatch.setattr(memory.own.backend, "store", keep_and_lose)
    reading = read(memory.own.backend, memory, windows)
    assert (reading.mode, reading.loaded) == ("state", [True, False])
    assert_same(reading, read(memory.own.local_backend, memory, windows))


@pytest.mark.parametrize("memory", ["int4"], indirect=True)
def test_joined_state_never_reaches_a_plain_request(memory, vllm):
    windows = fresh(3)
    joined, prompt = read(memory.own.backend, memory, windows), memory.runtime.engine.prompt
    tokens = [
        t
        for part in (prompt.prefix, *map(prompt.window, windows), prompt.question(QUESTION))
        for t in part
    ]
    plain = joined._replace(tokens=list(memory.own.backend.client.generate(tokens, 12)))
    prefilled = joined._replace(
        tokens=list(memory.own.backend.client.generate(tokens, 12, cache_salt="new"))
    )
    assert_same(plain, prefilled)
    assert plain.tokens[0].logprob != pytest.approx(joined.tokens[0].logprob, abs=1e-3)


def test_concurrent_and_preempted_requests_stay_right(memory, vllm, monkeypatch):
    server = memory.own.backend.client
    body = server._body
    monkeypatch.setattr(
        server, "_body", lambda *a, **k: body(*a, **k) | {"ignore_eos": True, "stop_token_ids": []}
    )
    groups = [[f"{number} {PASSAGES[2]}", f"{number}{number} {PASSAGES[2]}"] for number in range(8)]
    for windows in groups:
        memory.own.backend.store(windows)
    before = vllm.metric("num_preemptions_total")
    # All eight start short, and together outgrow the cache.
    long = {"examples": [], "max_tokens": 160 if vllm.settings["model"] == SMALL else 480}
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda w: read(memory.own.backend, memory, w, **long), groups))
    assert vllm.metric("num_preemptions_total") > before
    for windows, reading in zip(groups, together, strict=True):
        assert_same(reading, read(memory.own.backend, memory, windows, **long))


def test_with_no_room_for_state_it_prefills_and_says_so(vllm):
    with Memory(**vllm.settings, vllm_url=vllm.url, state_budget=0) as memory:
        assert read(memory.own.backend, memory, fresh(1)).mode == "prefill"


def test_a_mismatch_is_caught_at_start_up(vllm, model_named, tmp_path, monkeypatch):
    def start(**changed):
        with Memory(**vllm.settings | {"vllm_url": vllm.url} | changed) as memory:
            memory.own.backend.prepare()

    for changed, message in [
        ({"model": model_named("qwen3")}, "serves .* not "),
        ({"precision": "bfloat16"}, "another precision"),
        ({"store": str(tmp_path)}, "another state store"),
        ({"vllm_url": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
    ]:
        with pytest.raises(ModelError, match=message):
            start(**changed)
    with monkeypatch.context() as patch:
        patch.setattr("state_engine.tokenizer.TextTokenizer.encode", lambda *_: [1, 2])
        with pytest.raises(ModelError, match="another tokenizer"):
            start()
    monkeypatch.setattr("memory_service.backends.vllm_client.VLLM_VERSIONS", ("0.1", "0.2"))
    with pytest.raises(ModelError, match=r"needs 0\.1 to 0\.2"):
        start()


def test_weights_load_only_for_a_diagnostic(vllm):
    with Memory(**vllm.settings, vllm_url=vllm.url) as memory:
        document = memory.warm(memory.add(EXAMPLE).id)
        answer = memory.ask(
            QUESTION, [document.id], max_tokens=6, kind="fact", windows=2, min_confidence=0
        )
        assert {source.state for source in answer.sources} == {"loaded"}
        assert "model" not in vars(memory.runtime.engine)
        assert memory.audit(answer.id).logprob_drift < 5e-3
    with Memory(**vllm.settings) as in_process:
        same = in_process.ask(
            QUESTION, [document.id], max_tokens=6, kind="fact", windows=2, min_confidence=0
        )
    assert (same.answer, same.sources) == (answer.answer, answer.sources)


@pytest.mark.parametrize("vllm", ["gemma3"], indirect=True)  # a random model never stops by itself
def test_a_client_that_leaves_frees_its_request(vllm):
    options = [part for name, value in vllm.settings.items() for part in (f"--{name}", value)]
    with Service(*options, "--vllm-url", vllm.url) as service:
        url = f"{service.url}/v1"
        document = httpx.post(f"{url}/documents", json={"name": "a", "text": PASSAGES[2]}).json()[
            "id"
        ]
        wait_until(lambda: httpx.get(f"{url}/documents/{document}").json()["windows_with_state"])
        body = {"question": QUESTION, "documents": [document], "max_tokens": 600}
        body |= {"kind": "explanation", "min_confidence": 0}  # a sentence that never ends
        before = vllm.metric("generation_tokens_total")
        with httpx.stream("POST", f"{url}/query", json=body | {"stream": True}) as response:
            assert "event: sources" in (lines := response.iter_lines()), lines
        wait_until(lambda: vllm.metric("num_requests_running") == 0)
        assert 0 < vllm.metric("generation_tokens_total") - before < 400


@pytest.mark.parametrize("vllm", ["gemma3"], indirect=True)
def test_vllm_dying_in_an_answer_is_an_error_and_then_mends(vllm, serve):
    service = serve(vllm.settings["store"], "--precision", "float32", "--vllm-url", vllm.url)
    asked = {"question": QUESTION, "documents": [service.client.add_text("a", PASSAGES[1]).id]}
    asked |= {"kind": "explanation", "min_confidence": 0}
    events = service.client.ask_stream(**asked, max_tokens=600)
    next(events)
    vllm.kill()
    with pytest.raises(ModelError, match="vLLM at"):
        list(events)
    assert service.http.post("/v1/query", json=asked).status_code == 503
    assert service.http.get("/readyz").status_code == 503
    vllm.start()
    assert service.client.ask(**asked, max_tokens=2).sources[0].state == "loaded"


def with_mistrals_own_files(model, folder):
    """As its repositories have. Nothing can be served from these, so vLLM must not take them."""
    shutil.copytree(model, folder)
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    shard = (folder / "model.safetensors").rename(folder / "model-00001-of-00001.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(weights, shard.name)}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    safetensors.torch.save_file({"other": torch.zeros(1)}, folder / "consolidated.safetensors")
    for name in ("params.json", "tokenizer.model.v3"):
        (folder / name).write_text("{}")
    return str(folder)


def test_the_second_model_runner_writes_and_reads_state(redis, model_named, monkeypatch):
    """It is the one that a GPU uses."""
    monkeypatch.setenv("PYTHONPATH", str(INTERPRETED_TRITON), prepend=os.pathsep)
    with (
        cramped_vllm("gemma3", model_named("gemma3"), redis) as vllm,
        Memory(**vllm.settings, vllm_url=vllm.url, codec="exact") as memory,
    ):
        memory.own.backend.prepare()
        for order in (1, -1):
            test_each_engine_reads_what_the_other_wrote(memory, order)
        test_vllm_writes_the_keys_and_values_that_transformers_computes(memory)
        test_state_lost_just_before_loading_is_computed_again(memory, monkeypatch, "evicted")


def test_state_moves_through_a_gpus_layout_a_window_at_a_time(model_named, tmp_path):
    script = Vllm.ENVIRONMENT / "bin" / "python", "-m", "tests.memory_service.vllm.gpu_layout"
    subprocess.run([*script, model_named("smollm3"), tmp_path], cwd=ROOT, check=True)


@pytest.mark.parametrize("family", ["smollm3", "granite", "mistral"])
def test_a_family_with_traits_of_its_own_reads_alike_in_both_engines(
    redis, model_named, family, tmp_path
):
    model = model_named(family)
    if family == "mistral":
        model = with_mistrals_own_files(model, tmp_path / "model")
    settings = {"model": model, "store": redis.url, "precision": "float32"}
    options = [part for name, value in settings.items() for part in (f"--{name}", value)]
    with (
        Vllm(*options, more=("--enforce-eager", "--max-model-len", 2048)) as vllm,
        Memory(**settings, vllm_url=vllm.url, codec="exact") as memory,
    ):
        memory.own.backend.prepare()
        windows = fresh(3)
        written = read(memory.own.backend, memory, windows)
        assert written.mode == "state"
        assert_same(written, read(memory.own.local_backend, memory, windows))
