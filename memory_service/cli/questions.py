"""ask, chat and search."""

import os
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args

import click

from memory_service.cli.documents import PATH, is_id, resolve
from memory_service.cli.metadata import with_filters
from memory_service.cli.options import Service, json_option, option, with_service
from memory_service.cli.terminal import printable, warn
from memory_service.settings import DEFAULT_MAX_TOKENS, DEFAULT_MIN_CONFIDENCE, Kind
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service.replies import Answer, Citation, Event, Window

_MOST_TURNS, _NEAREST = 20, 3
_targets = click.argument("targets", metavar="[FILE_ID_OR_NAME]...", nargs=-1, type=PATH)


def _scope(memory: Service, targets: tuple[str, ...], question: str) -> list[str] | None:
    if not question.strip():  # said before indexing, which can take a while
        raise click.UsageError("The question is empty.")
    if os.path.isfile(question) or (not targets and is_id(question)):
        raise click.UsageError(f"Put a question after '{printable(question)}'.")
    advice = " A question of several words goes in quotes." if len(targets) > 1 else ""
    return resolve(memory, targets, advice) or None


def _show_passage(memory: Service, passage: "Window | Citation", *notes: object) -> None:
    name = memory.document(passage.document).name
    click.secho("\n" + printable(", ".join(map(str, [name, *filter(None, notes)]))), fg="cyan")
    click.echo(textwrap.indent(printable(passage.text), "  "))


def _show_window(memory: Service, window: "Window", note: str) -> None:
    place = f"window {window.window}, characters {window.start}-{window.end} ({note})"
    _show_passage(memory, window, window.at and window.at.isoformat(timespec="seconds"), place)


def _show_answer(memory: Service, events: Iterable["Event"]) -> "Answer":
    from memory_service.replies import Answer, Delta

    for answer in events:
        if isinstance(answer, Delta):
            click.secho(printable(answer.text), bold=True, nl=False)
    assert isinstance(answer, Answer)
    click.echo("" if answer.found else f"{answer.reason}{' Nearest:' * bool(answer.sources)}")
    if answer.steered:
        missed = "" if answer.signals_held else ", and some were too weak to give their token"
        click.secho(f"This answer was steered by signals{missed}.", fg="yellow")
    states = {(source.document, source.window): source.state for source in answer.sources}
    for cited in {(each.document, each.start): each for each in answer.citations}.values():
        line = f"line {cited.line} (state {states[cited.document, cited.window]})"
        if cited.message:  # its heading would only repeat the date
            _show_passage(memory, cited, cited.time, f"message {cited.message}", line)
        else:
            _show_passage(memory, cited, cited.heading, cited.location, line)
    for source in answer.sources[:_NEAREST] if not answer.citations else ():
        _show_window(memory, source, f"state {source.state}" if answer.found else "nearest")
    return answer


def _show_notes(answer: "Answer") -> None:
    stages = " · ".join(f"{stage} {ms:.0f} ms" for stage, ms in answer.timings_ms)
    notes = f"confidence {answer.confidence:.2f} · {stages} · answer id {answer.id}"
    click.secho(f"\n{notes}", dim=True, err=True)
    if answer.kind == "list" and answer.found:
        click.secho(f"Its items are {answer.id}.0, .1 and so on.", dim=True, err=True)
    if answer.finish_reason == "length":
        warn("The answer was cut short. Raise --max-tokens for the rest.")
    if answer.skipped:
        warn(f"Not ready, so not read: {', '.join(answer.skipped)}")


def _answer_options(command: Any) -> Any:
    command = option("--max-tokens", default=DEFAULT_MAX_TOKENS, help="The longest answer.")(
        command
    )
    command = option("--instructions", help="The answer's language, length or form.")(command)
    about = "Withhold an answer that is less likely to be right. 0 never refuses."
    return option("--min-confidence", default=DEFAULT_MIN_CONFIDENCE, help=about)(command)


@click.command()
@_targets
@click.argument("question")
@_answer_options
@option("--kind", type=click.Choice(get_args(Kind)), help="[default: as the model decides]")
@option("--windows", type=int, help="Read this many windows.  [default: as many as it needs]")
@option("--signals", help="Steer the answer with these, from the signals command.")
@option("--layer", type=int, help="The layer that the signals enter.")
@with_filters
@json_option
@with_service
def ask(
    memory: Service,
    targets: tuple[str, ...],
    question: str,
    filters: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Answer a question from the given documents, or from all the stored ones."""
    from memory_service.replies import whole

    events = memory.ask_stream(question, _scope(memory, targets, question), **filters, **options)
    if as_json:
        click.echo(whole(events).model_dump_json())
    else:
        _show_notes(_show_answer(memory, events))


@click.command()
@_targets
@_answer_options
@with_filters
@with_service
def chat(
    memory: Service, targets: tuple[str, ...], filters: dict[str, Any], **options: Any
) -> None:
    """Ask one question after another, with the model kept loaded.

    /audit explains the last answer, /new forgets the earlier turns, and /quit or Ctrl-D ends.
    """
    from memory_service.cli.views import show
    from memory_service.replies import Turn

    with suppress(ImportError):  # gives input() line editing, where there is such a library
        import readline  # noqa: F401
    documents, turns, last = resolve(memory, targets) or None, list[Turn](), None
    while True:
        try:
            line = input("\n> " if sys.stdin.isatty() else "").strip()
            if line == "/quit":
                return
            if line == "/new":
                turns.clear()
            elif line == "/audit" and last:
                show(memory.audit(last.id, max_parts=0))
            elif line.startswith("/"):
                warn("The commands are /new, /quit and, after an answer, /audit.")
            elif line:
                history = tuple(turns[-_MOST_TURNS:])
                last = _show_answer(
                    memory,
                    memory.ask_stream(line, documents, history=history, **filters, **options),
                )
                _show_notes(last)
                turns.append(Turn(question=line, answer=last.answer))
        except EOFError:
            return
        except KeyboardInterrupt:
            warn("\nStopped. Ctrl-D ends the chat.")
        except InvalidInput as error:
            warn(str(error))


@click.command()
@_targets
@click.argument("query")
@option("--k", "-k", default=4, help="How many windows to show.")
@with_filters
@json_option
@with_service
def search(
    memory: Service,
    targets: tuple[str, ...],
    query: str,
    k: int,
    filters: dict[str, Any],
    as_json: bool,
) -> None:
    """Show the windows that a query is routed to."""
    result = memory.search(query, _scope(memory, targets, query), k, **filters)
    if as_json:
        click.echo(result.model_dump_json())
        return
    if not result.windows:
        warn("Nothing matches.")
    for window in result.windows:
        _show_window(memory, window, ", ".join(f"{s} {v:.2f}" for s, v in window.scores.items()))
