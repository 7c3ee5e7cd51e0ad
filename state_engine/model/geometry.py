"""What follows from a model's text configuration alone, with no weights."""

from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel

from state_engine.architectures import architecture_of
from state_engine.errors import InvalidInput


def kv_shape(config: Any, tokens: int) -> tuple[int, int, int, int]:
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return config.num_hidden_layers, config.num_key_value_heads, tokens, head_dim


def check_fits(config: Any, tokens: int) -> None:
    if tokens > (limit := config.max_position_embeddings):
        raise InvalidInput(
            f"The prompt and its answer need {tokens} tokens, and the model has room for {limit}. "
            "Shorten the text, read fewer windows or lower max_tokens."
        )


def skeleton(config: Any) -> Any:
    """The decoder, with shapes and no numbers."""
    with torch.device("meta"):
        return AutoModel.from_config(config)


def rotary_frequencies(config: Any) -> Tensor:
    """Radians per position: [layers, head_dim / 2]."""
    return architecture_of(config).rotary_frequencies(type(skeleton(config).rotary_emb)(config))
