"""Routing time and memory over 1,000 documents of 10,000 tokens.

Embedding ten million tokens would take a CPU a quarter of an hour, so one document is indexed and
the others are pieces of it, each with its vectors moved by a little noise.
"""

import tempfile
import time

import faiss
import numpy as np
import psutil

from benchmarks.report import command_line, header, milliseconds, row
from benchmarks.scoring import read_questions
from indexer.retrieval.dense import exact
from indexer.retrieval.document_index import Layout, StoredIndex
from indexer.retrieval.lexical import Postings
from indexer.storage.catalog import INDEX
from memory_service import Memory

DOCUMENTS, TOKENS = 1000, 10_000


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--store", help="an empty store (default: a temporary folder)")
    arguments = parser.parse_args()
    queries = [
        each.question for each in read_questions(arguments.data, "apollo11", "direct", "paraphrase")
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store=arguments.store or folder, model=arguments.model) as memory,
    ):
        chance = np.random.default_rng(0)
        if memory.documents():
            parser.error("the store must be empty")
        source = memory.add(arguments.data / "apollo11.txt")
        (index,) = memory.own.index_loader.load([memory.own.catalog.record(source.id)])
        memory.search("warm up")
        memory.remove(source.id)
        count = round(source.windows * TOKENS / source.tokens)
        for number in range(DOCUMENTS):
            first = int(chance.integers(source.windows - count))
            spans = index.spans[first : first + count]
            text = f"{index.text[spans[0, 0] : spans[-1, 1]]} {number}"
            vectors = index.vectors.reconstruct_n(first, count)
            vectors += chance.normal(0, 0.01, vectors.shape)
            faiss.normalize_L2(vectors)
            layout = Layout(text, spans - spans[0, 0], [""] * count, [None] * count, ["en"])
            packed = StoredIndex(layout, vectors, Postings.build(layout.passages())).to_bytes()
            document = memory.submit(str(number), text).id
            memory.own.catalog.update(
                document,
                {INDEX: packed},
                status="ready",
                embedder=memory.runtime.retriever.embedder.identity,
            )

        started = time.perf_counter()
        memory.search("warm up")
        loading, resident = time.perf_counter() - started, psutil.Process().memory_info().rss
        score, reranking, whole = memory.runtime.retriever.english.reranker.score, [], []

        def timed_score(*pairs):
            started = time.perf_counter()
            scores = score(*pairs)
            reranking[-1] += time.perf_counter() - started
            return scores

        memory.runtime.retriever.english.reranker.score = timed_score
        for query in queries:
            reranking.append(0)
            started = time.perf_counter()
            memory.search(query)
            whole.append(time.perf_counter() - started)

        indexes, recalls = memory.own.index_loader.load(memory.own.catalog.records()), []
        for query in queries:
            vector = memory.runtime.retriever.embedder.embed_query(query)
            found, truth = (
                set(zip(*search(vector, indexes, 12), strict=True))
                for search in (memory.runtime.retriever.dense.nearest, exact)
            )
            recalls.append(len(found & truth) / 12)

    header(f"{DOCUMENTS:,} documents, {DOCUMENTS * count:,} windows", "")
    row("Before reranking, ms (median / p95)", milliseconds(np.subtract(whole, reranking).tolist()))
    row("With reranking, ms", milliseconds(whole))
    row("Dense recall@12 against exact search", f"{np.mean(recalls):.3f}")
    row("First search after a start", f"{loading:.1f} s")
    row("Counted against --index-memory", f"{sum(each.size for each in indexes) / 1e6:.0f} MB")
    row("The whole process, without the language model", f"{resident / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
