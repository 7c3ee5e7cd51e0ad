"""Bounds the bytes that are on their way from or to callers, with no way to keep others out."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Share:
    tenant: str
    drop: Callable[[], object] | None  # None once the server is working on it
    size: int = 0


class Room:
    """When it is full, the tenant that holds the most loses its oldest transfer."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._shares: dict[Share, None] = {}  # the oldest first
        self._held = Counter[str]()

    @contextmanager
    def share(self, tenant: str, drop: Callable[[], object]) -> Iterator[Share]:
        self._shares[share := Share(tenant, drop)] = None
        try:
            yield share
        finally:
            self._remove(share)

    def resize(self, share: Share, size: int) -> None:
        if share not in self._shares:
            return
        self._held[share.tenant] += size - share.size
        share.size = size
        while self._held.total() > self.most_bytes:
            moving = (each for each in self._shares if each.drop and each.size)
            dropped = max(moving, key=lambda each: self._held[each.tenant])
            self._remove(dropped)
            assert dropped.drop
            dropped.drop()

    def _remove(self, share: Share) -> None:
        if share in self._shares:
            del self._shares[share]
            self._held[share.tenant] -= share.size
