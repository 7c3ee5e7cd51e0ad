"""Captures windows' state, and resumes from it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from state_engine.checkpoint import Checkpoint
from state_engine.device_memory import within_memory
from state_engine.hardware import Hardware
from state_engine.model.geometry import kv_shape
from state_engine.model.kv_cache import KVCache
from state_engine.model.language_model import LanguageModel
from state_engine.model.loading import check_supported
from state_engine.prompt import Prompt, Wording
from state_engine.state.capture import Capturing, capturing, finished
from state_engine.state.join import append_state
from state_engine.state.window_state import FORMAT_VERSION, WindowState, state_bytes
from state_engine.tokenizer import TextTokenizer

_ANSWER_TOKENS = 4 * 2048  # allows for four caches


class Engine:
    """Loads the weights on first use: cutting text and naming state need only the tokenizer."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        hardware: Hardware,
        codec: str,
        wording: Wording | None = None,
    ) -> None:
        check_supported(checkpoint)
        self.checkpoint, self.hardware, self.codec = checkpoint, hardware, codec
        self.name = f"in-process {hardware.precision}"
        self.tokenizer = TextTokenizer(checkpoint)
        self.prompt = Prompt(self.tokenizer, wording or Wording())
        self.config: Any = checkpoint.config.get_text_config()
        self.boundary_layer: int = self.config.num_hidden_layers * 7 // 8

    @cached_property
    def model(self) -> LanguageModel:
        return LanguageModel(self.checkpoint, self.hardware)

    @cached_property
    def state_kind(self) -> str:
        """Names all that a window's state depends on, apart from the window's text."""
        recipe = (
            FORMAT_VERSION,
            self.checkpoint.fingerprint,
            self.hardware.precision == "float32",  # the faster arithmetics share their state
            self.codec,
            self.prompt.prefix,
            self.prompt.window(""),
        )
        return hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]

    def state_bytes(self, tokens: int) -> int:
        return state_bytes(kv_shape(self.config, tokens), self.hardware.dtype, self.codec)

    def batch_tokens(self) -> int:
        """Of the windows to capture at once: as many as a quarter of the free memory holds."""
        config, context = self.config, len(self.prompt.prefix) + 512
        # In float32 at the most: the MLP's activations, and attention's scores and weights.
        working = 4 * (3 * config.intermediate_size + 2 * config.num_attention_heads * context)
        each = working + 2 * self._cache_bytes(1)  # the layers' states, then the windows'
        return min(self.hardware.batch_tokens, self.hardware.free_bytes() // 4 // int(each))

    def answers_that_fit(self) -> int:
        """Their caches get half of the free memory."""
        return self.hardware.free_bytes() // 2 // self._cache_bytes(_ANSWER_TOKENS)

    def _cache_bytes(self, tokens: int) -> int:
        return state_bytes(kv_shape(self.config, tokens), self.hardware.dtype, "exact")

    @within_memory
    def capture_prefix(self, tokens: Sequence[int] = ()) -> WindowState:
        """Always exact: every head leans on the first token."""
        cache = self.model.new_cache()
        self.model.forward(tokens or self.prompt.prefix, cache)
        keys, values = cache.keys[:, :, : cache.length], cache.values[:, :, : cache.length]
        return WindowState.encode(keys, values, None, "exact")

    @within_memory
    def capture(self, prefix: WindowState, tokens: Sequence[int]) -> WindowState:
        return finished(self.capturing(prefix, [tokens]))[0]

    def capturing(self, prefix: WindowState, windows: Sequence[Sequence[int]]) -> Capturing:
        return capturing(self.model, prefix, windows, self.codec, self.boundary_layer)

    @within_memory
    def resume(self, prefix: WindowState, windows: Sequence[WindowState], room: int) -> KVCache:
        """Any prefix and the windows in order, with space for `room` more tokens."""
        cache = self.model.new_cache(sum(state.tokens for state in (prefix, *windows)) + room)
        frequencies = self.model.frequencies
        append_state(cache, prefix, 0, frequencies)
        for state in windows:
            append_state(cache, state, len(self.prompt.prefix), frequencies)
        return cache
