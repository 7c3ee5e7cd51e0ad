"""Every regular expression in the product takes linear time, whatever the text.

To make a pattern pass, bound each repeat that something must follow, as in `\\s{1,200}+`.
"""

import ast
import re
from importlib import import_module

import pytest

from tests.models import EXAMPLE
from tests.project.backtracking import steps_per_character

ROOT = EXAMPLE.parents[1]
PACKAGES = ("indexer", "interp", "memory_service", "state_engine")
EXEMPT = ("memory_service/settings.py",)  # it sees only the operator's options
MOST_STEPS = 10**9  # the bound is loose: it lets every alternative match at once
SCOPES = (ast.AsyncFunctionDef, ast.ClassDef, ast.FunctionDef, ast.Lambda)
TAKE_A_PATTERN = {"findall", "finditer", "fullmatch", "match", "search", "split", "sub", "subn"}


def python_patterns(path):
    """Yields each with whether it is tried only at the start of a text."""
    tree = ast.parse(path.read_text())
    nested = {n for scope in ast.walk(tree) if isinstance(scope, SCOPES) for n in ast.walk(scope)}
    compiles = False
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom("re" | "regex") | ast.Import([ast.alias("regex")]):
                pytest.fail(f"{path}: write `import re`, so that its patterns are found.")
            case ast.Call(ast.Attribute(ast.Name("re"), "compile")):
                assert node not in nested, f"{path}: compile it at the top of the module."
                compiles = True
            case ast.Call(ast.Attribute(ast.Name("re"), call), [first, *_]) if (
                call in TAKE_A_PATTERN
            ):
                yield re.compile(ast.literal_eval(first)), call in ("fullmatch", "match")
    if compiles:
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for value in vars(module).values():
            held = value.values() if isinstance(value, dict) else value
            for each in held if isinstance(value, dict | list | tuple) else [value]:
                if isinstance(each, re.Pattern):
                    yield each, False


def script_patterns(path):
    source = path.read_text()
    assert "RegExp" not in source, f"{path}: write the pattern as a literal."
    for literal, flags in re.findall(r"[(,=] ?/((?:\\.|[^/\n*])(?:\\.|[^/\n])*)/(\w*)", source):
        yield re.compile(literal, re.MULTILINE if "m" in flags else 0), False


@pytest.mark.parametrize(
    ("files", "patterns_in", "known"),
    [("*.py", python_patterns, "<(?:v "), ("*.js", script_patterns, "^event: ")],
)
def test_the_products_patterns_are_linear(files, patterns_in, known):
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob(files)]
    steps = {
        (path.name, str(pattern.pattern)): steps_per_character(pattern, is_tried_once)
        for path in paths
        if path.relative_to(ROOT).as_posix() not in EXEMPT
        for pattern, is_tried_once in patterns_in(path)
    }
    assert any(known in pattern for _, pattern in steps)
    assert [place for place, bound in steps.items() if bound > MOST_STEPS] == []


@pytest.mark.parametrize(
    "slow",
    [
        r"<v (?=[^>]*>\S)",
        r"\s+$",
        r"\d++\.\d",
        r"a(?=.*)",
        r"(?:a[^>]*+>|a)++",
        r"^\s*\s*x",
        r"^(a+)+",
        r"^Summarise(?: in \w+| in words)*$",
        r"^Summarise(?: in \w{1,9}| in words){0,40}$",
        r"(?m)^\s*x",
    ],
)
def test_the_bound_catches_slow_patterns(slow):
    assert steps_per_character(re.compile(slow)) > MOST_STEPS
