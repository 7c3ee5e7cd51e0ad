"""Scores shortlisted windows by the attention of the model's retrieval heads."""

import json
from collections.abc import Sequence
from functools import cached_property

from indexer.retrieval.calibration import Decide
from indexer.retrieval.retriever import Hit
from indexer.storage.state_cache import States
from state_engine.engine import Engine
from state_engine.retrieval import attention_by_window, find_retrieval_heads


class StateRouting:
    def __init__(self, engine: Engine, states: States, decide: Decide) -> None:
        self._engine, self._states, self._decide = engine, states, decide

    @cached_property
    def heads(self) -> list[int]:
        def measure() -> str:
            return json.dumps(find_retrieval_heads(self._engine, self._states.prefix))

        name = f"retrieval heads of {self._engine.checkpoint.fingerprint}"
        return list(json.loads(self._decide(name, measure)))

    def attend(self, query: str, hits: Sequence[Hit]) -> None:
        """Each score is the window's share of what the question adds to those heads' attention."""
        laid_out = hits[::-1]
        states = [self._states.get(hit.passage)[0] for hit in laid_out]
        paid = attention_by_window(self._engine, self._states.prefix, states, query)
        gained = paid[self.heads].sum(0).clamp_min(1e-6)
        for hit, share in zip(laid_out, (gained / gained.sum()).tolist(), strict=True):
            hit.scores["state"] = share
