"""kill -9 at seeded random moments. CRASH_POINTS=100 runs the long version."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from memory_service import Memory, Message, ServerError
from tests.memory_service.conftest import chapters, is_settled, is_warm
from tests.servers import wait_until

pytestmark = pytest.mark.production

POINTS = int(os.environ.get("CRASH_POINTS", 8))


def acknowledged(call):
    try:
        call()
    except ServerError:
        return False
    return True


def test_each_document_is_whole_or_absent_and_indexing_resumes(serve, store, model_named):
    service, chance, met = serve(store), random.Random(0), Counter()
    client, expected = service.client, {}  # texts by name
    for point in range(POINTS):
        action = ("add", "edit", "warm", "delete")[point % 4]
        name = f"document {point // 4}"
        ids = {each.name: each.id for each in client.documents()}
        if name not in ids and action != "add":
            ids[name] = client.add_text(name, expected.setdefault(name, chapters(2, name))).id
        old, new = expected.get(name), chapters(3, f"{point}.")
        call, new = {
            "add": (lambda: client.submit(name, new), new),  # noqa: B023
            "edit": (lambda: client.submit(None, new, ids[name]), new),  # noqa: B023
            "warm": (lambda: client.warm(ids[name]), old),  # noqa: B023
            "delete": (lambda: client.remove(ids[name]), None),  # noqa: B023
        }[action]
        # Spread over three orders of magnitude: a write takes milliseconds, and indexing a second.
        delay = 10 ** chance.uniform(-2.7, 0)
        with ThreadPoolExecutor(1) as pool:
            sent = pool.submit(acknowledged, lambda: call())  # noqa: B023
            time.sleep(delay)
            service.kill()
        met[action, sent.result()] += 1

        service.start()
        wait_until(lambda: all(map(is_settled, client.documents())))
        stored = {each.name: each for each in client.documents()}
        texts = {each.name: client.text(each.id) for each in stored.values()}
        assert texts.get(name) in ((new,) if sent.result() else (old, new)), (point, action, delay)
        assert texts | {name: ""} == expected | {name: ""}
        expected = texts
        if name in stored:
            for window in client.search("steps", [stored[name].id]).windows:
                assert window.text == texts[name][window.start : window.end]
            assert client.windows(stored[name].id).ends[-1] == len(texts[name].rstrip())

    wait_until(lambda: all(map(is_warm, client.documents())))
    service.kill()
    with Memory(store=store, model=model_named("gemma3")) as memory:
        report = memory.check()
    assert report.damaged == []
    assert all(each.startswith("State ") for each in report.repaired)  # half-written, so a miss
    assert {was_acknowledged for _, was_acknowledged in met} == {True, False}
    print(sorted(met.items()))


def test_no_acknowledged_message_is_lost_or_doubled(serve, store, model_named):
    service, chance = serve(store), random.Random(1)
    client, sent, in_doubt = service.client, ([], []), Counter()
    chat = client.start_conversation().id

    def send(writer):
        own = f"{writer}.{len(sent[writer])}"
        client.append(chat, [Message(speaker="Ana", text=f"Note {own}. " * 20, id=own)])
        sent[writer].append(own)

    def keep_sending(writer):
        for _ in range(1000):
            send(writer)

    for _ in range(POINTS):
        send(0)  # the embedder has loaded, so the kill falls among writes
        with ThreadPoolExecutor(2) as pool:
            ends = [pool.submit(acknowledged, partial(keep_sending, each)) for each in (0, 1)]
            time.sleep(chance.uniform(0, 0.4))
            service.kill()
        assert not any(each.result() for each in ends)
        service.start()
        stored = [each.id for each in client.messages(chat)]
        for writer, own in enumerate(sent):
            found = [each for each in stored if each.startswith(f"{writer}.")]
            assert found in (own, [*own, f"{writer}.{len(own)}"])  # the next send repeats that one
            in_doubt[len(found) > len(own)] += 1

    send(0), send(1)
    assert sorted(each.id for each in client.messages(chat)) == sorted(sent[0] + sent[1])
    assert client.windows(chat).ends[-1] == len(client.text(chat).rstrip())
    service.kill()
    with Memory(store=store, model=model_named("gemma3")) as memory:
        assert memory.check().damaged == []
    print(f"{len(sent[0] + sent[1])} messages; stored without a reply: {in_doubt[True]}")
