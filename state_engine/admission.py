"""Lets as many questions run at once as the device has memory for. The others wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from state_engine.cancellation import check_not_cancelled


class Admission:
    def __init__(self, count_places: Callable[[], int]) -> None:
        self._count_places = count_places
        self._changed = threading.Condition()
        self._places = self._taken = 0

    @contextmanager
    def place(self) -> Iterator[None]:
        with self._changed:
            while self._taken and self._taken >= self._places:
                self._changed.wait(0.1)
                check_not_cancelled()
            if not self._taken:  # only now is none of the device's memory a question's
                self._places = self._count_places()
            self._taken += 1
        try:
            yield
        finally:
            with self._changed:
                self._taken -= 1
                self._changed.notify()
