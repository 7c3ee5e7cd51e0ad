"""The local store: documents in SQLite, and each state in a file that a SQLite ledger lists."""

import json
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from indexer.errors import StoreError
from indexer.storage.stores.base import (
    FORMAT_VERSION,
    LABEL,
    RECORD,
    Usage,
    check_format,
    no_store_at,
)

_SHARE_OF_FREE_DISK = 0.25
_DAMAGED = ("SQLITE_NOTADB", "SQLITE_CORRUPT")
_OLDEST_SQLITE = (3, 38)  # has json_each in every build, and an upsert with no target since 3.35
_LEDGER_FORMAT = 1
_IN_LIST = "IN (SELECT value FROM json_each(?))"


class _Database:
    def __init__(self, path: Path, schema: str, newest_format: int) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"A folder store needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and "
                f"this Python has {sqlite3.sqlite_version}. Use a newer Python build, or Redis."
            )
        self._folder = path.parent
        self._lock = threading.Lock()
        with self.errors():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._sql = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
            (version,) = self._sql.execute("PRAGMA user_version").fetchone()
            check_format(version, newest_format, str(self._folder))
            # SQLite does not wait its turn to change the journal mode.
            with FileLock(path.with_suffix(".lock"), mode=0o600):
                self._sql.executescript(schema)
            if version < newest_format:  # before any migration, to keep earlier releases out
                self._sql.execute(f"PRAGMA user_version = {newest_format}")

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"Cannot use the store in {self._folder}: {str(error).rstrip('.')}. "
                "Check that it is a writable folder on a local disk with free space."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self.errors(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            yield self._sql

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock, self.errors():
            return self._sql.execute(query, parameters).fetchall()

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.rows(query, *parameters)]

    def close(self) -> None:
        with self._lock:
            self._sql.close()


class FolderDocuments:
    _SCHEMA = """
        PRAGMA secure_delete = ON;
        CREATE TABLE IF NOT EXISTS fields (
            document TEXT, field TEXT, value BLOB, PRIMARY KEY (field, document));
        CREATE INDEX IF NOT EXISTS fields_by_document ON fields (document, field);
        CREATE INDEX IF NOT EXISTS labels ON fields (value) WHERE field = 'label';
        CREATE TABLE IF NOT EXISTS answers (
            answer TEXT PRIMARY KEY, expires REAL, documents TEXT, value BLOB);
        CREATE INDEX IF NOT EXISTS answers_by_expiry ON answers (expires);
        CREATE TABLE IF NOT EXISTS decisions (name TEXT PRIMARY KEY, value TEXT);
    """
    _READ = "SELECT value FROM fields WHERE document = ? AND field = ?"
    _LABELLED = "SELECT document FROM fields INDEXED BY labels WHERE field = 'label' AND value = ?"
    _DELETE_ANSWERS = "DELETE FROM answers WHERE instr(documents, ' ' || ? || ' ')"

    def __init__(self, folder: Path, create: bool) -> None:
        path = folder / "documents.sqlite"
        if not create:
            with suppress(OSError):  # any other cause is named below
                try:
                    path.stat()
                except FileNotFoundError:
                    raise no_store_at(str(folder)) from None
        self._database = _Database(path, self._SCHEMA, FORMAT_VERSION)

    def records(self, documents: Collection[str] | None = None) -> dict[str, bytes]:
        query = "SELECT document, value FROM fields WHERE field = ?"
        if documents is None:
            return dict(self._database.rows(query, RECORD))
        query += f" AND document {_IN_LIST}"
        return dict(self._database.rows(query, RECORD, json.dumps(list(documents))))

    def read(self, document: str, field: str) -> bytes | None:
        return next(iter(self._database.column(self._READ, document, field)), None)

    def read_many(self, document: str, fields: Sequence[str]) -> list[bytes | None]:
        query = f"SELECT field, value FROM fields WHERE document = ? AND field {_IN_LIST}"
        return list(map(dict(self._database.rows(query, document, json.dumps(fields))).get, fields))

    def fields(self, document: str) -> list[str]:
        return self._database.column("SELECT field FROM fields WHERE document = ?", document)

    def labelled(self, label: bytes) -> str | None:
        return next(iter(self._database.column(self._LABELLED, label)), None)

    def tagged(self, first: str, last: str) -> set[str]:
        query = "SELECT document FROM fields WHERE field BETWEEN ? AND ?"
        return set(self._database.column(query, first, last))

    def write(
        self, document: str, fields: Mapping[str, bytes | None], expected: bytes | None
    ) -> bool:
        with self._database.writing() as sql:
            (current,) = sql.execute(self._READ, (document, RECORD)).fetchone() or (None,)
            (holder,) = sql.execute(self._LABELLED, (fields.get(LABEL),)).fetchone() or (document,)
            if current != expected or holder != document:
                return False
            names = [(document, field) for field in fields]
            sql.executemany("DELETE FROM fields WHERE document = ? AND field = ?", names)
            rows = [(document, *field) for field in fields.items() if field[1] is not None]
            sql.executemany("INSERT INTO fields VALUES (?, ?, ?)", rows)
            return True

    def check_durable(self) -> None:
        """Every write reaches the disk before it returns."""

    def delete(self, document: str, expected: bytes | None = None) -> bool:
        with self._database.writing() as sql:
            if expected and sql.execute(self._READ, (document, RECORD)).fetchone() != (expected,):
                return False
            sql.execute("DELETE FROM fields WHERE document = ?", (document,))
            sql.execute(self._DELETE_ANSWERS, (document,))
            return True

    def delete_answers(self, document: str) -> None:
        with self._database.writing() as sql:
            sql.execute(self._DELETE_ANSWERS, (document,))

    def put_answer(
        self, answer: str, value: bytes, documents: Collection[str], seconds: float
    ) -> None:
        with self._database.writing() as sql:
            sql.execute("DELETE FROM answers WHERE expires < ?", (time.time(),))
            if all(sql.execute(self._READ, (each, RECORD)).fetchone() for each in documents):
                row = (answer, time.time() + seconds, f" {' '.join(documents)} ", value)
                sql.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", row)

    def get_answer(self, answer: str) -> bytes | None:
        query = "SELECT value FROM answers WHERE answer = ? AND expires >= ?"
        return next(iter(self._database.column(query, answer, time.time())), None)

    def decision(self, name: str, proposal: str | None = None) -> str | None:
        if proposal is not None:
            with self._database.writing() as sql:
                sql.execute("INSERT OR IGNORE INTO decisions VALUES (?, ?)", (name, proposal))
        query = "SELECT value FROM decisions WHERE name = ?"
        return next(iter(self._database.column(query, name)), None)

    def close(self) -> None:
        self._database.close()


class FolderStates:
    """A row is committed before its file is written and after it is removed, so a crash can
    leave a row without a whole file, which a read mends, but never a file outside the budget."""

    _SCHEMA = """
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        PRAGMA secure_delete = ON;
        CREATE TABLE IF NOT EXISTS states (key TEXT PRIMARY KEY, size INTEGER, used REAL);
    """
    _USED_BYTES = "SELECT coalesce(sum(size), 0) FROM states WHERE key != ?"

    def __init__(self, folder: Path, budget: int | None) -> None:
        self._folder = folder / "states"
        try:
            self._ledger = _Database(folder / "states.sqlite", self._SCHEMA, _LEDGER_FORMAT)
        except StoreError as error:
            if getattr(error.__cause__, "sqlite_errorname", "") not in _DAMAGED:
                raise
            shutil.rmtree(self._folder, ignore_errors=True)  # only a cache, so it starts afresh
            for path in folder.glob("states.sqlite*"):
                path.unlink(missing_ok=True)
            self._ledger = _Database(folder / "states.sqlite", self._SCHEMA, _LEDGER_FORMAT)
        if self._ledger.column("PRAGMA journal_mode") != ["wal"]:  # SQLite declines in silence
            raise StoreError(
                f"The file system of {folder} cannot share memory between processes, which "
                "SQLite's write-ahead log needs. Use a local disk, or Redis."
            )
        self.budget = budget
        with self._ledger.errors():
            self._folder.mkdir(mode=0o700, exist_ok=True)

    def present(self, keys: Collection[str]) -> set[str]:
        query = f"SELECT key FROM states WHERE key {_IN_LIST}"
        return set(self._ledger.column(query, json.dumps(list(keys))))

    def get(self, key: str, *, use: bool = True) -> bytes | None:
        value = None
        # A full disk refuses the ledger's change, and the value is still good.
        with suppress(StoreError), self._ledger.writing() as sql:
            try:
                value = (self._folder / key).read_bytes()
            except FileNotFoundError:
                sql.execute("DELETE FROM states WHERE key = ?", (key,))
            if use:
                sql.execute("UPDATE states SET used = ? WHERE key = ?", (time.time(), key))
        return value

    def put(self, key: str, value: bytes, *, used: bool) -> bool:
        budget = self.usage().budget
        with self._ledger.writing() as sql:
            excess = sql.execute(self._USED_BYTES, (key,)).fetchone()[0] + len(value) - budget
            if len(value) > budget or (excess > 0 and not used):
                return False
            while excess > 0:
                oldest = "SELECT key, size FROM states WHERE key != ? ORDER BY used LIMIT 1"
                victim, size = sql.execute(oldest, (key,)).fetchone()
                self._remove(sql, victim)
                excess -= size
            sql.execute(
                "INSERT INTO states VALUES (?, ?, ?) ON CONFLICT DO "
                "UPDATE SET size = excluded.size, used = max(used, excluded.used)",
                (key, len(value), time.time() if used else 0),
            )
        try:
            with self._ledger.writing() as sql:
                if not sql.execute("SELECT 1 FROM states WHERE key = ?", (key,)).fetchone():
                    return False  # another process evicted it meanwhile
                with open(self._folder / key, "wb", opener=_open_privately) as file:
                    file.write(value)
        except StoreError:
            self.delete([key])
            raise
        return True

    def keys(self, *, only_unused: bool = False) -> set[str]:
        return set(
            self._ledger.column("SELECT key FROM states WHERE NOT (? AND used)", only_unused)
        )

    def delete(self, keys: Collection[str]) -> None:
        with self._ledger.writing() as sql:
            for key in keys:
                self._remove(sql, key)
        if keys:  # a key would confirm a guess at its window's text
            self._ledger.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def sweep(self) -> int:
        with self._ledger.writing() as sql:
            listed = {key for (key,) in sql.execute("SELECT key FROM states")}
            strays = [p for p in self._folder.glob("*-*") if p.is_file() and p.name not in listed]
            for path in strays:
                path.unlink()
        return len(strays)

    def usage(self) -> Usage:
        (used,) = self._ledger.column(self._USED_BYTES, "")
        if self.budget is not None:
            return Usage(used, self.budget)
        with self._ledger.errors():
            free = shutil.disk_usage(self._folder).free
        return Usage(used, int((free + used) * _SHARE_OF_FREE_DISK))

    def close(self) -> None:
        self._ledger.close()

    def _remove(self, sql: sqlite3.Connection, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)
        sql.execute("DELETE FROM states WHERE key = ?", (key,))


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def open_documents(location: str, create: bool, durable: bool) -> FolderDocuments:
    return FolderDocuments(Path(location).expanduser(), create)


def open_states(location: str, budget: int | None) -> FolderStates:
    return FolderStates(Path(location).expanduser(), budget)
