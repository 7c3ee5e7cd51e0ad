"""The options that commands share. `option` makes one that is also a MEMORY_SERVICE_* variable."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from memory_service.errors import Forbidden
from memory_service.settings import Settings
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service import Client, Memory

type Service = Memory | Client
type Command = Callable[..., None]


def option(flag: str, *names: str, **attributes: Any) -> Callable[[Command], Command]:
    variable = "MEMORY_SERVICE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **attributes)


json_option = option("--json", "as_json", is_flag=True, help="Print what the HTTP API would reply.")


def with_settings(command: Command) -> Command:
    """Adds the settings as options, and calls the command with them first."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {each.name: arguments.pop(each.name) for each in fields(Settings)}
        command(Settings(**given), **arguments)

    decorated: Command = run
    for setting in reversed(fields(Settings)):
        choices = setting.metadata.get("choices")
        decorated = option(
            f"--{setting.name.replace('_', '-')}",
            default=setting.default,
            type=choices and click.Choice(choices),
            is_flag=isinstance(setting.default, bool) or None,
            metavar=setting.metadata.get("metavar"),
            help=setting.metadata["help"],
        )(decorated)
    return decorated


def with_memory(command: Command) -> Command:
    """For a command that works on the store itself, which no server does for it."""

    @functools.wraps(command)
    def run(settings: Settings, url: str | None, **arguments: Any) -> None:
        from memory_service.memory import Memory

        if url:
            raise InvalidInput(
                "This command works on a store, and not through a server. Leave out --url and "
                "MEMORY_SERVICE_URL, and name the server's store with --store."
            )
        with Memory(**vars(settings), create=False) as memory:
            command(memory, **arguments)

    return option("--url", hidden=True)(with_settings(run))


def with_service(command: Command, *, create: bool = False) -> Command:
    """Calls the command with a client if there is a --url, and otherwise with a `Memory`.

    Without `create`, only adding a document creates the store.
    """

    @functools.wraps(command)
    def run(settings: Settings, url: str | None, api_key: str | None, **arguments: Any) -> None:
        from memory_service import Client, Memory

        with Client(url, api_key) if url else Memory(**vars(settings), create=create) as memory:
            if isinstance(memory, Client):
                _check_same_documents(memory, settings.tenant)
            command(memory, **arguments)

    keyed = option("--api-key", help="The key for that server.")(with_settings(run))
    return option("--url", help="Use this running server, and its store and models.")(keyed)


def _check_same_documents(client: "Client", tenant: str) -> None:
    """The server chooses the store, and the key the tenant. Neither may differ in silence."""
    source_of = click.get_current_context().get_parameter_source
    if source_of("store") is ParameterSource.COMMANDLINE:
        raise InvalidInput(
            "--store names a store, and --url or MEMORY_SERVICE_URL a server. Give only one."
        )
    if source_of("tenant") is not ParameterSource.DEFAULT and (own := client.tenant()) != tenant:
        raise Forbidden(f"This server gives the tenant '{own}'. Use an --api-key of '{tenant}'.")
