from functools import cache

import pytest

from memory_service import Memory
from tests.models import READER

GULL = "What was the name of the one-legged gull?"
STEPS = "How many steps does the tower have?"


@pytest.fixture(scope="session")
def _loaded():
    """Engines and routers by their settings: loading weights again would only take time."""
    return cache(lambda **_: {})


@pytest.fixture
def open_memory(tmp_path, _loaded):
    opened = []

    def open_(store=None, model=READER, **settings):
        memory = Memory(store=store or str(tmp_path / "store"), model=model, **settings)
        chosen = memory.parts.settings
        shared = _loaded(model=model, codec=chosen.codec, precision=chosen.precision)
        vars(memory.parts).update(shared)
        shared.update(engine=memory.parts.engine, router=memory.parts.router)
        opened.append(memory)
        return memory

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()
