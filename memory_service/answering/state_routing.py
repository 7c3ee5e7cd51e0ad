"""Scores windows by the attention that the model's retrieval heads pay to their stored keys."""

import json
import random
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from indexer.retrieval.retriever import Hit
from indexer.storage.measurements import MeasureOnce
from indexer.storage.state_cache import StateCache
from state_engine.engine import Engine
from state_engine.model.attention import Point, Tap
from state_engine.state.window_state import WindowState

_HEADS = 16
_TRIALS, _WINDOWS_A_TRIAL = 16, 4
_EMPTY_QUESTION = "N/A"
# A fact, and a question about it in other words, so that heads that only match words do not win.
_FACTS = (
    ("The physician lives in {}.", "Where is the doctor's home?", "Tarsk"),
    ("The vessel sank in {}.", "When did the ship go down?", "1874"),
    ("The novel was penned by {}.", "Who wrote the book?", "Ilse Marrow"),
    ("The automobile is painted {}.", "What colour is the car?", "green"),
    ("The meal cost {} dollars.", "What was the price of dinner?", "38"),
    ("The infant was named {}.", "What is the baby called?", "Osric"),
    ("The peak rises {} metres.", "How high is the mountain?", "2,910"),
    ("The firm manufactures {}.", "What does the company make?", "kettles"),
)


class StateRouting:
    def __init__(self, engine: Engine, states: StateCache, measure_once: MeasureOnce) -> None:
        self._engine, self._states, self._measure_once = engine, states, measure_once

    @cached_property
    def heads(self) -> list[int]:
        def measure() -> str:
            return json.dumps(find_retrieval_heads(self._engine, self._states.prefix))

        name = f"retrieval heads of {self._engine.checkpoint.fingerprint}"
        return list(json.loads(self._measure_once(name, measure)))

    def score(self, query: str, hits: Sequence[Hit]) -> list[Hit]:
        """Each score is the window's share of what the question adds to those heads' attention."""
        states = [self._states.get(hit.passage)[0] for hit in reversed(hits)]
        paid = attention_by_window(self._engine, self._states.prefix, states, query)
        gained = paid[self.heads].sum(0).clamp_min(1e-6)
        shares = (gained / gained.sum()).tolist()[::-1]
        return [hit.scored("state", share) for hit, share in zip(hits, shares, strict=True)]


def attention_by_window(
    engine: Engine, prefix: WindowState, windows: Sequence[WindowState], question: str
) -> Tensor:
    """Less that of an empty question, which shows the pull of position: [all heads, windows]."""
    edges = list(pairwise(accumulate((each.tokens for each in windows), initial=prefix.tokens)))
    asked, empty = (engine.prompt.question(f"Question: {q}") for q in (question, _EMPTY_QUESTION))
    cache = engine.resume(prefix, windows, max(len(asked), len(empty)))

    def paid(tokens: list[int]) -> Tensor:
        layers: list[Tensor] = []

        def watch(pattern: Tensor) -> None:
            by_position = pattern.float().mean(1)  # [heads, context]
            layers.append(torch.stack([by_position[:, a:b].sum(1) for a, b in edges], 1))

        taps: dict[tuple[Point, int], Tap] = {
            ("pattern", layer): watch for layer in range(engine.model.layers)
        }
        cache.length = edges[-1][1]
        engine.model.forward(tokens, cache, taps)
        return torch.cat(layers).cpu()

    return paid(asked) - paid(empty)


def find_retrieval_heads(engine: Engine, prefix: WindowState) -> list[int]:
    """The heads that best single out the window that has the answer, among invented facts."""
    filler = "The weather stayed mild that week, and little else happened."
    states = [
        engine.capture(prefix, engine.prompt.window(f"{filler} {fact.format(value)} {filler}"))
        for fact, _, value in _FACTS
    ]
    chance, leads = random.Random(0), []
    for trial in range(_TRIALS):
        right, place = trial % len(_FACTS), chance.randrange(_WINDOWS_A_TRIAL)
        others = chance.sample(states[:right] + states[right + 1 :], _WINDOWS_A_TRIAL - 1)
        laid_out = [*others[:place], states[right], *others[place:]]
        paid = attention_by_window(engine, prefix, laid_out, _FACTS[right][1])
        leads.append(paid[:, place] - paid.index_fill(1, torch.tensor(place), -1).amax(1))
    lead = torch.stack(leads).mean(0)
    heads: list[int] = lead.topk(min(_HEADS, len(lead))).indices.tolist()
    return heads
