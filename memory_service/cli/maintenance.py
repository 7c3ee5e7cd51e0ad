"""export, import and check."""

from typing import TYPE_CHECKING

import click

from indexer.errors import CorruptData
from memory_service.cli.documents import PATH, show
from memory_service.cli.options import Service, json_option, with_memory, with_service
from memory_service.cli.terminal import progress_bar

if TYPE_CHECKING:
    from memory_service.memory import Memory


@click.command()
@click.argument("file", type=PATH)
@click.option("--overwrite", "--force", is_flag=True, help="Replace the file if it exists.")
@with_service
def export(memory: Service, file: str, overwrite: bool) -> None:
    """Write every version of a tenant's documents to a zip file."""
    click.echo(f"Documents exported: {len(memory.export(file, overwrite=overwrite))}")


@click.command("import")
@click.argument("file", type=PATH)
@json_option
@with_memory
def import_(memory: "Memory", file: str, as_json: bool) -> None:
    """Add the documents of an export."""
    with progress_bar("Indexing") as progress:
        ids = memory.import_(file, progress)
    show(list(map(memory.document, ids)), as_json)


@click.command()
@json_option
@with_memory
def check(memory: "Memory", as_json: bool) -> None:
    """Verify a store, rebuild damaged indexes and remove orphaned state."""
    with progress_bar("Checking state") as progress:
        report = memory.check(progress)
    summary = f"Checked {report.documents:,} documents and {report.states:,} states."
    lines = [*report.repaired, *report.damaged, summary]
    click.echo(report.model_dump_json() if as_json else "\n".join(lines))
    if report.damaged:
        raise CorruptData("Some documents are damaged. Add them again, or import an export.")
