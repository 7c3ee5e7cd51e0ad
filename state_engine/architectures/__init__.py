"""The model families that are supported. Each file says how one differs from Llama."""

from typing import Any

from state_engine.architectures.gemma3 import Gemma3
from state_engine.architectures.granite import Granite
from state_engine.architectures.llama import Llama
from state_engine.architectures.mistral import Mistral
from state_engine.architectures.smollm3 import SmolLM3

# By the `model_type` in config.json.
FAMILIES: dict[str, type[Llama]] = {
    "gemma3": Gemma3,
    "gemma3_text": Gemma3,
    "granite": Granite,
    "llama": Llama,
    "mistral": Mistral,
    "qwen2": Llama,
    "qwen3": Llama,
    "smollm3": SmolLM3,
}


def architecture_of(config: Any) -> Llama:
    return FAMILIES[config.model_type](config)
