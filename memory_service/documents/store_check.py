"""The methods of `Memory` that look after a store."""

from pathlib import Path
from typing import IO

from indexer.compute import Progress
from indexer.errors import CorruptData, NotFound
from indexer.ingest import importing
from indexer.storage import archive
from indexer.storage.catalog import INDEX, WINDOW_KEYS, Catalog, DocumentRecord, all_records
from indexer.storage.cleanup import remove_orphans
from memory_service.documents.files import silent
from memory_service.replies import StoreCheck
from memory_service.runtime import Parts
from state_engine.errors import CorruptState


class Maintenance:
    parts: Parts

    def tenant(self) -> str:
        return self.parts.tenant

    def write_export(self, file: IO[bytes]) -> list[str]:
        """Gives the ids of the documents of which something is damaged, and left out."""
        return archive.write(self.parts.catalog, file)

    def import_(self, path: str | Path, progress: Progress = silent) -> list[str]:
        """Adds and indexes the documents of an export. Gives their ids."""
        with archive.opened(Path(path).expanduser()) as (entries, read_text):
            self.parts.create_store()
            ids = importing.import_(self.parts.catalog, entries, read_text)
        return [self.parts.indexer.index(each, progress).id for each in ids]

    def check(self, progress: Progress = silent) -> StoreCheck:
        """Verifies every tenant's data, rebuilds what it can, and removes what nothing uses."""
        from state_engine.state.window_state import WindowState

        documents, states = self.parts.document_store, self.parts.state_store
        records = all_records(documents)
        report = StoreCheck(documents=len(records), states=0, repaired=[], damaged=[])
        for tenant, record in records:
            name = f"Document {record.id} of {tenant}"
            try:
                if _has_a_damaged_index(catalog := Catalog(documents, tenant), record):
                    catalog.update(record.id, embedder=None)
                    self.parts.of(tenant).indexer.index(record.id, silent)
                    report.repaired.append(f"{name}: its index was rebuilt.")
            except CorruptData as error:
                report.damaged.append(f"{name}: {error}")
            except NotFound:
                pass  # it was removed meanwhile

        if orphans := remove_orphans(documents, states) + states.sweep():
            report.repaired.append(f"States that no document uses were removed: {orphans}.")
        keys = states.keys()
        for done, key in enumerate(keys, 1):
            try:
                if (blob := states.get(key, use=False)) is not None:
                    WindowState.from_bytes(blob)
                    report.states += 1
            except CorruptState:
                states.delete([key])
                report.repaired.append(f"State {key} was damaged, and has been removed.")
            progress(done, len(keys))
        return report


def _has_a_damaged_index(catalog: Catalog, record: DocumentRecord) -> bool:
    """Raises where a version or the record is damaged, since nothing can rebuild those."""
    if not record.digest:
        raise CorruptData(record.error)
    for number in {record.version, *catalog.version_numbers(record.id)}:
        catalog.text(record.id, catalog.version(record.id, number).digest)
    try:
        for field in (INDEX, WINDOW_KEYS) if record.status == "ready" else ():
            catalog.read(record.id, field)
    except CorruptData, NotFound:
        return True
    return False
