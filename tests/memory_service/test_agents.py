"""An agent's memory through MCP's own client, and the example assistant."""

import asyncio
import os
import subprocess
import sys

import mcp
import pytest

from memory_service.mcp_server import create_server
from tests.models import READER
from tests.servers import COMMAND, ROOT

SKODA = {"speaker": "Ana", "text": "I drive a green Skoda.", "at": "2024-01-10T09:00:00Z"}
TERN = {"speaker": "Ana", "text": "My tern is called Pilot.", "at": "2024-06-02T18:30:00Z"}
VOLVO = {"speaker": "Bo", "text": "I drive a red Volvo."}


def converse(server, script):
    """`call` gives a tool's result, and `refused` the text of its error."""

    async def run():
        async with mcp.Client(server) as agent:

            async def call(tool, **arguments):
                reply = await agent.call_tool(tool, arguments)
                assert not reply.is_error, reply.content[0].text
                return reply.structured_content.get("result", reply.structured_content)

            async def refused(tool, **arguments):
                reply = await agent.call_tool(tool, arguments)
                assert reply.is_error, arguments
                return reply.content[0].text

            await script(call, refused)

    asyncio.run(run())


@pytest.mark.slow
def test_an_agent_remembers_recalls_and_forgets_through_a_server(serve, tmp_path):
    async def script(call, refused):
        assert not (await call("recall", question="What does Ana drive?"))["found"]
        kept = await call("remember", messages=[SKODA, TERN], user="ana")
        await call("remember", messages=[VOLVO], user="bo")
        reply = await call("recall", question="What is Ana's tern called?", user="ana")
        (cited,) = reply["cited"]
        assert ("Pilot" in reply["answer"], cited["message"]) == (True, kept["messages"][1])
        assert cited["at"].startswith("2024-06-02")
        await call("forget", document=cited["document"], message=cited["message"])
        reply = await call("recall", question="Who won the World Cup?", user="ana")
        (nearest,) = reply["nearest"]
        assert (reply["found"], SKODA["text"] in nearest["text"]) == (False, True)
        assert (await call("forget", user="ana"))["documents"] == [kept["conversation"]]
        assert [each["metadata"] for each in await call("list_documents")] == [{"user": "bo"}]

    arguments = ["mcp", "--url", serve(tmp_path / "store", model=READER).url]
    converse(
        mcp.StdioServerParameters(command=COMMAND, args=arguments, env=dict(os.environ)), script
    )


def test_one_users_memory_does_not_reach_another(open_tiny):
    async def script(call, refused):
        anas = (await call("remember", messages=[SKODA], user="ana"))["conversation"]
        await call("set_metadata", document=anas, metadata={"plan": "free"})
        assert (await call("remember", messages=[TERN], user="ana"))["conversation"] == anas
        assert len(await call("list_documents", where={"plan": "free", "user": "ana"})) == 1
        await call("remember", messages=[VOLVO])
        for user in ({}, {"user": "bo"}, {"user": "null"}):
            reply = str(await call("recall", question="Who drives a green Skoda?", **user))
            assert (anas in reply, "Volvo" in reply) == (False, not user)
        assert "'user'" in await refused("recall", question="Why?", where={"user": "ana"})
        assert "not user_id" in await refused("remember", messages=[SKODA], user_id="ana")
        assert "'bo'" in await refused("remember", messages=[VOLVO], user="bo", conversation=anas)
        assert "'bo'" in await refused("forget", document=anas, user="bo")
        await call("forget", since="2000-01-01")
        assert "Volvo" not in str(await call("search", query="Which car?"))
        assert len(await call("list_messages", document=anas)) == 2

    converse(create_server(open_tiny()), script)


def test_forget_deletes_no_more_than_it_is_told(open_tiny):
    async def script(call, refused):
        kept = await call("remember", messages=[SKODA | {"id": "m1"}, TERN, VOLVO])
        chat = kept["conversation"]
        for arguments in (
            {},
            {"where": {}},
            {"user": ""},
            {"message": "m1"},
            {"document": "memory of default"},
            {"document": chat, "message": ""},
            {"document": chat, "message_id": "m1"},
            {"document": chat, "until": "2024-03-01"},
            {"user": "default", "until": ""},
        ):
            await refused("forget", **arguments)
        assert [m["id"] for m in await call("list_messages", document=chat)] == kept["messages"]
        assert await call("forget", until="2024-03-01") == {"documents": [], "messages": 1}
        assert (await call("forget", document=chat))["documents"] == [chat]
        assert (await call("remember", messages=[TERN]))["messages"]

    server = create_server(open_tiny())
    converse(server, script)
    hints = {tool.name: tool.annotations for tool in asyncio.run(server.list_tools())}
    assert (hints["forget"].destructive_hint, hints["recall"].read_only_hint) == (True, True)


def test_metadata_expiry_and_filters_reach_the_tools(open_tiny):
    async def script(call, refused):
        late = "2999-01-01T00:00:00Z"
        note = await call("add", text="A tern.", metadata={"year": 2024, "a": "1"}, expires=late)
        assert (note["metadata"], note["expires"]) == ({"year": 2024, "a": "1"}, late)
        await call("set_metadata", document=note["id"], metadata={"a": None, "open": True})
        changed = await call("set_expiry", document=note["id"], expires=None)
        assert (changed["metadata"], changed["expires"]) == ({"year": 2024, "open": True}, None)
        chat = (await call("start_conversation", user="ana", metadata={"year": 2020}))["id"]
        await call("remember", messages=[SKODA, TERN], user="ana", conversation=chat)
        assert await call("list_documents", where={"year": {"$gte": 2024}}) == [changed]
        (window,) = (await call("search", query="tern", until="2024-03-01"))["windows"]
        assert window["at"] == SKODA["at"]
        reply = await call("ask", question="Which tern?", where={"year": 2020}, since="2024-03-01")
        assert [each["at"] for each in reply["sources"]] == [TERN["at"]]

    converse(create_server(open_tiny()), script)


@pytest.mark.slow
def test_the_example_assistant_remembers_across_restarts(tmp_path):
    def talk(user, lines):
        command = [sys.executable, ROOT / "examples" / "assistant.py", user, "--model", READER]
        return subprocess.check_output(command, input=lines, text=True, cwd=tmp_path).splitlines()

    assert talk("Ana", "My tern is called Pilot.\n")[1] == "Noted."
    greeting, answer, cited = talk("Ana", "What is my tern called?\n")
    assert (greeting[-2:], "Pilot" in answer, TERN["text"] in cited) == ("1.", True, True)
    assert talk("Bo", "What is my tern called?\n")[1:] == ["I don't know."]
