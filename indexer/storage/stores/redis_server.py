"""A connection to Redis, whether that is one server or a cluster."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from indexer.errors import StoreError
from indexer.storage.stores.base import BAD_LOCATION
from state_engine.errors import InvalidInput

# Kvrocks accepts a request for protocol 3, and by default goes on replying in protocol 2.
_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 3, "socket_timeout": 5, "protocol": 2}
# Once, on a connection that a restart has broken. A stalled server is not waited for twice.
_RETRY = Retry(NoBackoff(), 1, (redis.ConnectionError,))
_CLUSTER_RETRY = Retry(NoBackoff(), 2)  # to follow a slot that has moved


class Server:
    """Connects on first use."""

    def __init__(self, url: str) -> None:
        self._url = url
        try:
            parts = urlsplit(url)
            if self._url.count("@") > parts.netloc.count("@"):  # part of a password, unescaped
                raise ValueError
            self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
            self._named = redis.Redis.from_url(url, retry=_RETRY, **_OPTIONS)
            self._named.connection_pool.make_connection()  # checks the URL's options
        except (ValueError, TypeError, redis.RedisError):
            raise InvalidInput(BAD_LOCATION) from None

    @cached_property
    def _client(self) -> Any:
        named: Any = self._named
        if b"cluster" in named.execute_command("HELLO"):  # unlike INFO, it is not "dangerous"
            return redis.RedisCluster.from_url(self._url, retry=_CLUSTER_RETRY, **_OPTIONS)
        return named

    @contextmanager
    def connection(self) -> Iterator[Any]:
        try:
            yield self._client
        except (redis.RedisError, RedisClusterException) as error:
            raise StoreError(
                f"Cannot use Redis at {self.address}: {str(error).rstrip('.')}. "
                "Check that it is running with memory to spare, and that the URL is right."
            ) from error

    def __call__(self, *command: object) -> Any:
        with self.connection() as client:
            return client.execute_command(*command)

    def run(self, script: str, keys: Collection[str], *arguments: object) -> Any:
        return self("EVAL", script, len(keys), *keys, *arguments)

    def info(
        self, section: str, *, primaries: bool = False, holding: str = ""
    ) -> list[dict[str, Any]]:
        """From each node, since any replica can become a primary. Empty where it is forbidden."""
        with self.connection() as client:
            targets: list[dict[str, Any]] = [{}]
            if isinstance(client, redis.RedisCluster):
                cluster: Any = client
                nodes = cluster.get_primaries() if primaries else cluster.get_nodes()
                nodes = [cluster.get_node_from_key(holding)] if holding else nodes
                targets = [{"target_nodes": node} for node in nodes]
            try:
                return [client.info(section, **target) for target in targets]
            except redis.ResponseError:  # by an ACL, or by renaming the command
                return [{}]

    def close(self) -> None:
        self._named.close()
        if "_client" in vars(self):
            self._client.close()
