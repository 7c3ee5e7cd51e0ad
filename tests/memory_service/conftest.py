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


def _keeping_scales(measure_once):
    """A model's scales are the same in every store."""

    def measured(name, measure):
        if not name.startswith("scale of"):
            return measure_once(name, measure)
        return _scales.get(name) or _scales.setdefault(name, measure())

    return measured


def _keeping_prefixes(engine):
    """Every new store would compute the same ones again, which takes seconds."""
    capture = cache(engine.capture_prefix)
    engine.capture_prefix = lambda tokens=(): capture(tuple(tokens))
    return engine


@pytest.fixture(scope="session")
def _loaded():
    """Engines by their settings: loading weights again would only take time."""
    return cache(lambda **_: {})


@pytest.fixture
def open_memory(tmp_path, _loaded):
    opened = []

    def open_(store=None, model=READER, **settings):
        memory = Memory(store=store or str(tmp_path / "store"), model=model, **settings)
        chosen = memory.runtime.settings
        shared = _loaded(model=model, codec=chosen.codec, precision=chosen.precision)
        runtime = memory.runtime
        vars(runtime).update(shared, measure_once=_keeping_scales(runtime.measure_once))
        if not shared:
            shared.update(engine=_keeping_prefixes(runtime.engine))
        retriever = runtime.retriever
        retriever.embedder = _encoder(retriever.embedder)
        for each in (retriever.english, retriever.multilingual):
            each.reranker = _encoder(each.reranker)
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
