"""Whether the windows answer a question at all, and how likely an answer is to be right."""

import math
from statistics import mean
from typing import NamedTuple, Self

from memory_service.settings import Kind

# Logistic regressions, fitted by benchmarks.confidence: a constant, then a weight for each sign.
_ANSWERABLE = (1.03, 2.91, 0.18, 0.88, 2.49)
_RIGHT = (0.44, 1.32, 1.5, 0.94, 3.47)
_LEAST_ANSWERABLE = 0.6
UNSURE = 0.3  # in confidence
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
