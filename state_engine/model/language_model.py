"""A language model that runs new tokens over a cache, with trace points."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from state_engine.architectures import architecture_of
from state_engine.cancellation import check_not_cancelled
from state_engine.checkpoint import Checkpoint
from state_engine.device_memory import within_memory
from state_engine.hardware import Hardware
from state_engine.model.attention import IMPLEMENTATION, Pass, Point, Step, Steps, Tap, Taps, tapped
from state_engine.model.geometry import check_fits, kv_shape, rotary_frequencies
from state_engine.model.kv_cache import KVCache
from state_engine.model.loading import load_decoder

_MOST_TOKENS_IN_A_PASS = 2048  # its masks and scores take memory as tokens × context
# The module of a block that a trace point sits on, and whether it sees that module's input.
_HOOKED: dict[Point, tuple[str, bool]] = {
    "heads": ("self_attn.o_proj", True),
    "attention": ("self_attn.o_proj", False),
    "neurons": ("mlp.down_proj", True),
    "mlp": ("mlp.down_proj", False),
}


class LanguageModel:
    @within_memory
    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        self.hardware = hardware
        self.decoder, self.head = load_decoder(checkpoint, hardware)
        self.config = self.decoder.config
        self.config._attn_implementation = IMPLEMENTATION
        self.architecture = architecture_of(self.config)
        self.layers: int = self.config.num_hidden_layers
        self.frequencies = rotary_frequencies(self.config).to(hardware.device)
        self._rotary = list(map(self.architecture.rotary_arguments, range(self.layers)))
        # Hooks and fused projections belong to one forward pass at a time.
        self._lock = threading.RLock()

    @within_memory
    def new_cache(self, capacity: int = 0) -> KVCache:
        shape = kv_shape(self.config, capacity)
        return KVCache.empty(shape, self.hardware.dtype, self.hardware.device)

    @within_memory
    def forward(self, tokens: Sequence[int], cache: KVCache, taps: Taps | None = None) -> Tensor:
        """Appends the tokens to the cache. Gives their last residual: [tokens, width]."""
        check_fits(self.config, cache.length + len(tokens))
        size = len(tokens) if taps else _MOST_TOKENS_IN_A_PASS  # a tap sees all the tokens at once
        pieces = self.embed(tokens).split(size)
        return torch.cat(
            [self.run_blocks(each, range(self.layers), cache, taps) for each in pieces]
        )

    def embed(self, tokens: Sequence[int]) -> Tensor:
        ids = torch.tensor(tokens, device=self.hardware.device)
        embedded: Tensor = self.decoder.embed_tokens(ids)
        return embedded * self.architecture.embedding_scale

    @torch.inference_mode()
    def run_blocks(
        self, residual: Tensor, layers: range, cache: KVCache, taps: Taps | None = None
    ) -> Tensor:
        """Takes the residual of new tokens, [tokens, width], through some of the blocks."""
        check_not_cancelled()
        taps = taps or {}
        step = self._step(cache, len(residual), taps)
        blocks = self.blocks(step, residual)
        with self._lock, ExitStack() as hooks:
            for (point, layer), tap in taps.items():
                if point in _HOOKED:
                    hooks.enter_context(self._hook(point, layer, tap))
            for layer in layers:
                residual = tapped(taps.get(("residual", layer)), residual)
                residual = blocks(layer, residual[None])[0]
            if layers.stop == self.layers:
                residual = tapped(taps.get(("residual", self.layers)), residual)
        cache.length = step.end
        return residual

    @torch.inference_mode()
    def forward_together(self, runs: Sequence[tuple[Sequence[int], KVCache]]) -> Sequence[Tensor]:
        """What `forward` gives for each run, in one pass."""
        steps = [self._step(cache, len(tokens), {}) for tokens, cache in runs]
        together = Steps(steps)
        residual = self.embed([token for tokens, _ in runs for token in tokens])[None]
        blocks = self.blocks(together, residual)
        for layer in range(self.layers):
            residual = blocks(layer, residual)
        for step in steps:
            step.cache.length = step.end
        parts: Sequence[Tensor] = residual[0].split(together.lengths)
        return parts

    def blocks(self, step: Pass, like: Tensor) -> Callable[[int, Tensor], Tensor]:
        """Gives what takes a residual, [batch, tokens, width], through one layer of that pass."""
        rotary, positions = self.decoder.rotary_emb, step.positions[None]
        rotations = {kind: rotary(like, positions, *kind) for kind in set(self._rotary)}

        def run(layer: int, residual: Tensor) -> Tensor:
            block, rotation = self.decoder.layers[layer], rotations[self._rotary[layer]]
            with self._lock, torch.inference_mode():
                after: Tensor = block(residual, position_embeddings=rotation, step=step)
            return after

        return run

    @torch.inference_mode()
    def logits(self, residual: Tensor) -> Tensor:
        """[..., width] -> [..., vocabulary], in float32."""
        return self.unembed(self.decoder.norm(residual))

    def unembed(self, normalised: Tensor) -> Tensor:
        logits: Tensor = self.head(normalised)
        return logits.float() * self.architecture.logit_scale

    def _step(self, cache: KVCache, tokens: int, taps: Taps) -> Step:
        check_fits(self.config, cache.length + tokens)
        cache.reserve(cache.length + tokens)
        return Step(cache, tokens, taps)

    def _hook(self, point: Point, layer: int, tap: Tap) -> RemovableHandle:
        name, sees_input = _HOOKED[point]
        module: nn.Module = self.decoder.layers[layer].get_submodule(name)
        if sees_input:
            return module.register_forward_pre_hook(lambda _, x: tapped(tap, x[0][0])[None])
        return module.register_forward_hook(lambda _, __, output: tapped(tap, output[0])[None])
