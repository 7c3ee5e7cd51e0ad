"""Chooses which of a folder's files to add, and says what was skipped."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from indexer.parsers import SUFFIXES, sheets

_MOST_NAMES, _MOST_KINDS = 10, 5
_HIDDEN, _LINK, _UNREADABLE = "hidden", "links, which are not followed", "unreadable"
_OTHER = "not documents (name them, or use `add --include`)"
_SECRET = "likely to hold passwords or keys (name them to add them)"
# Browsers, password managers and cloud consoles export secrets as tables with such names.
_SECRET_WORDS = ("accesskey", "credential", "login", "passw", "secret", "vault")
_SHEET_SUFFIXES = {suffix for each in sheets.FORMATS for suffix in each.suffixes}


class Listing(NamedTuple):
    files: list[Path]
    notes: list[str]  # one for each reason to skip something


def list_folder(folder: str | Path, include: Sequence[str] = ()) -> Listing:
    """The documents at any depth, and the files whose name or path matches an `include`."""
    root, files = Path(folder), []
    skipped: defaultdict[str, list[Path]] = defaultdict(list)

    def unreadable(error: OSError) -> None:
        skipped[_UNREADABLE].append(Path(error.filename).relative_to(root))

    # Links to folders come among the names.
    for parent, folders, names in root.walk(on_error=unreadable):
        hidden = [name for name in folders if _is_hidden(name)]
        folders[:] = sorted(set(folders).difference(hidden))
        for name in sorted([*names, *hidden]):
            path = parent / name
            relative = path.relative_to(root)
            if reason := _reason_to_skip(path, relative, include):
                skipped[reason].append(relative)
            else:
                files.append(path)
    notes = [f"Skipped in '{folder}' as {why}: {_named(paths)}" for why, paths in skipped.items()]
    return Listing(files, notes)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$"))  # the latter is Word's lock on an open document


def _reason_to_skip(path: Path, relative: Path, include: Sequence[str]) -> str | None:
    if _is_hidden(path.name):
        return _HIDDEN
    # Even one that stays inside the folder can give a key a document's name.
    if os.path.islink(path):
        return _LINK
    if not os.path.isfile(path):
        return _UNREADABLE
    spellings = (path.name, relative.as_posix())
    is_asked_for = any(fnmatchcase(each, pattern) for pattern in include for each in spellings)
    if is_asked_for:
        return None
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        return _OTHER
    may_hold_keys = suffix in _SHEET_SUFFIXES and any(map(path.name.lower().count, _SECRET_WORDS))
    return _SECRET if may_hold_keys else None


def _named(paths: list[Path]) -> str:
    """Those nearest the top by name, and the rest by their commonest extensions."""
    paths = sorted(paths, key=lambda path: len(path.parts))
    named, rest = ", ".join(map(str, paths[:_MOST_NAMES])), paths[_MOST_NAMES:]
    if rest:
        kinds = Counter(path.suffix.lower() or "without an extension" for path in rest)
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(_MOST_KINDS))
        named += f" and {len(rest):,} more, including {counts}"
    return named.encode(errors="replace").decode()
