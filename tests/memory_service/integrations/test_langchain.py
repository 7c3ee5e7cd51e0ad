import asyncio
import json
from datetime import UTC, date, datetime

import pytest
from langchain_core.tools import create_retriever_tool
from pydantic import ValidationError

from memory_service import InvalidInput, NotFound
from memory_service.integrations.langchain import MemoryRetriever
from tests.memory_service.conftest import GULL
from tests.models import EXAMPLE

CAR = "What car do I drive?"


def say(memory, user, text, at):
    chat = memory.start_conversation(f"{user}'s chat", origin=user, metadata={"user": user})
    return memory.append(chat.id, [{"speaker": user, "text": text, "at": at}])


def text_of(passages):
    return " ".join(each.page_content for each in passages)


def test_passages_say_where_they_are_from(front):
    added = front.add(EXAMPLE, metadata={"name": "its own", "year": 1911})
    found = MemoryRetriever(memory=front, k=2).invoke(GULL)
    windows = front.search(GULL, k=2).windows
    assert len(found) == 2
    assert "gull" in found[0].page_content
    for passage, window in zip(found, windows, strict=True):
        assert json.loads(json.dumps(passage.metadata)) == {
            "document": added.id,
            "name": added.name,
            "start": window.start,
            "end": window.end,
            "at": None,
            "score": pytest.approx(window.score),
            "metadata": {"name": "its own", "year": 1911},
        }
        assert passage.page_content.split()[-5:] == window.text.split()[-5:]


def test_filters_apply_whether_they_are_fields_or_keywords(front):
    say(front, "ana", "I drive a green Skoda.", "2025-01-05T10:00:00Z")
    say(front, "ana", "Sold it. I got a white Kia.", "2025-06-05T10:00:00Z")
    bens = say(front, "ben", "I drive a red Fiat.", "2025-03-05T10:00:00Z")
    anas = MemoryRetriever(memory=front, where={"user": "ana"})

    assert {each.metadata["name"] for each in anas.invoke(CAR)} == {"ana's chat"}
    (earlier,) = anas.invoke(CAR, until=date(2025, 1, 5))
    assert "Skoda" in earlier.page_content
    assert "Kia" not in earlier.page_content
    assert datetime.fromisoformat(earlier.metadata["at"]) == datetime(2025, 1, 5, 10, tzinfo=UTC)
    later = text_of(asyncio.run(anas.ainvoke(CAR, since="2025-02-01")))
    assert [car for car in ("Skoda", "Kia", "Fiat") if car in later] == ["Kia"]
    assert anas.invoke(CAR, where={"user": "nobody"}) == []

    for fields in (
        {"documents": [bens.id]},
        {"since": datetime(2025, 3, 5, tzinfo=UTC), "until": date(2025, 3, 5)},
    ):
        (only,) = MemoryRetriever(memory=front, **fields).invoke(CAR)
        assert only.metadata["document"] == bens.id


def test_it_works_as_an_agents_tool(open_tiny):
    memory = open_tiny()
    tool = create_retriever_tool(MemoryRetriever(memory=memory), "recall", "Searches the memory.")
    assert tool.invoke({"query": CAR}) == ""
    say(memory, "ana", "I drive a green Skoda.", None)
    assert "green Skoda" in tool.invoke({"query": CAR})


def test_mistakes_are_errors_and_not_wider_searches(open_tiny):
    memory = open_tiny()
    say(memory, "ana", "I drive a green Skoda.", None)
    with pytest.raises(ValidationError, match="filter"):
        MemoryRetriever(memory=memory, filter={"user": "ben"})
    with pytest.raises(InvalidInput, match="filter"):
        MemoryRetriever(memory=memory).invoke(CAR, filter={"user": "ben"})
    with pytest.raises(NotFound):
        MemoryRetriever(memory=memory, documents=["absent"]).invoke(CAR)
