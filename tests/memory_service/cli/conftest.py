import pytest
from click.testing import CliRunner

from memory_service.cli import main


@pytest.fixture
def run(tmp_path, model_named):
    environment = {
        "MEMORY_SERVICE_STORE": str(tmp_path / "store"),
        "MEMORY_SERVICE_MODEL": model_named("gemma3"),
    }
    runner = CliRunner(env=environment, catch_exceptions=False)
    return lambda *arguments, **more: runner.invoke(main, list(map(str, arguments)), **more)
