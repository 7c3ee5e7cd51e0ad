"""Finds the windows that a query is about: dense and lexical shortlists, then a reranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from indexer.dense import DenseSearch
from indexer.document_index import DocumentIndex
from indexer.encoders import Embedder, Reranker
from indexer.lexical import bm25

_SHORTLIST = 12


@dataclass(frozen=True)
class Hit:
    document: str
    window: int
    start: int
    end: int
    text: str
    score: float


class Router:
    def __init__(self, embedder: Embedder, reranker: Reranker) -> None:
        self.embedder, self.reranker = embedder, reranker
        self.dense = DenseSearch()

    def search(self, query: str, documents: Sequence[DocumentIndex], k: int) -> list[Hit]:
        count = max(_SHORTLIST, k)
        # Windows are numbered through all the documents.
        firsts = np.cumsum([0] + [len(document.spans) for document in documents])
        owners, windows = self.dense.nearest(self.embedder.embed_query(query), documents, count)
        dense = firsts[owners] + windows
        lexical_scores = bm25(query, [document.postings for document in documents])
        matching = np.flatnonzero(lexical_scores)
        lexical = matching[np.argsort(-lexical_scores[matching], kind="stable")[:count]]

        # Taking turns keeps the best of each list; fusing ranks drops what only one of them finds.
        in_turn = dict.fromkeys(chain.from_iterable(zip_longest(dense, lexical)))
        shortlist = []
        for number in [number for number in in_turn if number is not None][:count]:
            owner = int(firsts.searchsorted(number, "right")) - 1
            document, window = documents[owner], int(number - firsts[owner])
            start, end = document.spans[window].tolist()
            shortlist.append((document.id, window, start, end, document.text[start:end]))
        scores = self.reranker.score(query, [entry[-1] for entry in shortlist])
        hits = [Hit(*entry, score) for entry, score in zip(shortlist, scores, strict=True)]
        return sorted(hits, key=lambda hit: -hit.score)[:k]
