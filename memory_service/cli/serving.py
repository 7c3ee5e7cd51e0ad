"""serve."""

from typing import TYPE_CHECKING

import click

from memory_service.cli.options import option, with_memory
from state_engine.errors import InvalidInput

if TYPE_CHECKING:
    from memory_service.memory import Memory


@click.command()
@option("--host", default="127.0.0.1", help="Any address but loopback needs --api-key.")
@option("--port", default=8000, type=click.IntRange(0, 65535))
@option("--api-key", help="Callers send it as 'Authorization: Bearer KEY'.")
@with_memory
def serve(memory: "Memory", host: str, port: int, api_key: str | None) -> None:
    """Serve the HTTP API, and build state in the background."""
    import uvicorn

    from memory_service.api import create_app
    from memory_service.api.access import is_loopback

    if not api_key and not is_loopback(host):
        raise InvalidInput(
            f"Anyone who reaches {host} could read your documents. Set MEMORY_SERVICE_API_KEY."
        )
    click.echo(f"Loading {memory.parts.settings.model}", err=True)
    memory.parts.pipeline.prepare()
    uvicorn.run(create_app(memory, api_key), host=host, port=port)
