"""What an append costs: as a conversation grows, among many others, and beside Mem0's `add`."""

import json
import secrets
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median

from benchmarks.report import command_line, describe, header, milliseconds, row
from indexer.storage.catalog import Catalog
from indexer.storage.stores.base import LABEL, RECORD, TAG
from memory_service import Memory, Message, Settings
from state_engine.checkpoint import Checkpoint
from state_engine.hardware import Hardware
from tests.servers import ROOT, RedisServer, Vllm

_VLLM_VARIABLES = Vllm.variables(cache_gigabytes=2)  # now, before the product sets its own
_PAGE_TOKENS = 500
_MEM0_TOKENS = 10_240  # its instructions alone take 7,700 to 8,500
_ABOUT_APOLLO = "When was the fuel cell purged?"
_FACTS = {
    "I drive a green Skoda.": "What car does Ana drive?",
    "My sister Ines lives in Porto.": "Where does Ana's sister live?",
    "I am allergic to walnuts.": "What is Ana allergic to?",
    "I teach chemistry at a secondary school.": "What does Ana teach?",
    "My cat is called Miso.": "What is Ana's cat called?",
}


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _ratio(these: list[float], those: list[float]) -> str:
    return f"{median(these) / median(those):,.2f}×"


def _compare(store: str, call: str, small: list[float], large: list[float]) -> None:
    """The first round only warms things up."""
    small, large = small[1:], large[1:]
    row(store, call, milliseconds(small), milliseconds(large), _ratio(large, small))


@contextmanager
def _empty_stores(count: int) -> Iterator[dict[str, list[str]]]:
    with tempfile.TemporaryDirectory() as empty, RedisServer(Path(empty)) as redis:
        yield {
            "Folder": [f"{empty}/{number}" for number in range(count)],
            "Redis": [f"{redis.url}/{number}" for number in range(count)],
        }


def _copy(source: Catalog, document: str, target: Catalog, **changes: object) -> None:
    """Field by field, which spares embedding it again."""
    names = [n for n in source.fields(document, "") if not n.startswith((RECORD, LABEL, TAG))]
    fields = dict(zip(names, source.read_many(document, names), strict=True))
    assert target.create(source.record(document).model_copy(update=changes), fields)


def _apollo(data: Path) -> Iterator[Message]:
    lines = (data / "apollo13.txt").read_text().splitlines()
    said = [line.partition(": ") for line in lines]
    return cycle(
        Message(speaker=label.split()[-1], text=text) for label, _, text in said if text.strip()
    )


def _grown(memory: Memory, tokens: int, messages: Iterator[Message]) -> str:
    document = memory.start_conversation(origin=f"{tokens} tokens")
    for batch in batched(islice(messages, document.messages, None), 1 + tokens // 1000):  # noqa: B911
        if document.tokens >= tokens:
            break
        document = memory.append(document.id, batch)
    return document.id


def length(options: Namespace) -> None:
    """Each round appends to a new copy of the page, so that it stays a page."""
    with (
        tempfile.TemporaryDirectory() as empty,
        Memory(store=options.store or empty, model=options.model) as source,
        _empty_stores(1) as stores,
    ):
        sizes = _PAGE_TOKENS, options.tokens
        page, long = (_grown(source, each, _apollo(options.data)) for each in sizes)
        print(describe(source))
        tokens = [f"{source.document(each).tokens:,} tokens, ms" for each in (page, long)]
        header("Store", "Call (median / p95)", *tokens, "Ratio")
        for name, (store,) in stores.items():
            with Memory(store=store, model=options.model) as memory:
                _copy(source.own.catalog, long, memory.own.catalog)
                times = {each: ([], []) for each in ("Append", "The next search", "A later search")}
                for message in islice(_apollo(options.data), 2000, 2000 + options.rounds + 1):
                    copy = secrets.token_hex(8)
                    _copy(source.own.catalog, page, memory.own.catalog, id=copy)
                    for side, document in enumerate((copy, long)):
                        append = partial(memory.append, document, [message])
                        search = partial(memory.search, _ABOUT_APOLLO, [document])
                        search()
                        for own, call in zip(times.values(), (append, search, search), strict=True):
                            own[side].append(_seconds(call))
                for call, both in times.items():
                    _compare(name, call, *both)


def _anas_chat(memory: Memory, data: Path) -> str:
    chat = memory.start_conversation(metadata={"user": "ana"})
    facts = [Message(speaker="Ana", text=each) for each in _FACTS]
    return memory.append(chat.id, [*islice(_apollo(data), 20), *facts]).id


def crowd(options: Namespace) -> None:
    header("Store", "Call (median / p95)", "Alone, ms", f"Among {options.crowd:,}, ms", "Ratio")
    with _empty_stores(2) as stores:
        for name, locations in stores.items():
            alone, among = (Memory(store=each, model=options.model) for each in locations)
            with alone, among:
                vars(among.runtime)["engine"] = alone.runtime.engine  # one copy of the weights
                chat = _anas_chat(alone, options.data)
                _copy(alone.own.catalog, chat, among.own.catalog)
                for number in range(1, options.crowd):
                    other = {"id": secrets.token_hex(8), "metadata": {"user": f"user {number}"}}
                    _copy(alone.own.catalog, chat, among.own.catalog, **other)
                for memory in (alone, among):
                    memory.warm(chat)
                for call in ("search", "ask"):
                    times = [], []
                    for question in islice(cycle(_FACTS.values()), options.rounds + 1):
                        for memory, own in zip((alone, among), times, strict=True):
                            ask = partial(getattr(memory, call), question, where={"user": "ana"})
                            own.append(_seconds(ask))
                    _compare(name, call, *times)


def _vllm_for_mem0(model: str):
    from benchmarks.speed.servers import Peer  # needs the extra `peers`

    # Without instructions for it, bfloat16 is many times slower than float32.
    dtype = str(Hardware.choose("cpu").dtype).removeprefix("torch.")
    longest = max(_MEM0_TOKENS, Checkpoint(model).config.max_position_embeddings)
    return Peer(
        *(Vllm.ENVIRONMENT / "bin" / "vllm", "serve", model, "--dtype", dtype),
        *("--max-model-len", _MEM0_TOKENS, "--enable-prefix-caching", "--block-size", 32),
        *("--hf-overrides", json.dumps({"max_position_embeddings": longest})),
        *("--default-chat-template-kwargs", json.dumps({"enable_thinking": False})),
        *("--enable-prompt-tokens-details", "--enforce-eager"),
        env=_VLLM_VARIABLES,
    )


def mem0(options: Namespace) -> None:
    """Rows come as they are measured, since Mem0's first can take many minutes."""
    from benchmarks.speed.servers import awake, pause

    with (
        tempfile.TemporaryDirectory() as folder,
        _vllm_for_mem0(options.model) as server,
        Memory(store=f"{folder}/store", model=options.model) as memory,
        subprocess.Popen(
            [
                *(ROOT / ".venv-mem0" / "bin" / "python", "-m", "benchmarks.mem0_peer"),
                *(folder, f"http://127.0.0.1:{server.port}", options.model, Settings.embedder),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
        ) as peer,
    ):

        def add(text: str, **more: object) -> dict:
            print(json.dumps({"messages": text, **more}), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        pause(server)
        add("Hello.", user_id="plain", infer=False)
        chat = _anas_chat(memory, options.data)
        print(describe(memory))
        columns = "Append, ms", "Mem0, ms", "With infer=False", "Tokens: prompt, cached, written"
        header("Message", *columns, "What Mem0 stored")
        times = []
        for text in islice(_FACTS, options.adds + 1):
            ours = _seconds(partial(memory.append, chat, [Message(speaker="Ana", text=text)]))
            plain = add(text, user_id="plain", infer=False)["seconds"]
            with awake(server):
                added = add(text, user_id="ana")
            times.append((ours, added["seconds"], plain))
            cells = (f"{1000 * each:,.0f}" for each in times[-1])
            row(text, *cells, added["tokens"], added["stored"])
        ours, theirs, plain = zip(*times[1:], strict=True)
        print(f"\nWithout the first, cold add, Mem0's median is {_ratio(theirs, ours)} ours.")
        print(f"With infer=False, which runs no language model, it is {_ratio(plain, ours)}.")


def main() -> None:
    parts = {each.__name__: each for each in (length, crowd, mem0)}
    parser = command_line(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--store", help="a folder that keeps the long conversation for later runs")
    parser.add_argument("--tokens", type=int, default=400_000, help="of the long conversation")
    parser.add_argument("--crowd", type=int, default=10_000, help="how many conversations")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--adds", type=int, choices=range(1, len(_FACTS)), default=len(_FACTS) - 1)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
