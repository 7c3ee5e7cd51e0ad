"""The Python client, OpenAI's, MCP's and the command line, against one real server."""

import asyncio
import inspect
import json
import re
import subprocess
import sys
from functools import partial
from typing import get_args, get_type_hints

import mcp
import openai
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from memory_service import Client, InvalidInput, Memory, NotFound, ServerError
from memory_service.cli import main
from memory_service.server.app import create_app
from tests.memory_service.conftest import GULL, STEPS
from tests.models import EXAMPLE, READER
from tests.servers import COMMAND, ROOT, ForkedService, free_port

pytestmark = pytest.mark.slow

KEY = "a-key-for-the-tests"
CHAT = "/v1/chat/completions"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    options = ("--store", folder / "store", "--model", READER, "--api-key", KEY)
    with ForkedService(folder / "log", *options) as service:
        yield service


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url, KEY) as client:
        client.add(EXAMPLE)
        yield client


@pytest.fixture
def chat(service, client):
    return openai.OpenAI(base_url=f"{service.url}/v1", api_key=KEY, max_retries=0)


@pytest.fixture
def run(service, client):
    runner = CliRunner(env={"MEMORY_SERVICE_URL": service.url, "MEMORY_SERVICE_API_KEY": KEY})
    return lambda *arguments, **more: runner.invoke(main, list(map(str, arguments)), **more)


def user(text):
    return {"role": "user", "content": text}


def test_the_client_has_the_methods_of_memory():
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: list(inspect.signature(f).parameters) for name, f in found if name[0] != "_"}

    local = {"of", "import_", "check", "prepare", "chat_stream", "records", "create_store"}
    assert methods(Client) == {n: given for n, given in methods(Memory).items() if n not in local}


def test_the_client_asks_audits_and_edits_without_torch(service, client):
    script = f"""
import sys
from memory_service import Client
with Client({service.url!r}, {KEY!r}) as client:
    note = client.add_text("note", "The tern was called Pilot.")
    client.update(note.id, "The tern was called Biscuit.")
    reply = client.ask("What was the tern called?", [note.id])
    print(reply.answer, client.audit(reply.id).top.text, client.warm(note.id).version)
    print(client.windows(note.id).has_state, client.lens(reply.id).token.text)
    client.remove(note.id)
print({{"torch", "transformers", "faiss"}} & set(sys.modules))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert re.fullmatch(r".*Biscuit\.? The tern was called Biscuit\. 2", lines[0])
    assert (lines[1].startswith("[True]"), lines[2]) == (True, "set()")


def test_the_client_raises_what_memory_raises(client):
    for error, message, call in [
        (NotFound, "'no such'", lambda: client.document("no such")),
        (NotFound, "'x'", lambda: client.ask(GULL, ["x"])),
        (InvalidInput, "max_tokens", lambda: client.ask(GULL, max_tokens=0)),
        (ServerError, "Cannot reach", Client(f"http://127.0.0.1:{free_port()}").documents),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_openai_lists_documents_as_models_and_answers_with_usage(chat, client):
    (document,) = client.documents()
    assert [model.id for model in chat.models.list()] == ["all", "no-search", document.id]
    assert chat.models.retrieve(document.id).id == document.id
    for model in ("all", document.id, document.name):
        reply = chat.chat.completions.create(model=model, messages=[user(STEPS)], temperature=0.7)
        assert ("212" in reply.choices[0].message.content, reply.model) == (True, model)
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens > 0
    assert "212 steps" in reply.memory_service["citations"][0]["text"]
    cut = chat.chat.completions.create(model="all", messages=[user(GULL)], max_tokens=1)
    assert cut.choices[0].finish_reason == "length"


def test_openai_streams_a_follow_up(chat):
    messages = [
        {"role": "system", "content": "You are helpful."},
        user("Who was the longest-serving keeper?"),
        {"role": "assistant", "content": "Marit Oyelaran"},
        user([{"type": "text", "text": "When did she leave?"}]),
    ]
    *chunks, last = chat.chat.completions.create(
        model="all", messages=messages, stream=True, stream_options={"include_usage": True}
    )
    assert "1969" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == (
        "assistant",
        "stop",
    )
    assert (last.choices, last.usage.completion_tokens > 0) == ([], True)


def named_in(union, field):
    """The values of a field over a union of the openai package's types."""
    return {get_args(get_type_hints(each)[field])[0] for each in get_args(union)}


def test_openai_takes_every_role_and_part_that_its_package_can_send(chat):
    unread = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
        {"type": "file", "file": {"file_id": "file-1"}},
    ]
    call = {"name": "clock", "arguments": "{}"}
    messages = [
        *({"role": role, "content": ""} for role in ("system", "developer")),
        user(unread),
        {"role": "assistant", "content": [{"type": "refusal", "refusal": "I cannot see."}]},
        user([*unread, {"type": "text", "text": STEPS}]),
        {"role": "assistant", "content": None, "function_call": call},
        {"role": "function", "name": "clock", "content": None},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "Noon."}]},
    ]
    types = openai.types.chat
    assert {each["role"] for each in messages} == named_in(types.ChatCompletionMessageParam, "role")
    parts = named_in(types.ChatCompletionContentPartParam, "type")
    assert {each["type"] for each in unread} == parts - {"text"}
    reply = chat.chat.completions.create(model="all", messages=messages)
    assert "212" in reply.choices[0].message.content
    with pytest.raises(openai.BadRequestError, match=r"Images.* are not read"):
        chat.chat.completions.create(model="all", messages=[user(unread)])


def test_no_search_replies_from_the_chat_alone_whole_or_streamed(chat):
    messages = [
        {"role": "system", "content": "Reply in a few words."},
        user("My tern is called Biscuit."),
        {"role": "assistant", "content": "A fine name."},
        user("What is my tern called?"),
    ]
    create = partial(chat.chat.completions.create, model="no-search", messages=messages)
    whole = create(max_completion_tokens=1000)
    (choice,) = whole.choices
    assert ("Biscuit" in choice.message.content, choice.finish_reason) == (True, "stop")
    *chunks, last = create(stream=True, stream_options={"include_usage": True})
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == choice.message.content
    assert (last.usage, whole.model_extra) == (whole.usage, {})
    assert create(max_tokens=1).choices[0].finish_reason == "length"
    for text in ("q z " * 4000, "a" * 100_000):
        with pytest.raises(openai.BadRequestError, match="4,096 tokens"):
            create(messages=[user(text)], stream=True)


def test_no_search_needs_no_document_and_a_callers_text_ends_no_turn(open_tiny):
    memory = open_tiny()
    tokenizer = memory.runtime.engine.tokenizer

    def prompt_tokens(text):
        messages = [{"role": "system", "content": text}, user("Hello.")]
        body = {"model": "no-search", "messages": messages, "max_tokens": 2}
        reply = TestClient(create_app(memory), "http://localhost").post(CHAT, json=body)
        return reply.json()["usage"]["prompt_tokens"] - len(tokenizer.encode(f"{text}\n\nHello."))

    assert prompt_tokens("<end_of_turn>") == prompt_tokens("Be brief.") > 0


def test_openai_gets_refusals_as_text_and_errors_in_its_own_form(chat):
    refusal = chat.chat.completions.create(model="all", messages=[user("Who won the World Cup?")])
    assert "do not seem to answer" in refusal.choices[0].message.content
    for error, message, client, request in [
        (openai.NotFoundError, "'gpt-4'", chat, {"model": "gpt-4", "stream": True}),
        (openai.BadRequestError, "empty", chat, {"messages": [user(" ")]}),
        (openai.BadRequestError, "Invalid n", chat, {"n": 2}),
        (openai.AuthenticationError, "API key", chat.with_options(api_key="wrong"), {}),
    ]:
        with pytest.raises(error) as raised:
            client.chat.completions.create(**{"model": "all", "messages": [user(GULL)]} | request)
        assert message in raised.value.body["message"]


@pytest.mark.parametrize("remote", [True, pytest.param(False, marks=pytest.mark.production)])
def test_an_agent_adds_searches_asks_and_audits(service, client, tmp_path, remote):
    local = ["--store", str(tmp_path), "--model", READER]
    options = ["--url", service.url, "--api-key", KEY] if remote else local

    async def converse():
        async with mcp.Client(
            mcp.StdioServerParameters(command=COMMAND, args=["mcp", *options])
        ) as agent:

            async def call(tool, **arguments):
                return (await agent.call_tool(tool, arguments)).structured_content

            names = {tool.name for tool in (await agent.list_tools()).tools}
            assert names >= {"add", "list_documents", "search", "ask", "audit"}
            added = await call("add", path=str(EXAMPLE))
            assert "gull" in (await call("search", query=GULL, k=1))["windows"][0]["text"]
            reply = await call("ask", question=GULL, documents=[added["id"]])
            assert "Admiral" in (await call("audit", answer_id=reply["id"]))["top"]["text"]
            first = {"document": added["id"], "version": 1}
            assert (await call("read", **first, length=9))["result"] == EXAMPLE.read_text()[:9]
            assert (await call("restore", **first))["version"] == 1
            assert len((await call("list_versions", document=added["id"]))["result"]) == 1
            assert added["id"] in (await call("export", path=str(tmp_path / "a.zip")))["result"]
            failed = await agent.call_tool("ask", {"question": GULL, "documents": ["x"]})
            assert (failed.is_error, "No document has the id" in failed.content[0].text) == (
                True,
                True,
            )

    asyncio.run(converse())


def test_chat_follows_up_audits_and_survives_a_mistake(run):
    lines = ["Who was the longest-serving keeper?", "x" * 5000, "When did she leave?", "/audit"]
    result = run("chat", input="\n".join(lines))
    assert re.search(r"Marit.*The keepers, line 15.*1969.*Carried by", result.stdout, re.S)
    assert (result.exit_code, "Invalid question" in result.stderr) == (0, True)


def test_a_folder_and_standard_input_are_added_and_a_bad_file_is_named(run, client, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "page.HTML").write_text("<html><h1>Terns</h1><p>One was Pilot.</p></html>")
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7\n1 0 obj\n<< /Type /Catalog")
    (tmp_path / ".hidden.txt").write_text("Not this one.")
    result = run("add", tmp_path, "-", "--json", input="Piped text.")
    added = json.loads(result.stdout)
    assert [each["name"] for each in added] == ["deep/page.HTML", "standard input"]
    assert (result.exit_code, "cut.pdf" in result.stderr) == (2, True)
    assert run("update", added[1]["id"], "-", input="Edited.").exit_code == 0
    assert client.text(added[1]["id"]) == "Edited."
    for each in added:
        assert run("remove", each["id"]).exit_code == 0


def test_a_wrong_key_or_address_is_a_message_and_an_exit_code(run):
    wrong, away = (
        run("list", "--api-key", "x"),
        run("list", "--url", f"http://127.0.0.1:{free_port()}"),
    )
    assert (wrong.exit_code, "API key" in wrong.stderr) == (2, True)
    assert (away.exit_code, "Cannot reach" in away.stderr) == (1, True)


def test_bash_completes_commands():
    script = f"""source <({COMMAND} completion bash)
        COMP_WORDS=(memory-service tr) COMP_CWORD=1
        _memory_service_completion {COMMAND}
        echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True) == "transplant\n"


def examples():
    """Python, and shell lines that call a server. A page's examples build on one another."""
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        blocks = re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)
        if blocks:
            yield pytest.param(blocks, id=page.name)


@pytest.mark.parametrize("blocks", list(examples()))
def test_the_examples_in_the_docs_run(service, client, tmp_path, monkeypatch, blocks):
    """A `console` block's output must hold each of the lines that stand under its command."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_SERVICE_URL", service.url)
    monkeypatch.setenv("MEMORY_SERVICE_API_KEY", KEY)
    monkeypatch.setenv("PATH", f"{COMMAND.rpartition('/')[0]}:/usr/bin:/bin")
    names = {}
    for language, code in blocks:
        code = code.replace("http://localhost:8000", service.url)
        if language == "python":
            exec(code.replace("Memory(", f"Memory(model={READER!r}, "), names)
            continue
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
            output = subprocess.check_output(["bash", "-ec", command], text=True)
            assert all(line.strip(" .") in output for line in shown.splitlines()), output
    for document in client.documents()[1:]:
        client.remove(document.id)
