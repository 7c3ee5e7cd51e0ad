"""A real server over a real Redis."""

import httpx
import pytest
from httpx_sse import connect_sse

from tests.memory_service.conftest import GULL, STEPS
from tests.models import EXAMPLE, READER
from tests.servers import RedisServer, Service, wait_until

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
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
        ("documents", {"files": {"file": ("a.bin", bytes(99))}}, 422, "cannot be read"),
        ("documents", {"files": {"other": ("a.txt", b"hi")}}, 422, "named 'file'"),
        ("documents", {"json": {"name": "a", "txt": "Hi."}}, 422, "txt"),
        ("documents", {"content": b"hi"}, 415, "multipart"),
        ("documents", {"content": bytes(129 << 20)}, 413, "128 MiB"),
        ("query", {"content": iter([bytes(5 << 20)]), "headers": JSON}, 413, "4 MiB"),
        ("query", {"data": {"question": "a"}}, 415, "application/json"),
        ("query", {"content": b"{'a': 1}", "headers": JSON}, 422, "not valid JSON"),
        ("query", {"content": b'{"question": "\xe9"}', "headers": JSON}, 400, "UTF-8"),
        ("query", {"content": rb'{"question": "\ud800"}', "headers": JSON}, 422, "question"),
        ("audit", {"json": {"prompt": "a", "answer": "b", "rival": "b"}}, 422, "own token"),
        ("query", {"json": {"question": " "}}, 422, "question: it is empty"),
        ("query", {"json": {"question": "a", "document": "x"}}, 422, "document"),
        ("query", {"json": {"question": "a", "documents": ["x"]}}, 404, "'x'"),
        ("query", {"json": {"question": "a", "documents": ["x"], "stream": True}}, 404, "'x'"),
        ("audit", {"json": {"answer_id": "gone"}}, 404, "kept for 7 days"),
        ("lens", {"json": {"prompt": "\x04"}}, 422, "no tokens"),
        ("audit", {"json": {}}, 422, "either prompt or answer_id"),
        ("audit", {"json": {"prompt": "a", "head": [0, 15]}}, 422, "no head 15"),
        ("ablate", {"json": {"prompt": "a", "mlps": [-1]}}, 422, "no layer -1"),
        ("ablate", {"json": {"prompt": "a", "windows": [0]}}, 422, "no source window 0"),
        ("lens", {"json": {"prompt": "a", "paths": [49152]}}, 422, "no token id 49152"),
        ("inject", {"json": {"prompt": "a", "signals": "00"}}, 422, "16 hex digits"),
        ("inject", {"json": {"prompt": "a", "signals": "f" * 16}}, 422, "finite"),
        ("inject", {"json": {"prompt": "a", "signals": "ffffffff00000000"}}, 422, "no token id"),
        ("inject", {"json": {"prompt": "a", "signals": "0" * 16, "layer": 32}}, 422, "no layer"),
        ("inject", {"json": {"prompt": "a", "signals": "0" * 16, "model": "x"}}, 409, "for model"),
        ("transplant", {"json": {"prompt": "a b", "donor": "c", "positions": [0]}}, 422, "partner"),
        ("search", {"json": {"query": "a"}, "headers": {"Origin": "http://a.test"}}, 403, "site"),
        ("search", {"json": {"query": "a"}, "headers": {"Host": "a.test"}}, 403, "localhost"),
    ],
)
def test_a_bad_request_names_its_cause(client, path, request_, status, message):
    assert message in detail(client.post(f"/v1/{path}", **request_), status)


def test_every_diagnostic_answers(client, document):
    def post(path, **body):
        return client.post(f"/v1/{path}", json=body).raise_for_status().json()

    answer = post("query", question=GULL)["id"]
    audit = post("audit", answer_id=answer)
    assert (audit["top"]["document"], "Admiral" in audit["top"]["text"]) == (document["id"], True)
    token = audit["tokens"][0]
    assert sum(part["logit"] for part in token["parts"]) == pytest.approx(token["logit"], abs=1e-3)
    assert post("ablate", answer_id=answer, mlps=[0])["ablated"]["change"] < 0

    prompt = "The capital of Australia is"
    made = post("signals", prompt=prompt, answer="Oslo")
    steering = {name: made[name] for name in ("signals", "layer", "model")}
    assert post("inject", prompt=prompt, **steering)["injected"]["text"].startswith(" Oslo")
    assert post("query", question=GULL, **steering)["steered"]
    patched = post("transplant", prompt=prompt, donor="The capital of France is", layer=8)[
        "patched"
    ]
    assert patched["top_tokens"][0]["text"] == " Paris"
    model = client.get("/v1/model").json()
    assert len(post("lens", prompt=prompt)["layers"]) == model["layers"] + 1 == 33
    assert sum(
        block["share"] for block in post("depth", answer_id=answer)["blocks"]
    ) == pytest.approx(1)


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
