"""Finds the windows that a query is about: a dense and lexical shortlist, then a reranker."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from indexer.retrieval.calibration import CalibratedReranker
from indexer.retrieval.dense import DenseSearch
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.encoders import Embedder
from indexer.retrieval.lexical import bm25
from indexer.retrieval.names import label_of
from indexer.text.language import ENGLISH, language_of
from indexer.text.outline import passage_of

_POOL = 48  # windows that each of the two searches puts forward
_LEXICAL_WEIGHT = 0.5
_KEPT_FOR_WORDS = 4
_RERANKED_AT_ONCE = 6


class Excerpt(NamedTuple):
    start: int
    end: int
    context: str


@dataclass(frozen=True)
class Hit:
    index: DocumentIndex = field(compare=False, repr=False)
    document: str
    window: int
    scores: Mapping[str, float] = field(default_factory=dict, compare=False)  # by stage
    label: str = field(default="", compare=False)  # a line to read before the window
    excerpt: Excerpt | None = None  # where only a part of the window is to be read

    def scored(self, stage: str, score: float) -> Hit:
        return replace(self, scores={**self.scores, stage: score})

    @cached_property
    def passage(self) -> str:
        return passage_of(self.context, self.index.text[slice(*self.span)])

    @property
    def context(self) -> str:
        return self.label + (
            self.excerpt.context if self.excerpt else self.index.contexts[self.window]
        )

    def labelled(self) -> Hit:
        """With its document's name. Such a passage's state must not be stored."""
        return replace(self, label=f"From {label_of(self.index)}:\n")

    @property
    def language(self) -> str:
        """Its document's main one."""
        return self.index.language

    @property
    def span(self) -> tuple[int, int]:
        start, end = self.excerpt[:2] if self.excerpt else self.index.spans[self.window].tolist()
        return start, end

    @property
    def next(self) -> Hit | None:
        """The window after it in the same section."""
        index, following = self.index, self.window + 1
        overlaps = following < len(index.spans) and index.spans[following, 0] < self.span[1]
        if overlaps and (index.kept is None or index.kept[following]):
            return Hit(index, self.document, following)
        return None


class Retriever:
    def __init__(
        self, embedder: Embedder, english: CalibratedReranker, multilingual: CalibratedReranker
    ) -> None:
        self.embedder, self.english, self.multilingual = embedder, english, multilingual
        self.dense = DenseSearch()

    def prepare(self) -> None:
        """The multilingual models are left until a question needs them."""
        self.embedder.embed_query(language_of(""))
        self.english.prepare()

    def shortlist(self, query: str, documents: Sequence[DocumentIndex], count: int) -> list[Hit]:
        # Windows are numbered through all the documents.
        firsts = np.cumsum([0] + [len(document.spans) for document in documents])
        vector, size = self.embedder.embed_query(query), max(_POOL, count)
        owners, windows = self.dense.nearest(vector, documents, size)
        languages = {language for document in documents for language in document.languages}
        lexical = bm25(query, [document.postings for document in documents], languages)
        for first, kept in zip(firsts, (each.kept for each in documents), strict=False):
            if kept is not None:
                lexical[first : first + len(kept)] *= kept
        matching = np.flatnonzero(lexical)
        by_words = matching[np.argsort(-lexical[matching], kind="stable")[:size]]
        pool = np.union1d(firsts[owners] + windows, by_words)

        hits = []
        for number, owner in zip(pool, firsts.searchsorted(pool, "right") - 1, strict=True):
            document, window = documents[owner], int(number - firsts[owner])
            dense = float(document.vectors.reconstruct(window) @ vector[0])
            scores = {"dense": dense, "lexical": float(lexical[number])}
            hits.append(Hit(document, document.id, window, scores))
        fused = standardised([hit.scores["dense"] for hit in hits])
        fused += _LEXICAL_WEIGHT * standardised(lexical[pool].tolist())
        # One rare name can single a window out, however little its vector shows of that.
        last_place = np.sort(fused)[-min(len(fused), max(1, count - _KEPT_FOR_WORDS))]
        kept = np.isin(pool, by_words[:_KEPT_FOR_WORDS])
        fused[kept] = np.maximum(fused[kept], last_place)
        return [hits[index] for index in np.argsort(-fused, kind="stable")[:count]]

    def reranker_for(self, query: str, shortlist: Sequence[Hit]) -> CalibratedReranker:
        """The English models are used only where the query and the likeliest windows are that."""

        def is_english(hit: Hit) -> bool:
            languages = hit.index.languages
            return (languages[0] if len(languages) == 1 else language_of(hit.passage)) == ENGLISH

        all_english = language_of(query) == ENGLISH and all(map(is_english, shortlist[:3]))
        return self.english if all_english else self.multilingual


def rerank(
    reranker: CalibratedReranker,
    query: str,
    hits: Sequence[Hit],
    mentioned: Collection[str] = (),
    shown: Callable[[Hit], str] = attrgetter("passage"),
) -> list[Hit]:
    """Scores the hits that have no score yet, and gives them all, best first.

    Those of the `mentioned` documents are shown to the reranker with the document's name.
    """
    fresh = sorted((h for h in hits if "rerank" not in h.scores), key=lambda h: len(h.passage))
    scored: dict[Hit, Hit] = {}
    for batch in batched(fresh, _RERANKED_AT_ONCE, strict=False):
        texts = [shown(hit.labelled() if hit.document in mentioned else hit) for hit in batch]
        scores = reranker.relevance(query, texts)
        scored |= {h: h.scored("rerank", score) for h, score in zip(batch, scores, strict=True)}
    return sorted((scored.get(hit, hit) for hit in hits), key=lambda hit: -hit.scores["rerank"])


def standardised(scores: list[float]) -> np.ndarray:
    scaled: np.ndarray = (np.array(scores) - np.mean(scores)) / (np.std(scores) + 1e-9)
    return scaled
