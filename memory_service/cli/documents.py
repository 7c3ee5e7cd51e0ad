"""add, list, remove and warm."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memory_service.cli.options import json_option, with_memory
from memory_service.cli.terminal import printable, progress_bar

if TYPE_CHECKING:
    from memory_service.memory import Memory
    from memory_service.replies import Document


def _add(memory: "Memory", path: str) -> "Document":
    with progress_bar(f"Indexing {Path(path).name}") as progress:
        return memory.add(path, progress)


def is_id(argument: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", argument)) and not os.path.exists(argument)


def resolve(memory: "Memory", file_or_id: str) -> str:
    """The id of a document, which is added first if it is a file."""
    return file_or_id if is_id(file_or_id) else _add(memory, file_or_id).id


def _show(documents: list["Document"], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps([document.model_dump(mode="json") for document in documents]))
        return
    click.echo(f"{'ID':16}  {'STATUS':8}  {'TOKENS':>9}  {'WINDOWS':>7}  {'WITH STATE':>10}  NAME")
    for each in documents:
        click.echo(
            f"{each.id}  {each.status:8}  {each.tokens:9,}  {each.windows:7,}  "
            f"{each.windows_with_state:10,}  {printable(each.name)}"
        )


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
@with_memory
def add(memory: "Memory", paths: tuple[str, ...], as_json: bool) -> None:
    """Index text files, so that they can be asked."""
    _show([_add(memory, path) for path in paths], as_json)


@click.command("list")
@json_option
@with_memory
def list_documents(memory: "Memory", as_json: bool) -> None:
    """List the stored documents."""
    _show(memory.documents(), as_json)


@click.command()
@click.argument("document", metavar="ID")
@with_memory
def remove(memory: "Memory", document: str) -> None:
    """Remove a document, with its state and its answers."""
    memory.remove(document)


@click.command()
@click.argument("file_or_id")
@json_option
@with_memory
def warm(memory: "Memory", file_or_id: str, as_json: bool) -> None:
    """Build all of a document's state that fits the budget. Run it again to resume."""
    with progress_bar("Building state") as progress:
        document = memory.warm(resolve(memory, file_or_id), progress)
    if document.windows_with_state < document.windows:
        click.echo(
            "The state budget is full. Raise --state-budget to keep more; the other windows are "
            "computed when a question needs them.",
            err=True,
        )
    _show([document], as_json)
