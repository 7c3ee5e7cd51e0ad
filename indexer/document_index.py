"""All that routing needs to know about one document, and its stored form."""

import sys
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import faiss
import numpy as np
import safetensors.numpy

from indexer.lexical import Postings
from indexer.windows import Span

_BATCH = 8


def embed_in_batches(
    texts: Sequence[str], embed: Callable[[list[str]], np.ndarray], on_batch: Callable[[int], None]
) -> np.ndarray:
    """Batches texts of like length, to waste little on padding. Reports how many are done."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    batches = []
    for start in range(0, len(texts), _BATCH):
        batches.append(embed([texts[index] for index in order[start : start + _BATCH]]))
        on_batch(min(start + _BATCH, len(texts)))
    return np.concatenate(batches)[order.argsort()]


def pack_index(text: str, spans: Sequence[Span], vectors: np.ndarray) -> bytes:
    postings = Postings.build([text[start:end] for start, end in spans])
    arrays: dict[str, np.ndarray] = {
        "spans": np.array(spans, np.int64),
        "vectors": vectors.astype(np.float16),
    }
    return safetensors.numpy.save(arrays | vars(postings))


@dataclass(frozen=True)
class DocumentIndex:
    id: str
    version: int  # differs whenever the windows or their vectors do
    text: str
    spans: np.ndarray  # [windows, 2]
    vectors: faiss.Index
    postings: Postings
    size: int  # in memory, in bytes

    @classmethod
    def unpack(cls, document: str, text: str, blob: bytes) -> Self:
        arrays = safetensors.numpy.load(blob)
        spans, stored = arrays.pop("spans"), arrays.pop("vectors")
        vectors = faiss.IndexScalarQuantizer(
            stored.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        vectors.add(stored.astype(np.float32))
        size = len(blob) + sys.getsizeof(text)
        return cls(document, zlib.crc32(blob), text, spans, vectors, Postings(**arrays), size)
