import pytest
import torch
from transformers import AutoModelForCausalLM

from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware
from state_engine.prompt import Wording
from state_engine.state.window_state import WindowState
from tests.models import EXAMPLE, RANDOM, SMALL

PASSAGES = [*EXAMPLE.read_text().split("\n\n")[1:3], "The gull was named Admiral."]
WORDING = Wording("You answer questions about a text, using only that text.", "Text:\n")
QUESTION = "Who paid for a third of the tower?"


def open_engine(model, precision="float32", codec="exact"):
    """On the GPU, where there is one."""
    return Engine(Checkpoint(model), Hardware.choose(precision=precision), codec, WORDING)


def weights_folder(engine):
    """Downloads them if need be."""
    return engine.checkpoint.weight_files[0].parent


def through_bytes(state):
    return WindowState.from_bytes(state.to_bytes())


def resumed(engine, passages):
    prefix = through_bytes(engine.capture_prefix())
    states = [through_bytes(engine.capture(prefix, engine.prompt.window(p))) for p in passages]
    return engine.resume(prefix, states, room=0)


def question_logits(engine, passages):
    hidden = engine.model.forward(engine.prompt.question(QUESTION), resumed(engine, passages))
    return engine.model.logits(hidden).cpu()


@pytest.fixture(scope="package", params=[SMALL, *RANDOM])
def engine(request, model_named):
    return open_engine(model_named(request.param))


@pytest.fixture(scope="package")
def reference(engine):
    """The same model as transformers runs it, on the CPU."""
    model = AutoModelForCausalLM.from_pretrained(weights_folder(engine), dtype=torch.float32)
    return model.requires_grad_(False)
