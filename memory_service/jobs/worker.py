"""Runs the jobs in a process of their own, which shares them with any other workers."""

import logging
import signal
import threading
from contextlib import closing

from indexer.errors import StoreError
from indexer.storage.stores.redis_server import Server
from memory_service.jobs.background import Background
from memory_service.jobs.claims import SECONDS_TO_LAPSE, Claims
from memory_service.memory import Memory

_log = logging.getLogger(__name__)


def work(memory: Memory) -> None:
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with closing(Server(memory.parts.settings.store)) as server:
        claims = Claims(server.connection)
        background = Background(memory, claims)
        background.start()
        while not stopped.wait(SECONDS_TO_LAPSE / 5):
            try:
                claims.renew()
            except StoreError as error:
                _log.warning("%s", error)
        background.stop()
