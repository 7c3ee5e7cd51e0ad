"""Run by vLLM's Python, on a model's folder and a store's: moves state through a GPU's layout.

The attention layers are stand-ins, whose kernel has smaller blocks than the scheduler.
"""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import torch

from indexer.storage.stores import open_states
from memory_service.vllm.paged import PagedCache
from memory_service.vllm.protocol import Save, Stored, Transfer
from memory_service.vllm.transfers import Move, Transfers
from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware
from state_engine.model.geometry import kv_shape
from state_engine.model.kv_cache import KVCache
from state_engine.state.window_state import WindowState

BLOCK, KERNEL_BLOCK, BLOCKS = 32, 16, [9, 3, 7, 5, 1, 8, 2, 6, 4, 11, 10]
engine = Engine(Checkpoint(sys.argv[1]), Hardware.choose("cpu", "float32"), "exact")
LAYERS, HEADS, _, WIDTH = kv_shape(engine.config, 0)


def by_slot(memory):
    """FlashAttention's [blocks, heads, tokens, 2 × head_dim], which lies in memory by token."""
    return memory.transpose(1, 2).view(-1, HEADS, 2 * WIDTH)


def write(_, keys, values, memory, slots):
    by_slot(memory)[slots] = torch.cat((keys, values), -1)


def paged(span):
    slots = [BLOCKS[position // BLOCK] * BLOCK + position % BLOCK for position in span]
    both = torch.stack([by_slot(layer.kv_cache)[slots] for layer in layers.values()])
    return both.transpose(1, 2).split(WIDTH, -1)


layers = {
    f"model.layers.{index}.self_attn.attn": SimpleNamespace(
        kv_cache=torch.zeros(24, KERNEL_BLOCK, HEADS, 2 * WIDTH).transpose(1, 2),
        impl=SimpleNamespace(do_kv_cache_update=write),
        num_kv_heads=HEADS,
        head_size=WIDTH,
    )
    for index in range(LAYERS)
}
config = MagicMock()
config.compilation_config.static_forward_context = layers
group = SimpleNamespace(layer_names=list(layers), kv_cache_spec=SimpleNamespace(block_size=BLOCK))
cache = PagedCache(config, SimpleNamespace(kv_cache_groups=[group]))
store = open_states(sys.argv[2], budget=1 << 30)
transfers = Transfers(store, cache, engine.config, engine.checkpoint.fingerprint)

prefix = engine.capture_prefix()
windows = [engine.capture(prefix, range(first, first + 70)) for first in (10, 90, 200)]
expected = engine.resume(prefix, windows, 0)
stored = [Stored(key=f"a-{n}", tokens=state.tokens) for n, state in enumerate([prefix, *windows])]
for each, state in zip(stored, [prefix, *windows], strict=True):
    store.put(each.key, state.to_bytes(), used=True)
transfer = Transfer(
    fingerprint=engine.checkpoint.fingerprint, load=stored, captured_at=prefix.tokens
)
empty = patch.object(KVCache, "empty", side_effect=KVCache.empty).start()

# vLLM's prefix cache has served the first blocks, which end inside a window.
span = range(3 * BLOCK, expected.length)
transfers.start_load(Move("asking", transfer, span, [BLOCKS]))
assert transfers.finish_loads(60) == ({"asking"}, set())
for got, wanted in zip(paged(span), (expected.keys, expected.values), strict=True):
    torch.testing.assert_close(got, wanted[:, :, span.start : span.stop])
assert not paged(range(span.start))[0].any()

# The last window is saved over two steps. After a preemption, the second comes again.
save = Save(key="b-1", tokens=70, codec="exact", budget=1 << 30, used=True)
saving, end = transfer.model_copy(update={"load": stored[:-1], "save": save}), expected.length
for part in (range(end - 70, end - 20), range(end - 20, end), range(end - 20, end)):
    transfers.save([Move("building", saving, part, [BLOCKS])])
saved = WindowState.from_bytes(store.get("b-1"))
torch.testing.assert_close(saved.keys.data, expected.keys[:, :, end - 70 : end])
torch.testing.assert_close(saved.values.data, expected.values[:, :, end - 70 : end])

# Beside vLLM's cache there was one state at a time, and nothing stays.
assert max(call.args[0][2] for call in empty.call_args_list) == max(70, prefix.tokens)
assert not transfers._saving
