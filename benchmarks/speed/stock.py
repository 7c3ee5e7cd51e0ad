"""The baseline: stock retrieval-augmented generation on the same model, embedder and prompt."""

from itertools import chain

import numpy as np

from indexer.encoders import Embedder
from indexer.lexical import Postings, bm25
from indexer.windows import token_offsets
from state_engine.engine import Engine
from state_engine.tokenizer import TextTokenizer

_CHUNK_TOKENS, _OVERLAP, _CHUNKS = 512, 50, 4
# After 2,000 tokens the model has lost sight of the instruction, and answers at length.
_OPENING = "Short answer:"  # of the reply: the best of six prompts on the questions for tuning
_FUSION = 60  # the usual constant of reciprocal rank fusion


def chunks_of(text: str, tokenizer: TextTokenizer) -> list[str]:
    offsets = [*token_offsets(text, tokenizer.token_starts).tolist(), len(text)]
    return [
        text[offsets[first] : offsets[min(first + _CHUNK_TOKENS, len(offsets) - 1)]]
        for first in range(0, len(offsets) - 1, _CHUNK_TOKENS - _OVERLAP)
    ]


class StockRetrieval:
    """Hybrid search over 512-token chunks, and the best four prefilled in one prompt."""

    def __init__(self, engine: Engine, embedder: Embedder, text: str) -> None:
        self._engine, self._embedder = engine, embedder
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
        return [self._chunks[index] for index in fused.argsort()[-_CHUNKS:]]

    def prompt(self, question: str) -> list[int]:
        prompt, opening = self._engine.prompt, self._engine.tokenizer.encode(_OPENING)
        chunks = chain(*map(prompt.window, self.retrieve(question)))
        return [*prompt.prefix, *chunks, *prompt.question(question), *opening]
