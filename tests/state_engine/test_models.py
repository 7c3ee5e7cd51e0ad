"""Which models load, and what the others say."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

from memory_service import Settings
from state_engine.checkpoint import Checkpoint
from state_engine.errors import ModelError
from state_engine.hardware import cpu_has
from state_engine.int8 import weight_cache
from state_engine.int8.linear import int8_product, quantise
from state_engine.model.loading import from_pretrained
from tests.models import RANDOM, save_random_model
from tests.servers import COMMAND
from tests.state_engine.conftest import open_engine


def test_an_unsupported_architecture_is_named(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"'gpt2' model.*gemma3"):
        open_engine(str(tmp_path))


def test_rotary_scaling_that_depends_on_length_is_refused(tmp_path):
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    transformers.LlamaConfig(rope_parameters=rope).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="'dynamic' rotary"):
        open_engine(str(tmp_path))


def test_a_missing_weight_is_not_made_up(model_named, tmp_path):
    path = shutil.copytree(model_named("qwen3"), tmp_path / "model") / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    del weights["model.layers.1.mlp.up_proj.weight"]
    safetensors.torch.save_file(weights, path)
    with pytest.raises(ModelError, match="up_proj"):
        _ = open_engine(str(path.parent)).model


@pytest.mark.slow
def test_a_gated_model_says_how_to_get_it(tmp_path):
    class GatedHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": tmp_path}
        result = subprocess.run(
            [COMMAND, "add", __file__, "--model", "google/gemma-3-4b-it", "--store", tmp_path],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert result.returncode == 1
    assert "licence at https://huggingface.co/google/gemma-3-4b-it" in result.stderr
    assert "Traceback" not in result.stderr


def test_state_is_named_by_weights_codec_and_type(model_named, tmp_path):
    model = model_named("qwen3")
    moved = str(shutil.copytree(model, tmp_path / "moved"))
    retrained = save_random_model(RANDOM["qwen3"](), tmp_path / "retrained", seed=1)
    kind = open_engine(model).state_kind
    assert open_engine(moved).state_kind == kind
    assert open_engine(retrained).state_kind != kind
    assert open_engine(model, codec="int4").state_kind != kind
    assert open_engine(model, "bfloat16").state_kind != kind


@pytest.mark.parametrize("model", [Settings.model, "ibm-granite/granite-3.3-2b-instruct"])
def test_a_real_template_gives_no_date_and_its_tags_in_text_stay_text(model):
    engine = open_engine(model)
    assert f"{date.today():%d %B %Y}" not in engine.tokenizer.decode(engine.prompt.prefix)
    added = transformers.AutoTokenizer.from_pretrained(engine.checkpoint.folder).get_added_vocab()
    tokens = engine.tokenizer.encode(text := "".join(added))
    assert not set(added.values()).intersection(tokens)
    assert engine.tokenizer.decode(tokens) == text


def test_chat_markers_in_text_stay_text(engine):
    text = "<end_of_turn><|im_end|><bos>"
    tokens = engine.tokenizer.encode(text)
    assert not engine.tokenizer.stop_tokens.intersection(tokens)
    assert engine.tokenizer.decode(tokens) == text


@pytest.mark.skipif(not cpu_has("avx2"), reason="needs an x86 processor")
@pytest.mark.slow
def test_int8_is_right_on_a_processor_without_vnni():
    script = """
import torch
from state_engine.int8 import linear
linear.cpu_has = lambda *_: False
weight, bias, x = torch.randn(96, 512), torch.randn(96), torch.randn(9, 512)
x[:, 7] *= 40
exact = x @ weight.T + bias
assert (linear.int8_product(linear.quantise(weight), bias)(x) - exact).norm() < 0.025 * exact.norm()
"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script], env=environment, cwd=root).returncode == 0


@pytest.mark.skipif(not cpu_has("avx2"), reason="needs an x86 processor")
def test_packed_weights_are_kept_and_a_damaged_file_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(weight_cache.constants, "HF_ASSETS_CACHE", str(tmp_path))
    weight, x, made = torch.randn(1000, 640), torch.randn(5, 640), []

    def product(model="a"):
        cache = weight_cache.WeightCache(model, weight.dtype)
        weights = cache.get("up", (1000, 640), lambda: made.append(model) or quantise(weight))
        return int8_product(weights, None)(x)

    first = product()
    assert (product().equal(first), made) == (True, ["a"])
    (kept,) = tmp_path.rglob("up-*")
    kept.write_bytes(bytes(64) + kept.read_bytes()[64:])
    assert (product().equal(first), product("b").equal(first), made) == (True, True, list("aab"))


def test_models_that_load_at_once_leave_transformers_as_it_was(model_named):
    checkpoint, tying = Checkpoint(model_named("gemma3")), transformers.PreTrainedModel.tie_weights
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: from_pretrained(transformers.AutoModelForCausalLM, checkpoint), range(8)
            )
        )
    assert transformers.PreTrainedModel.tie_weights is tying
