"""Gives each job to one worker at a time, by a lock in Redis that lapses when its worker dies."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from redis.exceptions import LockError
from redis.lock import Lock

SECONDS_TO_LAPSE = 10.0

_log = logging.getLogger(__name__)


class Claims:
    """A claim that is lost costs only time: any job may safely run twice."""

    def __init__(self, connection: Callable[[], AbstractContextManager[Any]]) -> None:
        self._connection = connection
        self._held: dict[tuple[str, str], Lock] = {}

    def take(self, kind: str, name: str) -> bool:
        with self._connection() as client:
            key = f"memory-service:job:{kind}:{name}"
            lock = Lock(client, key, SECONDS_TO_LAPSE, blocking=False, thread_local=False)
            if not lock.acquire():
                return False
        self._held[kind, name] = lock
        _log.info("Starting the %s job of document %s.", kind, name)
        return True

    def renew(self) -> None:
        for lock in list(self._held.values()):
            with self._connection(), suppress(LockError):
                lock.reacquire()

    def release(self, kind: str, name: str) -> None:
        lock = self._held.pop((kind, name))
        with self._connection(), suppress(LockError):
            lock.release()
