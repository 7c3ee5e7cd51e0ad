"""Keeps source code and configuration in one block, so that a comment is never a heading."""

from indexer.parsers import markdown
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File

_SUFFIXES = {
    "asm": "asm", "awk": "awk", "batch": "bat cmd", "c": "c h", "clojure": "clj cljs",
    "cmake": "cmake", "cpp": "cc cpp cu cxx hh hpp", "csharp": "cs", "css": "css less sass scss",
    "dart": "dart", "diff": "diff patch", "dockerfile": "dockerfile", "elixir": "ex exs",
    "erlang": "erl", "fortran": "f90", "fsharp": "fs", "go": "go", "graphql": "gql graphql",
    "groovy": "gradle groovy", "haskell": "hs", "hcl": "hcl tf tfvars",
    "ini": "cfg conf env ini properties", "java": "java", "javascript": "cjs js jsx mjs",
    "julia": "jl", "kotlin": "kt kts", "lisp": "el lisp scm", "lua": "lua", "make": "mk",
    "nim": "nim", "nix": "nix", "ocaml": "ml", "perl": "pl pm", "php": "php",
    "powershell": "ps1 psm1", "protobuf": "proto", "python": "py pyi pyw pyx", "r": "r",
    "ruby": "rake rb", "rust": "rs", "scala": "scala", "sh": "bash fish ksh sh zsh",
    "solidity": "sol", "sql": "sql", "svelte": "svelte", "swift": "swift", "tcl": "tcl",
    "toml": "toml", "typescript": "mts ts tsx", "vb": "vb vbs", "vue": "vue", "yaml": "yaml yml",
    "zig": "zig", "": "m mm",  # Objective-C or MATLAB
}  # fmt: skip
_LANGUAGES = {f".{each}": name for name, suffixes in _SUFFIXES.items() for each in suffixes.split()}
_PROSE_SUFFIXES = (".markdown", ".md", ".txt")


def language_of(file: File) -> str | None:
    """Empty for a script that only its first line marks, and None for what is not code."""
    is_a_script = file.suffix not in _PROSE_SUFFIXES and file.data.startswith((b"#!/", b"#! /"))
    return _LANGUAGES.get(file.suffix, "" if is_a_script else None)


def parse(file: File) -> Extracted:
    text, warnings = file.decoded
    block = markdown.code_block(text, language_of(file) or "") + "\n"
    return Extracted(block if text.strip() else "", warnings)
