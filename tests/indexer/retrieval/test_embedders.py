"""An embedder gives the vectors that sentence-transformers does, or is refused."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

from indexer.retrieval.encoders import Embedder
from memory_service import ModelError, Settings
from state_engine.hardware import Hardware
from tests.hub import serving_hub
from tests.models import EXAMPLE, save_tokenizer

TEXTS = ["A gull.", *EXAMPLE.read_text().split("\n\n")[1:5]]
MODES = ["lasttoken", "weightedmean", "mean_sqrt_len_tokens", "mean", "max", "cls"]
MODEL, TRANSFORMER = "config_sentence_transformers.json", "sentence_bert_config.json"
PROMPTS = {MODEL: {"prompts": {"query": "Asked: ", "document": "It is written: "}}}
NORMALIZE = "Normalize", {}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("bert")
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    shape |= {"vocab_size": 640, "num_hidden_layers": 2, "max_position_embeddings": 75}
    config = transformers.BertConfig(**shape, initializer_range=0.3)
    transformers.BertModel(config).save_pretrained(folder)
    save_tokenizer(folder)
    return str(folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving_hub(tmp_path / "cache", monkeypatch) as hub:
        yield hub


def pooling(mode="mean", **options):
    return "Pooling", {"word_embedding_dimension": 32, "pooling_mode": mode, **options}


def dense(inputs, outputs, activation="activation.Tanh", **options):
    options |= {"in_features": inputs, "out_features": outputs}
    return "Dense", {
        "bias": True,
        "activation_function": f"torch.nn.modules.{activation}",
    } | options


def saved(model, folder, *modules, files=None):
    shutil.copytree(model, folder, dirs_exist_ok=True)
    listed, written = [("Transformer", "")], {MODEL: {}, TRANSFORMER: {}}
    for number, (kind, options) in enumerate(modules, 1):
        listed.append((kind, path := f"{number}_{kind}"))
        (folder / path).mkdir(exist_ok=True)
        written[f"{path}/config.json"] = options
        if kind == "Dense":
            linear = torch.nn.Linear(*map(options.get, ("in_features", "out_features", "bias")))
            save_file(linear.state_dict(prefix="linear."), folder / path / "model.safetensors")
    written["modules.json"] = [
        {"name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for number, (kind, path) in enumerate(listed)
    ]
    for name, content in (written | (files or {})).items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def on_the_cpu(name, precision="float32"):
    return Embedder(name, Hardware.choose("cpu", precision))


def assert_embeds_as_sentence_transformers(name, saved_again):
    """From the files as given, and as its latest release writes them."""
    theirs = pytest.importorskip("sentence_transformers").SentenceTransformer(
        name, device="cpu", model_kwargs={"dtype": torch.float32}
    )
    theirs.save(str(saved_again), create_model_card=False)
    windows = theirs.encode_document(TEXTS, normalize_embeddings=True)
    query = theirs.encode_query(["Who PAID?"], normalize_embeddings=True)
    for ours in map(on_the_cpu, (name, str(saved_again))):
        np.testing.assert_allclose(ours.embed_windows(TEXTS), windows, atol=1e-4)
        np.testing.assert_allclose(ours.embed_query("Who PAID?"), query, atol=1e-4)
    assert (on_the_cpu(name, "bfloat16").embed_windows(TEXTS) * windows).sum(1).min() > 0.99


FLAGS = {"pooling_mode_lasttoken": True, "pooling_mode_max_tokens": True}
FOLLOWED = {
    "first token": ([pooling("cls")], PROMPTS),
    "first token of the text": ([pooling("cls", include_prompt=False)], PROMPTS),
    "every mode": ([pooling(MODES)], PROMPTS),
    "every mode without the prompt": ([pooling(MODES, include_prompt=False)], PROMPTS),
    "flags": ([("Pooling", {"word_embedding_dimension": 32, **FLAGS})], {}),
    "length and case": ([pooling()], {TRANSFORMER: {"max_seq_length": 20, "do_lower_case": True}}),
    "further modules": (
        [pooling(), NORMALIZE, dense(32, 24), dense(24, 16, "linear.Identity", bias=False)],
        {MODEL: {"truncate_dim": 12}},
    ),
}


@pytest.mark.parametrize(("modules", "files"), FOLLOWED.values(), ids=FOLLOWED)
def test_a_models_files_are_followed(bert, tmp_path, modules, files):
    name = saved(bert, tmp_path / "model", *modules, files=files)
    assert_embeds_as_sentence_transformers(name, tmp_path / "again")


def test_an_encoder_with_no_modules_is_mean_pooled(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "model")
    with pytest.raises(ModelError, match="chat model"):
        on_the_cpu(bert).embed_query("Who?")
    (folder / "chat_template.jinja").unlink()
    assert_embeds_as_sentence_transformers(str(folder), tmp_path / "again")


def test_a_causal_model_needs_modules(model_named, tmp_path):
    with pytest.raises(ModelError, match=r"no modules\.json"):
        on_the_cpu(model_named("qwen3")).embed_query("Who?")
    last = pooling("lasttoken", word_embedding_dimension=128)
    name = saved(model_named("qwen3"), tmp_path / "model", last, files=PROMPTS)
    assert_embeds_as_sentence_transformers(name, tmp_path / "again")


def test_the_default_embedder_keeps_its_identity_and_vectors():
    embedder = on_the_cpu(Settings.embedder)
    assert embedder.identity == f"{Settings.embedder}@d6cffd338414d6a1"
    assert embedder.embed_query("A gull.")[0, :2] == pytest.approx([0.009402, 0.091095], abs=1e-4)


def test_another_pooling_is_another_embedder(bert, tmp_path):
    before = on_the_cpu(saved(bert, tmp_path, pooling("max")))
    identity, vector = before.identity, before.embed_query("Who paid?")
    assert on_the_cpu(str(tmp_path)).identity == identity
    after = on_the_cpu(saved(bert, tmp_path, pooling("mean")))
    assert after.identity != identity
    assert (after.embed_query("Who paid?") * vector).sum() < 0.99


@pytest.mark.parametrize(
    ("further", "files", "cause"),
    [
        ([("LayerNorm", {})], {}, "module LayerNorm"),
        ([dense(32, 32, use_residual=True)], {}, "Dense sets use_residual"),
        ([dense(32, 8, "activation.Softsign")], {}, "Softsign"),
        ([], {"1_Pooling/config.json": {"pooling_mode": "median"}}, "mode 'median'"),
        ([], {TRANSFORMER: {"query_length": 8}}, "sets query_length"),
        ([], {"modules.json": [{"type": "custom.Pooling", "path": ""}]}, "custom.Pooling"),
        ([], {MODEL: {"model_type": "SparseEncoder"}}, "Sparse"),
        ([], {MODEL: {"prompts": {"query": "<bos>"}}}, "<bos>"),
        ([], {"config.json": {"model_type": "t5"}}, "encoder-decoder"),
    ],
)
def test_what_cannot_be_followed_is_refused(bert, tmp_path, further, files, cause):
    with pytest.raises(ModelError, match=f"as the embedder: .*{cause}"):
        on_the_cpu(saved(bert, tmp_path, pooling(), *further, files=files)).embed_query("Who?")


def test_an_embedder_on_the_hub_comes_whole_and_at_the_commit_named(bert, tmp_path, hub):
    first = saved(bert, tmp_path / "first", pooling("max"), dense(32, 8))
    commit = hub.publish(first)
    hub.publish(saved(bert, tmp_path / "later", pooling()))
    pinned = on_the_cpu(f"{hub.NAME}@{commit}")
    assert pinned.identity.startswith(f"{hub.NAME}@{commit[:16]}+")
    assert pinned.embed_query("Who?").shape == (1, 8)
    np.testing.assert_allclose(
        pinned.embed_query("Who?"), on_the_cpu(first).embed_query("Who?"), atol=1e-5
    )
    assert on_the_cpu(hub.NAME).embed_query("Who?").shape == (1, 32)


@pytest.mark.parametrize(
    "name", ["modules.json", MODEL, TRANSFORMER, "1_Pooling/config.json", "2_Dense/config.json"]
)
def test_with_no_network_a_missing_file_is_named(bert, tmp_path, hub, name):
    hub.publish(saved(bert, tmp_path / "model", pooling("max"), dense(32, 8)))
    hub.fill_cache(without=name)
    hub.stop()
    with pytest.raises(ModelError, match=f"lacks {name}"):
        on_the_cpu(hub.NAME).embed_query("Who?")


def test_a_batch_that_does_not_fit_is_halved(bert, tmp_path, monkeypatch):
    embedder = on_the_cpu(saved(bert, tmp_path, pooling()))
    texts = [f"Gull {letter}." for letter in "abcdefg"]
    expected, forward = embedder.embed_windows(texts), embedder.model.forward

    def cramped(input_ids, **more):
        torch.empty((len(input_ids) > 2) << 60, dtype=torch.uint8)
        return forward(input_ids, **more)

    monkeypatch.setattr(embedder.model, "forward", cramped)
    np.testing.assert_allclose(embedder.embed_windows(texts), expected, atol=1e-5)
