"""Converts a Llama-style model with a byte-level tokenizer to llama.cpp's format, at 8 bits."""

import json
from pathlib import Path

import gguf
from safetensors import safe_open

from state_engine.checkpoint import Checkpoint

_EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Checkpoint, path: Path) -> None:
    config, partial = checkpoint.config, path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    _add_tokenizer(writer, checkpoint.folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for source in checkpoint.weight_files:
        with safe_open(source, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (not a dict)
                weight, name = file.get_tensor(key).float(), names.get_name(key, (".weight",))
                if "q_proj" in key or "k_proj" in key:
                    # llama.cpp rotates neighbouring channels, and transformers a head's two halves.
                    halves = weight.unflatten(0, (-1, 2, config.head_dim // 2))
                    weight = halves.transpose(1, 2).flatten(0, 2)
                if weight.ndim == 1:
                    writer.add_tensor(name, weight.numpy())
                else:
                    codes = gguf.quantize(weight.numpy(), _EIGHT_BITS)
                    writer.add_tensor(name, codes, raw_dtype=_EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(path)


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    special = {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get)
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")  # unused: prompts arrive as token ids
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
