"""The swap through Python, HTTP and the command line."""

import json

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from pydantic_core import to_json

from memory_service.cli import main
from memory_service.server.app import create_app
from tests.memory_service.conftest import GULL


@pytest.fixture
def memory(open_memory, model_named):
    return open_memory(model=model_named("gemma3"))


def test_every_front_gives_the_same_swap(memory, model_named, tmp_path):
    expected = json.loads(to_json(memory.swap(prompt="The tower", layer=1, donor_layer=0)))
    assert (expected["restored"], expected["swapped"]["kl"] > 0) == (True, True)

    client = TestClient(create_app(memory), base_url="http://localhost")
    body = {"prompt": "The tower", "donor_layer": 0}
    assert client.post("/v1/swap", json=body | {"layer": 1}).json() == expected
    refused = client.post("/v1/swap", json=body | {"layer": 9})
    assert (refused.status_code, "no layer 9" in refused.json()["detail"]) == (422, True)

    command = ["swap", "--prompt", "The tower", "--layer", "1", "--donor-layer", "0"]
    command += ["--model", model_named("gemma3"), "--store", str(tmp_path / "other")]
    assert json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout) == expected
    drawn = CliRunner().invoke(main, command).stdout
    assert "MLP 0 in layer 1" in drawn
    assert "is bit-identical" in drawn


def test_a_swap_on_a_past_answer_leaves_its_audit_as_it_was(memory):
    memory.add_text("note", "The one-legged gull was named Admiral.")
    answer = memory.ask(GULL, max_tokens=3, min_confidence=0)
    before = memory.audit(answer.id)
    found = memory.swap(answer.id, layer=2)
    assert (found.answer, found.donor_layer, found.restored) == (before.answer, 3, True)
    assert found.swapped.probability != found.probability
    assert memory.audit(answer.id) == before
