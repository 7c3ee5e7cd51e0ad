"""versions, text, restore and purge."""

import sys

import click

from memory_service.cli.documents import show
from memory_service.cli.options import Service, json_option, with_service
from memory_service.cli.terminal import print_json, print_table, printable, progress_bar, utc

_document = click.argument("document", metavar="ID")
_named = click.argument("document", metavar="ID_OR_NAME")


@click.command()
@_named
@json_option
@with_service
def versions(memory: Service, document: str, as_json: bool) -> None:
    """List a document's versions."""
    listed = memory.versions(document)
    if as_json:
        print_json(listed)
        return
    rows = [(v.version, "yes" * v.current, utc(v.created), v.characters, v.name) for v in listed]
    print_table(("VERSION", "CURRENT", "CREATED (UTC)", "CHARACTERS", "NAME"), rows)


@click.command()
@_named
@click.argument("version", type=int, required=False)
@with_service
def text(memory: Service, document: str, version: int | None) -> None:
    """Print a document's text, or that of one of its versions."""
    stored, output = memory.text(document, version), sys.stdout.buffer
    output.write((printable(stored) if output.isatty() else stored).encode())
    output.flush()


@click.command()
@_document
@click.argument("version", type=int)
@json_option
@with_service
def restore(memory: Service, document: str, version: int, as_json: bool) -> None:
    """Make an earlier version's text the current one, as a new version."""
    with progress_bar("Indexing") as progress:
        restored = memory.restore(document, version, progress)
    show([restored], as_json)


@click.command()
@_document
@with_service
def purge(memory: Service, document: str) -> None:
    """Destroy all of a document's versions but the current one, and its recorded answers."""
    memory.purge(document)
