"""Building state, beside vLLM's prefill and the processor's best matrix product."""

import random
import tempfile
import time
from statistics import median

import torch

from benchmarks.report import header, row
from benchmarks.speed import servers
from memory_service import Memory
from state_engine.int8.linear import pack_integers
from state_engine.model.geometry import skeleton

_ROUNDS, _BATCHES_A_ROUND = 7, 6
_PROMPTS, _PROMPT_TOKENS = 4, 512


def _ceiling() -> float:
    """Operations a second, in the best of 40 int8 products that stay in the cache."""
    rows, width = 1024, 2048
    weights = pack_integers(torch.randint(-127, 127, (width, width), dtype=torch.int8))
    x, best = torch.randint(0, 255, (rows, width), dtype=torch.uint8), 1.0
    plain = torch.ones(width), torch.zeros(width, dtype=torch.int64), None, 1.0, 0
    for _ in range(40):
        started = time.perf_counter()
        torch.ops.onednn.qlinear_pointwise(
            x, 1.0, 0, weights, *plain, torch.bfloat16, "none", [], ""
        )
        best = min(best, time.perf_counter() - started)
    return 2 * rows * width**2 / best


def _operations_per_token(config) -> int:
    """Of the blocks' weights that building runs: in the last block, only up to attention."""
    *blocks, last = skeleton(config).layers
    used = [*blocks, last.self_attn.q_proj, last.self_attn.k_proj, last.self_attn.v_proj]
    return 2 * sum(each.numel() for module in used for each in module.parameters())


def run(arguments) -> None:
    with (
        tempfile.TemporaryDirectory() as store,
        Memory(store=store, model=arguments.model) as memory,
        servers.vllm(arguments.model) as vllm,
    ):
        servers.pause(vllm)
        chance = random.Random(0)
        engine, document = memory.runtime.engine, memory.add(arguments.data / "apollo13.txt")
        (index,) = memory.own.index_loader.load([memory.own.catalog.record(document.id)])
        memory.own.backend.prepare()
        batches, prefix_bytes = (
            memory.own.backend.batches(index.passages()),
            memory.runtime.state_store.usage().used,
        )
        chance.shuffle(batches)
        tokens = iter(engine.tokenizer.encode(index.text))
        ours, theirs, ceilings, built = [], [], [], 0
        for _ in range(_ROUNDS):
            sample = [batches.pop() for _ in range(_BATCHES_A_ROUND)]
            count = sum(len(engine.prompt.window(text)) for batch in sample for text in batch)
            started = time.perf_counter()
            assert all(all(memory.own.backend.build(batch)) for batch in sample)
            ours.append(count / (time.perf_counter() - started))
            built += count
            ceilings.append(memory.runtime.scheduler.run(_ceiling))
            prompts = [[next(tokens) for _ in range(_PROMPT_TOKENS)] for _ in range(_PROMPTS)]
            with servers.awake(vllm):
                theirs.append(_PROMPTS * _PROMPT_TOKENS / vllm.complete(prompts, 1).seconds)
        size = (memory.runtime.state_store.usage().used - prefix_bytes) / built

    rate, ceiling = median(ours), median(ceilings)
    exact = 2 * 2 * engine.config.num_hidden_layers * engine.config.num_key_value_heads
    exact *= engine.config.head_dim
    header("Measure", "Value")
    row("Building and storing state, tokens/s", f"{rate:.0f} ({min(ours):.0f}–{max(ours):.0f})")
    row(
        "vLLM's prefill in bf16, tokens/s",
        f"{median(theirs):.0f} ({min(theirs):.0f}–{max(theirs):.0f})",
    )
    row("Their ratio", f"{rate / median(theirs):.2f}×")
    row("The int8 ceiling, GOP/s", f"{ceiling / 1e9:,.0f}")
    row("Our share of it", f"{rate * _operations_per_token(engine.config) / ceiling:.0%}")
    row(
        "Stored state a token, KiB; against bf16", f"{size / 1024:.1f}; {exact / size:.2f}× smaller"
    )
