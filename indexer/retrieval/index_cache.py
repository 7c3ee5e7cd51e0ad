"""Keeps the most recently used indexes in memory, up to a limit that all tenants share."""

import threading
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from indexer.retrieval.document_index import DocumentIndex


class CachedIndex(NamedTuple):
    edition: object  # differs whenever the stored index does
    document_index: DocumentIndex


class IndexCache:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._lock = threading.Lock()
        self._cached: dict[tuple[str, str], CachedIndex] = {}

    def get(self, tenant: str, document: str) -> CachedIndex | None:
        with self._lock:
            return self._cached.get((tenant, document))

    def put(self, tenant: str, document: str, cached: CachedIndex) -> None:
        """Makes it the most recent. Only `trim` evicts."""
        with self._lock:
            self._cached.pop((tenant, document), None)
            self._cached[tenant, document] = cached

    def trim(self) -> None:
        with self._lock:
            excess = sum(index.size for _, index in self._cached.values()) - self.most_bytes
            while excess > 0:
                excess -= self._cached.pop(next(iter(self._cached))).document_index.size

    def keep_only(self, tenant: str, documents: Collection[str]) -> None:
        with self._lock:
            for name in [n for n in self._cached if n[0] == tenant and n[1] not in documents]:
                del self._cached[name]

    def drop(self, documents: Iterable[tuple[str, str]]) -> None:
        """Each is given by its tenant and its id."""
        with self._lock:
            for name in documents:
                self._cached.pop(name, None)

    def __len__(self) -> int:
        return len(self._cached)
