"""Documents as they are stored: a record, the text and the index, each under a checksum."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from itertools import starmap
from typing import Literal

from pydantic import BaseModel

from indexer.stores.base import RECORD, DocumentStore
from state_engine.errors import CorruptData, InvalidInput, NotFound

TEXT, INDEX, WINDOW_KEYS = "text", "index", "window-keys"


class DocumentRecord(BaseModel):
    id: str
    name: str
    created: datetime
    status: Literal["indexing", "ready", "failed"] = "indexing"
    progress: float = 0
    """The share of indexing that is done, from 0 to 1."""
    tokens: int = 0
    windows: int = 0
    error: str | None = None
    embedder: str | None = None
    """The model and revision that made the routing vectors."""


def _seal(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4) + value


def _unseal(sealed: bytes, what: str) -> bytes:
    if zlib.crc32(value := sealed[4:]).to_bytes(4) != sealed[:4]:
        raise CorruptData(f"The stored {what} is damaged. Remove the document and add it again.")
    return value


@lru_cache(maxsize=1 << 16)  # every question reads every record, to see other processes' changes
def _record(document: str, sealed: bytes) -> DocumentRecord:
    try:
        return DocumentRecord.model_validate_json(_unseal(sealed, f"record of document {document}"))
    except CorruptData as error:  # shown as failed, so that the other documents go on working
        long_ago = datetime.fromtimestamp(0, UTC)
        return DocumentRecord(
            id=document, name=document, created=long_ago, status="failed", error=str(error)
        )


class Catalog:
    def __init__(self, store: DocumentStore) -> None:
        self.store = store

    def add(self, name: str, text: str) -> DocumentRecord:
        """The id follows from the text, so adding it again gives the document that is there."""
        if not text.strip():
            raise InvalidInput(f"'{name}' is empty. Add a document that has text in it.")
        encoded = text.encode()
        document = hashlib.sha256(encoded).hexdigest()[:16]
        record = DocumentRecord(id=document, name=name, created=datetime.now(UTC))
        fields = {RECORD: _seal(record.model_dump_json().encode()), TEXT: _seal(encoded)}
        self.store.write(document, fields, expected=None)
        return self.update(
            document, only_if="failed", name=name, status="indexing", progress=0, error=None
        )

    def records(self) -> list[DocumentRecord]:
        return sorted(
            starmap(_record, self.store.records().items()), key=lambda each: (each.created, each.id)
        )

    def record(self, document: str) -> DocumentRecord:
        return _record(document, self._sealed(document, RECORD))

    def read(self, document: str, field: str) -> bytes:
        return _unseal(self._sealed(document, field), f"{field} of document {document}")

    def update(
        self,
        document: str,
        fields: Mapping[str, bytes] | None = None,
        only_if: str | None = None,
        **changes: object,
    ) -> DocumentRecord:
        """Changes the record and the fields together, if the status is `only_if`."""
        sealed = {field: _seal(value) for field, value in (fields or {}).items()}
        while True:
            before = self._sealed(document, RECORD)
            record = _record(document, before)
            if only_if not in (None, record.status):
                return record
            record = record.model_copy(update=changes)
            sealed[RECORD] = _seal(record.model_dump_json().encode())
            if self.store.write(document, sealed, expected=before):
                return record

    def delete(self, document: str) -> None:
        self._sealed(document, RECORD)
        self.store.delete(document)

    def window_keys(self, document: str) -> list[str]:
        """Empty until the document is ready, and once it is gone."""
        sealed = self.store.read(document, WINDOW_KEYS)
        return _unseal(sealed, f"index of document {document}").decode().split() if sealed else []

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        self.store.put_answer(answer, _seal(value), documents, seconds)

    def answer(self, answer: str) -> bytes | None:
        sealed = self.store.get_answer(answer)
        return sealed and _unseal(sealed, f"answer {answer}")

    def decide(self, name: str, measure: Callable[[], str]) -> str:
        """Measures once for the whole store, so that its processes never disagree."""
        decided = self.store.decision(name) or self.store.decision(name, measure())
        assert decided is not None
        return decided

    def _sealed(self, document: str, field: str) -> bytes:
        if (sealed := self.store.read(document, field)) is None:
            raise NotFound(f"No document has the id '{document}'. List the documents to find it.")
        return sealed
