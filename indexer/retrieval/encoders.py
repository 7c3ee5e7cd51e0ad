"""The small models that route: an embedder and a reranker."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from tokenizers import Encoding, Tokenizer, normalizers
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
)

from indexer.retrieval.embedding_recipe import Recipe
from indexer.retrieval.encoder_layers import pack_encoder
from state_engine.cancellation import check_not_cancelled
from state_engine.checkpoint import Checkpoint
from state_engine.device_memory import in_halves, within_memory
from state_engine.errors import ModelError
from state_engine.hardware import Hardware
from state_engine.int8.linear import packs_weights
from state_engine.model.loading import from_pretrained
from state_engine.state.capture import batches_of_equal_length
from state_engine.tokenizer import keep_as_text

_SORTED_AT_ONCE = 2048  # windows
_LEAST_BATCH_TOKENS = 1024
_PAD_TO = 8  # few distinct shapes means few kernels to compile
# The default models are fixed, so that every process routes alike.
_REVISIONS = {
    "ibm-granite/granite-embedding-107m-multilingual": "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
}


def _padded_length(row: Encoding) -> int:
    return -(-len(row) // _PAD_TO) * _PAD_TO


def _is_folder(name: str) -> bool:
    return Path(name).expanduser().is_dir()


class _Encoder:
    """Fetches and loads on first use. A name on the Hub may end in @commit."""

    _loader: Any
    _takes_first_token: Any
    _most_tokens: Any
    _usual_files: tuple[str, ...] = ()

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._name, _, revision = (name, "", "") if _is_folder(name) else name.partition("@")
        self._revision = revision or _REVISIONS.get(self._name)
        self._hardware = Hardware(hardware.device, hardware.dtype)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._name, self._revision, self._usual_files)

    @property
    def identity(self) -> str:
        return f"{self._name}@{self.checkpoint.fingerprint}"

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return self._new_tokenizer()

    def _new_tokenizer(self) -> Tokenizer:
        if not (path := self.checkpoint.folder / "tokenizer.json").exists():
            raise self._unusable("it has no tokenizer.json")
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.enable_truncation(self._most_tokens)
        tokenizer.no_padding()
        keep_as_text(tokenizer)
        return tokenizer

    @cached_property
    @within_memory
    def model(self) -> Any:
        try:
            model, report = from_pretrained(
                self._loader, self.checkpoint, dtype=self._hardware.dtype, output_loading_info=True
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise self._unusable(str(error).splitlines()[0]) from error
        # transformers would fill a missing head with random numbers.
        if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise self._unusable(f"it lacks the weight {min(missing)}")
        model.requires_grad_(False).to(self._hardware.device)
        if packs_weights(self._hardware):
            pack_encoder(model.base_model, only_first_token=self._takes_first_token)
        return model

    def _run(self, rows: Sequence[Encoding]) -> Any:
        check_not_cancelled()
        config, length = self.model.config, min(max(map(_padded_length, rows)), self._most_tokens)
        for row in rows:
            row.pad(length, pad_id=config.pad_token_id or 0)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask"}
        if getattr(config, "type_vocab_size", 0) > 1:
            fields["token_type_ids"] = "type_ids"
        inputs = {
            name: torch.tensor([getattr(row, field) for row in rows], device=self._hardware.device)
            for name, field in fields.items()
        }
        return self.model(**inputs)

    def _unusable(self, cause: str) -> ModelError:
        return ModelError(
            f"Cannot use '{self._name}' as the {type(self).__name__.lower()}: {cause}."
        )


class Embedder(_Encoder):
    """Gives the vectors that sentence-transformers does, at unit length."""

    _loader = AutoModel
    _usual_files = (
        "modules.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
    )

    @property
    def identity(self) -> str:
        """A folder's fingerprint leaves out its modules. A default's are fixed by its commit."""
        recipe, weights = self._recipe.digest, super().identity
        return weights if self._name in _REVISIONS else f"{weights}+{recipe}"

    def embed_query(self, query: str) -> np.ndarray:
        """[1, width], of unit length."""
        prompt = self._recipe.query_prompt
        return self._embed(prompt, [self._tokenizer.encode(prompt + query)])

    def embed_windows(
        self,
        texts: Sequence[str],
        run: Callable[[Callable[[], np.ndarray]], np.ndarray] = operator.call,
        report: Callable[[int], object] = bool,
    ) -> np.ndarray:
        """`run` is given the model's work, a batch at a time, and `report` how many are done."""
        vectors: dict[int, np.ndarray] = {}
        prompt = self._recipe.document_prompt
        at_once = max(_LEAST_BATCH_TOKENS, self._hardware.batch_tokens)

        def embed(rows: Sequence[Encoding]) -> list[np.ndarray]:
            return list(run(partial(self._embed, prompt, rows)))

        for first in range(0, len(texts), _SORTED_AT_ONCE):
            block = [prompt + text for text in texts[first : first + _SORTED_AT_ONCE]]
            rows = self._tokenizer.encode_batch_fast(block)
            for batch in batches_of_equal_length(map(_padded_length, rows), at_once):
                embedded = in_halves(embed, [rows[index] for index in batch])
                vectors.update(zip((first + index for index in batch), embedded, strict=True))
                report(len(vectors))
        return np.stack([vectors[index] for index in range(len(texts))])

    @cached_property
    def _recipe(self) -> Recipe:
        try:
            return Recipe(self.checkpoint)
        except (ValueError, SafetensorError) as error:
            raise self._unusable(str(error)) from error

    @property
    def _takes_first_token(self) -> bool:
        return self._recipe.takes_only_first_token

    @property
    def _most_tokens(self) -> int:
        return self._recipe.most_tokens

    def _new_tokenizer(self) -> Tokenizer:
        tokenizer = super()._new_tokenizer()
        prompts = self._recipe.query_prompt + self._recipe.document_prompt
        for token in tokenizer.get_added_tokens_decoder().values():
            if token.special and token.content in prompts:  # it would be read as text
                raise self._unusable(f"its prompts hold the special token {token.content}")
        if self._recipe.lowers_case:
            its_own = [tokenizer.normalizer] if tokenizer.normalizer else []
            tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *its_own])
        return tokenizer

    @within_memory
    @torch.inference_mode()
    def _embed(self, prompt: str, rows: Sequence[Encoding]) -> np.ndarray:
        hidden = self._run(rows).last_hidden_state  # [texts, tokens, width]
        mask = torch.tensor([row.attention_mask for row in rows], device=hidden.device)
        if prompt and not self._recipe.pools_prompt:
            specials = self._tokenizer.encode(prompt).special_tokens_mask
            mask[:, : len(specials) - specials[-1]] = 0  # a closing token comes after the text
        return self._recipe.vectors(hidden, mask).numpy()


class Reranker(_Encoder):
    _loader = AutoModelForSequenceClassification
    _takes_first_token = True
    _most_tokens = 512

    @within_memory
    @torch.inference_mode()
    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        # One at a time: the tokenizer's own threads would contend with the model's.
        rows = [self._tokenizer.encode(query, text) for text in texts]
        scores: list[float] = self._run(rows).logits[:, -1].tolist()
        return scores
