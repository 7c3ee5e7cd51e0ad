"""The baseline: stock retrieval-augmented generation, with the same models and prompt."""

import numpy as np

from indexer.retrieval.encoders import Embedder, Reranker
from indexer.retrieval.lexical import Postings, bm25
from indexer.text.windows import token_offsets
from state_engine.engine import Engine
from state_engine.tokenizer import TextTokenizer

_CHUNK_TOKENS, _OVERLAP, _CHUNKS = 512, 50, 4
_RERANKED = 20
_FUSION = 60  # the usual constant of reciprocal rank fusion


def chunks_of(text: str, tokenizer: TextTokenizer) -> list[str]:
    offsets = [*token_offsets(text, tokenizer.token_starts).tolist(), len(text)]
    return [
        text[offsets[first] : offsets[min(first + _CHUNK_TOKENS, len(offsets) - 1)]]
        for first in range(0, len(offsets) - 1, _CHUNK_TOKENS - _OVERLAP)
    ]


class StockRetrieval:
    """Hybrid search over 512-token chunks, a reranker, and the best four in one prompt."""

    def __init__(self, engine: Engine, embedder: Embedder, reranker: Reranker, text: str) -> None:
        self._embedder, self._reranker = embedder, reranker
        self._chunks = chunks_of(text, engine.tokenizer)
        self._vectors = embedder.embed_windows(self._chunks)
        self._postings = Postings.build(self._chunks)

    def retrieve(self, question: str) -> list[str]:
        """The best chunk comes last, where the model reads it best."""
        dense = self._vectors @ self._embedder.embed_query(question)[0]
        ranks = [
            (-scores).argsort().argsort() for scores in (dense, bm25(question, [self._postings]))
        ]
        fused = np.sum([1 / (_FUSION + rank) for rank in ranks], 0)
        shortlist = [self._chunks[index] for index in fused.argsort()[-_RERANKED:]]
        order = np.argsort(self._reranker.score(question, shortlist))
        return [shortlist[index] for index in order[-_CHUNKS:]]
