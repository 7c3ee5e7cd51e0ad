"""Runs the jobs on threads of this process."""

import threading

from memory_service.jobs.claims import Claims
from memory_service.jobs.dispatcher import Scheduler
from memory_service.jobs.document_jobs import Jobs
from memory_service.memory import Memory


class Background:
    def __init__(self, memory: Memory, claims: Claims | None = None) -> None:
        self._jobs = Jobs(memory)
        # One for each kind, so that hours of warming never hold up an upload.
        warming = Scheduler("warm", self._jobs, claims)
        self._schedulers = [Scheduler("index", self._jobs, claims, warming.wake), warming]
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for scheduler in self._schedulers:
            self._threads.append(threading.Thread(target=scheduler.run, daemon=True))
            self._threads[-1].start()

    def wake(self, *names: str) -> None:
        """Each name is the `tenant:id` of a document that has changed."""
        if self._threads:
            for scheduler in self._schedulers:
                scheduler.wake(*names)

    def stop(self) -> None:
        self._jobs.stopping.set()
        self.wake()
        for thread in self._threads:
            thread.join()
