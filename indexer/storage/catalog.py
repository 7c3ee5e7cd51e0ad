"""One tenant's documents as they are stored: a record, each version and the index, all sealed."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Mapping
from compression import zstd
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from indexer.errors import CorruptData, NotFound
from indexer.storage.stores.base import LABEL, RECORD, DocumentStore

INDEX, WINDOW_KEYS = "index", "window-keys"
TEXT, VERSION = "text:", "version:"  # before a text's digest, and before a version's number

type Fields = Mapping[str, bytes | None]  # None removes a field


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class VersionRecord(BaseModel):
    number: int
    created: Moment
    name: str
    digest: str  # of the text, which versions with the same one share
    characters: int
    warnings: list[str]

    @property
    def as_field(self) -> dict[str, bytes]:
        return {f"{VERSION}{self.number}": self.model_dump_json().encode()}


class DocumentRecord(BaseModel):
    id: str
    name: str
    created: Moment
    status: Literal["indexing", "ready", "failed"] = "indexing"
    progress: float = 0
    tokens: int = 0
    windows: int = 0
    error: str | None = None
    warnings: list[str] = []
    version: int = 1  # the one that answers
    digest: str = ""  # of its text; empty where the stored record is damaged
    next_version: int | None = None  # an edit that is not indexed yet
    next_digest: str | None = None
    last_version: int = 1  # the highest number given so far
    purges: int = 0
    embedder: str | None = None  # the model that made the routing vectors
    window_tokens: int | None = None
    origin: str | None = None  # names the file that it was added from

    @property
    def latest_version(self) -> int:
        return self.next_version or self.version

    @property
    def latest_digest(self) -> str:
        return self.next_digest or self.digest

    @property
    def needs_indexing(self) -> bool:
        return self.status == "indexing" or self.next_digest is not None


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def text_field(text: str) -> dict[str, bytes]:
    return {TEXT + digest_of(text): zstd.compress(text.encode())}


def seal(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4) + value


def unseal(sealed: bytes, what: str) -> bytes:
    if zlib.crc32(value := sealed[4:]).to_bytes(4) != sealed[:4]:
        raise CorruptData(f"The stored {what} is damaged. Add the document again.")
    return value


@lru_cache(maxsize=1 << 16)  # every question reads every record, to see other processes' changes
def _record(document: str, sealed: bytes) -> DocumentRecord:
    try:
        return DocumentRecord.model_validate_json(unseal(sealed, f"record of document {document}"))
    except CorruptData as error:  # shown as failed, so that the other documents go on working
        long_ago = datetime.fromtimestamp(0, UTC)
        return DocumentRecord(
            id=document, name=document, created=long_ago, status="failed", error=str(error)
        )


def all_records(store: DocumentStore) -> list[tuple[str, DocumentRecord]]:
    """Every tenant's, each after its tenant's name, the oldest first."""
    found = []
    for name, sealed in store.records().items():
        tenant, _, document = name.partition(":")
        found.append((tenant, _record(document, sealed)))
    return sorted(found, key=lambda each: (each[1].created, each[1].id))


class Catalog:
    """Every name in the store starts with the tenant's, so no id can reach another's data."""

    def __init__(self, store: DocumentStore, tenant: str) -> None:
        self.store, self.tenant = store, tenant

    def records(self) -> list[DocumentRecord]:
        return [record for tenant, record in all_records(self.store) if tenant == self.tenant]

    def record(self, document: str) -> DocumentRecord:
        return _record(document, self._sealed(document, RECORD))

    def label(self, origin: str | None, name: str, digest: str) -> bytes:
        """What adding again finds a document by: its origin, or else its name and its text."""
        return digest_of(repr((self.tenant, origin or (name, digest)))).encode()

    def labelled(self, label: bytes) -> str | None:
        name = self.store.labelled(label)
        return name and name.partition(":")[2]

    def read(self, document: str, field: str) -> bytes:
        return unseal(self._sealed(document, field), f"{field} of document {document}")

    def fields(self, document: str, *kinds: str) -> list[str]:
        return [each for each in self.store.fields(self._name(document)) if each.startswith(kinds)]

    def text(self, document: str, digest: str) -> str:
        sealed = self.store.read(self._name(document), TEXT + digest)
        if sealed is None and (now := self.record(document)).purges and digest != now.digest:
            raise NotFound(f"That version of '{now.name}' has been purged.")
        return zstd.decompress(unseal(sealed or b"", f"text of document {document}")).decode()

    def can_read(self, document: str, digest: str) -> bool:
        try:
            return bool(self.text(document, digest))
        except CorruptData, NotFound:
            return False

    def version_numbers(self, document: str) -> list[int]:
        return sorted(int(each.removeprefix(VERSION)) for each in self.fields(document, VERSION))

    def version(self, document: str, number: int) -> VersionRecord:
        if (sealed := self.store.read(self._name(document), f"{VERSION}{number}")) is None:
            name = self.record(document).name
            raise NotFound(f"'{name}' has no version {number}. List its versions to find one.")
        what = f"version {number} of document {document}"
        return VersionRecord.model_validate_json(unseal(sealed, what))

    def lists(self, document: str, number: int) -> bool:
        try:
            return bool(self.version(document, number))
        except CorruptData, NotFound:
            return False

    def create(self, record: DocumentRecord, fields: Fields) -> bool:
        """Gives False, and changes nothing, if the id or the label is taken."""
        return self.write(record, fields, None)

    def change(
        self,
        document: str,
        decide: Callable[[DocumentRecord], tuple[Mapping[str, object], Fields] | None],
    ) -> DocumentRecord:
        """`decide` gives the changes to the record and the fields, which are one write.

        It is asked again if the record has changed meanwhile.
        """
        while True:
            before = self._sealed(document, RECORD)
            if not (decided := decide(record := _record(document, before))):
                return record
            if self.write(record := record.model_copy(update=decided[0]), decided[1], before):
                return record

    def update(
        self,
        document: str,
        fields: Fields | None = None,
        only_if: Callable[[DocumentRecord], bool] = bool,
        **changes: object,
    ) -> DocumentRecord:
        return self.change(document, lambda now: (changes, fields or {}) if only_if(now) else None)

    def write(self, record: DocumentRecord, fields: Fields, expected: bytes | None) -> bool:
        whole = {RECORD: record.model_dump_json().encode(), **fields}
        sealed = {
            field: value if value is None or field == LABEL else seal(value)
            for field, value in whole.items()
        }
        return self.store.write(self._name(record.id), sealed, expected)

    def delete(self, document: str) -> None:
        self._sealed(document, RECORD)
        self.store.delete(self._name(document))

    def window_keys(self, document: str) -> list[str]:
        """Empty until the document is ready, once it is gone, and where they are damaged."""
        try:
            return self.read(document, WINDOW_KEYS).decode().split()
        except NotFound, CorruptData:
            return []

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        names = list(map(self._name, documents))
        self.store.put_answer(self._name(answer), seal(value), names, seconds)

    def answer(self, answer: str) -> bytes | None:
        if not (sealed := self.store.get_answer(self._name(answer))):
            return None
        try:
            return unseal(sealed, "")
        except CorruptData:
            raise CorruptData(f"The record of answer {answer} is damaged. Ask again.") from None

    def delete_answers(self, document: str) -> None:
        self.store.delete_answers(self._name(document))

    def _name(self, own: str) -> str:
        return f"{self.tenant}:{own}"

    def _sealed(self, document: str, field: str) -> bytes:
        if (sealed := self.store.read(self._name(document), field)) is None:
            raise NotFound(f"No document has the id '{document}'. List the documents to find it.")
        return sealed
