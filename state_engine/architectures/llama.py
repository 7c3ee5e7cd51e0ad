"""Llama, from which the other families derive."""

from typing import Any

import torch
from torch import Tensor, nn

# The others change their frequencies with the text's length, so stored keys could not be moved.
_ROPE_TYPES = {"default", "linear", "llama3", "yarn"}


class Llama:
    """Only what transformers applies outside a block, or what a diagnostic must see through."""

    embedding_scale: float = 1  # beyond any that the embedding module applies itself
    branch_scale: float = 1  # of attention's and the MLP's output, as it joins the residual
    logit_scale: float = 1

    def __init__(self, config: Any) -> None:
        self.config = config

    def unsupported_trait(self) -> str | None:
        """Worded to follow the model's name."""
        others = {each["rope_type"] for each in self.rope_parameters()} - _ROPE_TYPES
        return f"uses '{min(others)}' rotary scaling" if others else None

    def rope_parameters(self) -> list[dict[str, Any]]:
        return [self.config.rope_parameters]

    def rotary_arguments(self, layer: int) -> tuple[str, ...]:
        """What the rotary module takes for that layer, after the positions."""
        return ()

    def rotary_frequencies(self, rotary: Any) -> Tensor:
        """Radians per position: [layers, head_dim / 2]."""
        return torch.stack([rotary.inv_freq] * self.config.num_hidden_layers)

    def sliding_window(self, block: Any) -> int | None:
        """How many tokens the block sees, where that is limited."""
        return getattr(block.self_attn, "sliding_window", None)

    def branch_norms(self, block: Any) -> tuple[nn.Module, nn.Module] | None:
        """Any that attention's and the MLP's output pass through before they join the residual."""
        return None

    def mlp_input(self, block: Any, residual: Tensor, attention: Tensor) -> Tensor:
        """From the residual that enters the block, and attention's output."""
        given: Tensor = block.post_attention_layernorm(residual + self.branch_scale * attention)
        return given
