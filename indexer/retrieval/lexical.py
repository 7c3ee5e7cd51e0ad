"""BM25 over postings kept per document, so that any set of documents is searched as one."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import Stemmer

from indexer.text.language import ENGLISH

_K1, _B = 1.2, 0.75
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # vowel signs are not \w
_WORD = re.compile(rf"[{_UNSPACED}]|\d{{1,100}}+(?:\.\d++)++|(?:[^\W_{_UNSPACED}]|[{_MARKS}])++")
_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")  # most of their words have two characters
# Question words are rare in documents, so BM25 would take them for the subject.
_QUESTION_WORDS = re.compile(
    r"\b(how( many| much)?|what|when|where|which|whom?|whose|why|do|does|did)\b", re.IGNORECASE
)


def stems(text: str, language: str = ENGLISH, *, pairs: bool = True) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = _WORD.findall(folded) + (_PAIR.findall(folded) if pairs else [])
    try:
        return list(Stemmer.Stemmer(language, 0).stemWords(words))  # not shared: not thread-safe
    except KeyError:  # Snowball has no rules for the language
        return words


def _terms(text: str, language: str) -> list[int]:
    return [zlib.crc32(stem.encode()) for stem in stems(text, language)]


@dataclass(frozen=True)
class Postings:
    terms: np.ndarray  # [postings], sorted
    windows: np.ndarray  # [postings]
    counts: np.ndarray  # [postings]
    lengths: np.ndarray  # [windows]

    @classmethod
    def build(cls, texts: Sequence[str], language: str = ENGLISH) -> Self:
        nothing = np.empty(0, np.uint32)
        return cls(nothing, nothing, nothing, nothing).edited(texts, [-1] * len(texts), language)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Each part's windows follow those of the part before."""
        firsts = np.cumsum([0, *(len(each.lengths) for each in parts[:-1])], dtype=np.uint32)
        windows = np.concatenate([each.windows + n for each, n in zip(parts, firsts, strict=True)])
        terms = np.concatenate([each.terms for each in parts])
        counts, order = (
            np.concatenate([each.counts for each in parts]),
            terms.argsort(kind="stable"),
        )
        lengths = np.concatenate([each.lengths for each in parts])
        return cls(terms[order], windows[order], counts[order], lengths)

    def edited(self, texts: Sequence[str], origins: Sequence[int], language: str) -> Self:
        """`origins` names for each text the window that held it here, none twice, or is -1."""
        moved_to = np.full(len(self.lengths) + 1, -1)  # the extra place takes the origins of -1
        moved_to[list(origins)] = range(len(origins))
        moved = moved_to[self.windows]
        tables = [np.stack((self.terms, moved.astype(np.uint32), self.counts), 1)[moved >= 0]]
        lengths = np.append(self.lengths, np.uint32(0))[list(origins)]
        for window, (text, origin) in enumerate(zip(texts, origins, strict=True)):
            if origin < 0:
                counts = Counter(_terms(text, language))
                lengths[window] = counts.total()
                row = [(term, window, count) for term, count in counts.items()]
                tables.append(np.array(row, np.uint32).reshape(-1, 3))
        table = np.concatenate(tables)
        order = (table[:, 0].astype(np.uint64) << 32 | table[:, 1]).argsort(kind="stable")
        terms, windows, term_counts = (column[order] for column in table.T)
        return type(self)(terms, windows, term_counts, lengths)

    def __contains__(self, stem: str) -> bool:
        term = np.uint32(zlib.crc32(stem.encode()))
        return bool(self.terms.searchsorted(term) < self.terms.searchsorted(term, "right"))


def bm25(
    query: str, documents: Sequence[Postings], languages: Iterable[str] = (ENGLISH,)
) -> np.ndarray:
    """A score for every window of the documents, in order."""
    subject = _QUESTION_WORDS.sub(" ", query)
    query_terms = [term for language in languages for term in _terms(subject, language)]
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
