"""A tiny Llama to plant a mechanism in, and the engine that runs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware
from state_engine.prompt import Wording

WIDTH, HEAD_DIM = 64, 16


class PlantedModel:
    """Whatever is not planted keeps small random weights, so a diagnostic has noise to reject.

    `reads[word]` is the word's embedding, and `writes[word]` the direction that raises its logit.
    They are all dense and orthonormal. Any other word is "?".
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words = ["?", "<end>", *words]
        config: dict[str, Any] = {
            "vocab_size": len(self.words),
            "hidden_size": WIDTH,
            "intermediate_size": 32,
            "num_hidden_layers": 3,
            "num_attention_heads": WIDTH // HEAD_DIM,
            # So slow that a head's last rotary channels ignore position.
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e12},
            "initializer_range": 0.01,
            "bos_token_id": None,
            "eos_token_id": 1,
        }
        torch.manual_seed(0)
        self._llama: Any = LlamaForCausalLM(LlamaConfig(**config)).requires_grad_(False)
        self.blocks = self._llama.model.layers
        basis = torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q
        embedding, unembedding = basis.split(len(self.words))[:2]
        self._llama.model.embed_tokens.weight.copy_(embedding)
        self._llama.lm_head.weight.copy_(unembedding)
        self.reads = dict(zip(self.words, embedding, strict=True))
        self.writes = dict(zip(self.words, unembedding, strict=True))

    def engine(self, folder: Path) -> Engine:
        """Saves an ordinary checkpoint, and opens it as the service would."""
        tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(self.words)}, "?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            eos_token="<end>",
            chat_template="{% for message in messages %}{{ message.content }} {% endfor %}",
        ).save_pretrained(folder)
        self._llama.save_pretrained(folder)
        return Engine(
            Checkpoint(str(folder)), Hardware.choose("cpu", "float32"), "exact", Wording("?")
        )
