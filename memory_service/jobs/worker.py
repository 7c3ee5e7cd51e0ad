"""Runs the jobs in a process of their own, which shares them with any other workers."""

import logging
import signal
import threading
from contextlib import closing

from indexer.errors import StoreError
from indexer.storage.stores.redis_server import Server
from memory_service.jobs.background import Background
from memory_service.jobs.claims import SECONDS_TO_LAPSE, Claims
from memory_service.jobs.document_jobs import Jobs

_log = logging.getLogger(__name__)


def work(jobs: Jobs, redis_url: str) -> None:
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with closing(Server(redis_url)) as server:
        claims = Claims(server.connection)
        background = Background(jobs, claims)
        background.start()
        while not stopped.wait(SECONDS_TO_LAPSE / 5):
            try:
                claims.renew()
            except StoreError as error:
                _log.warning("%s", error)
        background.stop()
