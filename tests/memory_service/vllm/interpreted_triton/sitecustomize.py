"""On vLLM's path, lets its second model runner work with no GPU: Triton interprets the kernels."""

import os
from types import SimpleNamespace

os.environ |= {"TRITON_INTERPRET": "1", "VLLM_USE_V2_MODEL_RUNNER": "1"}

from triton.backends import backends

# vLLM's CPU build uses Triton only if this is there. The interpreter never calls it.
backends["cpu"] = SimpleNamespace(driver=SimpleNamespace(is_active=lambda: False), compiler=None)
