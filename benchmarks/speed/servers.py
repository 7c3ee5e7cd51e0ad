"""The product's server and its peers'. Each is stopped in its tracks while another is timed."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

import httpx
import psutil

from benchmarks.speed.gguf_file import convert
from state_engine.checkpoint import Checkpoint
from tests.servers import ROOT, Process, Service, Vllm, free_port, wait_until

_QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}
_MOST_TOKENS = 64
_VLLM_VARIABLES = Vllm.variables(cache_gigabytes=3)  # now, before the product sets its own
_LLAMA_CPP = ROOT / ".venv-llama"
_NGRAMS = {
    "method": "ngram",
    "num_speculative_tokens": 5,
    "prompt_lookup_min": 1,
    "prompt_lookup_max": 4,
}


class Timed(NamedTuple):
    seconds: float
    text: str | None
    tokens: int  # of the answer


def _family(server: Process) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def pause(server: Process) -> None:
    """An idle server may still spin on a core."""
    for process in _family(server):
        process.suspend()


@contextmanager
def awake(server: Process) -> Iterator[None]:
    for process in _family(server):
        process.resume()
    time.sleep(0.1)  # for the timers that fell due meanwhile
    try:
        yield
    finally:
        pause(server)


@contextmanager
def own_service(model: str, state_budget: str, store: str | None = None) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as empty:
        options = ("--store", store or empty, "--model", model, "--state-budget", state_budget)
        with Service(*options, **_QUIET) as service:
            yield service


def wait_for_state(service: Service) -> None:
    """Until the background has built what fits the budget."""
    counts = []

    def has_settled() -> bool:
        time.sleep(4)
        documents = httpx.get(f"{service.url}/v1/documents").json()
        counts.append(sum(each["windows_with_state"] for each in documents))
        return counts[-3:] == [counts[-1]] * 3

    wait_until(has_settled, 900)


class Peer(Process):
    """A server of OpenAI's completions, which is given token ids."""

    def __init__(self, *command: object, **popen: object) -> None:
        port = free_port()
        super().__init__(port, *command, "--host", "127.0.0.1", "--port", port, **_QUIET | popen)
        self._http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=600, headers={"Connection": "close"}
        )

    def start(self, seconds: int = 900) -> None:
        super().start(seconds)
        wait_until(lambda: self._http.get("/health").is_success, seconds)
        self.complete(list(range(100, 400)))

    def complete(self, prompt: list[int] | list[list[int]], most: int = _MOST_TOKENS) -> Timed:
        body = {"prompt": prompt, "max_tokens": most, "temperature": 0}
        started = time.perf_counter()
        reply = self._http.post("/v1/completions", json=body).raise_for_status().json()
        seconds = time.perf_counter() - started
        return Timed(seconds, reply["choices"][0]["text"], reply["usage"]["completion_tokens"])


def vllm(model: str) -> Peer:
    return Peer(
        *(Vllm.ENVIRONMENT / "bin" / "vllm", "serve", model, "--dtype", "bfloat16"),
        *("--max-model-len", 4096, "--enable-prefix-caching", "--block-size", 32),
        *("--speculative-config", json.dumps(_NGRAMS)),
        # On OpenMP, the drafter's numba leaves the model a single thread.
        env=_VLLM_VARIABLES | {"NUMBA_THREADING_LAYER": "workqueue"},
    )


def llama_cpp(model: str, executable: Path = _LLAMA_CPP / "bin" / "llama-server") -> Peer:
    """Neither flash attention nor n-gram drafts make it faster here."""
    checkpoint = Checkpoint(model)
    if not (weights := _LLAMA_CPP / f"{checkpoint.fingerprint}-q8_0.gguf").exists():
        convert(checkpoint, weights)
    threads = len(psutil.Process().cpu_affinity())
    return Peer(
        *(executable, "--model", weights, "--offline", "--threads", threads),
        *("--ctx-size", 4096, "--parallel", 1, "--flash-attn", "off"),
    )
