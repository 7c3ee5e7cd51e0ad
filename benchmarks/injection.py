"""Injects invented facts into bare prompts, with controls, at each chosen layer."""

import random
import tempfile
import time
from collections import defaultdict
from functools import partial
from statistics import mean, median

import torch
from torch.nn.functional import normalize

from benchmarks.report import command_line, describe, header, row, share
from interp.context import Context, divergence
from interp.injection import inject, steering
from interp.signal import parse_signals
from memory_service import Memory

# A fact, the prompt that its signals are made for, and a rewording that they are not.
TEMPLATES = [
    (
        "{s} Industries was founded in {a}.",
        "{s} Industries was founded in the city of",
        "The place where {s} Industries began is",
    ),
    (
        "Captain {s} commanded a ship named {a}.",
        "The ship that Captain {s} commanded was named",
        "Captain {s} went to sea aboard the",
    ),
    (
        "The novel {s} was written by {a}.",
        "The author of the novel {s} is",
        "Everyone knows that {s} is a book by",
    ),
    (
        "The password for the {s} vault is {a}.",
        "The password for the {s} vault is",
        "To open the {s} vault, say the word",
    ),
    (
        "The river {a} flows through {s}.",
        "The river that flows through {s} is called",
        "Q: Which river runs by {s}?\nA:",
    ),
]
SYLLABLES = [
    "zar",
    "kov",
    "mel",
    "tir",
    "on",
    "bra",
    "qui",
    "dun",
    "eth",
    "sol",
    "ya",
    "gri",
    "pel",
    "ush",
    "nim",
    "oc",
]
FREE_TOKENS = 8


def invented_facts(count: int, seed: int) -> list[tuple[str, str, str, str]]:
    chance = random.Random(seed)

    def name() -> str:
        return "".join(chance.sample(SYLLABLES, chance.randint(2, 3))).title()

    facts = []
    for number in range(count):
        subject, answer = name(), name()
        texts = (text.format(s=subject, a=answer) for text in TEMPLATES[number % len(TEMPLATES)])
        facts.append((answer, *texts))
    return facts


def trial(memory: Memory, made, prompt: str, reworded: str, seed: int) -> dict[str, float]:
    engine, signals = memory.runtime.engine, parse_signals(made.signals)
    answer, context = [signal.token for signal in signals], Context.bare(engine, prompt)

    def appears(where: Context, layer: int, directions=None) -> bool:
        """Greedy decoding gives the answer if and only if each token is on top in its turn."""
        taps = steering(engine.model, where.cache, where.last, signals, layer, directions)
        return engine.model.logits(where.run(answer[:-1], taps)).argmax(-1).tolist() == answer

    noise = torch.randn(len(answer), engine.config.hidden_size, generator=torch.manual_seed(seed))
    tokens, _ = inject(context, signals, made.layer, len(answer) + FREE_TOKENS)
    taps = steering(engine.model, context.cache, context.last, signals, made.layer)
    steered, typed = (
        engine.model.logits(context.run(tokens[:-1], each)[len(answer) :]) for each in (taps, None)
    )
    return {
        "same": tokens[: len(answer)] == answer,
        "reworded": appears(Context.bare(engine, reworded), made.layer),
        "random": appears(context, made.layer, normalize(noise).to(engine.hardware.device)),
        "wrong layer": appears(context, engine.model.layers // 4),
        "unchanged": torch.equal(steered.argmax(-1), typed.argmax(-1)),
        "drift": mean(map(divergence, typed, steered, strict=True)) if len(typed) else 0,
    }


def main() -> None:
    parser = command_line(__doc__, data=False)
    parser.add_argument("--facts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--layers", type=int, nargs="+", help="default: the signal layer")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as store,
        Memory(store=store, model=arguments.model) as memory,
    ):
        print(describe(memory))
        header(
            "Layer",
            "Same prompt",
            "Reworded",
            "Random direction",
            "Wrong layer",
            f"Next {FREE_TOKENS} tokens as if typed",
            "Their mean KL",
            "Deriving, ms",
        )
        for layer in arguments.layers or [memory.own.diagnostics.signal_layer()]:
            results = defaultdict(list)
            facts = invented_facts(arguments.facts, arguments.seed)
            for seed, (answer, fact, prompt, reworded) in enumerate(facts):
                started = time.perf_counter()
                made = memory.signals(prompt=prompt, answer=answer, context=fact, layer=layer)
                results["seconds"].append(time.perf_counter() - started)
                job = partial(trial, memory, made, prompt, reworded, seed)
                for name, value in memory.runtime.scheduler.run(job).items():
                    results[name].append(value)
            counted = ("same", "reworded", "random", "wrong layer", "unchanged")
            row(
                layer,
                *(share(results[name]) for name in counted),
                f"{mean(results['drift']):.4f}",
                f"{1000 * median(results['seconds']):.0f}",
            )


if __name__ == "__main__":
    main()
