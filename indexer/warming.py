"""Builds a document's state ahead of its questions."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from state_engine.errors import StoreError

_MOST_FAILURES = 8  # one now and then is a race with a question; more is a fault in the store


def build_all(
    texts: Sequence[str],
    build: Callable[[str], bool],
    at_once: int,
    has_room: Callable[[str], bool],
    report: Callable[[int], None],
) -> None:
    """Stops where the budget is full. `build` gives whether the state was kept."""
    failures = 0
    with ThreadPoolExecutor(at_once) as builders:
        for done in range(0, len(texts), at_once):
            batch = texts[done : done + at_once]
            kept = list(builders.map(build, batch))
            report(done + len(batch))
            if all(kept):
                failures = 0
            elif not has_room(batch[kept.index(False)]):
                return
            elif (failures := failures + 1) == _MOST_FAILURES:
                raise StoreError("State is not being kept. Check the store, and vLLM's log.")
