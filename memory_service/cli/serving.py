"""serve, mcp, worker, vllm and plan."""

import gc
import json
import logging
import os
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memory_service.cli.options import (
    Service,
    json_option,
    option,
    with_service,
    with_settings,
)
from memory_service.settings import DEFAULT_MAX_QUEUE, Settings
from memory_service.vllm.command import serve_command
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service.memory import Memory

_DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows


def _open_for_serving(settings: Settings) -> "Memory":
    from memory_service.memory import Memory
    from memory_service.server.logs import log_as_json

    log_as_json()
    logging.getLogger(__name__).info("Loading %s", settings.model)
    memory = click.get_current_context().with_resource(Memory(**vars(settings)))
    memory.prepare()
    gc.freeze()  # or each full collection walks all that was loaded, stalling every thread
    return memory


@click.command()
@option("--host", default="127.0.0.1", help="Any address but loopback needs a key.")
@option("--port", default=8000, type=click.IntRange(0, 65535))
@option("--api-key", help="A key with every permission, for the documents of --tenant.")
@option("--keys-file", type=click.Path(path_type=Path), help="More keys, each with its tenant.")
@option("--max-queue", default=DEFAULT_MAX_QUEUE, type=click.IntRange(0), help="Waiting requests.")
@option("--use-workers", is_flag=True, help="Leave indexing and state building to workers.")
@with_settings
def serve(
    settings: Settings,
    host: str,
    port: int,
    api_key: str | None,
    keys_file: Path | None,
    max_queue: int,
    use_workers: bool,
) -> None:
    """Serve the web page and the HTTP API, and build state in the background."""
    import uvicorn

    from memory_service.server.access import is_loopback
    from memory_service.server.app import create_app
    from memory_service.server.keys import Keys

    if use_workers:
        settings.check_workers_can_share()
    keys = Keys(settings.tenant, api_key, keys_file)
    if not keys and not is_loopback(host):
        raise InvalidInput(
            f"Anyone who reaches {host} could read your documents. Set MEMORY_SERVICE_API_KEY."
        )
    memory = _open_for_serving(settings)
    uvicorn.run(
        create_app(memory, keys, use_workers=use_workers, max_queue=max_queue),
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )


@click.command()
@partial(with_service, create=True)
def mcp(memory: Service) -> None:
    """Give an agent a memory, documents and audits, over standard input and output."""
    from memory_service.mcp_server import create_server

    create_server(memory).run()


@click.command()
@with_settings
def worker(settings: Settings) -> None:
    """Index documents and build state for servers that run with --use-workers."""
    from memory_service.jobs.worker import work

    settings.check_workers_can_share()
    work(_open_for_serving(settings).runtime.new_jobs(), settings.store)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("more", metavar="[-- VLLM_OPTIONS...]", nargs=-1, type=click.UNPROCESSED)
@option("--vllm-host", default="127.0.0.1")
@option("--vllm-port", default=8001)
@option("--vllm-executable", default="vllm", help="The vllm command, in its own environment.")
@option("--print", "only_print", is_flag=True, help="Print the command in place of running it.")
@with_settings
def vllm(
    settings: Settings,
    more: tuple[str, ...],
    vllm_host: str,
    vllm_port: int,
    vllm_executable: str,
    only_print: bool,
) -> None:
    """Start the `vllm serve` that matches these settings."""
    command = [*serve_command(settings, vllm_executable, vllm_host, vllm_port), *more]
    variable, store = "MEMORY_SERVICE_STATE_STORE", settings.state_location
    if only_print:
        click.echo(f"{variable}={shlex.quote(store)} {shlex.join(command)}")
        return
    try:
        os.execvpe(command[0], command, os.environ | {variable: store})
    except OSError as error:
        raise InvalidInput(
            f"Cannot run '{vllm_executable}': {error.strerror}. Install vLLM as docs/vllm.md "
            "describes, and give its path as --vllm-executable."
        ) from error


@click.command()
@click.argument("tokens", type=click.IntRange(1))
@json_option
@with_settings
def plan(settings: Settings, tokens: int, as_json: bool) -> None:
    """Estimate the size of the state of that many tokens, and the time to build it here."""
    from tqdm import tqdm

    from memory_service.planning import estimate

    found = estimate(settings, tokens)
    if as_json:
        click.echo(json.dumps(vars(found)))
        return
    click.echo(f"{found.model}: {tokens:,} tokens make about {found.windows:,} windows")
    for codec, size in found.state_bytes.items():
        click.echo(
            f"  {codec:5} state {size / 1e9:10,.2f} GB{' (chosen)' * (codec == settings.codec)}"
        )
    duration = tqdm.format_interval(found.build_seconds)
    click.echo(f"Building it takes about {duration} ([h:]m:s) with {found.hardware}.")
