"""All that routing needs to know about one document, and its stored form."""

import json
import sys
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

import faiss
import numpy as np
import safetensors.numpy

from indexer.retrieval.lexical import Postings
from indexer.text.edits import Cut
from indexer.text.language import ENGLISH, languages_of
from indexer.text.locations import title_of
from indexer.text.outline import Outline, passage_of
from indexer.text.timeline import Period, timeline_of
from indexer.text.transcript import Message, Transcript, gap_after, joined

_STAMP_BYTES = 250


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

    @classmethod
    def empty(cls) -> Self:
        layout = Layout("", np.empty((0, 2), np.int64), [], [], [ENGLISH])
        return cls(layout, np.empty((0, 1), np.float16), Postings.build([]))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> tuple[Self, list[int]]:
        """One after another. Also gives where each part's text starts."""
        layouts, starts, end, last = [each.layout for each in parts], [], 0, ""
        for text in (each.text for each in layouts):
            starts.append(end := end + len(gap_after(last) if text else ""))
            end, last = end + len(text), text or last
        if len(filled := [each for each in parts if each.layout.text]) < 2:
            return (filled or parts)[0], starts
        votes = Counter[str]()
        for each in (each.layout for each in filled):
            votes.update({name: len(each.text) // n for n, name in enumerate(each.languages, 1)})
        layout = Layout(
            joined(each.text for each in layouts),
            np.concatenate([each.spans + at for each, at in zip(layouts, starts, strict=True)]),
            [context for each in layouts for context in each.contexts],
            [heading for each in layouts for heading in each.headings],
            [name for name, _ in votes.most_common()],
        )
        vectors = np.concatenate([each.vectors for each in filled])
        return cls(layout, vectors, Postings.joined([each.postings for each in filled])), starts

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


class Stamp(NamedTuple):
    """Where a message starts in the text."""

    start: int
    id: str | None
    at: datetime | None


@dataclass(frozen=True)
class DocumentIndex(Layout):
    """Of its text, and after that its messages."""

    id: str
    version: int  # differs whenever the windows or their vectors do
    vectors: faiss.Index
    postings: Postings
    stamps: list[Stamp]
    timeline: Callable[[], tuple[np.ndarray, np.ndarray]]  # each stretch's start, and its time
    size: int  # in memory, in bytes
    name: str = ""  # the document's at present, which is not stored here
    kept: np.ndarray | None = None  # [windows]: under a filter on time, which may be routed to

    @cached_property
    def title(self) -> str:
        return title_of(self.text[: self.stamps[0].start] if self.stamps else self.text)

    @property
    def language(self) -> str:
        return self.languages[0]

    @property
    def window_count(self) -> int:
        return len(self.spans) if self.kept is None else int(self.kept.sum())

    def message_at(self, offset: int) -> Stamp | None:
        place = bisect(self.stamps, offset, key=lambda stamp: stamp.start)
        return self.stamps[place - 1] if place else None

    def time_at(self, offset: int) -> float:
        starts, times = self.timeline()
        return float(times[starts.searchsorted(offset, "right") - 1])

    def within(self, period: Period) -> DocumentIndex:
        """Windows keep their numbers. One that is partly in the period is cut down to that part."""
        if not len(self.spans):
            return self
        starts, times = self.timeline()
        inside = (period.since <= times) & (times <= period.until)
        # Each window covers the stretches from `first` up to `last`.
        first = starts.searchsorted(self.spans[:, 0], "right") - 1
        last = starts.searchsorted(self.spans[:, 1])
        totals = np.append(0, inside.cumsum())
        held = totals[last] - totals[first]
        spans, contexts = self.spans.copy(), self.contexts.copy()
        for window in np.flatnonzero((held > 0) & (held < last - first)):
            opening = first[window] + inside[first[window] :].argmax()
            closing = opening + np.append(inside[opening : last[window]], False).argmin()
            if opening > first[window]:
                heading = self.headings[window]
                spans[window, 0], contexts[window] = (
                    starts[opening],
                    f"{heading}\n" if heading else "",
                )
            if closing < last[window]:
                start = spans[window, 0]
                spans[window, 1] = start + len(self.text[start : starts[closing]].rstrip())
        return replace(self, spans=spans, contexts=contexts, kept=held > 0)

    @classmethod
    def unpack(
        cls,
        document: str,
        created: datetime,
        text: str,
        blob: bytes,
        segments: Sequence[tuple[Sequence[Message], bytes]] = (),
    ) -> Self:
        transcripts = [Transcript(messages) for messages, _ in segments]
        blobs = [blob, *(each for _, each in segments)]
        parts = map(
            StoredIndex.from_bytes, [text, *(each.text for each in transcripts)], blobs, strict=True
        )
        (layout, stored, postings), (_, *offsets) = StoredIndex.joined(list(parts))
        stamps = [
            Stamp(offset + start, message.id, message.at)
            for offset, transcript in zip(offsets, transcripts, strict=True)
            for start, message in zip(transcript.starts, transcript.messages, strict=True)
        ]
        vectors = faiss.IndexScalarQuantizer(
            stored.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )
        vectors.add(stored.astype(np.float32))
        return cls(
            **vars(layout),
            id=document,
            version=hash(tuple(map(zlib.crc32, blobs))),
            vectors=vectors,
            postings=postings,
            stamps=stamps,
            timeline=cache(partial(_timeline, text, created, stamps)),
            size=sum(map(len, blobs)) + sys.getsizeof(layout.text) + _STAMP_BYTES * len(stamps),
        )


def _timeline(text: str, created: datetime, stamps: list[Stamp]) -> tuple[np.ndarray, np.ndarray]:
    stretches = timeline_of(text, created) + [(each.start, each.at or created) for each in stamps]
    starts, moments = zip(*stretches, strict=True)
    return np.array(starts), np.array([each.timestamp() for each in moments])
