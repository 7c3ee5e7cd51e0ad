"""BM25 over postings kept per document, so that any set of documents is searched as one."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import Stemmer

_K1, _B = 1.2, 0.75
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: a term per character
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
# Question words are rare in documents, so BM25 would take them for the subject.
_QUESTION_WORDS = re.compile(
    r"\b(how( many| much)?|what|when|where|which|whom?|whose|why|do|does|did)\b", re.IGNORECASE
)


def _terms(text: str, stemmer: Stemmer.Stemmer) -> list[int]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return [zlib.crc32(stem.encode()) for stem in stemmer.stemWords(words)]


@dataclass(frozen=True)
class Postings:
    terms: np.ndarray  # [postings], sorted
    windows: np.ndarray  # [postings]
    counts: np.ndarray  # [postings]
    lengths: np.ndarray  # [windows]

    @classmethod
    def build(cls, texts: Sequence[str]) -> Self:
        stemmer = Stemmer.Stemmer("english")
        rows, lengths = [], []
        for window, text in enumerate(texts):
            counts = Counter(_terms(text, stemmer))
            lengths.append(counts.total())
            row = [(term, window, count) for term, count in counts.items()]
            rows.append(np.array(row, np.uint32).reshape(-1, 3))
        table = np.concatenate(rows)
        terms, windows, term_counts = table[table[:, 0].argsort(kind="stable")].T.copy()
        return cls(terms, windows, term_counts, np.array(lengths, np.uint32))


def bm25(query: str, documents: Sequence[Postings]) -> np.ndarray:
    """A score for every window of the documents, in order."""
    query_terms = _terms(_QUESTION_WORDS.sub(" ", query), Stemmer.Stemmer("english"))
    terms = np.unique(np.array(query_terms, np.uint32))
    lengths = np.concatenate([document.lengths for document in documents])
    saturation = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
    firsts = np.cumsum([0] + [len(document.lengths) for document in documents])
    # Where each term's postings start and end in each document: [terms, documents].
    starts, ends = (
        np.array([document.terms.searchsorted(terms, side) for document in documents]).T
        for side in ("left", "right")
    )
    scores = np.zeros(len(lengths))
    for start, end in zip(starts, ends, strict=True):
        holders = np.flatnonzero(end > start)
        found = [
            (documents[holder], slice(first, last))
            for holder, first, last in np.stack((holders, start[holders], end[holders]), 1).tolist()
        ]
        if found:
            windows = np.concatenate([document.windows[rows] for document, rows in found])
            windows = windows + firsts[:-1].repeat(end - start)
            counts = np.concatenate([document.counts[rows] for document, rows in found])
            rarity = math.log(1 + (len(lengths) - len(windows) + 0.5) / (len(windows) + 0.5))
            scores[windows] += rarity * counts / (counts + saturation[windows])
    return scores
