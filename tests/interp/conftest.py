import pytest

from interp.context import Context
from tests.models import SMALL
from tests.state_engine.conftest import PASSAGES, QUESTION, open_engine

ARCHITECTURES = [SMALL, "gemma3", "gemma3-wrapped", "qwen2", "qwen3", "llama-biased"]


def stored_context(engine, passages=PASSAGES, question=QUESTION):
    prefix = engine.capture_prefix()
    states = [engine.capture(prefix, engine.prompt.window(passage)) for passage in passages]
    return Context.stored(engine, prefix, states, engine.prompt.question(question))


@pytest.fixture(scope="package", params=ARCHITECTURES)
def engine(request, model_named):
    return open_engine(model_named(request.param))


@pytest.fixture(scope="package")
def smol():
    return open_engine(SMALL)
