"""The queue, callers that leave, shutting down, limits and metrics."""

import io
import json
import resource
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from state_engine.scheduler import ANSWERS_AT_ONCE
from tests.memory_service.conftest import ANY_ANSWER, chapters, is_warm
from tests.models import EXAMPLE, READER
from tests.servers import wait_until

pytestmark = pytest.mark.production

# A random model never stops by itself.
SLOW = {"prompt": "The tower", "signals": "0500000000000000", "layer": 1, "max_tokens": 2048}


def metric(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"memory_service_{name}" and labels.items() <= sample.labels.items()
    )


@contextmanager
def slow_request(service):
    body = json.dumps(SLOW)
    with socket.create_connection(("127.0.0.1", service.port)) as caller:
        caller.sendall(
            "POST /v1/inject HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        yield


def test_32_clients_get_their_own_answers_while_a_document_indexes(serve, store):
    service = serve(store, "--state-budget", "40MB", model=READER)
    client, codes = service.client, range(7301, 7305)
    ids = [client.add_text("vault", f"The code of the vault is {code}.").id for code in codes]
    large = client.submit("large", chapters(600)).id

    def ask(number):
        reply = client.ask("What is the code of the vault?", [ids[number % len(ids)]])
        return str(codes[number % len(ids)]) in reply.answer, service.http.get(
            "/healthz"
        ).is_success

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, range(32))) == [(True, True)] * 32
    assert client.document(large).status == "indexing"
    assert metric(service, "stage_seconds_count", stage="read") == 32
    assert metric(service, "windows_read_total", state="loaded") >= 28
    assert 0 < metric(service, "state_bytes") <= metric(service, "state_budget_bytes") == 40e6


def test_a_full_queue_is_a_429_and_callers_that_leave_free_it(serve, tmp_path):
    service = serve(tmp_path / "store", "--max-queue", 1)
    with ExitStack() as callers:
        for _ in range(ANSWERS_AT_ONCE + 1):
            callers.enter_context(slow_request(service))
        wait_until(lambda: metric(service, "queue_depth", queue="questions") > ANSWERS_AT_ONCE)
        refused = service.http.post("/v1/lens", json={"prompt": "a"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
        assert service.client.submit("note", "Uploads have a queue of their own.")
    wait_until(lambda: metric(service, "queue_depth") == 0)
    assert service.client.lens(prompt="a").layers
    statuses = [json.loads(line) for line in service.log.read_text().splitlines()]
    assert (
        sorted(each["status"] for each in statuses if each.get("route") == "/v1/inject")
        == [408] * ANSWERS_AT_ONCE
    )


def test_uploads_go_ahead_of_slow_ones_which_still_finish(serve, tmp_path):
    service = serve(tmp_path / "store", "--max-queue", 0)
    with ExitStack() as stack:
        address = "127.0.0.1", service.port
        callers = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(4)]
        for caller in callers:
            caller.sendall(
                b"POST /v1/documents HTTP/1.1\r\nHost: localhost\r\n"
                b'Content-Type: application/json\r\nContent-Length: 16\r\n\r\n{"text":'
            )
        assert service.client.submit("note", "This does not wait.")
        for caller in callers:
            caller.sendall(b'"Slow."}')
            assert caller.recv(4096).startswith(b"HTTP/1.1 202")


def test_sigterm_lets_running_and_waiting_requests_finish(serve, store):
    service = serve(store)
    with ThreadPoolExecutor(4) as pool:
        replies = [pool.submit(service.client.inject, **SLOW | {"max_tokens": 100}) for _ in "1234"]
        wait_until(lambda: metric(service, "queue_depth") == 4)
        document = service.client.submit("unfinished", chapters(10)).id
        service.process.terminate()
        assert all(reply.result().injected.text for reply in replies)
    service.process.join(30)
    assert "Application shutdown complete" in service.log.read_text()
    service.start()
    assert service.client.index(document).status == "ready"


def bomb():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("mimetype", "application/epub+zip")
        rootfile = '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>'
        archive.writestr("META-INF/container.xml", rootfile)
        package = (
            '<package><manifest><item id="a" href="a.html" media-type="text/html"/></manifest>'
        )
        archive.writestr("a.opf", f'{package}<spine><itemref idref="a"/></spine></package>')
        with archive.open("a.html", "w") as chapter:
            for _ in range(500):
                chapter.write(b" " * 2**20)
    return data.getvalue()


def test_input_past_each_limit_is_refused_under_a_cap_on_memory_and_time(serve, tmp_path):
    service = serve(tmp_path / "store")
    document = service.client.add(EXAMPLE).id
    wait_until(lambda: is_warm(service.client.document(document)))
    process = psutil.Process(service.process.pid)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 2**30,) * 2)
    process.rlimit(resource.RLIMIT_CPU, (round(sum(process.cpu_times()[:2])) + 30,) * 2)
    for path, request, status, cause in [
        ("documents", {"files": {"file": ("a.txt", bytes(129 << 20))}}, 413, "128 MiB"),
        ("documents", {"json": {"text": "a" * 50_000_001}}, 422, "50,000,000 characters"),
        ("documents", {"files": {"file": ("a.epub", bomb())}}, 422, "a.epub"),
        ("query", {"json": {"question": "a" * 4001}}, 422, "4000 characters"),
        ("query", {"json": {"question": "a", "max_tokens": 2049}}, 422, "2048"),
        ("query", {"json": {"question": "a", "windows": 101}}, 422, "100"),
        ("query", {"json": {"question": "a" * (5 << 20)}}, 413, "4 MiB"),
        ("lens", {"json": {"prompt": "q z " * 4000}}, 422, "2048"),
        ("audit", {"json": {"prompt": "a", "max_parts": 10**7}}, 422, "1000000"),
    ]:
        reply = service.http.post(f"/v1/{path}", **request)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert service.http.post("/v1/query", json=ANY_ANSWER).is_success


@pytest.mark.parametrize("odd", ["\0", "\ud800", "\u200b", "\U0010ffff" * 3, "?", "\n\f# "])
def test_odd_text_in_any_field_is_no_server_error(serve, tmp_path, odd):
    service = serve(tmp_path / "store")
    service.client.add(EXAMPLE)
    for path, body in [
        ("documents", {"name": odd, "text": odd}),
        *(("query", {**ANY_ANSWER, "min_confidence": 0, "question": odd, "kind": kind})
          for kind in ("fact", "explanation", "list", "summary")),
        ("query", {**ANY_ANSWER, "history": [{"question": odd, "answer": odd}], "question": "It?"}),
        ("query", {**ANY_ANSWER, "documents": [odd]}),
        ("search", {"query": odd}),
        ("audit", {"answer_id": odd}),
        ("audit", {"prompt": odd, "answer": odd, "rival": odd}),
        ("signals", {"prompt": odd, "context": odd}),
        ("lens", {"prompt": "a", "paths": [odd], odd: 1}),
        ("chat/completions", {"model": odd, "messages": [{"role": "user", "content": odd}]}),
    ]:  # fmt: skip
        headers = {"Content-Type": "application/json"}
        reply = service.http.post(f"/v1/{path}", content=json.dumps(body), headers=headers)
        assert reply.status_code < 500, (path, body, service.log.read_text()[-2000:])
        if path == "documents" and reply.is_success:
            service.client.index(reply.json()["id"])
            asked = {**ANY_ANSWER, "min_confidence": 0, "documents": [reply.json()["id"]]}
            assert service.http.post("/v1/query", json=asked).status_code < 500
