"""Mem0, in the environment that scripts/install-peers makes for it.

Takes a folder, vLLM's address, the model and the embedder. Each line of input is the JSON
arguments of one `add`, and each line of output says what that took and stored.
"""

import json
import os
import sys
import time

_MOST_TOKENS = 200  # Mem0 allows 2,000, which a small model that repeats itself would use up


def _open(folder: str, url: str, model: str, embedder: str):
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)  # both are read on import
    from mem0 import Memory
    from sentence_transformers import SentenceTransformer

    size = len(SentenceTransformer(embedder).encode("size"))
    llm = {"model": model, "vllm_base_url": f"{url}/v1", "max_tokens": _MOST_TOKENS}
    # On a CPU, sentence-transformers advises float32.
    encoder = {"model": embedder, "model_kwargs": {"model_kwargs": {"dtype": "float32"}}}
    vectors = {"path": f"{folder}/vectors", "on_disk": True, "embedding_model_dims": size}
    return Memory.from_config(
        {
            "llm": {"provider": "vllm", "config": llm},
            "embedder": {"provider": "huggingface", "config": encoder},
            "vector_store": {"provider": "qdrant", "config": vectors},
        }
    )


def main() -> None:
    memory, tokens = _open(*sys.argv[1:]), []
    # A first prompt can outlast the client's ten minutes, and would then be sent again.
    client = memory.llm.client = memory.llm.client.with_options(timeout=None)
    create = client.chat.completions.create

    def counted(**request):
        reply = create(**request)
        usage, details = reply.usage, reply.usage.prompt_tokens_details
        cached = details.cached_tokens if details else 0
        tokens.extend((usage.prompt_tokens, cached, usage.completion_tokens))
        return reply

    client.chat.completions.create = counted
    for line in sys.stdin:
        started = time.perf_counter()
        stored = [each["memory"] for each in memory.add(**json.loads(line))["results"]]
        seconds = time.perf_counter() - started
        print(json.dumps({"seconds": seconds, "stored": stored, "tokens": tokens}), flush=True)
        tokens.clear()


if __name__ == "__main__":
    main()
