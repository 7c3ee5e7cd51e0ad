"""Asks the model whether the windows answer a question, apart from asking for the answer."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from statistics import mean, pvariance
from typing import NamedTuple, Self

from indexer.retrieval.calibration import PROBES
from indexer.storage.measurements import MeasureOnce
from memory_service.answering.prompts import CHECK, NOT_STATED
from memory_service.backends.protocol import Backend, LoadedWindows, Queued
from memory_service.replies import ReadMode
from state_engine.engine import Engine

_RERANKER_SHARE = 0.2  # at least: a model alone answers an unrelated question from its weights


def refusing_token(engine: Engine) -> int:
    return engine.tokenizer.encode(NOT_STATED)[0]


class Verifier:
    def __init__(self, engine: Engine, backend: Backend, measure_once: MeasureOnce) -> None:
        self._engine, self._backend, self._measure_once = engine, backend, measure_once
        self._prefix, self._refusing = CHECK.prefix(engine.prompt), refusing_token(engine)

    def prepare(self) -> None:
        self.load([], "state")
        self._scale  # noqa: B018

    def load(self, passages: Sequence[str], mode: ReadMode) -> LoadedWindows:
        return self._backend.load(self._prefix, passages, mode)

    @contextmanager
    def checking(
        self, loaded: LoadedWindows, question: str, note: str, relevance: float
    ) -> Iterator[Callable[[], float]]:
        """The result is about 1 where the windows answer the question, and -1 where they do not."""
        with self._refusal(loaded, question, note) as result:
            yield lambda: self._scale.stated(result()[0], relevance)

    def _refusal(
        self, loaded: LoadedWindows, question: str, note: str = ""
    ) -> Queued[Sequence[float]]:
        return loaded.scoring(
            CHECK.suffix(self._engine.prompt, question, note=note), [self._refusing]
        )

    @cached_property
    def _scale(self) -> Scale:
        def check(text: str, questions: tuple[str, str]) -> list[float]:
            loaded, logprobs = self.load([text], "prefill"), list[float]()
            for question in questions:
                with self._refusal(loaded, question) as result:
                    logprobs += result()
            return logprobs

        told = hashlib.sha256(repr(self._prefix).encode()).hexdigest()
        name = f"scale of check {told[:16]} by {self._engine.checkpoint.fingerprint}"
        measured = self._measure_once(name, lambda: json.dumps(Scale.measure(check)))
        return Scale(*json.loads(measured))


class Scale(NamedTuple):
    """Puts one model's check on the scale that the weights were fitted on."""

    centre: float
    slope: float
    quality: float  # the share of the check's variance that comes from having an answer or not

    @classmethod
    def measure(cls, check: Callable[[str, tuple[str, str]], list[float]]) -> Self:
        pairs = [list(map(_odds_against, check(text, (yes, no)))) for text, yes, no in PROBES]
        high, low = map(mean, zip(*pairs, strict=True))
        half_gap = max(0, high - low) / 2
        slope = half_gap / (pvariance([odds for pair in pairs for odds in pair]) + 1e-6)
        return cls((high + low) / 2, slope, slope * half_gap)

    def stated(self, refusal_logprob: float, relevance: float) -> float:
        """The reranker's score makes up for what this model's check cannot tell."""
        own = self.quality * self.slope * (_odds_against(refusal_logprob) - self.centre)
        return own + max(_RERANKER_SHARE, 1 - self.quality) * relevance


def _odds_against(logprob: float) -> float:
    bounded = min(-1e-6, max(-16, logprob))
    return math.log(-math.expm1(bounded)) - bounded
