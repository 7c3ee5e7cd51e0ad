"""The two small models that route: an embedder and a reranker."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModel, AutoModelForSequenceClassification

from state_engine.checkpoint import Checkpoint
from state_engine.hardware import Hardware
from state_engine.linear import PackedLinear, float_product, packs_weights
from state_engine.loading import from_pretrained

_MOST_TOKENS = 512
_PAD_TO = 16  # few distinct shapes means few kernels to compile


class _Encoder:
    """Fetches and loads on first use."""

    _name: str
    _revision: str  # fixed, so that every process embeds alike
    _loader: Any

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = Hardware(hardware.device, hardware.dtype)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._name, self._revision)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self.checkpoint.folder / "tokenizer.json"))
        tokenizer.enable_truncation(_MOST_TOKENS)
        tokenizer.enable_padding(pad_to_multiple_of=_PAD_TO)
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def model(self) -> Any:
        model = from_pretrained(self._loader, self.checkpoint, dtype=self._hardware.dtype)
        model.requires_grad_(False).to(self._hardware.device)
        if packs_weights(self._hardware):
            blocks = model.base_model.encoder
            for name, module in list(blocks.named_modules()):
                if isinstance(module, nn.Linear):
                    product = float_product(module.weight, module.bias)
                    blocks.set_submodule(name, PackedLinear(module, product))
        return model

    def _inputs(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> dict[str, Tensor]:
        # One at a time: the tokenizer's own threads would contend with the model's.
        rows = [self._tokenizer.encode(*([t] if isinstance(t, str) else t)) for t in texts]
        longest = max(map(len, rows))
        for row in rows:
            row.pad(longest)
        fields = {
            "input_ids": "ids",
            "token_type_ids": "type_ids",
            "attention_mask": "attention_mask",
        }
        return {
            name: torch.tensor([getattr(row, field) for row in rows], device=self._hardware.device)
            for name, field in fields.items()
        }


class Embedder(_Encoder):
    _name, _loader = "intfloat/e5-small-v2", AutoModel
    _revision = "ffb93f3bd4047442299a41ebb6fa998a38507c52"

    def embed_query(self, query: str) -> np.ndarray:
        """[1, width], of unit length."""
        return self._embed([f"query: {query}"])

    def embed_windows(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed([f"passage: {text}" for text in texts])

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        inputs = self._inputs(texts)
        hidden = self.model(**inputs).last_hidden_state.float()  # [texts, tokens, width]
        summed = (inputs["attention_mask"][:, None].float() @ hidden)[:, 0]
        return nn.functional.normalize(summed).cpu().numpy()


class Reranker(_Encoder):
    _name, _loader = "cross-encoder/ms-marco-MiniLM-L6-v2", AutoModelForSequenceClassification
    _revision = "233902d25c440f23af6f7d6e94d2946bac0bee0a"

    @torch.inference_mode()
    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        logits = self.model(**self._inputs([(query, text) for text in texts])).logits
        scores: list[float] = logits[:, 0].tolist()
        return scores
