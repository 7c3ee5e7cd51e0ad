"""audit, ablate, swap, signals, inject, transplant, lens, depth and model."""

from typing import Any

import click

from memory_service.cli.documents import resolve
from memory_service.cli.options import Service, json_option, option, with_service

COMMANDS: list[click.Command] = []


def _pair(text: str) -> tuple[int, int]:
    try:
        layer, index = map(int, text.split("."))
    except ValueError:
        raise ValueError(f"write '{text}' as LAYER.INDEX, such as 17.4") from None
    return layer, index


def _positions(text: str) -> str | list[int]:
    return text if text.isalpha() else [int(position) for position in text.split(",")]


def _command(name: str, summary: str, *parameters: Any) -> None:
    """Options are named as the method's parameters are, and the method holds the defaults."""

    def run(memory: Service, as_json: bool, html: Any = None, **arguments: Any) -> None:
        from pydantic_core import to_json

        from memory_service.cli.views import show
        from memory_service.memory import Memory
        from memory_service.web.export import audit_page

        given = {key: value for key, value in arguments.items() if value not in (None, ())}
        if "answer_id" not in given and isinstance(memory, Memory):
            memory.create_store()  # for what it measures of the model
        if "documents" in given:
            given["documents"] = resolve(memory, given["documents"])
        result = getattr(memory, name)(**given)
        if html:
            click.echo(audit_page(memory, **given), html, nl=False)
        if as_json:
            click.echo(to_json(result))
        else:
            show(result)

    command = json_option(with_service(run))
    for parameter in reversed(parameters):
        command = parameter(command)
    COMMANDS.append(click.command(name, help=summary)(command))


_SUBJECT = (
    click.argument("answer_id", required=False),
    option("--prompt", help="Run on this text, in place of a past answer."),
)
_ANSWER = option("--answer", help="The answer to use.  [default: the model's own]")
_LENGTH = option("--max-tokens", type=int, help="How far a prompt is continued.")
_LAYER = option("--layer", type=int, help="The layer whose input is changed.")
_TOKEN = option("--token", type=int, help="Which of the answer's tokens, from 0.")

_command(
    "audit",
    "Show which window, sentence and head produced an answer.",
    *_SUBJECT,
    _ANSWER,
    _TOKEN,
    _LENGTH,
    option("--rival", help="Explain the lead over this word's first token."),
    option("--head", type=_pair, metavar="LAYER.HEAD", help="Show what it read and promotes."),
    option("--check", is_flag=True, help="Test the findings by ablation."),
    option("--max-parts", type=int, help="The most head parts to list in JSON."),
    option("--html", type=click.File("w", "utf-8"), help="Also write it as a page to share."),
)
_command(
    "ablate",
    "Remove heads, MLPs, neurons or windows, beside as many random ones.",
    *_SUBJECT,
    _ANSWER,
    _LENGTH,
    option("--head", "heads", type=_pair, multiple=True, metavar="LAYER.HEAD"),
    option("--mlp", "mlps", type=int, multiple=True, metavar="LAYER"),
    option("--neuron", "neurons", type=_pair, multiple=True, metavar="LAYER.NEURON"),
    option("--window", "windows", type=int, multiple=True, help="0 is the answer's first source."),
    option("--controls", type=int, help="How many random draws to compare with."),
    option("--seed", type=int),
)
_command(
    "swap",
    "Put another layer's MLP in place of a layer's own, beside random changes as large.",
    *_SUBJECT,
    _ANSWER,
    _LENGTH,
    option("--layer", type=int, required=True, help="The layer whose MLP is replaced."),
    option("--donor-layer", type=int, help="Whose MLP runs there.  [default: a neighbour's]"),
    option("--controls", type=int, help="How many random draws to compare with."),
    option("--seed", type=int),
)
_command(
    "signals",
    "Derive the eight-byte signals that make the model give an answer.",
    *_SUBJECT,
    _ANSWER,
    _LAYER,
    option("--context", help="A text that holds the answer."),
    option("--document", "documents", multiple=True, metavar="FILE_ID_OR_NAME"),
    option("--probability", type=float, help="What each token should reach.  [default: 0.9]"),
)
_command(
    "inject",
    "Run with and without signals.",
    *_SUBJECT,
    option("--signals", required=True, help="16 hex digits a token."),
    _LAYER,
    _LENGTH,
    option("--without-windows", is_flag=True, help="Hide a past answer's windows."),
)
_command(
    "transplant",
    "Replace the residual entering a layer with a donor's.",
    *_SUBJECT,
    option("--donor", help="The donor's prompt."),
    option("--donor-answer-id", help="A past answer as the donor."),
    _LAYER,
    _LENGTH,
    option("--positions", type=_positions, metavar="all|last|boundary|N,N"),
    option("--sweep", is_flag=True, help="Also try every layer and position."),
)
_command(
    "lens",
    "Show the top tokens at every layer.",
    *_SUBJECT,
    _ANSWER,
    _TOKEN,
    option("--path", "paths", multiple=True, help="Project the residual on this word's direction."),
)
_command(
    "depth",
    "Show each block's share of the residual's change.",
    *_SUBJECT,
    _ANSWER,
    _TOKEN,
)
_command("model", "Describe the model's block and its state.")
