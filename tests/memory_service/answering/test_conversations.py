"""Facts that change, dates, and who said what."""

import pytest

from memory_service import Settings
from memory_service.records import AnswerRecord
from tests.memory_service.documents.test_messages import said

CARS = [
    said("I drive a green Skoda."),
    said("Nice. Mine is a blue Audi.", speaker="Bo"),
    said("I had my eyes tested yesterday.", 73),  # 16 May
    said("Sold the Skoda. I got a white Kia.", 170),
]
AS_A_FILE = "".join(f"## {m.at:%d %B %Y}\n{m.speaker}: {m.text}\n\n" for m in CARS)


@pytest.mark.parametrize("is_appended", [True, False])
def test_a_value_is_read_from_single_messages_in_order(open_tiny, monkeypatch, is_appended):
    memory = open_tiny()
    if is_appended:
        memory.append(memory.start_conversation().id, CARS[::-1])
    else:
        memory.add_text("chat", AS_A_FILE)
    monkeypatch.setattr(memory.own.pipeline._planner, "_choice", lambda *_: "value")
    answer = memory.ask("What car does Ana drive?", None, 2, kind="fact", min_confidence=1)
    record = AnswerRecord.model_validate_json(memory.own.catalog.answer(answer.id))
    assert sorted(each.text for each in record.windows[:2]) == [
        "Ana: I drive a green Skoda.",
        "Bo: Nice. Mine is a blue Audi.",
    ]
    assert [each.text for each in record.windows[2:]] == [f"Ana: {m.text}" for m in CARS[2:]]
    assert all("2024" in each.context for each in record.windows)
    assert answer.read_mode == "prefill"


def test_prose_with_a_date_is_not_cut_into_messages(open_tiny):
    memory = open_tiny()
    memory.add_text(
        "diary", "## 4 March 2024\n\nIt rained.\nAna: Hello.\n\n## 5 March 2024\n\nSun."
    )
    assert memory.ask("Did it rain?", None, 2, kind="fact").read_mode == "state"


@pytest.mark.default_model
def test_the_model_follows_time_and_speakers(open_memory):
    memory = open_memory(model=Settings.model)
    chat = memory.start_conversation().id
    memory.append(chat, [each for each in CARS if each.speaker == "Ana"])
    assert "Kia" in memory.ask("What car do I drive?").answer
    assert "Skoda" in memory.ask("What did I have before?").answer
    assert "Skoda" in memory.ask("What car do I drive?", until="2024-06-01").answer
    assert "15 May" in memory.ask("When did I have my eyes tested?").answer
    memory.append(chat, [said("Mine is still the blue Audi.", 171, "Bo")])
    assert "Kia" in memory.ask("What car does Ana drive?").answer
    assert "Audi" in memory.ask("What car does Bo drive?").answer
