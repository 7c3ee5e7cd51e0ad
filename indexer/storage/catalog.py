"""One tenant's documents as they are stored: a record, each version and the index, all sealed."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from compression import zstd
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from indexer.errors import CorruptData, NotFound
from indexer.storage.metadata import Metadata, Where, matches, needed_tags, tag
from indexer.storage.stores.base import LABEL, RECORD, TAG, DocumentStore
from state_engine.errors import InvalidInput

INDEX, WINDOW_KEYS = "index", "window-keys"
TEXT, VERSION = "text:", "version:"  # before a text's digest, and before a version's number
UNSTORED = "request"  # stands for a document's id, where messages came with the question
_EXPIRY = f"{TAG}expires:"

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


class Appended(BaseModel):
    """The totals of a document's messages."""

    segments: int = 0
    messages: int = 0
    tokens: int = 0
    windows: int = 0
    changes: int = 0  # rises with every append and every removal


class DocumentRecord(BaseModel):
    id: str
    name: str
    created: Moment
    status: Literal["indexing", "ready", "failed"] = "indexing"
    progress: float = 0
    tokens: int = 0  # these two are of its text, without the messages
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
    metadata: Metadata = {}
    expires: Moment | None = None
    appended: Appended = Appended()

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


def all_records(
    store: DocumentStore, names: Collection[str] | None = None
) -> list[tuple[str, DocumentRecord]]:
    """Every tenant's, each after its tenant's name, the oldest first."""
    found = []
    for name, sealed in store.records(names).items():
        tenant, _, document = name.partition(":")
        found.append((tenant, _record(document, sealed)))
    return sorted(found, key=lambda each: (each[1].created, each[1].id))


def expired(store: DocumentStore) -> list[tuple[str, DocumentRecord]]:
    now = datetime.now(UTC)
    names = store.tagged(_EXPIRY, _expiry_tag(now))
    due = all_records(store, names) if names else []
    return [(tenant, each) for tenant, each in due if each.expires and each.expires <= now]


def _expiry_tag(moment: datetime) -> str:
    return f"{_EXPIRY}{int(moment.timestamp()):012}"


def of_segment(field: str, segment: int) -> str:
    return f"{field}:{segment}"


class Catalog:
    """Every name in the store starts with the tenant's, so no id can reach another's data."""

    def __init__(self, store: DocumentStore, tenant: str) -> None:
        self.store, self.tenant = store, tenant

    def records(self, where: Where | None = None) -> list[DocumentRecord]:
        """Where a value is asked for, reads only the records that have it."""
        having = [
            set[str]().union(*(self.store.tagged(each, each) for each in tags))
            for tags in needed_tags(self.tenant, where or {})
        ]
        found = all_records(self.store, set.intersection(*having) if having else None)
        own = [record for tenant, record in found if tenant == self.tenant]
        return [each for each in own if matches(each.metadata, where)] if where else own

    def find(self, id_or_name: str, where: Where | None = None) -> DocumentRecord:
        """`where` chooses among documents of one name. It need not hold for the one found."""
        try:
            return self.record(id_or_name)
        except NotFound:
            named = [each for each in self.records(where) if each.name == id_or_name]
        if len(named) > 1:
            ids = ", ".join(each.id for each in named[:10])
            raise InvalidInput(
                f"{len(named)} documents are called '{id_or_name}'. Use an id: {ids}."
            )
        if not named:
            raise NotFound(
                f"No document has the id or name '{id_or_name}'. List the documents to find it."
            )
        return named[0]

    def record(self, document: str) -> DocumentRecord:
        return _record(document, self._sealed(document, RECORD))

    def label(self, origin: str | None, name: str, digest: str, metadata: Metadata) -> bytes:
        """What adding again finds a document by: its origin, or else all the rest."""
        content = name, digest, *sorted(metadata.items())
        return digest_of(repr((self.tenant, origin or content))).encode()

    def labelled(self, label: bytes) -> str | None:
        name = self.store.labelled(label)
        return name and name.partition(":")[2]

    def read(self, document: str, field: str) -> bytes:
        return unseal(self._sealed(document, field), f"{field} of document {document}")

    def read_many(self, document: str, fields: Sequence[str]) -> list[bytes | None]:
        """As they were at one moment. None for a field that is missing or damaged."""
        sealed = self.store.read_many(self._name(document), fields)
        return [each[4:] if each and seal(each[4:]) == each else None for each in sealed]

    def fields(self, document: str, *kinds: str) -> list[str]:
        return [each for each in self.store.fields(self._name(document)) if each.startswith(kinds)]

    def text(self, document: str, digest: str) -> str:
        sealed = self.store.read(self._name(document), TEXT + digest)
        if sealed is None and (now := self.record(document)).purges and digest != now.digest:
            raise NotFound(f"That version of '{now.name}' has been purged.")
        return zstd.decompress(unseal(sealed or b"", f"text of document {document}")).decode()

    def can_read(self, document: str, digest: str) -> bool:
        try:
            self.text(document, digest)
        except CorruptData, NotFound:
            return False
        return True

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
        had, has = (
            self._tags(_record(record.id, expected) if expected else None),
            self._tags(record),
        )
        tags = {each: b"" if each in has else None for each in had ^ has}
        whole = {RECORD: record.model_dump_json().encode(), **fields, **tags}
        sealed = {
            field: value if value is None or field == LABEL else seal(value)
            for field, value in whole.items()
        }
        return self.store.write(self._name(record.id), sealed, expected)

    def delete(self, document: str, only_if: Callable[[DocumentRecord], bool] = bool) -> bool:
        while only_if(_record(document, before := self._sealed(document, RECORD))):
            if self.store.delete(self._name(document), before):
                return True
        return False

    def window_keys(self, record: DocumentRecord) -> list[str]:
        """Lacks those that are damaged, and all until the document is ready or once it is gone."""
        segments = (of_segment(WINDOW_KEYS, each) for each in range(record.appended.segments))
        stored = self.read_many(record.id, [WINDOW_KEYS, *segments])
        return b" ".join(filter(None, stored)).decode().split()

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

    def _tags(self, record: DocumentRecord | None) -> set[str]:
        if not record:
            return set()
        tags = {tag(self.tenant, *each) for each in record.metadata.items()}
        return tags | {_expiry_tag(record.expires)} if record.expires else tags

    def _name(self, own: str) -> str:
        return f"{self.tenant}:{own}"

    def _sealed(self, document: str, field: str) -> bytes:
        if (sealed := self.store.read(self._name(document), field)) is None:
            raise NotFound(
                f"No document has the id '{document}'. List the documents to find its id."
            )
        return sealed
