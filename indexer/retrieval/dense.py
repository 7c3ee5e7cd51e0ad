"""Nearest windows by vector: exact over each document, or approximate over very many at once."""

from collections.abc import Sequence
from itertools import count as numbers
from typing import Any, cast

import faiss
import numpy as np

from indexer.retrieval.document_index import DocumentIndex

type Found = tuple[
    np.ndarray, np.ndarray
]  # indices into the documents, and windows; the best first

_MOST_WINDOWS_FOR_EXACT = 50_000
_LISTS, _PROBED_LISTS = 256, 96
_TRAINING_VECTORS = 40 * _LISTS


def exact(vector: np.ndarray, documents: Sequence[DocumentIndex], count: int) -> Found:
    results = [each.vectors.search(vector, count, params=_among_kept(each)) for each in documents]
    scores, windows = (np.concatenate(part, axis=None) for part in zip(*results, strict=True))
    best = np.argsort(-scores, kind="stable")[:count]
    best = best[windows[best] >= 0]  # FAISS pads a short result with -1
    return best // count, windows[best]


def _among_kept(document: DocumentIndex) -> faiss.SearchParameters | None:
    if document.kept is None:
        return None
    # Its constructor keeps the selector alive, which setting the attribute would not.
    selector = faiss.IDSelectorBatch(np.flatnonzero(document.kept))
    return faiss.SearchParameters(sel=selector)  # type: ignore[call-arg]


class DenseSearch:
    """Keeps an inverted-file index of the last large scope, and changes it by the difference."""

    def __init__(self) -> None:
        self._index: faiss.IndexIVF | None = None
        self._trained_for = 0
        self._slots: dict[tuple[str, int], int] = {}  # an id in the index is slot << 32 | window
        self._new_slots = numbers()

    def nearest(self, vector: np.ndarray, documents: Sequence[DocumentIndex], count: int) -> Found:
        windows = sum(len(document.spans) for document in documents)
        if windows <= _MOST_WINDOWS_FOR_EXACT or any(each.kept is not None for each in documents):
            return exact(vector, documents, count)
        if self._index is None or windows > 2 * self._trained_for:
            self._index, self._trained_for, self._slots = _trained(documents, windows), windows, {}
        owners = self._follow(self._index, documents)
        (ids,) = self._index.search(vector, count)[1]
        ids = ids[ids >= 0]
        return np.array([owners[slot] for slot in (ids >> 32).tolist()], int), ids & 0xFFFFFFFF

    def _follow(self, index: faiss.IndexIVF, documents: Sequence[DocumentIndex]) -> dict[int, int]:
        """Makes the index hold just these documents. Gives each slot's place among them."""
        wanted = {(document.id, document.version): document for document in documents}
        for gone in self._slots.keys() - wanted.keys():
            slot = self._slots.pop(gone)
            index.remove_ids(faiss.IDSelectorRange(slot << 32, (slot + 1) << 32))
        for name, document in wanted.items():
            if name not in self._slots:
                slot = self._slots[name] = next(self._new_slots)
                ids = (slot << 32) + np.arange(len(document.spans))
                index.add_with_ids(document.vectors.reconstruct_n(), ids)
        return {self._slots[name]: place for place, name in enumerate(wanted)}


def _trained(documents: Sequence[DocumentIndex], windows: int) -> faiss.IndexIVF:
    step = max(1, windows // _TRAINING_VECTORS)
    sample = np.concatenate([each.vectors.reconstruct_n()[::step].copy() for each in documents])
    index: Any = faiss.index_factory(
        sample.shape[1], f"IVF{_LISTS},SQ8", faiss.METRIC_INNER_PRODUCT
    )
    index.train(sample)
    index.nprobe = _PROBED_LISTS
    return cast(faiss.IndexIVF, index)
