"""start, append and messages."""

import sys
from typing import TYPE_CHECKING, Any

import click

from memory_service.cli.documents import show
from memory_service.cli.metadata import expires_option, metadata_option, since_option, until_option
from memory_service.cli.options import Service, json_option, with_service
from memory_service.cli.terminal import print_json, print_table, utc
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service import Message


@click.command()
@click.argument("name", default="conversation")
@click.option("--origin", metavar="LABEL", help="The same label gives the same conversation again.")
@metadata_option
@expires_option
@json_option
@with_service
def start(memory: Service, name: str, as_json: bool, **options: Any) -> None:
    """Start an empty conversation, and print its id."""
    started = memory.start_conversation(name, **options)
    click.echo(started.model_dump_json() if as_json else started.id)


def _piped_messages() -> tuple["Message", ...]:
    from pydantic import ValidationError

    from memory_service import Message
    from memory_service.arguments import explain

    piped = []
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            if line.strip():
                piped.append(Message.model_validate_json(line))
        except ValidationError as invalid:
            cause = explain(invalid.errors()).replace("The body", "It").replace("request", "line")
            raise InvalidInput(f"Line {number} is no message, so none was added. {cause}") from None
    if not piped:
        raise InvalidInput("Standard input has no messages.")
    return tuple(piped)


@click.command()
@click.argument("document", metavar="ID")
@click.argument("speaker", required=False)
@click.argument("text", required=False)
@click.option("--at", metavar="WHEN", help="When it was said.  [default: now]")
@click.option("--id", metavar="MESSAGE_ID", help="Makes a retry safe: a known id adds nothing.")
@json_option
@with_service
def append(memory: Service, document: str, as_json: bool, **fields: str | None) -> None:
    """Append a message to a conversation, or to any other document.

    Without SPEAKER and TEXT, each line of standard input is a message in JSON, such as
    {"speaker": "Ana", "text": "Hello."}, and may also have "at" and "id".
    """
    given: Any = {name: value for name, value in fields.items() if value is not None}
    if "text" not in given and (given or sys.stdin.isatty()):
        raise click.UsageError("Give SPEAKER and TEXT, or else only JSON lines on standard input.")
    show([memory.append(document, (given,) if given else _piped_messages())], as_json)


@click.command()
@click.argument("document", metavar="ID_OR_NAME")
@since_option
@until_option
@click.option("--last", type=int, metavar="N", help="Only the last N of them.")
@json_option
@with_service
def messages(memory: Service, document: str, as_json: bool, **options: Any) -> None:
    """List a document's messages."""
    listed = memory.messages(document, **options)
    if as_json:
        print_json(listed)
        return
    rows = [(each.id, utc(each.at), each.speaker, each.text) for each in listed]
    print_table(("ID", "AT (UTC)", "SPEAKER", "TEXT"), rows)
