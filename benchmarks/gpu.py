"""A randomly initialised model of Gemma 3 4B's shape on a GPU. Needs torch and transformers alone.

Its answers mean nothing, so the first check is against transformers' own logits.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from itertools import chain
from statistics import median

import torch
from transformers import AutoModelForCausalLM, Gemma3TextConfig

from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware
from state_engine.model.decoding import decode_greedily
from state_engine.state.capture import batches_of_equal_length, finished
from state_engine.state.window_state import WindowState
from tests.models import save_tokenizer

_WINDOW, _QUESTION, _DECODED = 128, 24, 64  # tokens
_SHAPE = {
    "vocab_size": 262_208,
    "hidden_size": 2560,
    "intermediate_size": 10_240,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "sliding_window": 1024,
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
    },
}


def tokens(count: int) -> list[int]:
    return random.choices(range(4, _SHAPE["vocab_size"]), k=count)


def seconds(call: Callable[[], object], times: int = 5) -> float:
    """The median, after a run that warms up."""
    results = []
    for _ in range(times + 1):
        started = time.perf_counter()
        call()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        results.append(time.perf_counter() - started)
    return median(results[1:])


def check_logits(engine: Engine, prefix: WindowState, reference) -> None:
    """Over a window that is longer than the sliding one. Another window shows what a fault does."""
    windows, question = [tokens(1100), tokens(1100)], tokens(_QUESTION)
    ids = torch.tensor([engine.prompt.prefix + windows[1] + question], device=reference.device)
    with torch.inference_mode():
        theirs = reference(ids, logits_to_keep=_QUESTION).logits[0].float()

    def distances(codec: str) -> list[float]:
        """Both windows are captured in one batch, and read in one."""
        engine.codec = codec
        blobs = [state.to_bytes() for state in finished(engine.capturing(prefix, windows))]
        caches = [engine.resume(prefix, [WindowState.from_bytes(b)], _QUESTION) for b in blobs]
        read = engine.model.forward_together([(question, cache) for cache in caches])
        return [float((engine.model.logits(each) - theirs).norm() / theirs.norm()) for each in read]

    (other, exact), (_, int4) = distances("exact"), distances("int4")
    print(f"Distance from transformers' logits: {exact:.1%} exact, {int4:.1%} at 4 bits, ", end="")
    print(f"{other:.1%} from another window")
    assert exact < other / 5


def time_building(engine: Engine, prefix: WindowState, total: int) -> None:
    """Only windows of one length share a batch, so the lengths vary as a document's do."""
    lengths = random.choices(range(_WINDOW - 28, _WINDOW + 29), k=total // _WINDOW)
    groups = batches_of_equal_length(lengths, engine.hardware.batch_tokens)
    batches = [[tokens(lengths[index]) for index in group] for group in groups]
    for label, keep in (("on the device", bool), ("as bytes for a store", WindowState.to_bytes)):

        def build(keep: Callable = keep) -> None:
            for batch in batches:
                for state in finished(engine.capturing(prefix, batch)):
                    keep(state)

        print(f"The state of {sum(lengths):,} tokens, {label}: {seconds(build, 1):.1f} s")


def time_reading(engine: Engine, prefix: WindowState, most_windows: int) -> None:
    def decode(states: list[WindowState], prompt: list[int], count: int) -> None:
        cache = engine.resume(prefix, states, len(prompt) + count)
        list(decode_greedily(engine.model, cache, prompt, count, ()))

    print("\n| Windows | First token from bytes in memory, ms | By prefill |\n|---|---|---|")
    question = tokens(_QUESTION)
    for count in (2**power for power in range(most_windows.bit_length())):
        windows = [tokens(_WINDOW) for _ in range(count)]
        blobs = [state.to_bytes() for state in finished(engine.capturing(prefix, windows))]
        loading = seconds(lambda b=blobs: decode(list(map(WindowState.from_bytes, b)), question, 1))
        prefill = seconds(lambda w=windows: decode([], [*chain(*w), *question], 1))
        print(f"| {count} | {1000 * loading:.1f} | {1000 * prefill:.1f} |")
    first, whole = (seconds(lambda n=n: decode([], question, n), 3) for n in (1, 1 + _DECODED))
    print(f"\nDecoding without drafts: {_DECODED / (whole - first):.0f} tokens/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=34)
    parser.add_argument("--tokens", type=int, default=370_000)
    parser.add_argument("--windows", type=int, default=64, help="the most that are read at once")
    arguments = parser.parse_args()
    hardware = Hardware.choose(arguments.device, "bfloat16")
    with tempfile.TemporaryDirectory() as folder:
        config = Gemma3TextConfig(**_SHAPE, num_hidden_layers=arguments.layers)
        with hardware.device:
            reference = AutoModelForCausalLM.from_config(config, dtype=hardware.dtype).eval()
        reference.save_pretrained(folder)
        save_tokenizer(folder)
        engine = Engine(Checkpoint(folder), hardware, "exact")
        prefix = engine.capture_prefix()
        check_logits(engine, prefix, reference)
        time_building(engine, prefix, arguments.tokens)
        time_reading(engine, prefix, arguments.windows)


if __name__ == "__main__":
    main()
