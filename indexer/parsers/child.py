"""The program that `isolation` runs: a file's bytes come in, and one JSON object goes out.

A line break before that object says that another page has been read.
"""

import json
import os
import sys
import threading
from contextlib import suppress

from indexer.parsers.extracted import Unreadable
from indexer.parsers.file import File
from indexer.parsers.formats import parse


def _reply(file: File) -> dict[str, object]:
    try:
        return parse(file)._asdict()
    except Unreadable as error:
        return {"refusal": str(error)}
    except ImportError as error:
        return {"fault": str(error)}


def _end_with_parent() -> None:
    """The input closes when the parent dies, and then nobody would enforce the limits."""
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    size, suffix = json.loads(sys.argv[1])
    data = sys.stdin.buffer.read(size)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as parent:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a parser's prints must not join the reply
        os.dup2(1, 2)  # and its warnings may quote the file
        file = File(data, suffix, lambda: os.write(parent.fileno(), b"\n"))
        parent.write(json.dumps(_reply(file), ensure_ascii=False).encode())


if __name__ == "__main__":
    main()
