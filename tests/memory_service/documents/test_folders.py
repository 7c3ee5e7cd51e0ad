"""Which of a folder's files are added."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from memory_service.cli import main
from memory_service.documents.folders import list_folder


@pytest.fixture
def folder(tmp_path):
    inside = ["a.txt", "b/c.MD", "id_rsa", "b/credentials", "b/d.json", "e.py", ".env", ".git/f.md"]
    for name in [*(f"folder/{name}" for name in inside), "outside/secret.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"This is {name}.")
    links = {"file.txt": "../outside/secret.txt", "tree": "../outside", "key.txt": "id_rsa"}
    for name, target in links.items():
        (tmp_path / "folder" / name).symlink_to(target)
    os.mkfifo(tmp_path / "folder" / "pipe.txt")
    return tmp_path / "folder"


def taken(folder, *include):
    return [str(path.relative_to(folder)) for path in list_folder(folder, include).files]


def test_only_documents_are_taken_and_all_else_is_named(folder):
    assert taken(folder) == ["a.txt", "b/c.MD"]
    assert [note.removeprefix(f"Skipped in '{folder}' as ") for note in list_folder(folder)[1]] == [
        "hidden: .env, .git",
        "not documents (name them, or use `add --include`): e.py, id_rsa, b/credentials, b/d.json",
        "links, which are not followed: file.txt, key.txt, tree",
        "unreadable: pipe.txt",
    ]


def test_patterns_add_other_files_but_nothing_hidden_or_linked(folder):
    assert taken(folder, "*.json", "e.py") == ["a.txt", "e.py", "b/c.MD", "b/d.json"]
    assert taken(folder, "b/*") == ["a.txt", "b/c.MD", "b/credentials", "b/d.json"]
    assert taken(folder, "*") == ["a.txt", "e.py", "id_rsa", "b/c.MD", "b/credentials", "b/d.json"]


def test_a_folder_that_is_named_may_be_a_link(folder):
    assert taken(folder / "tree") == ["secret.txt"]


def test_thousands_of_skipped_files_take_one_short_note(tmp_path):
    (tmp_path / "code").mkdir()
    for name in ["id_rsa", *(f"code/{n}.{'py' if n < 1100 else 'js'}" for n in range(1200))]:
        (tmp_path / name).touch()
    (note,) = list_folder(tmp_path).notes
    assert ": id_rsa, code/0.py, " in note
    assert note.endswith(" and 1,191 more, including 1,091 .py, 100 .js")


@pytest.fixture
def add(tmp_path, model_named):
    def invoke(*arguments):
        options = ["--store", tmp_path / "store", "--model", model_named("gemma3"), "--json"]
        runner = CliRunner(catch_exceptions=False)
        result = runner.invoke(main, ["add", *map(str, [*arguments, *options])])
        assert result.exit_code == 0, result.stderr
        return [document["name"] for document in json.loads(result.stdout)], result.stderr

    return invoke


def test_the_command_takes_other_files_when_named_or_included(folder, add):
    names, warnings = add(folder, folder / "e.py", "--include", "*.json")
    assert names == ["a.txt", "b/c.MD", "b/d.json", "e.py"]
    assert "id_rsa, b/credentials\n" in warnings


def test_no_name_in_a_folder_means_the_home_folder_or_standard_input(tmp_path, add, monkeypatch):
    (tmp_path / "here" / "~").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    for name in ("-", "~/only-here.txt"):
        Path(name).write_text(f"This is {name}.")
    assert add(".", "--include", "-")[0] == ["-", "~/only-here.txt"]


def test_tables_are_taken_unless_they_look_like_exported_secrets(tmp_path):
    for name in ("parts.csv", "Chrome Passwords.csv", "ada_accessKeys.csv", "passwords.md"):
        (tmp_path / name).write_text("a,b")
    files, (note,) = list_folder(tmp_path)
    assert [each.name for each in files] == ["parts.csv", "passwords.md"]
    assert note.endswith("Chrome Passwords.csv, ada_accessKeys.csv")
    assert len(list_folder(tmp_path, ["*.csv"]).files) == 4
