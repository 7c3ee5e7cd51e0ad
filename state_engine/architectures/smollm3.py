"""SmolLM3 has layers whose keys hold no position, and must not be rotated when they move."""

from typing import Any

import torch
from torch import Tensor

from state_engine.architectures.llama import Llama


class SmolLM3(Llama):
    def rotary_frequencies(self, rotary: Any) -> Tensor:
        frequencies = super().rotary_frequencies(rotary)
        rotates = self.config.no_rope_layers[: len(frequencies)]  # despite its name, 1 means rotary
        return frequencies * torch.tensor(rotates)[:, None]
