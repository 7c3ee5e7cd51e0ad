"""What runs beside vLLM, or on a GPU machine as it is, works on Python 3.12 and an older torch."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import ROOT, Vllm

pytestmark = pytest.mark.production

PROGRAM = """
import importlib, pkgutil, sys

assert sys.version_info[:2] == (3, 12)
import benchmarks.gpu, indexer.storage.stores.folder, indexer.storage.stores.redis
import memory_service.cli, memory_service.vllm.connector
for package in ("interp", "state_engine"):
    for module in pkgutil.walk_packages([package], f"{package}."):
        importlib.import_module(module.name)

from interp.attribution import attribute
from interp.context import Context
from state_engine.checkpoint import Checkpoint
from state_engine.engine import Engine
from state_engine.hardware import Hardware

engine = Engine(Checkpoint(sys.argv[1]), Hardware.choose("cpu", "float32"), "exact")
context = Context.bare(engine, "The keeper wound the")
assert attribute(context, context.decode(3)[0]).remainder.abs().max() < 1e-3
for name, module in list(sys.modules.items()):
    if name.partition(".")[0] in ("indexer", "interp", "memory_service", "state_engine"):
        print("imported", module.__file__)
"""


def test_it_runs_there_and_the_linter_holds_it_to_that_version(model_named):
    python = Vllm.ENVIRONMENT / "bin" / "python"
    run = [python, "-c", PROGRAM, model_named("gemma3")]
    imported = re.findall("imported (.*)", subprocess.check_output(run, cwd=ROOT, text=True))
    assert str(ROOT / "memory_service" / "vllm" / "connector.py") in imported
    for file in imported:
        ruff = [Path(sys.executable).with_name("ruff"), "check", "--stdin-filename", file]
        only_in_later_ones = "type Pair[T = int] = tuple[T, T]\n"
        linted = subprocess.run(
            ruff, input=only_in_later_ones, cwd=ROOT, text=True, capture_output=True, check=False
        )
        assert "Python 3.12" in linted.stdout, f"add {file} to per-file-target-version"
