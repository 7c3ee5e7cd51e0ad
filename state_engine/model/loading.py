"""Loads a transformers decoder and swaps in the packed linear layers."""

import threading
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from state_engine.architectures import FAMILIES, architecture_of
from state_engine.checkpoint import Checkpoint
from state_engine.errors import ModelError
from state_engine.hardware import Hardware
from state_engine.int8.linear import (
    PackedLinear,
    float_product,
    packs_weights,
)
from state_engine.int8.packing import pack_blocks

# transformers patches its classes while it loads, and two loads at once leave them patched.
_loading = threading.Lock()


def check_supported(checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    trait: str | None
    if config.model_type not in FAMILIES:
        trait = f"is a '{config.model_type}' model"
    elif getattr(config, "quantization_config", None):
        trait = "has quantised weights"
    elif not (trait := architecture_of(config.get_text_config()).unsupported_trait()):
        return
    raise ModelError(
        f"'{checkpoint.name}' {trait}, which is not supported. "
        f"Give --model an unquantised chat model of one of these types: {', '.join(FAMILIES)}."
    )


def from_pretrained(loader: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    folder = checkpoint.weight_files[0].parent
    with _loading:
        # Mapping a file is over at once, so a bar for it would only be noise.
        hook = logging.set_tqdm_hook(lambda bar, args, more: bar(*args, **more | {"disable": True}))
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

    pack_blocks(decoder, checkpoint.weight_files, checkpoint.fingerprint, hardware)
    for module in decoder.modules():
        if not isinstance(module, PackedLinear):
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.to(hardware.dtype)
    return decoder, PackedLinear(head, float_product(head.weight.to(hardware.dtype), None))
