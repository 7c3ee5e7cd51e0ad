"""Whether the windows answer a question at all, and how likely an answer is to be right."""

import math
from collections.abc import Callable
from statistics import mean, pvariance
from typing import NamedTuple, Self

from indexer.retrieval.calibration import PROBES
from memory_service.replies import Kind

# Logistic regressions, fitted by benchmarks.confidence: a constant, then a weight for each sign.
_ANSWERABLE = (1.03, 2.91, 0.18, 0.88, 2.49)
_RIGHT = (0.44, 1.32, 1.5, 0.94, 3.47)
_LEAST_ANSWERABLE = 0.6
_RERANKER_SHARE = 0.2  # at least: a model alone answers an unrelated question from its weights
_LEAST_LOGPROB = -8


class Signs(NamedTuple):
    stated: float  # about 1 where the check finds that the text says, and -1 where it does not
    logprob: float  # of a short answer's least likely token, or a long one's mean; 0 for a verdict
    is_verdict: bool
    verdict_logprob: float  # of its Yes or No

    @classmethod
    def of(cls, stated: float, logprobs: list[float], kind: Kind) -> Self:
        bounded = [max(_LEAST_LOGPROB, each) for each in logprobs]
        if kind == "verdict":
            return cls(stated, 0, True, bounded[0])
        # Prose can be worded in many ways, so one unlikely token says little about it.
        return cls(
            stated, min(bounded) if kind in ("fact", "calculation") else mean(bounded), False, 0
        )

    @property
    def answerable(self) -> float:
        return self._probability(*_ANSWERABLE)

    @property
    def is_answerable(self) -> bool:
        return self.answerable >= _LEAST_ANSWERABLE

    @property
    def confidence(self) -> float:
        return min(self.answerable, self._probability(*_RIGHT))

    def rank(self, head_start: float) -> tuple[bool, float]:
        return self.is_answerable, self.confidence + head_start

    def _probability(self, constant: float, *weights: float) -> float:
        odds = constant + sum(weight * sign for weight, sign in zip(weights, self, strict=True))
        return (1 + math.tanh(odds / 2)) / 2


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
