"""Each question goes to every system in turn, so that a busy host slows them all alike."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import mean, median

import httpx

from benchmarks.report import header, milliseconds, row, share
from benchmarks.scoring import Question, split
from benchmarks.speed import servers
from benchmarks.speed.servers import Timed, awake, pause
from benchmarks.speed.stock import StockRetrieval
from indexer.retrieval.encoders import Embedder, Reranker
from indexer.text.outline import passage_of
from memory_service import Client, Settings
from memory_service.answering.prompts import TASKS, WORDING
from memory_service.replies import Answer
from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware

WARM, COLD = "Ours, state loaded", "Ours, no state yet"
STOCK, READING = "Stock retrieval on vLLM", "Ours, load + read + answer"
VLLM, PACKAGED, COMPILED = "vLLM, cached", "llama.cpp, cached", "llama.cpp as given, cached"
_PACKAGED_TAKES_EVERY = 6  # question: conda-forge builds it without AVX, and it needs long
_XQUAD_TAKES_EVERY = 6  # stock retrieval needs 15 s or more for each
_CLIENTS = 8


def _questions(data: Path, every: int) -> dict[str, list[Question]]:
    held_out = split(data, tuning=False)
    return {
        "apollo11": [q for q in held_out["apollo11"] if q.answers][::every],
        "mixed": [q for q in held_out["mixed"] if q.kind == "xquad"][:: _XQUAD_TAKES_EVERY * every],
    }


def _ask(http: httpx.Client, question: Question, document: str, **more) -> tuple[Timed, Answer]:
    # Nothing is refused, since a refusal takes no reading.
    body = {"question": question.question, "documents": [document], "min_confidence": 0} | more
    started = time.perf_counter()
    answer = Answer(**http.post("/v1/query", json=body).raise_for_status().json())
    seconds = time.perf_counter() - started
    return Timed(seconds, answer.answer, answer.usage.completion_tokens), answer


def run(arguments) -> None:
    engine = Engine(Checkpoint(arguments.model), Hardware.choose(), Settings.codec, WORDING)
    embedder = Embedder(Settings.embedder, engine.hardware)
    reranker, task = Reranker(Settings.reranker, engine.hardware), TASKS["fact"]

    def prompt_of(passages: list[str], question: str) -> list[int]:
        prompt = engine.prompt
        before = prompt.prefix_with(task.chats), *map(prompt.window, passages)
        return [*chain(*before), *prompt.question(task.asking(question))]

    runs: dict[str, list[tuple[Question, Timed]]] = defaultdict(list)
    asked, warm_answers = [], []
    with ExitStack() as stack:
        # The background fills this budget and stops. Questions' state then takes its place.
        budget = f"{300 + 2000 // arguments.every}MB"
        ours = stack.enter_context(servers.own_service(arguments.model, budget, arguments.store))
        http = stack.enter_context(httpx.Client(base_url=ours.url, timeout=600))
        questions = _questions(arguments.data, arguments.every)
        with Client(ours.url) as client:
            ids = {name: client.add(arguments.data / f"{name}.txt").id for name in questions}
        servers.wait_for_state(ours)
        pause(ours)
        starts = {VLLM: servers.vllm}
        if not arguments.only_stock:
            starts[PACKAGED] = servers.llama_cpp
        if arguments.llama_server:
            starts[COMPILED] = partial(servers.llama_cpp, executable=arguments.llama_server)
        peers = {}
        for label, start in starts.items():
            peers[label] = stack.enter_context(start(arguments.model))
            pause(peers[label])

        # A round of its own, or a warm answer would find the kernels for its lengths just compiled.
        with awake(ours):
            http.get("/healthz")  # the connection may have lapsed
            for name, sample in questions.items():
                for question in sample:
                    timed, answer = _ask(http, question, ids[name])
                    if all(source.state == "computed" for source in answer.sources):
                        runs[COLD].append((question, timed))

        for name, sample in questions.items():
            text = (arguments.data / f"{name}.txt").read_text(encoding="utf-8")
            stock = StockRetrieval(engine, embedder, reranker, text)
            for question in sample:
                asked.append((question, ids[name]))
                retrieved = prompt_of(stock.retrieve(question.question), question.question)
                with awake(peers[VLLM]):  # its routing is not counted
                    timed = peers[VLLM].complete(retrieved)
                runs[STOCK].append((question, timed))

                with awake(ours):
                    http.get("/healthz")
                    timed, answer = _ask(http, *asked[-1])
                assert all(source.state == "loaded" for source in answer.sources)
                warm_answers.append((timed, answer))
                reading = timed._replace(seconds=timed.seconds - answer.timings_ms.route / 1000)
                runs[WARM].append((question, timed))
                runs[READING].append((question, reading))

                passages = [passage_of(s.context, s.text) for s in reversed(answer.sources)]
                for label, peer in peers.items():
                    is_left_out = label == PACKAGED and (len(asked) - 1) % _PACKAGED_TAKES_EVERY
                    if is_left_out or arguments.only_stock:
                        continue
                    with awake(peer):
                        peer.complete(prompt_of(passages, "?"), 1)
                        timed = peer.complete(prompt_of(passages, question.question))
                    runs[label].append((question, timed))

        _report(runs, warm_answers)
        if not arguments.only_stock:
            with awake(ours):
                _crowd(http, asked, ours.process.pid)


def _report(runs, warm_answers: list[tuple[Timed, Answer]]) -> None:
    header("", "Ms (median / p95)", "Right", "At any length", "Mean tokens")
    cached = [label for label in (VLLM, PACKAGED, COMPILED) if label in runs]
    for label in filter(runs.get, (WARM, COLD, STOCK, READING, *cached)):
        row(
            label,
            milliseconds(timed.seconds for _, timed in runs[label]),
            share([question.is_answered_by(timed.text) for question, timed in runs[label]]),
            sum(question.is_held_by(timed.text or "") for question, timed in runs[label]),
            f"{mean(timed.tokens for _, timed in runs[label]):.1f}",
        )
    typical = {label: median(timed.seconds for _, timed in run) for label, run in runs.items()}
    header("Measure", "Value")
    row("State loaded, against stock retrieval", f"{typical[STOCK] / typical[WARM]:.1f}×")
    if COLD in typical:
        row("No state yet, against stock retrieval", f"{typical[STOCK] / typical[COLD]:.1f}×")
    if cached:
        faster = min(typical[label] for label in cached)
        row("Load + read + answer, against the faster cache", f"{faster / typical[READING]:.1f}×")
        row("The same with our routing included", f"{faster / typical[WARM]:.1f}×")
    timings = [answer.timings_ms for _, answer in warm_answers]
    for stage in ("route", "load", "read", "answer"):
        row(f"Warm {stage}, ms", milliseconds(getattr(each, stage) / 1000 for each in timings))
    shares = [answer.timings_ms.route / 1000 / timed.seconds for timed, answer in warm_answers]
    row(
        "Routing's share of a warm answer: median; mean",
        f"{median(shares):.0%}; {mean(shares):.0%}",
    )


def _crowd(http: httpx.Client, asked: list[tuple[Question, str]], pid: int) -> None:
    def peak() -> str:
        status = dict(
            line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        )
        return f"{int(status['VmHWM'].split()[0]) * 1024 / 1e9:.2f}"

    header("Warm answers", "Clients", "Per second", "Ms (median / p95)", "Right", "As alone", "GB")
    http.get("/healthz")
    for kind, sample in (("fact", asked), ("explanation", asked[::3])):

        def ask(each: tuple[Question, str], kind: str = kind) -> Timed:
            return _ask(http, *each, kind=kind)[0]

        alone = list(map(ask, sample))  # also stores the state of any further windows
        for clients in (1, _CLIENTS, 1, _CLIENTS):
            with ThreadPoolExecutor(clients) as pool:
                started = time.perf_counter()
                timed = list(pool.map(ask, sample))
                rate = len(sample) / (time.perf_counter() - started)
            right = [q.is_held_by(t.text or "") for (q, _), t in zip(sample, timed, strict=True)]
            same = sum(one.text == other.text for one, other in zip(alone, timed, strict=True))
            times = milliseconds(each.seconds for each in timed)
            row(kind, clients, f"{rate:.2f}", times, share(right), same, peak())
