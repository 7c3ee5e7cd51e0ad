"""What each routing stage adds and costs: recall of the labelled evidence, and milliseconds."""

import tempfile
import time
from collections import defaultdict
from statistics import median

import numpy as np

from benchmarks.report import command_line, describe, header, row
from benchmarks.scoring import Question, split
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.lexical import bm25
from indexer.retrieval.retriever import rerank
from memory_service import Memory
from memory_service.answering.router import SHORTLIST, score_of
from memory_service.answering.state_routing import StateRouting

_KINDS = ("direct", "paraphrase", "xquad", "evidence-only")


def stages(memory: Memory, index: DocumentIndex, query: str, with_state: bool):
    """Yields each stage's name and its ranking. A stage's time is that of making the ranking."""
    retriever = memory.runtime.retriever
    yield "BM25", np.argsort(-bm25(query, [index.postings]))[:4]
    yield "Embedder", retriever.dense.nearest(retriever.embedder.embed_query(query), [index], 4)[1]
    shortlist = retriever.shortlist(query, [index], SHORTLIST)
    yield "Both", [hit.window for hit in shortlist]
    ranked = rerank(retriever.english, query, shortlist)
    yield f"+ reranker on {SHORTLIST}", [hit.window for hit in ranked]
    if with_state:
        best = ranked[:4]
        memory.own.backend.store([hit.passage for hit in best])
        yield "", []
        by_state = StateRouting(
            memory.runtime.engine, memory.own.states, memory.runtime.measure_once
        )
        best = by_state.score(query, best)
        yield "+ state routing on 4", [hit.window for hit in sorted(best, key=score_of)[::-1]]
        by_attention = sorted(best, key=lambda hit: -hit.scores["state"])
        yield "Retrieval heads alone on those 4", [hit.window for hit in by_attention]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--store", help="reuse this store's indexes and state")
    parser.add_argument("--every", type=int, default=1, help="use every nth question on mixed.txt")
    parser.add_argument("--state", action="store_true", help="also try state routing")
    arguments = parser.parse_args()
    ranks, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def measure(index: DocumentIndex, question: Question) -> None:
        started = time.perf_counter()
        for stage, windows in stages(memory, index, question.question, arguments.state):
            seconds[stage].append(time.perf_counter() - started)
            hits = [question.has_evidence_in(*index.spans[window]) for window in windows[:4]]
            ranks[stage][question.kind].append((any(hits[:1]), any(hits)))
            started = time.perf_counter()

    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store=arguments.store or folder, model=arguments.model) as memory,
    ):
        print(describe(memory))
        for name, questions in split(arguments.data, tuning=False).items():
            record = memory.own.catalog.record(memory.add(arguments.data / f"{name}.txt").id)
            (index,) = memory.own.index_loader.load([record])
            labelled = [question for question in questions if question.evidence]
            for question in labelled[:: arguments.every if name == "mixed" else 1]:
                memory.runtime.scheduler.run(lambda: measure(index, question))  # noqa: B023
    counts = ranks["BM25"]
    header("Stage: recall@1 / @4", *(f"{kind} ({len(counts[kind])})" for kind in _KINDS), "ms")
    for stage in filter(None, ranks):
        found = (" / ".join(map(str, np.sum(ranks[stage][kind], 0))) for kind in _KINDS)
        row(stage, *found, f"{1000 * median(seconds[stage]):.0f}")


if __name__ == "__main__":
    main()
