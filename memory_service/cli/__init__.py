"""The `memory-service` command. Results go to standard output, progress to standard error."""

import atexit
import gc
import logging
import os
import sys
from contextlib import suppress
from typing import Any

import click

from indexer.errors import NotFound
from memory_service.cli import (
    conversations,
    diagnostics,
    documents,
    maintenance,
    questions,
    serving,
    versions,
)
from memory_service.cli.terminal import printable
from memory_service.errors import Forbidden, WrongModel
from state_engine.errors import InvalidInput, MemoryServiceError

_LONG_RUNNING = ("chat", "mcp", "serve", "worker")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MemoryServiceError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(
                2 if isinstance(error, Forbidden | InvalidInput | NotFound | WrongModel) else 1
            )
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            click.echo(f"Error: {printable(f'{error.strerror or error}{place}')}.", err=True)
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[
        questions.ask,
        questions.chat,
        questions.search,
        documents.add,
        documents.update,
        documents.list_documents,
        documents.set_,
        documents.remove,
        documents.forget,
        documents.warm,
        conversations.start,
        conversations.append,
        conversations.messages,
        versions.versions,
        versions.text,
        versions.restore,
        versions.purge,
        maintenance.export,
        maintenance.import_,
        maintenance.check,
        serving.serve,
        serving.mcp,
        serving.worker,
        serving.vllm,
        serving.plan,
        *diagnostics.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="memory-service")
def main() -> None:
    """Answer questions over long documents from a language model's stored state."""
    # Full collections walk all that torch and transformers import: two seconds of a command's six.
    if click.get_current_context().invoked_subcommand not in _LONG_RUNNING:
        gc.set_threshold(700, 10, 1000)


def run() -> None:
    """The command. It skips taking torch's modules apart at the end, which takes a second."""
    status = 1

    @atexit.register  # the first to be registered is the last to run
    def leave() -> None:
        logging.shutdown()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a script for the shell's start-up file, which makes Tab complete this command."""
    from click.shell_completion import shell_complete

    shell_complete(main, {}, "memory-service", "_MEMORY_SERVICE_COMPLETE", f"{shell}_source")
