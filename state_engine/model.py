"""A language model that runs new tokens over a cache, with trace points."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from state_engine.attention import IMPLEMENTATION, Point, Step, Tap, Taps
from state_engine.cache import KVCache
from state_engine.checkpoint import Checkpoint
from state_engine.errors import InvalidInput
from state_engine.hardware import Hardware
from state_engine.loading import load_decoder

# The module of a block that a trace point sits on, and whether it sees that module's input.
_HOOKED: dict[Point, tuple[str, bool]] = {
    "residual": ("", True),
    "heads": ("self_attn.o_proj", True),
    "attention": ("self_attn.o_proj", False),
    "neurons": ("mlp.down_proj", True),
    "mlp": ("mlp.down_proj", False),
}


def kv_shape(config: Any, tokens: int) -> tuple[int, int, int, int]:
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return config.num_hidden_layers, config.num_key_value_heads, tokens, head_dim


class LanguageModel:
    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        self.hardware = hardware
        self.decoder, self.head = load_decoder(checkpoint, hardware)
        self.config = self.decoder.config
        self.config._attn_implementation = IMPLEMENTATION
        self.layers: int = self.config.num_hidden_layers
        # Hooks and fused projections belong to one forward pass at a time.
        self._lock = threading.Lock()

    def new_cache(self, capacity: int = 0) -> KVCache:
        shape = kv_shape(self.config, 0)
        empty = torch.empty(shape, dtype=self.hardware.dtype, device=self.hardware.device)
        cache = KVCache(empty, empty)
        cache.reserve(capacity)
        return cache

    def check_fits(self, tokens: int) -> None:
        if tokens > (limit := self.config.max_position_embeddings):
            raise InvalidInput(
                f"The prompt and its answer need {tokens} tokens, and the model has room for "
                f"{limit}. Shorten the text or lower max_tokens."
            )

    @torch.inference_mode()
    def forward(self, tokens: Sequence[int], cache: KVCache, taps: Taps | None = None) -> Tensor:
        """Appends the tokens to the cache. Gives the normalised last residual: [tokens, width]."""
        device = self.hardware.device
        step = Step(cache, len(tokens), taps or {})
        self.check_fits(step.end)
        cache.reserve(step.end)
        with self._lock, ExitStack() as hooks:
            for (point, layer), tap in step.taps.items():
                if point in _HOOKED:
                    hooks.enter_context(self._hook(point, layer, tap))
            output = self.decoder(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=torch.arange(step.start, step.end, device=device)[None],
                use_cache=False,
                step=step,
            )
        cache.length = step.end
        hidden: Tensor = output.last_hidden_state[0]
        return hidden

    @torch.inference_mode()
    def logits(self, hidden: Tensor) -> Tensor:
        """[tokens, width] -> [tokens, vocabulary], in float32."""
        logits: Tensor = self.head(hidden).float()
        cap = getattr(self.config, "final_logit_softcapping", None)
        return logits if cap is None else cap * torch.tanh(logits / cap)

    def rotary_frequencies(self) -> Tensor:
        """Radians per position: [layers, head_dim / 2]."""
        rotary = self.decoder.rotary_emb
        if hasattr(rotary, "inv_freq"):
            return torch.stack([rotary.inv_freq] * self.layers)
        return torch.stack(
            [getattr(rotary, f"{kind}_inv_freq") for kind in self.config.layer_types]
        )

    def _hook(self, point: Point, layer: int, tap: Tap) -> RemovableHandle:
        def apply(batch: Tensor) -> Tensor:
            changed = tap(batch[0])
            return batch if changed is None else changed[None]

        name, sees_input = _HOOKED[point]
        blocks = self.decoder.layers
        module: nn.Module = (
            self.decoder.norm if layer == self.layers else blocks[layer].get_submodule(name)
        )
        if sees_input:
            return module.register_forward_pre_hook(lambda _, x: (apply(x[0]), *x[1:]))
        return module.register_forward_hook(lambda _, __, output: apply(output))
