"""The two kinds of waiting that the scheduler needs, and the standard library lacks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from state_engine.cancellation import check_not_cancelled


class FairLock:
    """Goes round the owners first, and then round each one's threads."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._clock = count(1)
        self._waiting: list[tuple[str, int]] = []  # owners and tickets, in order of arrival
        self._served_at: dict[str, int] = {}
        self._holder: tuple[str, int] | None = None

    @contextmanager
    def held(self, owner: str) -> Iterator[None]:
        own = owner, next(self._clock)
        try:
            with self._changed:
                self._waiting.append(own)
                self._hand_on()
                self._changed.wait_for(lambda: self._holder == own)
            yield
        finally:
            with self._changed:
                self._waiting.remove(own)
                self._hand_on()

    def _hand_on(self) -> None:
        if self._waiting and self._holder not in self._waiting:
            self._holder = min(self._waiting, key=lambda each: self._served_at.get(each[0], 0))
            self._served_at[self._holder[0]] = next(self._clock)
            self._changed.notify_all()


class ElasticSemaphore:
    """Counts its places again whenever none is taken. A caller that has left stops waiting."""

    def __init__(self, count_places: Callable[[], int]) -> None:
        self._count_places = count_places
        self._changed = threading.Condition()
        self._places = self._taken = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._changed:
            while self._taken and self._taken >= self._places:
                self._changed.wait(0.1)
                check_not_cancelled()
            if not self._taken:
                self._places = self._count_places()
            self._taken += 1
        try:
            yield
        finally:
            with self._changed:
                self._taken -= 1
                self._changed.notify()
