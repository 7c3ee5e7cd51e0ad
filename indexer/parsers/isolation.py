"""Parses a file in a process of its own, which is ended if it takes too much time or memory.

Not with multiprocessing: that forks a process with threads, or runs the caller's script again.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from indexer.errors import ParserUnavailable
from indexer.parsers import limits
from indexer.parsers.extracted import Extracted, Unreadable
from indexer.parsers.file import File
from state_engine.cancellation import check_not_cancelled

_SECONDS_BETWEEN_CHECKS = 0.02
_TOO_COSTLY = "takes more than {} to read. Split it into smaller files, or export it again."


def parse_in_child(file: File) -> Extracted:
    with _start(file) as child, ThreadPoolExecutor(1) as thread:
        try:
            times = [time.monotonic()]  # of the start, and of each page
            reply = thread.submit(_exchange, child, file.data, times)
            while not wait([reply], _SECONDS_BETWEEN_CHECKS).done:
                _check_cost(child.pid, times)
                check_not_cancelled()
        finally:
            child.kill()
    try:
        fields = json.loads(reply.result())
    except ValueError:
        raise Unreadable("crashed the program that reads it. Export it again.") from None
    if "fault" in fields:
        raise ParserUnavailable(
            f"Cannot read files: {fields['fault']}. Install memory-service again."
        )
    if "refusal" in fields:
        raise Unreadable(fields["refusal"])
    return Extracted(**fields)


def _start(file: File) -> subprocess.Popen[bytes]:
    arguments = json.dumps([len(file.data), file.suffix[:100]])
    try:
        return subprocess.Popen(
            # It imports what this process would, and nothing from the folder that it is run in.
            [sys.executable, "-P", "-m", "indexer.parsers.child", arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for this process to answer
        )
    except OSError as error:
        raise ParserUnavailable(
            f"Cannot start a process to read files: {error.strerror}."
        ) from error


def _exchange(child: subprocess.Popen[bytes], data: bytes, times: list[float]) -> bytes:
    """Not `communicate`, which closes the input and retakes the GIL every few kilobytes."""
    assert child.stdin is not None
    assert child.stdout is not None
    unsent = memoryview(data)
    with suppress(BrokenPipeError):
        while unsent:
            unsent = unsent[child.stdin.write(unsent) :]
    while (first := child.stdout.read(1)) == b"\n":
        times.append(time.monotonic())
    return first + child.stdout.read()


def _check_cost(process: int, times: list[float]) -> None:
    """Memory is watched from here, since macOS enforces no resource limit on it."""
    for since, most in ((times[-1], limits.MAX_SECONDS), (times[0], limits.MAX_SECONDS_IN_ALL)):
        if time.monotonic() - since > most:
            raise Unreadable(_TOO_COSTLY.format(f"{most:,} seconds"))
    with suppress(psutil.NoSuchProcess):
        if psutil.Process(process).memory_info().rss > limits.MAX_MEMORY_BYTES:
            megabytes = limits.MAX_MEMORY_BYTES // 1_000_000
            raise Unreadable(_TOO_COSTLY.format(f"{megabytes:,} MB of memory"))
