"""A real server over a real Redis."""

import httpx
import pytest
from httpx_sse import connect_sse

from tests.models import EXAMPLE, READER
from tests.servers import RedisServer, Service, wait_until
from tests.service.conftest import GULL, STEPS


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "yes") as server:
        yield server


@pytest.fixture(scope="module")
def client(redis):
    with (
        Service("--store", redis.url, "--model", READER) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):
        yield client


def when_warm(client, document):
    def warm():
        now = client.get(f"/v1/documents/{document}").json()
        return now["status"] == "ready" and now["windows_with_state"] == now["windows"] and now

    return wait_until(warm)


@pytest.fixture(scope="module")
def document(client):
    reply = client.post("/v1/documents", files={"file": ("light.txt", EXAMPLE.read_bytes())})
    assert (reply.status_code, reply.json()["status"]) == (202, "indexing")
    return when_warm(client, reply.json()["id"])


def detail(reply, status):
    assert reply.status_code == reply.json()["status"] == status
    assert reply.headers["content-type"] == "application/problem+json"
    return reply.json()["detail"]


def test_a_question_is_answered_from_state_built_in_the_background(client, document):
    reply = client.post("/v1/query", json={"question": STEPS, "documents": [document["id"]]}).json()
    assert reply["found"]
    assert "212" in reply["answer"]
    assert set(reply["timings_ms"]) == {"route", "load", "read", "answer"}
    text = client.get(f"/v1/documents/{document['id']}/text").text
    assert text == EXAMPLE.read_text()
    for source in reply["sources"]:
        assert (source["state"], source["text"]) == (
            "loaded",
            text[source["start"] : source["end"]],
        )


def test_a_stream_sends_sources_then_text_then_the_whole_reply(client, document):
    with connect_sse(
        client, "POST", "/v1/query", json={"question": GULL, "stream": True}
    ) as stream:
        sources, *deltas, answer = stream.iter_sse()
    assert (sources.event, deltas[0].event, answer.event) == ("sources", "delta", "answer")
    assert "".join(delta.json()["text"] for delta in deltas) == answer.json()["answer"]
    assert "Admiral" in answer.json()["answer"]
    assert sources.json()["sources"] == answer.json()["sources"]


def test_a_json_document_is_searched_and_deleted(client, document):
    added = client.post("/v1/documents", json={"name": "n", "text": "Otters hold hands 🦦."}).json()
    when_warm(client, added["id"])
    (window,) = client.post("/v1/search", json={"query": "otters", "k": 1}).json()["windows"]
    assert (window["document"], window["end"]) == (added["id"], 20)
    assert client.delete(f"/v1/documents/{added['id']}").status_code == 204
    assert [each["id"] for each in client.get("/v1/documents").json()] == [document["id"]]


def test_a_document_that_is_indexing_says_so(client):
    added = client.post("/v1/documents", json={"name": "long", "text": EXAMPLE.read_text() * 100})
    reply = client.post("/v1/query", json={"question": GULL, "documents": [added.json()["id"]]})
    client.delete(f"/v1/documents/{added.json()['id']}")
    assert "'long' is still indexing" in detail(reply, 409)


@pytest.mark.parametrize(
    ("path", "request_", "status", "message"),
    [
        ("documents", {"files": {"file": ("a.txt", b"")}}, 422, "'a.txt' is empty"),
        ("documents", {"files": {"file": ("a.bin", bytes(99))}}, 422, "binary"),
        ("documents", {"files": {"other": ("a.txt", b"hi")}}, 422, "named 'file'"),
        ("documents", {"json": {"name": "a"}}, 422, "text"),
        ("documents", {"content": b"hi"}, 415, "multipart"),
        ("query", {"json": {"question": " "}}, 422, "question: it is empty"),
        ("query", {"json": {"question": "a", "document": "x"}}, 422, "document"),
        ("query", {"json": {"question": "a", "documents": ["x"]}}, 404, "'x'"),
        ("query", {"json": {"question": "a", "documents": ["x"], "stream": True}}, 404, "'x'"),
        ("search", {"json": {"query": "a"}, "headers": {"Origin": "http://a.test"}}, 403, "site"),
        ("search", {"json": {"query": "a"}, "headers": {"Host": "a.test"}}, 403, "localhost"),
    ],
)
def test_a_bad_request_names_its_cause(client, path, request_, status, message):
    assert message in detail(client.post(f"/v1/{path}", **request_), status)


def test_the_openapi_spec_describes_the_bodies(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas["QueryRequest"]["required"] == ["question"]
    assert "timings_ms" in schemas["Answer"]["properties"]


def test_redis_going_away_is_a_503_and_loses_nothing(client, redis, document):
    redis.kill()
    assert "Cannot use Redis" in detail(client.post("/v1/query", json={"question": STEPS}), 503)
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)
    redis.start()
    wait_until(lambda: client.get("/readyz").is_success)
    assert "212" in client.post("/v1/query", json={"question": STEPS}).json()["answer"]


def test_a_killed_server_finishes_its_work_when_it_is_back(model_named, tmp_path):
    text = "\n\n".join(f"Part {number}. {EXAMPLE.read_text()}" for number in range(20))
    options = ("--store", tmp_path, "--model", model_named("gemma3"), "--api-key", "k3y")
    with Service(*options) as service, httpx.Client(base_url=service.url) as client:
        assert "API key" in detail(client.get("/v1/documents"), 401)
        client.headers["Authorization"] = "Bearer k3y"
        added = client.post("/v1/documents", json={"name": "parts", "text": text}).json()
        service.kill()
        service.start()
        assert when_warm(client, added["id"])["windows"] > 100
