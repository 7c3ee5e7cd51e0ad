"""Schemathesis over the OpenAPI description. SCHEMA_EXAMPLES=200 runs the long version."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.models import EXAMPLE

pytestmark = pytest.mark.production


def test_no_generated_request_is_a_server_error(serve, store, tmp_path):
    service = serve(store)
    service.client.add(EXAMPLE)
    run = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *(
                "--checks",
                "not_a_server_error",
                "--phases",
                "fuzzing",
                "--seed",
                "0",
                "--mode",
                "all",
            ),
            *(
                "--max-examples",
                os.environ.get("SCHEMA_EXAMPLES", "12"),
                "--request-timeout",
                "120",
            ),
            *("--generation-allow-x00", "true", "--generation-database", "none"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
    assert service.log.read_text().count('"route": "/v1/query"') >= 10
