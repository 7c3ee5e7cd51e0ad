"""The wheel holds all that the service needs."""

import os
import subprocess
import sys

import httpx
import pytest

from tests.servers import ROOT, Process, free_port

pytestmark = pytest.mark.production


def test_the_wheel_serves_every_file_of_the_page(model_named, tmp_path):
    target, port = tmp_path / "installed", free_port()
    install = ("install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index")
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", target, ROOT], check=True)
    place = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = [sys.executable, "-c", "import memory_service as m; print(m.__file__)"]
    assert subprocess.check_output(where, text=True, **place).startswith(str(target))
    url = f"http://127.0.0.1:{port}"
    options = ("--port", port, "--store", tmp_path / "store", "--model", model_named("gemma3"))
    with Process(port, target / "bin" / "memory-service", "serve", *options, **place):
        for file in (ROOT / "memory_service" / "web" / "static").iterdir():
            if file.name != "index.html":
                assert httpx.get(f"{url}/static/{file.name}").content == file.read_bytes()
        assert '"#main": "./static/main.js"' in httpx.get(url).text
