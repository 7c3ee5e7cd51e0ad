"""Runs the Compose file's commands and settings as plain processes on loopback."""

import os
import re
import subprocess
from contextlib import ExitStack

import httpx
import pytest
import yaml

from tests.models import EXAMPLE
from tests.servers import COMMAND, ROOT, Process, RedisServer, Vllm, free_port, wait_until

pytestmark = pytest.mark.production


def test_every_process_is_given_the_same_commit_of_the_model():
    folder = ROOT / "deploy" / "kubernetes"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    (shared,) = kustomization["configMapGenerator"]
    services = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
    given = [dict(literal.split("=") for literal in shared["literals"])]
    for name in ("api", "worker", "vllm"):
        given.append(services[name]["environment"])
        deployment = next(yaml.safe_load_all((folder / f"{name}.yaml").read_text()))
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        assert {"configMapRef": {"name": shared["name"]}} in container["envFrom"]
    (revision,) = {each["MEMORY_SERVICE_REVISION"] for each in given}
    assert re.fullmatch("[0-9a-f]{40}", revision)


def test_the_compose_services_answer_together(model_named, tmp_path, monkeypatch):
    written = (ROOT / "deploy" / "compose.yaml").read_text()
    written = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", written)
    written = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda found: found[1].replace("_", ""), written)
    written = written.replace("google/gemma-3-4b-it", model_named("gemma3"))
    services = yaml.safe_load(written.replace("0.0.0.0", "127.0.0.1").replace("16384", "4096"))[
        "services"
    ]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]

    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path, *services["redis"]["command"][1:]))
        addresses = {"redis:6379": f"127.0.0.1:{redis.port}"}

        def environment(name):
            given = {"OMP_NUM_THREADS": "1"}
            for variable, value in services[name]["environment"].items():
                given[variable] = re.sub(r"\w+:\d+$", lambda found: addresses[found[0]], value)
            return given

        command = services["vllm"]["command"]
        own, more = command[1 : command.index("--")], command[command.index("--") + 1 :]
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", os.environ | environment("vllm"))
            vllm = Vllm(*own, more=[*more, "--enforce-eager"])
        addresses["vllm:8001"] = f"127.0.0.1:{stack.enter_context(vllm).port}"
        worker = subprocess.Popen(
            [COMMAND, *services["worker"]["command"]], env=os.environ | environment("worker")
        )
        stack.enter_context(worker)
        stack.callback(worker.kill)
        port = free_port()
        api = (COMMAND, *services["api"]["command"], "--port", port)
        stack.enter_context(Process(port, *api, env=os.environ | environment("api")))

        key = {"Authorization": "Bearer MEMORYSERVICEAPIKEY"}
        client = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", headers=key, timeout=60)
        )
        added = client.post("/documents", files={"file": EXAMPLE.read_bytes()}).json()["id"]

        def is_warm():
            document = client.get(f"/documents/{added}").json()
            return document["windows_with_state"] == document["windows"] > 0

        wait_until(is_warm)
        asked = {"question": "Who built it?", "max_tokens": 4, "kind": "fact", "min_confidence": 0}
        answer = client.post("/query", json=asked).json()
        assert (answer["read_mode"], answer["sources"][0]["state"]) == ("state", "loaded")
        assert client.post("/audit", json={"answer_id": answer["id"]}).json()["logprob_drift"] < 0.3
