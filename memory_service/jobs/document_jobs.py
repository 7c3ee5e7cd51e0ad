"""The work that follows an upload. A server's threads and the workers both run these."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from indexer.errors import CorruptData, NotFound, StoreError
from indexer.ingest.submission import give_up
from indexer.progress import Progress
from indexer.storage.catalog import Catalog, DocumentRecord, all_records
from indexer.storage.cleanup import remove_orphans
from indexer.storage.stores.base import DocumentStore, StateStore
from state_engine.errors import ModelError

Kind = Literal["index", "warm"]
type Work = Callable[[str, str, Progress], None]  # takes a tenant and a document's id

_CHARACTERS_A_TOKEN = 4
_MOST_WARMING_SECONDS = 300  # in one go: it can take days, and its place may be waited for

_log = logging.getLogger(__name__)


class Job(NamedTuple):
    name: str  # tenant:id
    characters: int  # its memory and its time grow with these

    @property
    def tenant(self) -> str:
        return self.name.partition(":")[0]


class Postponed(Exception):
    """The job ended for a reason that is not the document's, and is to run again."""


class _GaveWay(Exception):
    """The job ends early, and is due again."""


class Jobs:
    """What is due is read from the store, so work that any process left undone is found."""

    def __init__(
        self,
        document_store: DocumentStore,
        state_store: StateStore,
        index: Work,
        warm: Work,
        remove_expired: Callable[[], None],
    ) -> None:
        self._document_store, self._state_store = document_store, state_store
        self._do_index, self._do_warm, self._remove_expired = index, warm, remove_expired
        # The editions that are warm or being warmed, each with its count of appends at that time.
        self._warmed: dict[tuple[str, object], int] = {}
        self._may_have_orphans = True  # left by a removal that was killed or failed half-way
        self.stopping = threading.Event()

    def due(self, kind: Kind) -> list[Job]:
        """Reads every record."""
        self._remove_expired()
        stored = all_records(self._document_store)
        records = [(f"{tenant}:{record.id}", record) for tenant, record in stored]
        if kind == "warm":
            self._notice_removals(records)
            records.reverse()
        return [job for each in records if (job := self._job(kind, *each))]

    def due_for(self, kind: Kind, name: str) -> Job | None:
        catalog, document = self._opened(name)
        try:
            return self._job(kind, name, catalog.record(document))
        except NotFound:
            return None

    def run(self, kind: Kind, name: str) -> None:
        catalog, document = self._opened(name)
        tried = None
        try:
            self._check_running()
            tried = catalog.record(document)
            (self._index if kind == "index" else self._warm)(name, tried)
        except NotFound, _GaveWay:
            pass
        except Postponed:
            raise
        except Exception as error:
            if _may_pass(error):
                raise Postponed(str(error)) from None
            _log.exception("The %s job of document %s failed.", kind, document)
            if kind == "index" and tried:
                with suppress(NotFound):
                    give_up(catalog, tried, str(error))

    def _job(self, kind: Kind, name: str, record: DocumentRecord) -> Job | None:
        if kind == "index" and record.needs_indexing:
            return Job(name, self._length(name, record.latest_version))
        if kind == "warm" and record.status == "ready":
            tokens = record.tokens + record.appended.tokens
            is_due = tokens and self._warmed.get(_edition(name, record)) != record.appended.changes
            return Job(name, tokens * _CHARACTERS_A_TOKEN) if is_due else None
        return None

    def _notice_removals(self, records: list[tuple[str, DocumentRecord]]) -> None:
        ready = {_edition(name, record) for name, record in records if record.status == "ready"}
        if not self._warmed.keys() <= ready:  # a removal has made room
            self._warmed.clear()
            self._may_have_orphans = True
        if self._may_have_orphans:
            self._may_have_orphans = False  # first: a job may leave more meanwhile
            try:
                remove_orphans(self._document_store, self._state_store)
            except StoreError:
                self._may_have_orphans = True

    def _length(self, name: str, version: int) -> int:
        catalog, document = self._opened(name)
        try:
            return catalog.version(document, version).characters
        except NotFound, CorruptData:  # its job finds the same, and deals with it
            return 0

    def _index(self, name: str, record: DocumentRecord) -> None:
        catalog, document = self._opened(name)

        def check(*_: int) -> None:
            self._check_running()
            if catalog.record(document).latest_digest != record.latest_digest:
                raise _GaveWay  # a new text has another size, and waits with those of that size

        self._do_index(catalog.tenant, document, check)

    def _warm(self, name: str, record: DocumentRecord) -> None:
        (catalog, document), edition = self._opened(name), _edition(name, record)
        until = time.monotonic() + _MOST_WARMING_SECONDS

        def check(done: int, total: int) -> None:
            self._check_running()
            if 0 < done < total and time.monotonic() > until:
                raise _GaveWay  # the state that it built is stored

        self._warmed[edition] = record.appended.changes
        try:
            self._do_warm(catalog.tenant, document, check)
        except Exception as error:
            if isinstance(error, _GaveWay) or _may_pass(error):
                self._warmed.pop(edition, None)
            raise
        finally:
            if edition not in self._warmed:  # an edit may have dropped windows that this built
                self._may_have_orphans = True

    def _opened(self, name: str) -> tuple[Catalog, str]:
        tenant, _, document = name.partition(":")
        return Catalog(self._document_store, tenant), document

    def _check_running(self) -> None:
        if self.stopping.is_set():
            raise Postponed("Stopping. The job resumes with the next start.")


def _edition(name: str, record: DocumentRecord) -> tuple[str, object]:
    return name, (record.created, record.digest, record.purges)


def _may_pass(error: Exception) -> bool:
    passes = isinstance(error, StoreError | ModelError | MemoryError)
    return passes and not isinstance(error, CorruptData)
