"""Serving through vLLM: `reader` runs in the API process, `connector` inside vLLM."""
