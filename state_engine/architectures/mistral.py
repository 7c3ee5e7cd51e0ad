"""Mistral has one sliding window for all its layers."""

from typing import Any

from state_engine.architectures.llama import Llama


class Mistral(Llama):
    def sliding_window(self, block: Any) -> int | None:
        window: int | None = self.config.sliding_window
        return window
