"""Puts an export in its place: whole or not at all, and over a file only when told to."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from indexer.errors import CorruptData, StoreError
from indexer.storage import archive
from state_engine.errors import InvalidInput


def save_export(path: Path, write: Callable[[IO[bytes]], list[str]], overwrite: bool) -> list[str]:
    """`write` gives the ids of damaged documents. This gives those of the exported ones."""

    def check_free() -> None:
        if os.path.lexists(path) and not overwrite:
            raise InvalidInput(f"'{path}' exists. Choose another name, or give --overwrite.")

    check_free()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            descriptor, partial = tempfile.mkstemp(dir=folder)  # only its owner can read it
            with open(descriptor, "wb") as file:
                damaged = ", ".join(write(file))
                file.flush()
                os.fsync(descriptor)
            with archive.opened(Path(partial)) as export:
                exported = [entry.id for entry in export.entries]
            if damaged and os.path.lexists(path):
                raise CorruptData(
                    f"'{path}' is left as it was, since it may hold what is damaged in these "
                    f"documents: {damaged}. Import it to mend them, or export to another name."
                )
            check_free()
            os.replace(partial, path)
    except OSError as error:
        raise StoreError(f"Cannot write '{path}': {error.strerror}.") from error
    if damaged:
        raise CorruptData(f"'{path}' has all but what is damaged in these documents: {damaged}.")
    return exported
