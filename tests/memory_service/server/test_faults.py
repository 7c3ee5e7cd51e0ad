"""Disks and Redis servers that fail under a running service, and then come back."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from indexer.storage.stores import open_documents, open_states
from indexer.storage.stores.base import RECORD
from indexer.storage.stores.redis_server import Server
from memory_service import Memory, NotFound, StoreError
from tests.memory_service.conftest import ANY_ANSWER, chapters, is_settled, is_warm, window_states
from tests.models import EXAMPLE
from tests.servers import RedisServer, wait_until

pytestmark = pytest.mark.production


def with_a_warm_document(service):
    document = service.client.add(EXAMPLE).id
    wait_until(lambda: is_warm(service.client.document(document)))
    return document


def assert_unavailable(reply, cause):
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "2")
    assert cause in reply.json()["detail"]


def assert_recovers(service, document):
    assert service.client.add_text("later", chapters(2)).status == "ready"
    assert service.client.text(document) == EXAMPLE.read_text()
    assert service.http.post("/v1/query", json=ANY_ANSWER).is_success


def test_a_full_disk_refuses_uploads_and_still_answers(serve, tmp_path):
    service = serve(tmp_path / "store")
    document, process = with_a_warm_document(service), psutil.Process(service.process.pid)
    process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))  # every write now fails
    for upload in ({"json": {"text": "New."}}, {"files": {"file": ("a.txt", b"a " * 10**6)}}):
        assert_unavailable(service.http.post("/v1/documents", **upload), "disk")
    assert service.client.ask(**ANY_ANSWER).sources[0].state == "loaded"
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert_recovers(service, document)


@pytest.mark.parametrize("fault", ["restart", "stall", "out of memory"])
def test_redis_failing_is_a_503_and_then_mends(serve, tmp_path, fault):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as redis:
        service, command = serve(redis.url), Server(redis.url)
        document = with_a_warm_document(service)
        fail, mend = {
            "restart": (redis.kill, redis.start),
            "stall": [
                lambda s=s: redis.process.send_signal(s) for s in (signal.SIGSTOP, signal.SIGCONT)
            ],
            "out of memory": [lambda n=n: command("CONFIG", "SET", "maxmemory", n) for n in (1, 0)],
        }[fault]
        fail()
        assert_unavailable(service.http.post("/v1/documents", json={"text": "New."}), "Redis")
        assert service.http.get("/healthz").is_success
        mend()
        wait_until(lambda: service.http.get("/readyz").is_success)
        assert_recovers(service, document)


def flipped(value):
    middle = len(value) // 2
    return value[:middle] + bytes([value[middle] ^ 4]) + value[middle + 1 :]


def flip(store, document, start):
    documents, name = open_documents(store), f"default:{document}"
    field = min(each for each in {RECORD, *documents.fields(name)} if each.startswith(start))
    damaged = {field: flipped(documents.read(name, field))}
    assert documents.write(name, damaged, documents.read(name, RECORD))
    documents.close()


def test_a_flipped_bit_is_recomputed_rebuilt_or_reported(serve, store):
    service = serve(store)
    document, client = with_a_warm_document(service), service.client
    other = client.add_text("other", "The stair has 9 steps.").id
    before, states = client.ask(**ANY_ANSWER, documents=[document]), open_states(store, None)
    service.kill()
    for key in states.keys():  # noqa: SIM118 (not a dict)
        states.put(key, flipped(states.get(key)), used=True)
    states.close()
    flip(store, document, "index")
    flip(store, other, "text")
    service.start()

    assert {window.document for window in client.search("steps").windows} == {document}
    after = client.ask(**ANY_ANSWER, documents=[document])
    assert (after.answer, after.sources[0].state) == (before.answer, "computed")
    assert "damaged" in client.document(other).error
    with pytest.raises(StoreError, match="damaged"):
        client.text(other)


def test_two_servers_share_one_store(serve, store, model_named):
    clients = [serve(store).client for _ in range(2)]

    def work(number):
        one, other = clients[:: 1 if number % 2 else -1]
        one.submit("shared", chapters(2))
        document = one.submit(f"own {number}", chapters(1, f"{number}.")).id
        other.update(document, chapters(1, f"edited {number}."))
        one.ask(**ANY_ANSWER, documents=[document])
        if number % 3 == 0:
            other.remove(document)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    wait_until(lambda: all(map(is_warm, clients[0].documents())))
    texts = {each.name: clients[1].text(each.id) for each in clients[1].documents()}
    kept = {f"own {number}": chapters(1, f"edited {number}.") for number in (1, 2, 4, 5)}
    assert texts == kept | {"shared": chapters(2)}
    with Memory(store=store, model=model_named("gemma3")) as memory:
        report = memory.check()
    assert (report.damaged, [each for each in report.repaired if "damaged" in each]) == ([], [])


@pytest.mark.parametrize("moment", ["indexing", "warming", "updating"])
def test_a_delete_at_any_moment_stops_the_work_and_leaves_no_trace(serve, store, moment):
    service = serve(store)
    kept, client = with_a_warm_document(service), service.client
    states = open_states(store, None)
    before = window_states(states)
    text = f"{EXAMPLE.read_text()}\n{chapters(12, 'xylophone ')}"
    document, answer = client.submit("secret", text).id, None
    if moment != "indexing":
        wait_until(lambda: is_settled(client.document(document)))
        answer = client.ask("Which xylophone?", [document], 2, min_confidence=0).id
    if moment == "updating":
        client.submit(None, chapters(12, "xylophone again "), document)
    client.remove(document)

    later = client.add_text("later", "A note.").id  # jobs run in turn, so the others have ended
    wait_until(lambda: is_warm(client.document(later)))
    client.remove(later)
    assert (window_states(states), [each.id for each in client.documents()]) == (before, [kept])
    states.close()
    assert is_warm(client.document(kept))
    assert all(window.document == kept for window in client.search("xylophone").windows)
    if answer:
        with pytest.raises(NotFound):
            client.audit(answer)
    if "://" in store:
        redis = Server(store)
        redis("CONFIG", "SET", "rdbcompression", "no")
        stored = [redis("DUMP", key) for key in redis("KEYS", "*")]
    else:
        stored = [path.read_bytes() for path in Path(store).rglob("*") if path.is_file()]
    assert any(b"Skerrow" in value for value in stored)
    assert open_documents(store).fields(f"default:{document}") == []
    assert not any(b"xylophone" in value for value in stored)


def test_a_delete_stops_indexing_part_way(open_tiny, store):
    memory, reports = open_tiny(store), []
    document = memory.submit("long", chapters(100)).id

    def remove_once(done, total):
        reports.append(done / total)
        if not done:
            memory.remove(document)

    with pytest.raises(NotFound):
        memory.index(document, remove_once)
    assert reports[-1] < 1


def test_a_damaged_ledger_costs_only_the_state(open_tiny, tmp_path):
    memory = open_tiny()
    document = memory.warm(memory.add(EXAMPLE).id).id
    memory.close()
    ledger = tmp_path / "store" / "states.sqlite"
    ledger.write_bytes(b"x" + ledger.read_bytes()[1:])
    assert open_tiny().ask(**ANY_ANSWER, documents=[document]).sources[0].state == "computed"
