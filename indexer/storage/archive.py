"""An export: a zip file of versions, messages and a manifest. Indexes and state are rebuilt."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from indexer.errors import CorruptData, NotFound
from indexer.parsers import MAX_TEXT_BYTES
from indexer.storage.catalog import Catalog, DocumentRecord, Moment, VersionRecord, digest_of
from indexer.storage.message_log import read_segments, segment_numbers
from indexer.storage.metadata import Metadata
from indexer.text.transcript import Message
from state_engine.errors import InvalidInput

_FORMAT = 3
_MANIFEST = "manifest.json"


class _Named(BaseModel):
    id: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    name: str
    created: Moment


class Entry(_Named):
    origin: str | None
    current: int
    versions: list[VersionRecord]
    metadata: Metadata = {}
    expires: Moment | None = None
    segments: int = Field(0, ge=0)  # of its messages, each in a file of JSON lines
    is_undated: bool = Field(False, exclude=True)  # its version bears the document's own date

    @model_validator(mode="after")
    def _is_numbered(self) -> Self:
        numbers = {each.number for each in self.versions}
        if self.current not in numbers or len(numbers) < len(self.versions) or min(numbers) < 1:
            raise ValueError
        return self

    def member(self, number: int) -> str:
        return f"{self.id}.txt" if number == self.current else f"versions/{self.id}/{number}.txt"

    def segment_member(self, number: int) -> str:
        return f"messages/{self.id}/{number}.jsonl"


class Export(NamedTuple):
    entries: list[Entry]
    text: Callable[[Entry, VersionRecord], str]
    messages: Callable[[Entry], list[Message]]


class _EntryOfFormat1(_Named):
    warnings: list[str]
    origins: list[str]
    digest: str

    def upgraded(self) -> Entry:
        version = VersionRecord(**vars(self), number=1, characters=0)
        origin = next(iter(self.origins), "") or None
        return Entry(**vars(self), origin=origin, current=1, versions=[version], is_undated=True)


class _Format(BaseModel):
    format: int


class _Manifest[T](_Format):
    documents: list[T]


def write(catalog: Catalog, file: IO[bytes]) -> list[str]:
    """Gives the ids of the documents of which something is damaged, and left out."""
    if not (records := catalog.records()):
        raise NotFound(f"The tenant '{catalog.tenant}' has no documents, so nothing is exported.")
    entries, damaged = [], set[str]()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for record in records:
            entry = None
            for version, text in _sound_versions(catalog, record, damaged):
                known = {"versions": [version], "current": version.number}
                if entry:
                    entry.versions.append(version)
                else:
                    entries.append(entry := Entry.model_validate(vars(record) | known))
                archive.writestr(entry.member(version.number), text)
            for messages in _sound_segments(catalog, record, damaged):
                if not entry:  # every text is damaged, and the messages are not
                    empty = {"number": 1, "digest": digest_of(""), "characters": 0}
                    blank = VersionRecord.model_validate(vars(record) | empty)
                    known = {"versions": [blank], "current": 1}
                    entries.append(entry := Entry.model_validate(vars(record) | known))
                    archive.writestr(entry.member(1), "")
                lines = "".join(f"{each.model_dump_json()}\n" for each in messages)
                archive.writestr(entry.segment_member(entry.segments), lines)
                entry.segments += 1
        manifest = _Manifest[Entry](format=_FORMAT, documents=entries)
        archive.writestr(_MANIFEST, manifest.model_dump_json())
    return sorted(damaged)


def _sound_versions(
    catalog: Catalog, record: DocumentRecord, damaged: set[str]
) -> Iterator[tuple[VersionRecord, str]]:
    """The current one first, and then the newest."""
    current = [record.latest_version] if record.digest else []
    for number in dict.fromkeys([*current, *catalog.version_numbers(record.id)[::-1]]):
        try:
            if number in current and not catalog.lists(record.id, number):
                damaged.add(record.id)  # though the text may be sound
                known = {"number": number, "digest": record.latest_digest, "characters": 0}
                version = VersionRecord.model_validate(vars(record) | known)
            else:
                version = catalog.version(record.id, number)
            yield version, catalog.text(record.id, version.digest)
        except CorruptData:
            damaged.add(record.id)
        except NotFound:
            pass  # removed or purged meanwhile


def _sound_segments(
    catalog: Catalog, record: DocumentRecord, damaged: set[str]
) -> Iterator[list[Message]]:
    for number in sorted({*range(record.appended.segments), *segment_numbers(catalog, record.id)}):
        try:
            yield read_segments(catalog, record.id, [number])[0].messages
        except CorruptData:
            damaged.add(record.id)
        except NotFound:
            return


@contextmanager
def opened(path: Path) -> Iterator[Export]:
    """Checks the whole file first, so that a damaged one adds nothing."""

    def member(name: str) -> bytes:
        with archive.open(name) as file:
            return file.read(MAX_TEXT_BYTES)

    def read_text(entry: Entry, version: VersionRecord) -> str:
        with _explained(path):
            text = member(entry.member(version.number)).decode()
            if digest_of(text) != version.digest or text.isspace():
                raise ValueError
            return text

    def read_messages(entry: Entry) -> list[Message]:
        with _explained(path):
            files = (member(entry.segment_member(number)) for number in range(entry.segments))
            messages = [Message.model_validate_json(x) for each in files for x in each.splitlines()]
            if not all(each.id and each.at for each in messages):
                raise ValueError
            return messages

    with _explained(path):
        archive = zipfile.ZipFile(path)
    with archive:
        with _explained(path):
            entries = _entries(member(_MANIFEST), path)
        for entry in entries:
            for version in entry.versions:
                version.characters = len(read_text(entry, version))
            read_messages(entry)
        yield Export(entries, read_text, read_messages)


def _entries(manifest: bytes, path: Path) -> list[Entry]:
    if (found := _Format.model_validate_json(manifest).format) == 1:
        earlier = _Manifest[_EntryOfFormat1].model_validate_json(manifest)
        return [each.upgraded() for each in earlier.documents]
    if found not in (2, _FORMAT):
        raise InvalidInput(f"'{path}' has format {found}. Upgrade memory-service.")
    return _Manifest[Entry].model_validate_json(manifest).documents


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, OverflowError)
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"Cannot read '{path}': {error.strerror}.") from error
    except (*damage, ValueError) as error:
        raise InvalidInput(f"'{path}' is damaged, or was not made by export.") from error
