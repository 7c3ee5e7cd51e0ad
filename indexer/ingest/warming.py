"""Builds a document's state ahead of its questions."""

from collections.abc import Callable, Sequence

from indexer.errors import StoreError
from indexer.turns import Turns

_MOST_FAILURES = 8  # one now and then is a race with a question; more is a fault in the store
_turns = Turns()  # a batch fills the machine's model, so the whole process builds one at a time


def build_all(
    batches: Sequence[Sequence[str]],
    build: Callable[[Sequence[str]], list[bool]],
    has_room: Callable[[str], bool],
    report: Callable[[int], None],
    tenant: str,
) -> None:
    """Stops where the budget is full. `build` gives which of the states were kept."""
    failures = done = 0
    for batch in batches:
        try:
            with _turns.taken(tenant):
                kept = build(batch)
        finally:  # a report also finds that the document has gone, and removes its state
            report(done := done + len(batch))
        if all(kept):
            failures = 0
        elif not has_room(batch[kept.index(False)]):
            return
        elif (failures := failures + 1) == _MOST_FAILURES:
            raise StoreError("State is not being kept. Check the store, and vLLM's log.")
