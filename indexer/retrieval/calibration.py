"""A reranker, with its scores on a scale that is the same for any such model."""

import json
from collections.abc import Sequence
from functools import cached_property
from statistics import mean

from indexer.retrieval.encoders import Reranker
from indexer.storage.measurements import MeasureOnce

# A text, a question that it answers, and one on the same subject that it does not.
PROBES = (
    (
        "The orchard was planted in 1921 by Hedda Lindqvist. It now has 340 pear trees.",
        "Who planted the orchard?",
        "What does a crate of cherries cost at the market?",
    ),
    (
        "Trains to Belmora leave from platform 4, and take two hours. Bicycles travel free.",
        "How long is the journey to Belmora?",
        "Who designed the airport?",
    ),
    (
        "Rafi: I moved the launch to Thursday because the supplier is late.\nNoor: Fine by me.",
        "Why was the launch moved?",
        "Which hotel did Noor book?",
    ),
    (
        "Revenue rose 8 percent to $412 million, while the company closed two of its plants.",
        "What was the company's revenue?",
        "Who audits the pension fund?",
    ),
    (
        "The enzyme works best at 37 degrees, and is blocked by copper. It breaks down starch.",
        "Which metal inhibits the enzyme?",
        "When was the vaccine approved?",
    ),
    (
        "Queen Adelheid lost the battle of Torsk in 1312 and fled to a convent in the hills.",
        "Where did the queen go after her defeat?",
        "What was the name of the bishop's horse?",
    ),
    (
        "To reset the thermostat, hold the blue button for ten seconds until the light blinks.",
        "Which button resets the thermostat?",
        "How long does the boiler's guarantee last?",
    ),
    (
        "The tenant pays 950 euros on the first of each month, and may keep one cat.",
        "How much is the rent?",
        "Where can visitors park?",
    ),
)


class CalibratedReranker:
    """On average, a text scores 1 for a question that it answers, and -1 for one it does not."""

    def __init__(self, reranker: Reranker, measure_once: MeasureOnce) -> None:
        self.reranker, self._measure_once = reranker, measure_once

    def prepare(self) -> None:
        text, question, _ = PROBES[0]
        self.relevance(question, [text])

    def relevance(self, query: str, texts: Sequence[str]) -> list[float]:
        high, low = self._scale
        return [
            (2 * each - high - low) / (high - low) for each in self.reranker.score(query, texts)
        ]

    @cached_property
    def _scale(self) -> list[float]:
        def measure() -> str:
            score = self.reranker.score
            answered = mean(score(question, [text])[0] for text, question, _ in PROBES)
            return json.dumps([answered, mean(score(other, [t])[0] for t, _, other in PROBES)])

        return list(json.loads(self._measure_once(f"scale of {self.reranker.identity}", measure)))
