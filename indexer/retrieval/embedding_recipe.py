"""How a sentence-transformers model gets from its tokens' vectors to the text's."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from state_engine.checkpoint import Checkpoint

type Stage = Callable[[Tensor], Tensor]


def _weighted(hidden: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, None] @ hidden)[:, 0]


def _mean(hidden: Tensor, weights: Tensor) -> Tensor:
    return _weighted(hidden, weights) / weights.sum(1, keepdim=True)


def _numbered(mask: Tensor) -> Tensor:
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)


def _at(hidden: Tensor, positions: Tensor) -> Tensor:
    return hidden[range(len(hidden)), positions]


# Each takes [texts, tokens, width] and a mask of [texts, tokens].
_POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda hidden, mask: _at(hidden, mask.argmax(1)),
    "max": lambda hidden, mask: hidden.masked_fill(mask[..., None] == 0, -torch.inf).amax(1),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda hidden, mask: _weighted(
        hidden, mask * mask.sum(1, True).rsqrt()
    ),
    "weightedmean": lambda hidden, mask: _mean(hidden, _numbered(mask)),
    "lasttoken": lambda hidden, mask: _at(hidden, _numbered(mask).argmax(1)),
}
# Most published models have a flag for each of the above.
_FLAGS = "cls_token max_tokens mean_tokens mean_sqrt_len_tokens weightedmean_tokens lasttoken"
_ACTIVATIONS = ("GELU", "Identity", "ReLU", "Sigmoid", "SiLU", "Tanh")
_PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}


class Recipe:
    """Read from the model's own files. What it cannot follow raises `ValueError`."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._digest = checkpoint, hashlib.sha256()
        model = self._options("config_sentence_transformers.json")
        if (kind := model.get("model_type", "SentenceTransformer")) != "SentenceTransformer":
            raise ValueError(f"it is a {kind}")
        if checkpoint.config.is_encoder_decoder:
            raise ValueError("encoder-decoder models are not supported")
        prompts = model.get("prompts", {})
        self.query_prompt: str = prompts.get("query") or ""
        self.document_prompt: str = prompts.get("document") or ""
        self._width: int | None = model.get("truncate_dim")
        self._read_transformer()
        self._read_modules()
        self.digest = self._digest.hexdigest()[:8]

    @property
    def takes_only_first_token(self) -> bool:
        return self._modes == ["cls"] and self.pools_prompt

    def vectors(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """[texts, width], of unit length. The mask has the tokens to pool."""
        hidden, mask = hidden.float(), mask.float()
        pooled = torch.cat([_POOLINGS[mode](hidden, mask) for mode in self._modes], 1).cpu()
        for stage in self._stages:
            pooled = stage(pooled)
        return nn.functional.normalize(pooled[:, : self._width])

    def _read_transformer(self) -> None:
        files = sorted(self._checkpoint.folder.glob("sentence_*_config.json"))
        options = self._options(files[0].name) if files else {}
        limits = (
            self._options("tokenizer_config.json").get("model_max_length", 1 << 30),
            getattr(self._checkpoint.config, "max_position_embeddings", 1 << 30),
        )
        self.most_tokens: int = options.pop("max_seq_length", None) or int(min(limits))
        self.lowers_case: bool = options.pop("do_lower_case", False)
        options.pop("unpad_inputs", None)  # changes only its speed
        _check_plain("Transformer", options, _PLAIN_TRANSFORMER)

    def _read_modules(self) -> None:
        modules = [
            (each["type"].rpartition(".")[2], each["path"])
            if each["type"].startswith("sentence_transformers.")
            else (each["type"], each["path"])
            for each in self._options("modules.json")
        ]
        if not modules:
            # sentence-transformers would take the last token, or put the text in a conversation.
            if self._is_for_generating():
                raise ValueError("it is a causal or chat model with no modules.json")
            pooling = {}
        elif modules[0] == ("Transformer", "") and modules[1:] and modules[1][0] == "Pooling":
            pooling = self._options(f"{modules[1][1]}/config.json", needed=True)
        else:
            raise ValueError(
                "its modules must start with a Transformer in its own top folder and a Pooling, "
                f"and they are {', '.join(kind for kind, _ in modules)}"
            )
        flags = zip(_POOLINGS, _FLAGS.split(), strict=True)
        flagged = [mode for mode, flag in flags if pooling.get(f"pooling_mode_{flag}")]
        modes = pooling.get("pooling_mode", flagged or "mean")
        self._modes = [modes] if isinstance(modes, str) else modes
        if unknown := set(self._modes) - set(_POOLINGS):
            raise ValueError(f"its pooling mode '{min(unknown)}' is not supported")
        self.pools_prompt = bool(pooling.get("include_prompt", True))
        self._stages = [self._stage(kind, path) for kind, path in modules[2:]]
        if self._stages[-1:] == [nn.functional.normalize]:
            self._stages.pop()  # every vector is normalised last, and twice would change its bits

    def _is_for_generating(self) -> bool:
        return (
            (self._checkpoint.config.architectures or [""])[0].endswith("ForCausalLM")
            or any(self._checkpoint.folder.glob("chat_template.*"))
            or bool(self._options("tokenizer_config.json").get("chat_template"))
        )

    def _stage(self, kind: str, path: str) -> Stage:
        if kind not in ("Dense", "Normalize"):
            raise ValueError(f"its module {kind} is not supported")
        options = self._options(f"{path}/config.json", needed=kind == "Dense")
        activation = options.pop("activation_function", "torch.nn.Tanh")
        for shown_by_the_weights in ("in_features", "out_features", "bias"):
            options.pop(shown_by_the_weights, None)
        plain = dict.fromkeys(("module_input_name", "module_output_name"), "sentence_embedding")
        _check_plain(kind, options, plain)
        if kind == "Normalize":
            return nn.functional.normalize
        name = activation.rpartition(".")[2]
        if name not in _ACTIVATIONS or not activation.startswith("torch."):
            raise ValueError(f"its activation {activation} is not supported")
        if not (file := self._checkpoint.file(f"{path}/model.safetensors")).exists():
            raise ValueError(f"it lacks {path}/model.safetensors, and pickles are never loaded")
        self._digest.update(file.read_bytes())
        weights = {key.removeprefix("linear."): t.float() for key, t in load_file(file).items()}
        activate = getattr(nn, name)()
        return lambda vectors: activate(nn.functional.linear(vectors, **weights))

    def _options(self, name: str, *, needed: bool = False) -> Any:
        path = self._checkpoint.folder / name
        if needed and not path.exists():
            raise ValueError(f"it lacks {name}")
        text = path.read_bytes() if path.exists() else b"{}"
        self._digest.update(text)
        return json.loads(text)


def _check_plain(module: str, options: dict[str, Any], plain: dict[str, Any]) -> None:
    for name, value in options.items():
        if value and value != plain.get(name):
            raise ValueError(f"its {module} sets {name}, which is not supported")
