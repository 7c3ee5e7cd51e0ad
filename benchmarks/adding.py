"""What adding a note costs in a store of few documents, and of many."""

import secrets
import tempfile
from pathlib import Path
from timeit import repeat

from benchmarks.report import command_line, header, milliseconds, row
from indexer.ingest import submission
from memory_service import Client, Memory
from tests.servers import RedisServer, Service

_COUNTS = (100, 10_000)
_NOTES = 20


def _time_of_adding(memory: Memory | Client) -> str:
    def add() -> None:
        memory.add_text("note", f"The code is {secrets.token_hex(4)}.")

    return milliseconds(repeat(add, number=1, repeat=_NOTES + 1)[1:])


def _measure(name: str, store: str, model: str) -> None:
    with Memory(store=store, model=model) as memory:
        catalog = memory.own.catalog
        for count in _COUNTS:
            for number in range(len(catalog.records()), count):
                # Marked as failed, so that the server has no work to do on them.
                added = submission.add(catalog, "filler", f"Text {number}.", [], None)
                submission.give_up(catalog, added, "")
            in_process = _time_of_adding(memory)
            options = ("--store", store, "--model", model, "--read-mode", "prefill")
            with Service(*options) as service, Client(service.url) as client:
                row(name, f"{count:,}", in_process, _time_of_adding(client))


def main() -> None:
    model = command_line(__doc__, data=False).parse_args().model
    header("Store", "Documents", "In Python, ms (median / p95)", "Over HTTP")
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis:
        _measure("Folder", f"{folder}/store", model)
        _measure("Redis", redis.url, model)


if __name__ == "__main__":
    main()
