"""Messages, metadata, filters and names on the command line."""

import json

import pytest

from tests.models import EXAMPLE

SKODA = {"speaker": "Ana", "text": "I drive a green Skoda.", "at": "2024-01-10T09:00Z", "id": "m1"}
KIA = {"speaker": "Ana", "text": "Sold it. I got a white Kia.", "at": "2024-06-02T18:30+02:00"}


def lines(*messages):
    return "".join(json.dumps(each) + "\n" for each in messages)


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.slow)])
def remote(request, serve, tmp_path):
    return ("--url", serve(tmp_path / "served").url) if request.param == "remote" else ()


@pytest.fixture
def anywhere(run, remote):
    """Runs a command that must work, on the store or through a server."""

    def succeed(*arguments, **more):
        result = run(*arguments, *remote, **more)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return succeed


@pytest.mark.slow
def test_a_conversation_grows_is_filtered_and_is_forgotten(anywhere):
    run = anywhere
    start = ("start", "cars", "--origin", "ana", "--metadata", "user=ana")
    chat = run(*start).strip()
    assert run(*start, "--json")["id"] == chat
    run("append", chat, input=lines(SKODA, KIA))
    run("append", chat, "Ana", SKODA["text"], "--id", "m1", "--at", SKODA["at"])
    assert run("append", chat, "Bo", "Nice\ncar.", "--json")[0]["messages"] == 3
    _, first, second, third = run("messages", "cars").splitlines()
    assert first.split(maxsplit=4) == ["m1", "2024-01-10", "09:00:00", "Ana", SKODA["text"]]
    assert ("2024-06-02 16:30:00" in second, third.endswith("Nice car.")) == (True, True)
    (last,) = run("messages", chat, "--until", "2024-06-02", "--last", 1, "--json")
    assert last["text"] == KIA["text"]

    early = run("search", "car", "--where", "user=ana", "--until", "2024-03-01")
    assert ("Skoda" in early, "2024-01-10T09:00" in early, "Kia" in early) == (True, True, False)
    briefly = ("--min-confidence", 0, "--max-tokens", 8, "--kind", "fact")
    cited = run("ask", "cars", "Which car?", "--until", "2024-03-01", *briefly)
    assert "cars, 2024-01-10T09:00:00+00:00, message m1" in cited
    assert run("search", "car", "--where", "user=bo") == ""
    assert not run("ask", "Which car?", "--where", "user=bo", "--json")["found"]
    assert "Skoda" not in run("chat", "--where", "user=bo", input="Which car?\n")

    run("remove", chat, "--message", "m1")
    assert run("forget", "--until", "2024-12-31", "--json") == {"documents": [], "messages": 1}
    assert [each["speaker"] for each in run("messages", chat, "--json")] == ["Bo"]
    assert "Documents deleted: 1." in run("forget", "--where", "user=ana")
    assert run("list", "--json") == []


def test_metadata_and_expiry_are_set_listed_and_removed(anywhere):
    run = anywhere
    texts = {"agent": "007", "huge": "1e999", "word": "True", "none": "null", "sum": "a=b"}
    pairs = [f"--metadata={key}={text}" for key, text in texts.items()]
    typed = ("--metadata=year=2024", "--metadata=share=-0.5", "--metadata=open=true")
    expiry = ("--expires", "2999-01-01T12:00+01:00")
    (added,) = run("add", EXAMPLE, *pairs, *typed, '--metadata={"zip": "42"}', *expiry, "--json")
    assert added["metadata"] == texts | {"year": 2024, "share": -0.5, "open": True, "zip": "42"}
    assert all(each in run("list") for each in ("2999-01-01 11:00:00", '"agent": "007"'))
    for where, count in [
        (["agent=007", "year=2024"], 1),
        (["agent=007", "year=2023"], 0),
        (["zip=42"], 0),
        (['{"year": {"$gte": 2024}}', "open=true"], 1),
    ]:
        assert len(run("list", *(f"--where={each}" for each in where), "--json")) == count
    unset = [f"--unset={key}" for key in (*texts, "share", "open")]
    (changed,) = run("set", added["id"], "--metadata", "year=2025", *unset, "--json")
    assert changed["metadata"] == {"year": 2025, "zip": "42"}
    assert changed["expires"] == added["expires"]
    shown = run("set", added["id"], "--unset", "year", "--unset", "zip", "--expires", "never")
    assert shown.splitlines()[0].endswith("NAME")


def test_a_name_is_read_unless_a_path_has_it(anywhere, tmp_path, monkeypatch):
    run, name = anywhere, "birds/terns.txt"
    monkeypatch.chdir(tmp_path)
    run("add", "-", "--name", name, input="The tern was called Pilot.")
    assert "Pilot" in run("text", name)
    assert name in run("versions", name)
    assert name in run("warm", name)
    assert "Pilot" in run("search", name, "tern")
    (tmp_path / "birds").mkdir()
    (tmp_path / name).write_text("The tern was called Biscuit.")
    assert "Biscuit" in run("search", name, "tern")


def test_a_mistake_is_named_and_changes_nothing(run, remote, anywhere):
    chat = anywhere("start", "cars", "--metadata", "user=ana").strip()
    anywhere("append", chat, input=lines(SKODA))
    anywhere("start"), anywhere("start")
    before = anywhere("messages", chat), anywhere("list").count("\n")
    for arguments, piped, cause in [
        (["append", chat], lines(KIA, {"speaker": "Ana"}), "Line 2"),
        (["append", chat], "Hello.", "not valid JSON"),
        (["append", chat], "", "no messages"),
        (["append", chat, "Hello."], "", "SPEAKER and TEXT"),
        (["append", chat, "--id", "m2"], lines(KIA), "SPEAKER and TEXT"),
        (["append", chat, "Ana", "Hello.", "--at", "noon"], "", "at"),
        (["append", "cars", "Ana", "Hello."], "", "id"),
        (["remove", "cars"], "", "id"),
        (["remove", chat, "--message", ""], "", "message"),
        (["set", chat], "", "Give --metadata"),
        (["set", chat, "--metadata", "a=1", "--unset", "a"], "", "both"),
        (["set", chat, "--expires", "2001-01-01T00:00Z"], "", "expires"),
        (["forget"], "", "where"),
        (["forget", "--where", "{}"], "", "where"),
        (["forget", "--where", "user=ana", "--until", ""], "", "until"),
        (["forget", "--where", "user=bo", "--where", "user=ana"], "", "twice"),
        (["forget", "--where", '{"user": "bo", "user": "ana"}'], "", "twice"),
        (["list", "--where", "year>=2024"], "", "neither KEY=VALUE"),
        (["list", "--where", "{user: ana}"], "", "not valid JSON"),
        (["ask", "conversation", "Why?"], "", "id"),
        (["ask", EXAMPLE, "carz", "Why?"], "", "No document has that name"),
    ]:
        result = run(*arguments, *remote, input=piped)
        assert (result.exit_code, cause in result.stderr) == (2, True), (arguments, result.stderr)
    assert (anywhere("messages", chat), anywhere("list").count("\n")) == before


def test_the_environment_does_not_date_expire_or_delete_anything(run, monkeypatch):
    stray = {"AT": SKODA["at"], "ID": "m", "MESSAGE": "m", "ORIGIN": "o", "WHERE": "a=1"}
    stray |= {"METADATA": "a=1"} | dict.fromkeys(("UNTIL", "EXPIRES"), "2999-01-01T00:00Z")
    for name, value in stray.items():
        monkeypatch.setenv(f"MEMORY_SERVICE_{name}", value)
    chat = json.loads(run("start", "--json").stdout)
    assert (chat["metadata"], chat["expires"]) == ({}, None)
    assert run("start").stdout.strip() != chat["id"]
    run("append", chat["id"], "Ana", "Hello.")
    assert run("forget").exit_code == 2
    (message,) = json.loads(run("messages", chat["id"], "--json").stdout)
    assert (message["id"] == "m", message["at"].startswith("2024")) == (False, False)


def test_a_message_cannot_send_commands_to_the_terminal(run):
    odd = "\x1b]0;title\x07\x9b"
    chat = run("start", "--metadata", f"a={odd}").stdout.strip()
    shown = run("append", chat, "Ana", f"Hello {odd}").stdout + run("messages", chat).stdout
    assert shown.count("]0;title") == 2
    assert not {"\x1b", "\x07", "\x9b"}.intersection(shown)
