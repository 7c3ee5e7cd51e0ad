import json
import subprocess
import sys

import pytest

from tests.memory_service.conftest import GULL
from tests.models import EXAMPLE, READER
from tests.servers import COMMAND, free_port


@pytest.mark.slow
def test_ask_indexes_once_and_then_loads_state(tmp_path):
    command = [COMMAND, "ask", EXAMPLE, GULL, "--store", tmp_path, "--model", READER]
    first = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Indexing lighthouse.txt: 100%" in first.stderr
    assert "Admiral" in first.stdout.splitlines()[0]
    assert "(state computed)" in first.stdout
    assert "take herring from her hand" in first.stdout

    second = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    assert "Indexing" not in second.stderr
    assert json.loads(second.stdout)["sources"][0]["state"] == "loaded"


def test_add_warm_list_search_and_remove(run):
    (added,) = json.loads(run("add", EXAMPLE, "--json").stdout)
    assert "Building state: 100%" in run("warm", added["id"]).stderr
    row = run("list").stdout.splitlines()[1].split()
    assert row[:2] + row[3:] == [added["id"], "ready", *[str(added["windows"])] * 2, EXAMPLE.name]
    assert "gull" in run("search", GULL, "-k", 1).stdout
    assert run("remove", added["id"]).exit_code == 0
    assert run("list", "--json").stdout == "[]\n"


def test_versions_are_listed_read_restored_and_purged(run, tmp_path):
    for text in ("Première.", "Second."):
        (tmp_path / "a.txt").write_text(text)
        (added,) = json.loads(run("add", tmp_path / "a.txt", "--json").stdout)
    document = added["id"]
    run("add", tmp_path / "a.txt", "--name", "Notes"), run("warm", tmp_path / "a.txt")
    assert run("list").stdout.split()[-1] == "Notes"
    assert run("versions", document).stdout.splitlines()[2].split()[:2] == ["2", "yes"]
    assert run("text", document, 1).stdout == "Première."
    run("restore", document, 1), run("purge", document)
    assert [each["version"] for each in json.loads(run("versions", document, "--json").stdout)] == [
        3
    ]
    assert run("text", document).stdout == "Première."


def test_a_command_that_only_reads_creates_no_store_and_spares_a_backup(run, tmp_path):
    (backup := tmp_path / "backup.zip").write_text("Good.")
    for arguments in (
        ["export", backup, "--overwrite"],
        ["list"],
        ["check"],
        ["search", "gull"],
        ["ask", GULL],
        *([command, "0" * 16] for command in ("audit", "versions", "remove", "warm")),
    ):
        assert f"There is no store at {tmp_path / 'store'}" in run(*arguments).stderr
    assert (list(tmp_path.iterdir()), backup.read_text()) == ([backup], "Good.")


@pytest.mark.slow
def test_a_server_exports_and_is_not_taken_for_another_store_or_tenant(run, serve, tmp_path):
    service, backup = serve(tmp_path / "served", "--tenant", "acme"), tmp_path / "backup.zip"
    client, remote = service.client, ("--url", service.url)
    document = client.update(client.add_text("note", "First.").id, "Second.").id
    assert client.text(client.restore(document, 1).id) == client.text(document, 1) == "First."
    for arguments, cause in (
        (["add", EXAMPLE, "--tenant", "other"], "gives the tenant 'acme'"),
        (["export", backup, "--store", tmp_path], "Give only one"),
        (["import", backup], "not through a server"),
    ):
        result = run(*arguments, *remote)
        assert (result.exit_code, cause in result.stderr) == (2, True)
    run("export", backup, "--tenant", "acme", *remote), run("import", backup)
    assert run("versions", document).stdout == run("versions", document, *remote).stdout
    assert (client.purge(document).version, len(client.versions(document))) == (3, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_a_message(run, tmp_path):
    run("add", EXAMPLE)
    with open("/dev/full", "w") as full:
        command = [COMMAND, "list", "--store", tmp_path / "store"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: No space left on device.\n")


@pytest.mark.slow
def test_every_diagnostic_draws_and_prints_json(run):
    answer = json.loads(run("ask", EXAMPLE, GULL, "--max-tokens", 3, "--json").stdout)["id"]
    signals = json.loads(run("signals", answer, "--answer", "[red]x", "--json").stdout)["signals"]
    for arguments, drawn, field in [
        (["audit", answer, "--head", "1.2", "--check"], "█", "top"),
        (["ablate", answer, "--head", "1.2", "--mlp", 0, "--window", 0], "heads 1.2", "controls"),
        (["signals", answer, "--answer", "[red]x"], "[red]x", "signals"),
        (["inject", answer, "--signals", signals], "injected", "injected"),
        (["transplant", answer, "--donor", "a b", "--positions", "-1", "--sweep"], "█", "sweep"),
        (["lens", "--prompt", "The tower", "--path", "the"], "Rank", "paths"),
        (["depth", answer], "Relative share", "blocks"),
        (["model"], "post_feedforward_layernorm", "block"),
    ]:
        assert drawn in run(*arguments).stdout
        assert json.loads(run(*arguments, "--json").stdout)[field]


def test_a_document_cannot_send_commands_to_the_terminal(run, tmp_path):
    (tmp_path / "odd.txt").write_text("An ordinary line of text. " * 20 + "\x1b]0;title\x07")
    shown = run("search", tmp_path / "odd.txt", "title").stdout
    assert "]0;title" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["ask", EXAMPLE, ""], 2, "question is empty"),
        (["ask", "0123456789abcdef", "Why?"], 2, "There is no store"),
        (["ask", EXAMPLE], 2, "Put a question after"),
        (["ask", EXAMPLE, "Who", "built", "it"], 2, "in quotes"),
        (["ask", "missing.txt", "Why?"], 2, "Cannot read 'missing.txt'"),
        (["add", sys.executable], 2, "cannot be read"),
        (["list", "--state-budget", "lots"], 2, "not a size"),
        (["list", "--store", EXAMPLE], 1, "writable folder"),
        (["list", "--store", f"redis://127.0.0.1:{free_port()}"], 1, "Cannot use Redis"),
        (["worker"], 2, "a Redis URL"),
        (["serve", "--use-workers"], 2, "a Redis URL"),
        (["serve", "--host", "0.0.0.0"], 2, "MEMORY_SERVICE_API_KEY"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(run, arguments, code, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


def test_help_imports_nothing_heavy():
    script = "import sys, memory_service.cli; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "numpy", "pydantic", "fastapi"}.intersection(imported)
