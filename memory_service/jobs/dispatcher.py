"""Chooses the jobs of one kind that are under way together. The scheduler gives them their turns.

A job keeps its document in memory until it ends, so only some may start. Each has a lane: its
tenant's, for its class of size. One job of a lane runs at a time, and so a document waits only for
those of about its own size. The classes grow fourfold, so that all their places together hold less
text than two of the longest documents.
"""

import logging
import threading
import time
from bisect import bisect
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from memory_service.jobs.claims import Claims
from memory_service.jobs.document_jobs import Job, Jobs, Kind, Postponed
from state_engine.errors import MemoryServiceError

_POLL_SECONDS, _MOST_POLL_SECONDS = 1.0, 10.0
_SHARE_OF_A_CORE = 0.03  # for listings, which read every record
_RETRY_SECONDS = 5.0
_CLASS_LIMITS = [4**power for power in range(6, 13)]  # in characters: 4,096 to 16.8 million
_PLACES = [4, 4, 4, 4, 4, 4, 1, 1]  # in each class
_MOST_CHARACTERS_TAKEN_AT_ONCE = 4**8  # by a busy worker

type _Lane = tuple[str, int]

_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, kind: Kind, jobs: Jobs, claims: Claims | None, ended: Callable[[str], object] = bool
    ) -> None:
        """With `claims`, other processes take the same jobs."""
        self._kind, self._jobs, self._claims, self._ended = kind, jobs, claims, ended
        self._waiting = defaultdict[_Lane, OrderedDict[str, Job]](OrderedDict)
        self._waiting_since: dict[str, float] = {}
        self._running: dict[str, tuple[_Lane, Future[None]]] = {}
        self._free_from = defaultdict[_Lane, float](float)
        self._news: dict[str, None] = {}  # in order of arrival
        self._changed, self._next_listing = threading.Event(), 0.0

    def wake(self, *names: str) -> None:
        """Looks at these documents at once. A listing finds what other processes have changed."""
        self._news |= dict.fromkeys(names)
        self._changed.set()

    def run(self) -> None:
        """Until the jobs are told to stop, and this is woken."""
        with ThreadPoolExecutor(sum(_PLACES), self._kind) as pool:
            while not self._jobs.stopping.is_set():
                try:
                    self._collect()
                    if time.monotonic() >= self._next_listing:
                        self._list()
                    self._read_news()
                    self._fill(pool)
                except (MemoryServiceError, MemoryError) as error:
                    _log.warning("%s", error)
                    self._jobs.stopping.wait(_RETRY_SECONDS)
                self._changed.wait(self._next_listing - time.monotonic())
                self._changed.clear()

    def _list(self) -> None:
        started, now = time.thread_time(), time.monotonic()
        due = [job for job in self._jobs.due(self._kind) if job.name not in self._running]
        self._waiting_since = {job.name: self._waiting_since.get(job.name, now) for job in due}
        self._waiting.clear()
        for job in sorted(due, key=lambda job: self._waiting_since[job.name]):
            self._queue(job)
        pause = max(_POLL_SECONDS, (time.thread_time() - started) / _SHARE_OF_A_CORE)
        self._next_listing = time.monotonic() + min(pause, _MOST_POLL_SECONDS)

    def _read_news(self) -> None:
        for name in list(self._news):
            if name not in self._running:
                del self._news[name]
                if job := self._jobs.due_for(self._kind, name):
                    self._waiting_since.setdefault(name, time.monotonic())
                    self._queue(job)

    def _queue(self, job: Job) -> None:
        self._waiting[job.tenant, bisect(_CLASS_LIMITS, job.characters)][job.name] = job

    def _collect(self) -> None:
        for name, (lane, outcome) in list(self._running.items()):
            if outcome.done():
                del self._running[name]
                self._free_from[lane] = self._waiting_since[name] = time.monotonic()
                try:
                    outcome.result()
                    self._ended(name)
                except (Postponed, MemoryServiceError) as error:
                    _log.warning("%s", error)
                    self._free_from[lane] += _RETRY_SECONDS

    def _fill(self, pool: ThreadPoolExecutor) -> None:
        for lane in sorted(self._waiting, key=self._free_from.__getitem__):
            while self._waiting[lane] and self._has_place(lane):
                name, job = self._waiting[lane].popitem(last=False)
                if name in self._running or self._jobs.due_for(self._kind, name) != job:
                    self.wake(name)  # it has changed while it waited
                elif self._take(job):
                    outcome = pool.submit(self._run, job)
                    outcome.add_done_callback(lambda _: self._changed.set())
                    self._running[name] = lane, outcome

    def _has_place(self, lane: _Lane) -> bool:
        taken = [each for each, _ in self._running.values() if each[1] == lane[1]]
        is_free = lane not in taken and self._free_from[lane] <= time.monotonic()
        return is_free and len(taken) < _PLACES[lane[1]]

    def _take(self, job: Job) -> bool:
        if not self._claims:
            return True
        is_new = time.monotonic() - self._waiting_since[job.name] < 2 * _POLL_SECONDS
        if is_new and self._running and job.characters > _MOST_CHARACTERS_TAKEN_AT_ONCE:
            return False  # an idle worker has the first choice
        return self._claims.take(self._kind, job.name)

    def _run(self, job: Job) -> None:
        try:
            self._jobs.run(self._kind, job.name)
        finally:
            if self._claims:
                self._claims.release(self._kind, job.name)
