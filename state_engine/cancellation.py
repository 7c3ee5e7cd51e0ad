"""Lets a caller that has left stop the model work that it started, between two passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Lock

from state_engine.errors import Cancelled

caller_left: ContextVar[Event | None] = ContextVar("caller_left", default=None)


def check_not_cancelled() -> None:
    if (left := caller_left.get()) and left.is_set():
        raise Cancelled("The caller left before the work was done.")


@contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """As `with lock`, but a caller that has left stops waiting."""
    while not lock.acquire(timeout=0.1):
        check_not_cancelled()
    try:
        yield
    finally:
        lock.release()
