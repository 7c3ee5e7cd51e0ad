"""A download that was interrupted is finished or refused, and a whole one needs no network."""

import shutil

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from transformers import AutoModelForCausalLM

from state_engine.errors import ModelError
from tests.hub import serving_hub
from tests.models import save_tokenizer
from tests.state_engine.conftest import open_engine

SHARD = "model-00002-of-00002.safetensors"
FILES = [SHARD, "model.safetensors.index.json", "tokenizer.json", "generation_config.json"]


@pytest.fixture(scope="module")
def sharded(model_named, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    model = AutoModelForCausalLM.from_pretrained(model_named("mistral"))
    model.save_pretrained(folder, max_shard_size="900KB")
    save_tokenizer(folder)
    return folder


@pytest.fixture
def hub(sharded, tmp_path, monkeypatch):
    with serving_hub(tmp_path, monkeypatch) as hub:
        hub.commit = hub.publish(sharded)
        yield hub


def loaded(name):
    engine = open_engine(name)
    assert engine.model
    return engine.checkpoint


def assert_is_finished_at_its_commit(hub, sharded):
    hub.publish(sharded)
    folder = loaded(hub.NAME).folder
    assert folder.name == hub.commit
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == hub.commits[hub.commit]


@pytest.mark.parametrize("name", [SHARD, "chat_template.jinja"])
def test_a_transfer_that_breaks_off_is_a_clear_error_and_is_resumed(hub, sharded, name):
    hub.breaks_off = name
    with pytest.raises(ModelError, match="Cannot get the model"):
        loaded(hub.NAME)
    hub.breaks_off = None
    assert_is_finished_at_its_commit(hub, sharded)


@pytest.mark.parametrize("name", [*FILES, "chat_template.jinja"])
def test_what_another_program_left_unfinished_is_finished(hub, sharded, name):
    hub.fill_cache(without=name)
    assert_is_finished_at_its_commit(hub, sharded)


@pytest.mark.parametrize("name", FILES)
def test_with_no_network_the_missing_file_is_named(hub, name):
    hub.fill_cache(without=name)
    hub.stop()
    with pytest.raises(ModelError, match=f"lacks {name}"):
        loaded(hub.NAME)


def test_a_whole_download_asks_the_hub_nothing(hub):
    loaded(hub.NAME)
    hub.requests = 0
    assert (loaded(hub.NAME).fingerprint, hub.requests) == (hub.commit[:16], 0)


def test_what_another_program_finished_works_with_no_network(hub):
    hub.fill_cache()
    hub.stop()
    assert loaded(hub.NAME).fingerprint == hub.commit[:16]


def test_a_file_that_the_model_is_known_not_to_have_is_not_missed(hub):
    del hub.commits[hub.commit]["generation_config.json"]
    hub.fill_cache()
    with pytest.raises(EntryNotFoundError):
        hf_hub_download(hub.NAME, "generation_config.json")
    hub.stop()
    assert loaded(hub.NAME).fingerprint == hub.commit[:16]


def test_a_folder_that_lacks_a_shard_names_no_state(sharded, tmp_path):
    (shutil.copytree(sharded, tmp_path / "model") / SHARD).unlink()
    with pytest.raises(ModelError, match=f"lacks {SHARD}"):
        _ = open_engine(str(tmp_path / "model")).state_kind
