"""How long work reports to its caller."""

from collections.abc import Callable

type Progress = Callable[[int, int], None]  # done, and in all; it may raise to stop the work


def silent(done: int, total: int) -> None:
    pass
