"""Gemma 3 has a rotary base for each kind of layer, and a norm after each branch."""

from typing import Any

import torch
from torch import Tensor, nn

from state_engine.architectures.llama import Llama


class Gemma3(Llama):
    def unsupported_trait(self) -> str | None:
        if self.config.final_logit_softcapping:
            return "caps its logits"
        return super().unsupported_trait()

    def rope_parameters(self) -> list[dict[str, Any]]:
        return list(self.config.rope_parameters.values())

    def rotary_arguments(self, layer: int) -> tuple[str, ...]:
        return (self.config.layer_types[layer],)

    def rotary_frequencies(self, rotary: Any) -> Tensor:
        return torch.stack(
            [getattr(rotary, f"{each}_inv_freq") for each in self.config.layer_types]
        )

    def branch_norms(self, block: Any) -> tuple[nn.Module, nn.Module]:
        return block.post_attention_layernorm, block.post_feedforward_layernorm

    def mlp_input(self, block: Any, residual: Tensor, attention: Tensor) -> Tensor:
        stream = residual + block.post_attention_layernorm(attention)
        given: Tensor = block.pre_feedforward_layernorm(stream)
        return given
