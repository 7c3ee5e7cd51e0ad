"""Messages and filters over HTTP, and through the clients."""

import json
from datetime import UTC, datetime, timedelta

import openai
import pytest

from indexer.storage.stores.redis_server import Server
from memory_service import InvalidInput, Message, NotFound
from tests.memory_service.documents.test_messages import said
from tests.servers import wait_until

pytestmark = pytest.mark.slow

ANA = {"user": "ana"}


def test_a_conversation_over_http(serve, store):
    http = serve(store).http
    first, second = (
        http.post("/v1/documents", json={"name": "chat", "metadata": ANA} | more).json()["id"]
        for more in ({}, {"text": ""})
    )
    assert first != second
    path = f"/v1/documents/{first}"
    sent = [
        {
            "speaker": "Ana",
            "text": "I drive a Skoda.",
            "at": "2024-03-04T23:30:00-05:00",
            "id": "a",
        },
        {"speaker": "Ana", "text": "I got a Kia.", "at": "2024-09-01T10:00:00Z", "id": "b"},
    ]
    for _ in range(2):
        reply = http.post(f"{path}/messages", json={"messages": sent})
        assert (reply.status_code, reply.json()["messages"]) == (200, 2)
    assert http.get(f"{path}/messages").json() == sent
    assert http.get(f"{path}/text").text.startswith("## Monday 4 March 2024, 23:30\nAna: I drive")

    asked = {"question": "What do I drive?", "max_tokens": 2, "kind": "fact", "min_confidence": 0}
    answer = http.post("/v1/query", json=asked | {"where": ANA, "until": "2024-06-01"}).json()
    assert [each["at"] for each in answer["sources"]] == [sent[0]["at"]]

    for query in ("", "?where={}", "?where=ana", "?until=2030-01-01&sinse=2024-06-01",
                  "?until=2020-01-01&until=2030-01-01"):  # fmt: skip
        assert http.delete(f"/v1/documents{query}").status_code == 422
    for bad in ({"speaker": " ", "text": "x"}, {"speaker": "A", "text": "x", "at": "2024"}, {}):
        assert http.post(f"{path}/messages", json={"messages": [bad]}).status_code == 422
    period = {"where": json.dumps(ANA), "since": "2024-06-01T00:00:00Z", "until": "2024-12-31"}
    assert [each["id"] for each in http.get("/v1/documents", params=period).json()] == [first]
    assert http.delete("/v1/documents", params=period).json() == {"documents": [], "messages": 1}


def test_the_client_does_what_memory_does_on_a_cluster(serve, redis_cluster):
    client, far = serve(redis_cluster.url).client, datetime(2999, 1, 1, tzinfo=UTC)
    name = "notes/a b?.txt"
    notes = client.index(client.submit_file(name, b"Notes.", metadata=ANA, expires=far).id)
    assert (notes.metadata, notes.expires, client.text(name)) == (ANA, far, "Notes.")
    assert client.set_metadata(notes.id, {"user": None, "n": 1}).expires == far
    assert client.set_expiry(notes.id, None).metadata == {"n": 1}
    assert [each.expires for each in client.documents(where={"n": {"$gte": 1}})] == [None]

    messages = [said("Odd.", day, id=id_) for day, id_ in enumerate(["..", "a/b", "x?y#z", "kept"])]
    client.append(notes.id, messages)
    assert client.messages(name, until=messages[1].at, last=1) == [messages[1]]
    for message in messages[:3]:
        client.remove_message(notes.id, message.id)
    assert client.messages(name) == messages[3:]
    with pytest.raises(NotFound):
        client.append(name, [Message(speaker="Ana", text="By name.")])
    with pytest.raises(InvalidInput, match="Say what to delete"):
        client.forget(where={})
    assert client.forget(where={"n": 1}).documents == [notes.id]


def test_a_server_removes_what_expires_and_builds_state_for_what_is_appended(serve, redis_server):
    client = serve(redis_server.url).client
    chat = client.start_conversation().id
    for day in range(2):
        client.append(chat, [said("Hello.", day)])
        wait_until(lambda: client.document(chat).windows_with_state == day + 1)  # noqa: B023
    client.set_expiry(chat, datetime.now(UTC) + timedelta(seconds=1))
    stored = Server(redis_server.url)
    wait_until(lambda: not stored("KEYS", "memory-service:{documents}:fields:*"))


def test_openai_reads_only_the_users_documents_and_the_earlier_messages(serve, tmp_path):
    service = serve(str(tmp_path / "store"))
    chat = openai.OpenAI(base_url=f"{service.url}/v1", api_key="none", max_retries=0)

    def read(*earlier, **more):
        messages = [{"role": "user", "content": text} for text in (*earlier, "What do I drive?")]
        reply = chat.chat.completions.create(model="all", messages=messages, max_tokens=2, **more)
        return {each["document"] for each in reply.memory_service["sources"]}

    assert read("I drive a Saab.") == {"request"}
    ana = service.client.add_text("a", "I drive a Kia.", metadata=ANA).id
    service.client.add_text("b", "I drive a Fiat.")
    assert (read(user="ana"), read(user="bo"), read(user="")) == ({ana}, set(), set())
