"""What the benchmarks share: their command line, and how they print."""

import argparse
import math
import platform
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil
import torch

from memory_service import Memory, Settings


def command_line(description: str | None, *, data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the folder of documents and questions")
    parser.add_argument("--model", default=Settings.model)
    return parser


def describe(memory: Memory) -> str:
    engine = memory.runtime.engine
    processor = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return (
        f"{engine.checkpoint.name}, {engine.hardware.precision} on {engine.hardware.device} "
        f"({processor}, {torch.get_num_threads()} threads), {engine.codec} state"
    )


class PeakMemory:
    """How far resident memory rises above where it started, sampled every millisecond."""

    def __enter__(self) -> PeakMemory:
        self.added, self._done = 0, threading.Event()
        process = psutil.Process()
        before = process.memory_info().rss

        def sample() -> None:
            while not self._done.wait(0.001):
                self.added = max(self.added, process.memory_info().rss - before)

        threading.Thread(target=sample, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()


def share(outcomes: Sequence[bool]) -> str:
    """The count, and the 95% Wilson interval of its share."""
    right, total, z = sum(outcomes), len(outcomes), 1.96
    centre = (right + z**2 / 2) / (total + z**2)
    margin = z / (total + z**2) * math.sqrt(right * (total - right) / total + z**2 / 4)
    return f"{right}/{total} ({abs(centre - margin):.0%}–{centre + margin:.0%})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def milliseconds(seconds: Iterable[float]) -> str:
    """The median and the 95th percentile."""
    median, slow = torch.tensor(list(seconds)).mul(1000).quantile(torch.tensor([0.5, 0.95]))
    return f"{median:,.0f} / {slow:,.0f}"
