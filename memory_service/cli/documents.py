"""add, update, list, remove and warm."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memory_service.cli.options import Service, json_option, option, with_service
from memory_service.cli.terminal import printable, progress_bar, warn
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service.replies import Document

STANDARD_INPUT = "-"
PATH = click.Path(readable=False, allow_dash=True)  # for the shell to complete; reading checks it


def _add(
    memory: Service,
    path: str,
    name: str | None = None,
    id_: str | None = None,
    *,
    keep_name: bool = True,
) -> "Document":
    from memory_service.documents.files import MOST_FILE_BYTES, origin_of, read_path

    if path == STANDARD_INPUT:
        own_name, data, origin = "standard input", sys.stdin.buffer.read(MOST_FILE_BYTES + 1), None
    else:
        own_name, data, origin = *read_path(path), origin_of(path)
    stored = memory.submit_file(name or own_name, data, id_, origin, keep_name)
    if stored.updating and not id_:
        warn(
            f"{stored.name} has changed, and becomes a new version of document {stored.id}. "
            f"`memory-service versions {stored.id}` lists the earlier ones."
        )
    with progress_bar(f"Indexing {stored.name}") as progress:
        document = memory.index(stored.id, progress)
    for warning in document.warnings:
        warn(f"{document.name}: {warning}")
    return document


def _add_all(
    memory: Service, path: str, failures: list[str], include: Sequence[str] = ()
) -> Iterator["Document"]:
    """One bad file in a folder does not hold up the others."""
    from memory_service.documents.folders import list_folder

    if not os.path.isdir(path):
        yield _add(memory, path)
        return
    files, notes = list_folder(path, include)
    for note in notes:
        warn(note)
    if not files:
        raise InvalidInput(f"The folder '{path}' has no documents.")
    for file in files:
        try:
            name = str(file.relative_to(Path(path))).encode(errors="replace").decode()
            # In full, or a name such as "~" or "-" would stand for something outside the folder.
            yield _add(memory, str(file.absolute()), name)
        except InvalidInput as error:
            warn(f"Left out: {error}")
            failures.append(str(file))


def is_id(argument: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", argument)) and not os.path.exists(argument)


def resolve(memory: Service, targets: Sequence[str]) -> list[str]:
    """The ids of documents. Files and folders are added first."""
    ids = []
    for target in targets:
        found = [target] if is_id(target) else [each.id for each in _add_all(memory, target, [])]
        if not found:
            raise InvalidInput(f"No file in '{target}' could be read.")
        ids += found
    return ids


def show(documents: list["Document"], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps([document.model_dump(mode="json") for document in documents]))
        return
    click.echo(f"{'ID':16}  {'STATUS':8}  {'TOKENS':>9}  {'WINDOWS':>7}  {'WITH STATE':>10}  NAME")
    for each in documents:
        click.echo(
            f"{each.id}  {each.status:8}  {each.tokens:9,}  {each.windows:7,}  "
            f"{each.windows_with_state:10,}  {' '.join(printable(each.name).split())}"
        )


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@option("--name", help="What to call a single file, or standard input.")
@click.option(
    "--include",
    metavar="PATTERN",
    multiple=True,
    help="Also take a folder's files that match, such as '*.json'. May be repeated.",
)
@json_option
@with_service
def add(
    memory: Service,
    paths: tuple[str, ...],
    name: str | None,
    include: tuple[str, ...],
    as_json: bool,
) -> None:
    """Index files, folders or standard input (-).

    A folder gives its documents, sheets, slides, mail and subtitles. A changed file becomes a new
    version of its document, and the earlier versions are kept.
    """
    if name and (len(paths) > 1 or os.path.isdir(paths[0])):
        raise click.UsageError("--name is for one file.")
    added: list[Document] = []
    failures: list[str] = []
    for path in paths:
        try:
            if name:
                added.append(_add(memory, path, name, keep_name=False))
            else:
                added += _add_all(memory, path, failures, include)
        except InvalidInput as error:
            if len(paths) == 1:
                raise
            warn(f"Left out: {error}")
            failures.append(path)
    show(added, as_json)
    if failures:
        raise InvalidInput(f"{len(failures)} of {len(failures) + len(added)} files were left out.")


@click.command()
@click.argument("document", metavar="ID")
@click.argument("path", type=PATH)
@json_option
@with_service
def update(memory: Service, document: str, path: str, as_json: bool) -> None:
    """Make a file the new version of a document.

    The earlier versions are kept: `memory-service versions ID` lists them. Only the windows that
    changed are indexed.
    """
    show([_add(memory, path, memory.document(document).name, document)], as_json)


@click.command("list")
@json_option
@with_service
def list_documents(memory: Service, as_json: bool) -> None:
    """List the stored documents."""
    show(memory.documents(), as_json)


@click.command()
@click.argument("document", metavar="ID")
@with_service
def remove(memory: Service, document: str) -> None:
    """Delete a document with all its versions, state and answers."""
    memory.remove(document)


@click.command()
@click.argument("file_or_id", type=PATH)
@json_option
@with_service
def warm(memory: Service, file_or_id: str, as_json: bool) -> None:
    """Build all of a document's state that fits the budget. Run it again to resume."""
    documents = []
    for document in resolve(memory, [file_or_id]):
        with progress_bar("Building state") as progress:
            documents.append(memory.warm(document, progress))
    if any(each.windows_with_state < each.windows for each in documents):
        warn(
            "The state budget is full. Raise --state-budget to keep more; the other windows are "
            "computed when a question needs them."
        )
    show(documents, as_json)
