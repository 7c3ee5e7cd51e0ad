from functools import cache

import pytest

from tests.models import RANDOM, save_random_model
from tests.servers import RedisServer


@pytest.fixture(scope="session")
def model_named(tmp_path_factory):
    """Gives what --model takes: a random model's folder, or else the name as it is."""

    @cache
    def locate(name):
        if name not in RANDOM:
            return name
        return save_random_model(RANDOM[name](), tmp_path_factory.mktemp(name))

    return locate


@pytest.fixture
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=["folder", "redis"])
def store(request, tmp_path):
    """The location of an empty store of each kind."""
    if request.param == "folder":
        return str(tmp_path / "store")
    return request.getfixturevalue("redis_server").url
