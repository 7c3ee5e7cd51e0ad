"""Keys, tenants, origins and logs."""

import json
import stat
from pathlib import Path

import pytest

from indexer.storage.stores import open_states
from indexer.storage.stores.redis_server import Server
from memory_service import Client, Forbidden, InvalidInput, NotFound
from memory_service.server.keys import Keys
from tests.memory_service.conftest import ANY_ANSWER, is_warm, window_states
from tests.models import EXAMPLE
from tests.servers import RedisServer, wait_until

pytestmark = pytest.mark.production

KEYS = {name: f"{name}-0123456789abcdef" for name in ("ada", "ada-steers", "bo", "watcher")}
KEYS_FILE = f"""keys = [
    {{key = "{KEYS["ada"]}", tenant = "ada"}},
    {{key = "{KEYS["ada-steers"]}", tenant = "ada", steer = true}},
    {{key = "{KEYS["bo"]}", tenant = "bo", steer = true}},
    {{key = "{KEYS["watcher"]}", tenant = "nobody", metrics = true}},
]"""


@pytest.fixture
def keys_file(tmp_path):
    (tmp_path / "keys.toml").write_text(KEYS_FILE)
    return tmp_path / "keys.toml"


def bearer(name):
    return {"Authorization": f"Bearer {KEYS[name]}"}


def test_a_tenant_cannot_see_or_detect_anothers_documents(serve, store, keys_file):
    service = serve(store, "--keys-file", keys_file)
    ada, bo = (Client(service.url, KEYS[name]) for name in ("ada", "bo"))
    document = ada.add(EXAMPLE).id
    wait_until(lambda: is_warm(ada.document(document)))
    answer = ada.ask(**ANY_ANSWER).id

    assert bo.documents() == []
    assert len(service.http.get("/v1/models", headers=bearer("bo")).json()["data"]) == 2
    for call, real in [
        *((each, document) for each in (bo.document, bo.text, bo.windows, bo.warm, bo.remove)),
        (lambda id_: bo.submit(None, "Mine now.", id_), document),
        (lambda id_: bo.search("tower", [id_]), document),
        (lambda id_: bo.document(f"ada:{id_}"), document),
        (bo.audit, answer),
        (lambda id_: bo.transplant(prompt="a", donor_answer_id=id_), answer),
    ]:
        messages = set()
        for id_ in (real, "f" * len(real)):
            with pytest.raises(NotFound) as raised:
                call(id_)
            messages.add(str(raised.value).replace(id_, ""))
        assert len(messages) == 1

    same = bo.submit("copy", EXAMPLE.read_text())
    assert (same.status, same.name, same.id == document) == ("indexing", "copy", False)
    wait_until(lambda: is_warm(bo.document(same.id)))
    states = open_states(store, None)
    assert len(window_states(states)) == 2 * bo.document(same.id).windows
    bo.remove(same.id)
    assert is_warm(ada.document(document))
    states.close()


def test_steering_and_metrics_are_permissions_of_their_own(serve, tmp_path, keys_file):
    service = serve(tmp_path / "store", "--keys-file", keys_file)
    plain, steers = (Client(service.url, KEYS[name]) for name in ("ada", "ada-steers"))
    plain.add(EXAMPLE)
    signals = steers.signals(prompt="The tower", answer="fell").signals
    assert steers.ask(**ANY_ANSWER, signals=signals).steered
    assert plain.audit(plain.ask(**ANY_ANSWER).id).top
    for call in (
        lambda: plain.ask(**ANY_ANSWER, signals=signals),
        lambda: plain.signals(prompt="a", answer="b"),
        lambda: plain.inject(prompt="a", signals=signals),
        lambda: plain.transplant(prompt="a", donor="b"),
    ):
        with pytest.raises(Forbidden, match="steer = true"):
            call()
    assert service.http.get("/metrics", headers=bearer("ada")).status_code == 403
    assert service.http.get("/metrics", headers=bearer("watcher")).is_success
    for headers in (
        {},
        {"Authorization": "Bearer " + KEYS["ada"][:-1]},
        {"Authorization": b"\xff"},
    ):
        assert service.http.get("/v1/documents", headers=headers).status_code == 401
    assert service.http.get("/readyz").is_success
    assert service.http.post("/readyz").status_code == service.http.post("/").status_code == 401


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('keys = [{key = "s3cret", tenant = "a"}]', "16 or more"),
        ('keys = [{key = "s3cret-0123456789abcdef", tenant = "A:b"}]', "tenant's name"),
        ('keys = [{key = "s3cret-0123456789abcdef", tenant = "a", stear = true}]', "stear"),
        ('keys = [{key = "s3cret-0123456789abcdef", tenant = "a", steer = "no"}]', "steer"),
        ("keys = []", "at least 1"),
        ("keys = s3cret", "not TOML"),
    ],
)
def test_a_bad_keys_file_is_refused_without_showing_a_key(keys_file, text, message):
    keys_file.write_text(text)
    with pytest.raises(InvalidInput, match=message) as raised:
        Keys("default", file=keys_file)
    assert "s3cret" not in str(raised.value)


def test_another_site_cannot_use_a_keyless_server_and_no_path_or_url_is_read(serve, tmp_path):
    service = serve(tmp_path / "store")
    for headers in (
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.test"},
        {"Host": "localhost.example.test:80"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ):
        assert service.http.get("/v1/documents", headers=headers).status_code == 403
        upload = {"files": {"file": ("a.txt", b"Planted.")}, "headers": headers}
        assert service.http.post("/v1/documents", **upload).status_code == 403
    for body in ({"path": str(EXAMPLE)}, {"url": f"{service.url}/healthz"}):
        assert service.http.post("/v1/documents", json=body).status_code == 422
    assert service.http.get("/v1/documents", headers={"Origin": service.url}).json() == []

    named = service.client.submit_file("../../escaped.txt", str(EXAMPLE).encode())
    assert service.client.text(named.id) == str(EXAMPLE)
    wait_until(lambda: is_warm(service.client.document(named.id)))
    for path in [tmp_path / "store", *(tmp_path / "store").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_logs_are_json_with_request_ids_and_hold_no_secret(serve, tmp_path, keys_file):
    with RedisServer(tmp_path, "--requirepass", "hunter2") as redis:
        url = redis.url.replace("//", "//:hunter2@")
        service = serve(url, "--keys-file", keys_file)
        client = Client(service.url, KEYS["ada"])
        client.add_text("note", "The xylophone has 30 bars.")
        client.ask("How many bars has the xylophone?", max_tokens=2)
        headers = bearer("ada") | {"X-Request-ID": "trace-7"}
        assert service.http.get("/v1/documents/xylophone?xylophone", headers=headers).is_error
        invalid = service.http.post("/v1/query", json={"xylophone": 1}, headers=bearer("ada"))
        assert Server(url)("PING")
    assert service.http.get("/v1/documents", headers=bearer("ada")).status_code == 503
    wait_until(lambda: "Cannot use Redis" in service.log.read_text())
    log = service.log.read_text()
    assert not any(secret in log for secret in ("xylophone", "hunter2", KEYS["ada"]))
    by_id = {entry.get("request_id"): entry for entry in map(json.loads, log.splitlines())}
    assert (by_id["trace-7"]["status"], by_id["trace-7"]["tenant"]) == (404, "ada")
    assert by_id[invalid.headers["x-request-id"]]["route"] == "/v1/query"


def test_a_models_own_code_is_never_run(open_memory, model_named, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in Path(model_named("gemma3")).iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = dict.fromkeys(("AutoConfig", "AutoModel", "AutoModelForCausalLM"), "own.Thing")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"auto_map": auto_map}))
    assert open_memory(model=str(folder)).lens(prompt="The tower").layers
    assert not (tmp_path / "ran").exists()
