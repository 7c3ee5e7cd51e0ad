"""Upload until ready, beside sentence-transformers; and an edit, beside that upload."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from benchmarks.report import header, milliseconds, row
from benchmarks.speed import servers
from benchmarks.speed.stock import chunks_of
from memory_service import Client, Settings
from state_engine.checkpoint import Checkpoint
from state_engine.tokenizer import TextTokenizer

_ROUNDS, _EDITS = 3, 7


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def run(arguments) -> None:
    from sentence_transformers import SentenceTransformer

    peer, tokenizer = (
        SentenceTransformer(Settings.embedder),
        TextTokenizer(Checkpoint(arguments.model)),
    )
    peer.encode(["Warming up."])
    header(
        "Document",
        "Until ready, s",
        "Theirs: our windows",
        "Theirs: chunks",
        "An edit, ms",
        "Ratio",
    )
    # With room for state, so that the edits compete with its building, as they do by default.
    with servers.own_service(arguments.model, "10GB") as service, Client(service.url) as client:
        for name in ("apollo13", "mixed"):
            text = (arguments.data / f"{name}.txt").read_text(encoding="utf-8")
            times = defaultdict(list)
            for round_ in range(_ROUNDS):
                times["ready"].append(_seconds(partial(client.add_text, name, text)))
                (document,) = client.documents()
                spans, edited = client.windows(document.id), text
                for edit in range(_EDITS):
                    at = edited.index("\n", len(text) * (edit * _ROUNDS + round_) // 22)
                    edited = f"{edited[:at]}\nThe code word is number {edit}.{edited[at:]}"
                    times["edit"].append(_seconds(partial(client.update, document.id, edited)))
                client.remove(document.id)
                if round_ == _ROUNDS // 2:  # once: it takes a minute
                    windows = [text[a:b] for a, b in zip(spans.starts, spans.ends, strict=True)]
                    times["windows"].append(_seconds(partial(peer.encode, windows)))
                    chunks = chunks_of(text, tokenizer)
                    times["chunks"].append(_seconds(partial(peer.encode, chunks)))
            ready = median(times["ready"])
            row(
                f"{name}, {document.tokens:,} tokens",
                f"{ready:.1f}",
                *(
                    f"{(s := median(times[k])):.1f} ({s / ready:.1f}×)"
                    for k in ("windows", "chunks")
                ),
                milliseconds(times["edit"]),
                f"{ready / median(times['edit']):.0f}×",
            )
    print(f"\nsentence-transformers ran in {next(peer.parameters()).dtype}.")
