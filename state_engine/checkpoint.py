"""Finds a model's files, in a folder or on the Hugging Face Hub."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from state_engine.errors import ModelError
from state_engine.hub import download

_SMALL_FILES = ["tokenizer*", "*.json", "*.jinja", "*.txt"]
_WEIGHTS, _INDEX = "model*.safetensors", "model.safetensors.index.json"
_TOKENIZED = ("config.json", "tokenizer.json", "tokenizer_config.json")


class Checkpoint:
    """A model's configuration and tokenizer. Its weights download only when asked for."""

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        usual_files: Sequence[str] = ("generation_config.json",),
    ) -> None:
        """`usual_files` are those that a download could lack without any error showing it."""
        self.name, self.folder = name, Path(name).expanduser()
        self._is_local = self.folder.is_dir()
        if not self._is_local:
            self.folder = download(name, revision, _SMALL_FILES, [*_TOKENIZED, *usual_files])

    def file(self, pattern: str) -> Path:
        """Downloads it, if the model has one."""
        if not self._is_local:
            download(self.name, self.folder.name, [pattern])
        return self.folder / pattern

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        try:
            return AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"'{self.name}' has no config.json that transformers can read. "
                "Give --model a Hugging Face model name or a folder made by save_pretrained."
            ) from error

    @cached_property
    def weight_files(self) -> list[Path]:
        self.file(_WEIGHTS)
        if not (files := sorted(self.folder.glob(_WEIGHTS))):
            raise ModelError(
                f"'{self.name}' has no safetensors weights. Download them, or convert them with "
                "save_pretrained; pickled weights are never loaded."
            )
        if not (self.folder / "model.safetensors").exists():
            index = self.folder / _INDEX
            shards = json.loads(index.read_bytes())["weight_map"] if index.exists() else {}
            for name in (_INDEX, *shards.values()):
                if not (self.folder / name).exists():
                    raise ModelError(f"'{self.name}' lacks {name}. Finish its download.")
        return files

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the weights, the configuration or the tokenizer do."""
        if self.folder.parent.name == "snapshots" and re.fullmatch(
            "[0-9a-f]{40}", self.folder.name
        ):
            return self.folder.name[:16]  # The Hub names a snapshot's folder by its commit.
        digest = hashlib.sha256()
        for path in [*sorted(self.folder.glob("*.json")), *self.weight_files]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]
