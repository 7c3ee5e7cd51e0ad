"""The options that commands share. Each is also a MEMORY_SERVICE_* variable."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from memory_service.errors import Forbidden
from memory_service.settings import CHOICES, Settings
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service import Client, Memory

type Service = Memory | Client
type Command = Callable[..., None]

_SETTINGS = {
    "store": ("FOLDER|URL", "A folder, or redis://host:port/db."),
    "state_store": ("FOLDER|URL", "A separate store for state.  [default: the same]"),
    "durable_store": (None, "State that Redis loses no write, though appendonly is off or hidden."),
    "model": ("NAME|FOLDER", "A Gemma 3, SmolLM, Granite, Llama, Mistral or Qwen chat model."),
    "revision": ("COMMIT", "The model's revision on the Hub.  [default: the one downloaded]"),
    "state_budget": ("SIZE", "Room for state, such as 20GB.  [default: a share of the store]"),
    "codec": (None, "How keys and values are stored."),
    "window_tokens": ("N", "The most tokens in a window of a new document."),
    "device": (None, "Where the models run."),
    "precision": (None, "The arithmetic of the language model."),
    "vllm_url": ("URL", "Read and build state with this vLLM server."),
    "read_mode": (None, "Load windows' state, or prefill their text. auto takes the faster."),
    "index_memory": ("SIZE", "The most memory for routing indexes."),
    "embedder": ("NAME|FOLDER", "The sentence-transformers model that shortlists windows."),
    "reranker": ("NAME|FOLDER", "The cross-encoder that ranks English windows."),
    "multilingual_reranker": ("NAME|FOLDER", "The reranker for every other language."),
    "state_routing": (None, "Let the model's attention help to rank the best windows."),
    "tenant": ("NAME", "Whose documents to use."),
}


def option(flag: str, *names: str, **attributes: Any) -> Callable[[Command], Command]:
    variable = "MEMORY_SERVICE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **attributes)


json_option = option("--json", "as_json", is_flag=True, help="Print what the HTTP API would reply.")


def with_settings(command: Command) -> Command:
    """Adds the settings as options, and calls the command with them first."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(Settings(**{name: arguments.pop(name) for name in _SETTINGS}), **arguments)

    decorated: Command = run
    for name, (metavar, description) in reversed(_SETTINGS.items()):
        decorated = option(
            f"--{name.replace('_', '-')}",
            default=getattr(Settings, name),
            type=click.Choice(CHOICES[name]) if name in CHOICES else None,
            is_flag=isinstance(getattr(Settings, name), bool) or None,
            metavar=metavar,
            help=description,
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
