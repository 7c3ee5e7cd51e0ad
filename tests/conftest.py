import ctypes
import gc
import platform
import secrets
from contextlib import ExitStack
from functools import cache

import httpx
import psutil
import pytest

from memory_service import Client
from tests.models import RANDOM, save_random_model
from tests.servers import ForkedService, Kvrocks, RedisCluster, RedisServer, secure_redis

_ONLY_WITH_ALL = ("production", "slow")
_GROWTH_BYTES = 300 << 20
_collected_at = 0


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run slow and production tests")
    parser.addoption("--default-model", action="store_true", help="run only that model's tests")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if bool(item.get_closest_marker("default_model")) != config.getoption("--default-model"):
            return False
        return config.getoption("--all") or not any(map(item.get_closest_marker, _ONLY_WITH_ALL))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """Models are held in cycles, and are too few objects to bring on a full collection."""
    global _collected_at
    result, process = (yield), psutil.Process()
    if process.memory_info().rss > _collected_at + _GROWTH_BYTES:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":  # it keeps what many threads have freed
            ctypes.CDLL(None).malloc_trim(0)
        _collected_at = process.memory_info().rss
    return result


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


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def redis_cluster(_cluster):
    _cluster.flush()
    return _cluster


@pytest.fixture
def redis_tls(tmp_path_factory):
    with secure_redis(tmp_path_factory.mktemp("tls")) as server:
        yield server


@pytest.fixture
def kvrocks(tmp_path_factory):
    if not Kvrocks.EXECUTABLE.exists():
        pytest.skip("./test --all installs Kvrocks where micromamba is on the PATH")
    with Kvrocks(tmp_path_factory.mktemp("kvrocks")) as server:
        yield server


@pytest.fixture
def serve(tmp_path, model_named):
    """Starts real servers, by default on a model whose answers mean nothing."""
    with ExitStack() as stack:

        def start(store, *options, model="gemma3"):
            log = tmp_path / f"{secrets.token_hex(4)}.log"
            service = ForkedService(log, "--store", store, "--model", model_named(model), *options)
            stack.enter_context(service)
            service.client = stack.enter_context(Client(service.url))
            service.http = stack.enter_context(httpx.Client(base_url=service.url, timeout=100))
            return service

        yield start
