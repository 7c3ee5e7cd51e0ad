"""add, update, list, set, remove, forget and warm."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from indexer.errors import NotFound
from memory_service.cli.metadata import expires_option, metadata_option, with_filters
from memory_service.cli.options import Service, json_option, option, with_service
from memory_service.cli.terminal import print_json, print_table, progress_bar, utc, warn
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
    **labels: Any,
) -> "Document":
    from memory_service.documents.files import MOST_FILE_BYTES, origin_of, read_path

    if path == STANDARD_INPUT:
        own_name, data, origin = "standard input", sys.stdin.buffer.read(MOST_FILE_BYTES + 1), None
    else:
        own_name, data, origin = *read_path(path), origin_of(path)
    stored = memory.submit_file(name or own_name, data, id_, origin, keep_name, **labels)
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
    memory: Service, path: str, failures: list[str], include: Sequence[str] = (), **labels: Any
) -> Iterator["Document"]:
    """One bad file in a folder does not hold up the others."""
    from memory_service.documents.folders import list_folder

    if not os.path.isdir(path):
        yield _add(memory, path, **labels)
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
            yield _add(memory, str(file.absolute()), name, **labels)
        except InvalidInput as error:
            warn(f"Left out: {error}")
            failures.append(str(file))


def is_id(argument: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", argument)) and not os.path.exists(argument)


def _stored_id(memory: Service, target: str, advice: str) -> str | None:
    """None for a path, which wins over a document of the same name."""
    if is_id(target):
        return target
    try:
        if target != STANDARD_INPUT:
            os.stat(os.path.expanduser(target))
    except OSError as error:
        try:
            return memory.document(target).id
        except NotFound:
            raise InvalidInput(
                f"Cannot read '{target}': {error.strerror}. No document has that name.{advice}"
            ) from None
    return None


def resolve(memory: Service, targets: Sequence[str], advice: str = "") -> list[str]:
    """The ids of documents. Files and folders are added, once every target is known to exist."""
    ids, stored = [], [_stored_id(memory, target, advice) for target in targets]
    for target, id_ in zip(targets, stored, strict=True):
        found = [id_] if id_ else [each.id for each in _add_all(memory, target, [])]
        if not found:
            raise InvalidInput(f"No file in '{target}' could be read.")
        ids += found
    return ids


def show(documents: list["Document"], as_json: bool) -> None:
    if as_json:
        print_json(documents)
        return
    headings = ("ID", "STATUS", "TOKENS", "WINDOWS", "WITH STATE", "NAME")
    rows = [
        (
            *(each.id, each.status, each.tokens, each.windows, each.windows_with_state, each.name),
            each.messages or "",
            utc(each.expires),
            json.dumps(each.metadata, ensure_ascii=False) if each.metadata else "",
        )
        for each in documents
    ]
    print_table((*headings, "MESSAGES", "EXPIRES (UTC)", "METADATA") if rows else headings, rows)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@option("--name", help="What to call a single file, or standard input.")
@click.option(
    "--include",
    metavar="PATTERN",
    multiple=True,
    help="Also take a folder's files that match, such as '*.json'. May be repeated.",
)
@metadata_option
@expires_option
@json_option
@with_service
def add(
    memory: Service,
    paths: tuple[str, ...],
    name: str | None,
    include: tuple[str, ...],
    as_json: bool,
    **labels: Any,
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
                added.append(_add(memory, path, name, keep_name=False, **labels))
            else:
                added += _add_all(memory, path, failures, include, **labels)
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
@with_filters
@json_option
@with_service
def list_documents(memory: Service, filters: dict[str, Any], as_json: bool) -> None:
    """List the stored documents."""
    show(memory.documents(**filters), as_json)


@click.command("set")
@click.argument("document", metavar="ID")
@metadata_option
@click.option("--unset", metavar="KEY", multiple=True, help="Remove this key. May be repeated.")
@click.option("--expires", metavar="WHEN|never", help="Delete it then, or keep it for good.")
@json_option
@with_service
def set_(
    memory: Service,
    document: str,
    metadata: dict[str, Any] | None,
    unset: tuple[str, ...],
    expires: Any,
    as_json: bool,
) -> None:
    """Change a document's metadata or expiry. Other keys stay as they are."""
    if not (metadata or unset) and expires is None:
        raise click.UsageError("Give --metadata, --unset or --expires.")
    if both := set(unset).intersection(metadata or ()):
        raise click.UsageError(f"{both.pop()!r} is given to both --metadata and --unset.")
    if expires is not None:  # first, since a time is the likelier mistake
        changed = memory.set_expiry(document, None if expires == "never" else expires)
    if metadata or unset:
        changed = memory.set_metadata(document, dict.fromkeys(unset) | (metadata or {}))
    show([changed], as_json)


@click.command()
@click.argument("document", metavar="ID")
@click.option("--message", metavar="MESSAGE_ID", help="Delete only this one of its messages.")
@with_service
def remove(memory: Service, document: str, message: str | None) -> None:
    """Delete a document with all its versions, state and answers, or one message."""
    if message is None:
        memory.remove(document)
    else:
        memory.remove_message(document, message)


@click.command()
@with_filters
@json_option
@with_service
def forget(memory: Service, filters: dict[str, Any], as_json: bool) -> None:
    """Delete all that a filter matches.

    --where alone deletes whole documents. With --since or --until, it deletes the messages in that
    range, and other documents only if they are wholly in it.
    """
    gone = memory.forget(**filters)
    summary = f"Documents deleted: {len(gone.documents):,}. Messages deleted: {gone.messages:,}."
    click.echo(gone.model_dump_json() if as_json else summary)


@click.command()
@click.argument("target", metavar="FILE_ID_OR_NAME", type=PATH)
@json_option
@with_service
def warm(memory: Service, target: str, as_json: bool) -> None:
    """Build all of a document's state that fits the budget. Run it again to resume."""
    documents = []
    for document in resolve(memory, [target]):
        with progress_bar("Building state") as progress:
            documents.append(memory.warm(document, progress))
    if any(each.windows_with_state < each.windows for each in documents):
        warn(
            "The state budget is full. Raise --state-budget to keep more; the other windows are "
            "computed when a question needs them."
        )
    show(documents, as_json)
