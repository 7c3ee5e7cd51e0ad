"""Imported once by a fork server, so that each real server process starts in a moment."""

import os
from functools import cache

os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}  # threads do not fork

import uvicorn  # noqa: F401

import memory_service.server.app  # noqa: F401
from indexer.retrieval import encoders
from indexer.text.language import language_of
from memory_service import Settings
from memory_service.answering import pipeline  # noqa: F401
from state_engine.hardware import Hardware

for kind in ("Embedder", "Reranker"):
    setattr(encoders, kind, cache(getattr(encoders, kind)))
    encoder = getattr(encoders, kind)(
        getattr(Settings, kind.lower()), Hardware.choose("auto", "auto")
    )
    encoder.model, encoder._tokenizer, language_of("")
