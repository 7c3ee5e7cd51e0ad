from functools import cache

import pytest

from indexer.storage.keys import PREFIX, window_of
from memory_service import Memory
from tests.models import EXAMPLE, READER

GULL = "What was the name of the one-legged gull?"
STEPS = "How many steps has the tower?"
ANY_ANSWER = {"question": "How many steps does the tower have?", "max_tokens": 2, "kind": "fact"}


_encoders, _scales = {}, {}


def _encoder(new):
    return _encoders.setdefault((type(new), new._name), new)


def _decide(name, measure):
    return _scales.get(name) or _scales.setdefault(name, measure())


@pytest.fixture(scope="session")
def _loaded():
    """Engines by their settings: loading weights again would only take time."""
    return cache(lambda **_: {})


@pytest.fixture
def open_memory(tmp_path, _loaded):
    opened = []

    def open_(store=None, model=READER, **settings):
        memory = Memory(store=store or str(tmp_path / "store"), model=model, **settings)
        chosen = memory.parts.settings
        shared = _loaded(model=model, codec=chosen.codec, precision=chosen.precision)
        vars(memory.parts).update(shared)
        shared.update(engine=memory.parts.engine)
        router = memory.parts.router
        router.embedder = _encoder(router.embedder)
        for judge in (router.english, router.multilingual):
            judge.reranker, judge._decide = _encoder(judge.reranker), _decide
        memory.parts.pipeline.asker._decide = _decide
        opened.append(memory)
        return memory

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def open_tiny(open_memory, model_named):
    """For what does not depend on the answer being right."""
    return lambda *args, **settings: open_memory(*args, model=model_named("gemma3"), **settings)


def window_states(store):
    """Leaves out those of the prompt's prefix and examples, which all documents share."""
    return {key for key in store.keys() if window_of(key) != PREFIX}  # noqa: SIM118 (not a dict)


def chapters(count, mark=""):
    """No two windows of it are alike."""
    text = EXAMPLE.read_text()
    return "\n".join(f"# Chapter {mark}{number}\n\n{text}" for number in range(count))


def is_settled(document):
    return document.status == "ready" and not document.updating


def is_warm(document):
    return is_settled(document) and document.windows_with_state == document.windows
