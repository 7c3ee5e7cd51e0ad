"""How long a note waits to be indexed, alone and beside a large document."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.report import command_line, header, row
from memory_service import Memory
from memory_service.jobs.background import Background
from memory_service.jobs.worker import work
from tests.memory_service.conftest import chapters
from tests.servers import RedisServer, wait_until

_NOTES, _MOST_SECONDS = 3, 3600


def _measure(where: str, memory: Memory, text: str, wake: Callable[[str], object]) -> None:
    record = memory.own.catalog.record

    def submit(text: str) -> tuple[float, str]:
        started, document = time.perf_counter(), memory.submit("note", f"{where}: {text}").id
        wake(f"{memory.tenant()}:{document}")
        return started, document

    def seconds(started: float, document: str) -> float:
        wait_until(lambda: record(document).status == "ready", _MOST_SECONDS)
        return time.perf_counter() - started

    alone = median(seconds(*submit(f"Note {n}.")) for n in range(_NOTES))
    started, large = submit(text)
    wait_until(lambda: record(large).progress, _MOST_SECONDS)
    beside = max(seconds(*submit(f"Beside {n}.")) for n in range(_NOTES))
    row(where, *(f"{each:.2f}" for each in (alone, beside, seconds(started, large))))


def main() -> None:
    parser = command_line(__doc__, data=False)
    parser.add_argument("--chapters", type=int, default=40)
    arguments = parser.parse_args()
    text = chapters(arguments.chapters)
    print(f"The large document has {len(text):,} characters. Times are in seconds.")
    header("Jobs run in", "A note, alone", "The slowest note, beside it", "The large document")
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder, "--appendonly", "yes") as redis,
        Memory(store=redis.url, model=arguments.model) as memory,
        ThreadPoolExecutor() as caller,
    ):
        memory.own.pipeline.read_mode = "prefill"  # no state is built, and no weights are loaded
        background = Background(memory.runtime.new_jobs())
        background.start()
        _measure("a server", memory, text, background.wake)
        background.stop()
        measured = caller.submit(_measure, "a worker", memory, text, bool)
        measured.add_done_callback(lambda _: os.kill(os.getpid(), signal.SIGTERM))
        work(memory.runtime.new_jobs(), redis.url)
        measured.result()


if __name__ == "__main__":
    main()
