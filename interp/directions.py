"""Reads norms and the output head as linear maps."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from state_engine.model.language_model import LanguageModel


def gain(model: LanguageModel, norm: nn.Module) -> Tensor:
    """What an RMS norm multiplies by, whether it keeps that as w or, as Gemma does, as 1 + w."""
    far_above_epsilon = torch.full((model.config.hidden_size,), 1e4, device=model.hardware.device)
    result: Tensor = norm(far_above_epsilon)
    return result


def as_scaling(model: LanguageModel, norm: nn.Module, inputs: Tensor) -> Tensor:
    """On these inputs the norm is a product with this: [tokens, width]."""
    mean_square = inputs.float().square().mean(-1, keepdim=True)
    return gain(model, norm) * torch.rsqrt(mean_square + model.config.rms_norm_eps)


def unembedding(model: LanguageModel, tokens: Sequence[int] | Tensor) -> Tensor:
    rows: Tensor = model.head.weight[torch.as_tensor(tokens)]
    return rows.float() * model.architecture.logit_scale


def output_directions(model: LanguageModel, tokens: Sequence[int] | Tensor) -> Tensor:
    """The residual directions that raise the tokens' logits: [tokens, width]."""
    return unembedding(model, tokens) * gain(model, model.decoder.norm)
