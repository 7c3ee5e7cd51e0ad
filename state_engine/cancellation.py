"""Lets a caller that has left stop the model work that it started, between two passes."""

from contextvars import ContextVar
from threading import Event

from state_engine.errors import Cancelled

caller_left: ContextVar[Event | None] = ContextVar("caller_left", default=None)


def check_not_cancelled() -> None:
    if (left := caller_left.get()) and left.is_set():
        raise Cancelled("The caller left before the work was done.")
