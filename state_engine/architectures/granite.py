"""Granite scales its embeddings, each branch and its logits."""

from typing import Any

from state_engine.architectures.llama import Llama


class Granite(Llama):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.embedding_scale = config.embedding_multiplier
        self.branch_scale = config.residual_multiplier
        self.logit_scale = 1 / config.logits_scaling
