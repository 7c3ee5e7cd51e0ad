"""Describes a model's block by watching it run."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from torch import Tensor, nn

from interp.results import Stage
from state_engine.model.language_model import LanguageModel


def block_stages(model: LanguageModel) -> list[Stage]:
    stages: list[Stage] = []
    previous: Tensor | None = None

    def note(name: str, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        nonlocal previous
        given = args[0] if args else kwargs["hidden_states"]
        stages.append(Stage(name, type(module).__name__, given is not previous))
        previous = output[0] if isinstance(output, tuple) else output

    with ExitStack() as hooks:
        for name, module in model.decoder.layers[0].named_children():
            hooks.enter_context(module.register_forward_hook(partial(note, name), with_kwargs=True))
        model.run_blocks(model.embed([0]), range(1), model.new_cache())
    return stages


def sliding_windows(model: LanguageModel) -> list[int | None]:
    """How many tokens each layer sees, where that is limited."""
    return list(map(model.architecture.sliding_window, model.decoder.layers))
