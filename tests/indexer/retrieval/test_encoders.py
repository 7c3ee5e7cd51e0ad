"""The packed encoders give what transformers gives in float32."""

import numpy as np
import pytest

from indexer.retrieval.encoders import Embedder, Reranker
from memory_service import Settings
from state_engine.hardware import Hardware
from tests.models import EXAMPLE

TEXTS = ["A gull.", *EXAMPLE.read_text().split("\n\n")[1:5]]


def both(kind, name):
    return [kind(name, Hardware.choose(precision=each)) for each in ("auto", "float32")]


@pytest.mark.parametrize("name", [Settings.embedder, "intfloat/e5-small-v2"], ids=["first", "mean"])
def test_vectors_match_however_they_are_pooled(name):
    fast, exact = both(Embedder, name)
    alone = np.concatenate([exact.embed_windows([text]) for text in TEXTS])
    assert (fast.embed_windows(TEXTS) * alone).sum(1).min() > 0.999


def test_padding_does_not_change_a_score():
    fast, exact = both(Reranker, Settings.reranker)
    alone = [exact.score("Who paid?", [text])[0] for text in TEXTS]
    assert fast.score("Who paid?", TEXTS) == pytest.approx(alone, abs=0.3)
