"""The baseline: stock retrieval-augmented generation on the same model, embedder and prompt."""

import numpy as np

from indexer.encoders import Embedder
from indexer.lexical import Postings, bm25
from indexer.windows import token_offsets
from state_engine.decoding import copying_drafter, decode_greedily
from state_engine.engine import Engine

_CHUNK_TOKENS, _OVERLAP, _CHUNKS = 512, 50, 4
# After 2,000 tokens the model has lost sight of the instruction, and answers at length.
_REMINDER = " Give only the short answer: a few words copied from the text, not a sentence."
_FUSION = 60  # the usual constant of reciprocal rank fusion


class StockRetrieval:
    """Hybrid search over 512-token chunks, and the best four prefilled in one prompt."""

    def __init__(self, engine: Engine, embedder: Embedder, text: str) -> None:
        self._engine, self._embedder = engine, embedder
        offsets = [*token_offsets(text, engine.tokenizer.token_starts).tolist(), len(text)]
        self._chunks = [
            text[offsets[first] : offsets[min(first + _CHUNK_TOKENS, len(offsets) - 1)]]
            for first in range(0, len(offsets) - 1, _CHUNK_TOKENS - _OVERLAP)
        ]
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

    def answer(self, question: str) -> str:
        engine, chunks = self._engine, self.retrieve(question)
        cache = engine.model.new_cache()
        for tokens in (engine.prompt.prefix, *map(engine.prompt.window, chunks)):
            engine.model.forward(tokens, cache)
        drafter = copying_drafter(engine.tokenizer, "\n".join(reversed(chunks)))
        asked, stop = engine.prompt.question(question + _REMINDER), engine.tokenizer.stop_tokens
        tokens = decode_greedily(engine.model, cache, asked, 64, stop, drafter)
        return engine.tokenizer.decode([token.id for token in tokens]).strip()
