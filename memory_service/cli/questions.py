"""ask and search."""

import os
import textwrap
from typing import TYPE_CHECKING, Any

import click

from memory_service.cli.documents import is_id, resolve
from memory_service.cli.options import json_option, option, with_memory
from memory_service.cli.terminal import printable
from memory_service.settings import DEFAULT_MAX_TOKENS

if TYPE_CHECKING:
    from memory_service.memory import Memory
    from memory_service.replies import Window


def _scope(memory: "Memory", targets: tuple[str, ...], question: str) -> list[str] | None:
    if not question.strip():  # said before indexing, which can take a while
        raise click.UsageError("The question is empty.")
    if os.path.isfile(question) or (not targets and is_id(question)):
        raise click.UsageError(f"Put a question after '{printable(question)}'.")
    if len(targets) > 1 and not all(os.path.exists(each) or is_id(each) for each in targets):
        raise click.UsageError("Some of these are not files or ids. Put the question in quotes.")
    return [resolve(memory, target) for target in targets] or None


def _show_window(memory: "Memory", window: "Window", note: str) -> None:
    name = printable(memory.document(window.document).name)
    place = f"window {window.window}, characters {window.start}-{window.end}"
    click.secho(f"\n{name}, {place} ({note})", fg="cyan")
    click.echo(textwrap.indent(printable(window.text), "  "))


@click.command()
@click.argument("targets", metavar="[FILE_OR_ID]...", nargs=-1)
@click.argument("question")
@option("--max-tokens", default=DEFAULT_MAX_TOKENS, help="The longest answer.")
@option("--windows", type=int, help="Read this many windows.  [default: as many as score well]")
@option("--signals", help="Steer the answer with these, from the signals command.")
@option("--layer", type=int, help="The layer that the signals enter.")
@json_option
@with_memory
def ask(
    memory: "Memory", targets: tuple[str, ...], question: str, as_json: bool, **options: Any
) -> None:
    """Answer a question from the given documents, or from all the stored ones."""
    from memory_service.replies import Answer, Delta

    events = memory.ask_stream(question, _scope(memory, targets, question), **options)
    click.secho(f"Reading with {memory.parts.settings.model}", dim=True, err=True)
    for event in events:
        if isinstance(event, Delta) and not as_json:
            click.secho(printable(event.text), bold=True, nl=False)
    assert isinstance(event, Answer)
    if as_json:
        click.echo(event.model_dump_json())
        return
    click.echo("" if event.found else "No answer was found. The nearest passages:")
    if event.steered:
        missed = "" if event.signals_held else ", and some were too weak to give their token"
        click.secho(f"This answer was steered by signals{missed}.", fg="yellow")
    for source in event.sources:
        _show_window(memory, source, f"state {source.state}")
    stages = " · ".join(f"{stage} {ms:.0f} ms" for stage, ms in event.timings_ms)
    click.secho(f"\n{stages} · answer id {event.id}", dim=True, err=True)
    if event.finish_reason == "length":
        click.echo("The answer was cut short. Raise --max-tokens for the rest.", err=True)
    if event.skipped:
        click.echo(f"Not ready, so not read: {', '.join(event.skipped)}", err=True)


@click.command()
@click.argument("targets", metavar="[FILE_OR_ID]...", nargs=-1)
@click.argument("query")
@option("--k", "-k", default=4, help="How many windows to show.")
@json_option
@with_memory
def search(memory: "Memory", targets: tuple[str, ...], query: str, k: int, as_json: bool) -> None:
    """Show the windows that a query is routed to."""
    result = memory.search(query, _scope(memory, targets, query), k)
    if as_json:
        click.echo(result.model_dump_json())
        return
    for window in result.windows:
        _show_window(memory, window, f"score {window.score:.1f}")
