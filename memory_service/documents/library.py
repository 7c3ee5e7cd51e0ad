"""The document methods of `Memory`."""

from contextlib import suppress

from indexer.compute import Progress
from indexer.errors import Removed, StoreError
from indexer.ingest import submission
from indexer.ingest.warming import build_all
from indexer.parsers import Extracted, read_file
from indexer.storage import versions
from indexer.storage.catalog import DocumentRecord
from indexer.storage.cleanup import check_not_removed, remove_orphans
from indexer.storage.keys import state_key
from memory_service.arguments import Id, Name, Text, VersionNumber, checked
from memory_service.documents.files import check_length, check_size, silent
from memory_service.replies import Document, Version, WindowMap
from memory_service.runtime import Parts


class Library:
    parts: Parts

    @checked
    def submit(self, name: Name | None, text: Text, document: Id | None = None) -> Document:
        """Stores a text, or an edit of `document`, and returns at once. `index` makes it ready."""
        return self._submit(name, Extracted(check_length(text), []), document)

    @checked
    def submit_file(
        self,
        name: Name,
        data: bytes,
        document: Id | None = None,
        origin: Name | None = None,
        keep_name: bool = False,
    ) -> Document:
        """As `submit`. A file from a known `origin`, which is any label, is a new version.

        With `keep_name`, that origin's document is not renamed.
        """
        read = read_file(check_size(name, data), name)
        return self._submit(name, read, document, origin, keep_name)

    @checked
    def submit_version(self, document: Id, version: VersionNumber) -> Document:
        """Stores an earlier version's text as a new version, and returns at once."""
        return self._describe(versions.restore(self.parts.catalog, document, version))

    @checked
    def index(self, document: Id, progress: Progress = silent) -> Document:
        self.parts.catalog.record(document)  # a wrong id should not wait for the models
        return self._describe(self.parts.indexer.index(document, progress))

    def documents(self) -> list[Document]:
        records, stored = self.parts.catalog.records(), set[str]()
        with suppress(StoreError):  # state is a cache, and documents work without it
            stored = self.parts.state_store.keys()
        return [self._describe(record, stored) for record in records]

    @checked
    def document(self, document: Id) -> Document:
        return self._describe(self.parts.catalog.record(document))

    @checked
    def text(self, document: Id, version: VersionNumber | None = None) -> str:
        """The text that all offsets refer to, or that of another version."""
        catalog = self.parts.catalog
        known = catalog.version(document, version) if version else catalog.record(document)
        return catalog.text(document, known.digest)

    @checked
    def versions(self, document: Id) -> list[Version]:
        """Every text that the document has had, the oldest first."""
        record = self.parts.catalog.record(document)
        current = record.digest and record.version
        return [
            Version(**vars(each), version=each.number, current=each.number == current)
            for each in versions.versions_of(self.parts.catalog, document)
        ]

    @checked
    def purge(self, document: Id) -> Document:
        """Destroys every version but the current one, their state, and the recorded answers."""
        record = versions.purge(self.parts.catalog, document)
        remove_orphans(self.parts.document_store, self.parts.state_store)
        return self._describe(record)

    @checked
    def windows(self, document: Id) -> WindowMap:
        """Where each window lies, and whether its state is stored."""
        parts = self.parts
        (index,) = parts.loaded.get(parts.indexer, [parts.catalog.record(document)])
        starts, ends = index.spans.T.tolist()
        return WindowMap(starts=starts, ends=ends, has_state=self._have_state(document))

    @checked
    def remove(self, document: Id) -> None:
        """Removes every version, the answers and the state that no other document shares."""
        parts = self.parts
        try:
            parts.catalog.delete(document)
        finally:  # even where it is gone already: the call that removed it may have failed here
            if "loaded" in vars(parts):
                parts.loaded.keep_only(parts.tenant, {each.id for each in parts.catalog.records()})
            remove_orphans(parts.document_store, parts.state_store)

    @checked
    def warm(self, document: Id, progress: Progress = silent) -> Document:
        """Builds the state of all the windows that fit the budget. Gives way to questions."""
        while True:
            with suppress(Removed):  # a purge leaves the current version to be warmed
                self._warm(self.parts.catalog.record(document), progress)
                return self.document(document)

    def _warm(self, record: DocumentRecord, progress: Progress) -> None:
        parts = self.parts
        (index,) = parts.loaded.get(parts.indexer, [record])
        texts = index.passages()
        # An earlier version's state may be in the way. Finding it means reading every record.
        if record.version > 1 and not parts.states.all_fit(texts):
            remove_orphans(parts.document_store, parts.state_store)
        if parts.states.missing_that_fit(texts):
            parts.reader.prepare()
        missing = parts.states.missing_that_fit(texts)  # the prefix has taken its share by now

        def report(done: int) -> None:
            check_not_removed(parts.catalog, parts.state_store, [record])
            progress(done, len(missing))

        report(0)
        if missing:
            reader, has_room = parts.reader, parts.states.has_room
            build_all(reader.batches(missing), reader.build, has_room, report, parts.tenant)

    def _submit(
        self,
        name: str | None,
        read: Extracted,
        document: str | None,
        origin: str | None = None,
        keep_name: bool = False,
    ) -> Document:
        self.parts.engine  # noqa: B018 (a model that cannot be used must not leave a document behind)
        if document is not None:
            return self._describe(submission.replace(self.parts.catalog, document, name, *read))
        self.parts.create_store()
        catalog, name = self.parts.catalog, name or "untitled"
        return self._describe(submission.add(catalog, name, *read, origin, keep_name=keep_name))

    def _have_state(self, document: str, stored: set[str] | None = None) -> list[bool]:
        windows = self.parts.catalog.window_keys(document)
        with suppress(StoreError):
            if stored or (stored is None and windows and self.parts.state_store.usage().used):
                keys = [state_key(window, self.parts.engine.state_kind) for window in windows]
                return list(
                    map((stored or self.parts.state_store.present(keys)).__contains__, keys)
                )
        return [False] * len(windows)

    def _describe(self, record: DocumentRecord, stored: set[str] | None = None) -> Document:
        return Document(
            **vars(record),
            updating=record.next_digest is not None,
            windows_with_state=sum(self._have_state(record.id, stored)),
        )
