"""Runs the jobs on threads of this process."""

import threading

from memory_service.jobs.claims import Claims
from memory_service.jobs.dispatcher import Dispatcher
from memory_service.jobs.document_jobs import Jobs


class Background:
    def __init__(self, jobs: Jobs, claims: Claims | None = None) -> None:
        self._jobs = jobs
        # One for each kind, so that hours of warming never hold up an upload.
        warming = Dispatcher("warm", self._jobs, claims)
        self._dispatchers = [Dispatcher("index", self._jobs, claims, warming.wake), warming]
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for dispatcher in self._dispatchers:
            self._threads.append(threading.Thread(target=dispatcher.run, daemon=True))
            self._threads[-1].start()

    def wake(self, *names: str) -> None:
        """Each name is the `tenant:id` of a document that has changed."""
        if self._threads:
            for dispatcher in self._dispatchers:
                dispatcher.wake(*names)

    def stop(self) -> None:
        self._jobs.stopping.set()
        self.wake()
        for thread in self._threads:
            thread.join()
