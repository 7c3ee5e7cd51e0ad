"""The real model that studies run on."""

from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware
from state_engine.prompt import Wording

_WORDING = Wording("You answer questions about a text, using only that text.", "Text:\n")


def open_pretrained() -> Engine:
    """In float32, so that rounding stays far below the effects."""
    checkpoint = Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct")
    return Engine(checkpoint, Hardware.choose("cpu", "float32"), "exact", _WORDING)
