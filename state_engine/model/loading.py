"""Loads a transformers decoder and swaps in the packed linear layers."""

from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from state_engine.architectures import FAMILIES
from state_engine.errors import ModelError
from state_engine.hardware import Hardware
from state_engine.int8.linear import (
    PackedLinear,
    Product,
    float_product,
    int8_product,
    packs_weights,
    quantise,
    split_product,
)
from state_engine.int8.weight_cache import WeightCache
from state_engine.model.checkpoint import Checkpoint

# The others change their frequencies with the text's length, so stored keys could not be moved.
_ROPE_TYPES = ("default", "linear", "llama3", "yarn")
# Projections that share an input, in the order that the block calls them.
_PROJECTIONS = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)


def check_supported(checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    if config.model_type not in FAMILIES:
        trait = f"is a '{config.model_type}' model"
    elif getattr(config, "quantization_config", None):
        trait = "has quantised weights"
    elif getattr(config.get_text_config(), "final_logit_softcapping", None):
        trait = "caps its logits"
    else:
        rope = config.get_text_config().rope_parameters
        per_layer_type = [rope] if "rope_type" in rope else rope.values()
        unsupported = {each["rope_type"] for each in per_layer_type} - set(_ROPE_TYPES)
        if not unsupported:
            return
        trait = f"uses '{unsupported.pop()}' rotary scaling"
    raise ModelError(
        f"'{checkpoint.name}' {trait}, which is not supported. "
        f"Give --model an unquantised chat model of one of these types: {', '.join(FAMILIES)}."
    )


def from_pretrained(loader: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    folder = checkpoint.weight_files[0].parent
    # Mapping a file is over at once, so a bar for it would only be noise.
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        return loader.from_pretrained(folder, trust_remote_code=False, **options)
    finally:
        logging.set_tqdm_hook(hook)


def load_decoder(checkpoint: Checkpoint, hardware: Hardware) -> tuple[Any, Any]:
    """Gives the text decoder, out of its multimodal wrapper if it has one, and the output head."""
    packed = packs_weights(hardware)
    try:
        model, report = from_pretrained(
            AutoModelForCausalLM,
            checkpoint,
            # Left in their stored type, weights stay mapped to their file and use no memory.
            dtype="auto" if packed else hardware.dtype,
            output_loading_info=True,
        )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise ModelError(
            f"Cannot read the weights of '{checkpoint.name}': {error}. Download them again."
        ) from error
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise ModelError(
            f"'{checkpoint.name}' lacks the weight {min(report['missing_keys'])}. "
            "Give --model a complete causal language model."
        )
    model.requires_grad_(False)
    decoder, head = model.get_decoder(), model.get_output_embeddings()
    if not packed:
        return decoder.to(hardware.device), head.to(hardware.device)

    _pack_blocks(decoder, checkpoint, hardware)
    for module in decoder.modules():
        if not isinstance(module, PackedLinear):
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.to(hardware.dtype)
    return decoder, PackedLinear(head, float_product(head.weight.to(hardware.dtype), None))


def _pack_blocks(decoder: Any, checkpoint: Checkpoint, hardware: Hardware) -> None:
    locations = {}
    for path in checkpoint.weight_files:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (not a dict)
                locations[key.rpartition("model.layers.")[2]] = path, key

    def read(names: list[str]) -> Tensor:
        weights = []
        for path, key in map(locations.__getitem__, names):
            # A mapping of its own is released after packing; the model's would stay resident.
            with safe_open(path, "pt") as file:
                weights.append(file.get_tensor(key).to(hardware.dtype))
        return torch.cat(weights) if len(weights) > 1 else weights[0]

    cache = WeightCache(checkpoint.fingerprint, hardware.dtype)

    def product_of(names: list[str], shape: tuple[int, int], bias: Tensor | None) -> Product:
        if not hardware.int8:
            return float_product(read(names), bias)
        return int8_product(cache.get(names[0], shape, lambda: quantise(read(names))), bias)

    for index, block in enumerate(decoder.layers):
        for names in _PROJECTIONS:
            linears: list[nn.Linear] = [block.get_submodule(name) for name in names]
            widths = [each.out_features for each in linears]
            biases = [each.bias.to(hardware.dtype) for each in linears if each.bias is not None]
            product = product_of(
                [f"{index}.{name}.weight" for name in names],
                (sum(widths), linears[0].in_features),
                torch.cat(biases) if biases else None,
            )
            parts = split_product(product, widths)
            for name, linear, part in zip(names, linears, parts, strict=True):
                block.set_submodule(name, PackedLinear(linear, part))
