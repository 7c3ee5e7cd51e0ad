"""All that routing needs to know about one document, and its stored form."""

import json
import sys
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import faiss
import numpy as np
import safetensors.numpy

from indexer.retrieval.lexical import Postings
from indexer.text.edits import Cut
from indexer.text.language import languages_of
from indexer.text.locations import title_of
from indexer.text.outline import Outline, passage_of


@dataclass(frozen=True)
class Layout:
    """A text, cut into windows."""

    text: str
    spans: np.ndarray  # [windows, 2]
    contexts: list[str]  # for each window: the headings, date and speaker above it
    headings: list[str | None]
    languages: list[str]  # the commonest first

    @classmethod
    def of(cls, cut: Cut, outline: Outline) -> Self:
        starts, ends = cut.spans.T.tolist()
        contexts = list(map(outline.context, starts, ends, strict=True))
        headings = [outline.heading(end - 1) for end in ends]
        return cls(cut.text, cut.spans, contexts, headings, languages_of(cut.text))

    def passages(self) -> list[str]:
        windows = zip(self.contexts, self.spans.tolist(), strict=True)
        return [passage_of(context, self.text[start:end]) for context, (start, end) in windows]


class StoredIndex(NamedTuple):
    layout: Layout
    vectors: np.ndarray  # [windows, width]
    postings: Postings

    def to_bytes(self) -> bytes:
        layout = self.layout
        labels = json.dumps([layout.contexts, layout.headings, layout.languages]).encode()
        arrays: dict[str, np.ndarray] = {
            "spans": layout.spans,
            "labels": np.frombuffer(labels, np.uint8),
            "vectors": self.vectors.astype(np.float16, copy=False),
        }
        return safetensors.numpy.save(arrays | vars(self.postings))

    @classmethod
    def from_bytes(cls, text: str, blob: bytes) -> Self:
        arrays = safetensors.numpy.load(blob)
        layout = Layout(text, arrays.pop("spans"), *json.loads(arrays.pop("labels").tobytes()))
        return cls(layout, arrays.pop("vectors"), Postings(**arrays))


@dataclass(frozen=True)
class DocumentIndex(Layout):
    id: str
    version: int  # differs whenever the windows or their vectors do
    vectors: faiss.Index
    postings: Postings
    size: int  # in memory, in bytes
    name: str = ""  # the document's at present, which is not stored here

    @cached_property
    def title(self) -> str:
        return title_of(self.text)

    @property
    def language(self) -> str:
        return self.languages[0]

    @classmethod
    def unpack(cls, document: str, text: str, blob: bytes) -> Self:
        layout, stored, postings = StoredIndex.from_bytes(text, blob)
        vectors = faiss.IndexScalarQuantizer(
            stored.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        vectors.add(stored.astype(np.float32))
        size = len(blob) + sys.getsizeof(text)
        return cls(
            **vars(layout),
            id=document,
            version=zlib.crc32(blob),
            vectors=vectors,
            postings=postings,
            size=size,
        )
