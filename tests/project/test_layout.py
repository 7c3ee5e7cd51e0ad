"""What the import contracts cannot hold."""

from collections import Counter
from importlib import import_module

import pytest

from tests.project.test_patterns import PACKAGES, ROOT

MOST_MODULES = 13


def test_no_folder_has_much_more_than_a_dozen_modules():
    modules = [path for package in PACKAGES for path in (ROOT / package).rglob("[!_]*.py")]
    sizes = Counter(path.parent for path in modules if "parsers" not in path.parts)
    assert len(sizes) > len(PACKAGES)
    assert [folder for folder, size in sizes.items() if size > MOST_MODULES] == []


@pytest.mark.parametrize(
    "path", sorted((ROOT / "benchmarks").glob("[!_]*.py")), ids=lambda p: p.stem
)
def test_a_benchmark_can_be_imported(path):
    assert import_module(f"benchmarks.{path.stem}").__doc__
