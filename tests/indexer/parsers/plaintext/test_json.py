import json

import pytest

from tests.indexer.parsers.plaintext.reading import read

FIRST, SECOND = "Where do we meet?", "In Malmö."
CHAT = f"[2024-03-09 16:00] Ana: {FIRST}\n[2024-03-09 16:01] Bo: {SECOND}\n"
TIMES = [(1710000000, "2024-03-09T16:00:00"), (1710000070, "2024-03-09T16:01:10")]


def each(message):
    turns = zip(["Ana", "Bo"], [FIRST, SECOND], TIMES, strict=True)
    return [message(name, text, *times) for name, text, times in turns]


def chatgpt(name, text, seconds, _):
    return {
        "id": name,
        "author": {"role": name, "name": None, "metadata": {}},
        "create_time": seconds + 0.5,
        "content": {"content_type": "text", "parts": [text]},
        "recipient": "all",
    }


def tree():
    question, answer = each(chatgpt)
    return {
        "b": {"message": answer, "parent": "a"},
        "draft": {"message": chatgpt("Bo", "In Tarn.", 1710000060, ""), "parent": "a"},
        "a": {"message": question, "parent": "root"},
        "root": {"message": None, "parent": None},
    }


EXPORTS = {
    "slack": {"name": "Trip", "messages": each(lambda name, text, seconds, _: {
        "type": "message", "user": f"U{seconds}", "user_profile": {"real_name": name},
        "ts": f"{seconds}.000200", "text": text, "blocks": [{"text": text}]})},
    "telegram": {"name": "Trip", "messages": each(lambda name, text, _, time: {
        "id": 1, "type": "message", "date": time, "from": name, "from_id": "user1",
        "text": [text[:4], {"type": "bold", "text": text[4:]}]})},
    "discord": {"name": "Trip", "messages": each(lambda name, text, _, time: {
        "id": "1", "timestamp": f"{time}.5+00:00", "timestampEdited": None, "isPinned": False,
        "content": text, "author": {"name": "x1", "nickname": name}, "attachments": []})},
    "messenger": {"title": "Trip", "messages": each(lambda name, text, seconds, _: {
        "sender_name": name, "timestamp_ms": seconds * 1000,
        "content": text.encode().decode("latin-1")})[::-1]},
    "claude": [{"name": "Trip", "chat_messages": each(lambda name, text, _, time: {
        "uuid": "1", "text": text, "content": [{"type": "text", "text": text}], "sender": name,
        "created_at": f"{time}.000Z", "files": []})}],
    "chatgpt": [{"title": "Trip", "mapping": tree(), "current_node": "b"}],
}  # fmt: skip


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_every_export_gives_the_same_conversation(export):
    assert read(json.dumps(export), ".json").text == f"# Trip\n\n{CHAT}"


def test_what_an_export_loses_is_reported():
    fields, drafts = read(json.dumps(EXPORTS["chatgpt"])).warnings
    assert fields.endswith("author, id, recipient.")
    assert "regenerated" in drafts


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            [{"role": "user", "content": "Hi"}, {"role": "model", "content": [{"text": "Yes"}]}],
            "user: Hi\nmodel: Yes",
        ),
        ([{"from": "human", "value": "Hi"}], "human: Hi"),
        ([{"author": "Ana", "text": "Good", "stars": 5, "id": 7}], "Ana: Good (stars: 5; id: 7)"),
        (
            [{"from": "a", "to": "b", "value": 5}, {"from": "b", "to": "c", "value": None}],
            "| from | to | value |\n|-|-|-|\n| a | b | 5 |\n| b | c | null |",
        ),
        (
            {"boats": [{"name": "Tern", "size": {"m": 4}}, {"name": "Gull", "tags": ["a", "b"]},
                       {"name": "Auk", "size": {"m": 9}}]},
            "boats:\n\n| name | size.m | tags |\n|-|-|-|\n| Tern | 4 |  |\n| Gull |  | a, b |\n"
            "| Auk | 9 |  |",
        ),
        ({"a": {"m": 4}, "b": {"m": 5}}, "|  | m |\n|-|-|\n| a | 4 |\n| b | 5 |"),
        (
            {"port": {"open": True, "fees": [[1, 2], {"day": "x, y"}], "berths": []}},
            "port.open: true\nport.fees[0]: 1, 2\nport.fees[1].day: x, y\n\nport.berths: []",
        ),
        ({"script": "ls\n# list"}, "script: ls\n    # list"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("indent", [None, 2])
def test_the_shape_decides_the_layout(value, text, indent):
    assert read(json.dumps(value, indent=indent)) == (text + "\n", [])


@pytest.mark.parametrize("suffix", [".log", ".txt"])
def test_json_in_a_log_or_a_text_file_is_unchanged(suffix):
    source = '{"user": "Ana", "message": "started"}\n' * 2
    assert read(source, suffix) == (source, [])


@pytest.mark.parametrize(
    "record",
    [
        {"ts": "2024-03-09T16:00:00Z", "level": "error", "message": "full", "user": "Ana"},
        {"ts": "noon", "type": "alarm", "text": "full", "user": "Ana", "status": "open"},
        {"uuid": "u7", "sender": "Ana", "recipient": "Bo", "text": "full", "status": "bounced"},
    ],
)
def test_records_that_resemble_messages_keep_every_value(record):
    text, warnings = read(json.dumps([record, record]), ".json")
    assert all(value in text for value in record.values())
    assert not warnings


def test_values_are_kept_exactly():
    source = '{"a": 1.10, "a": 1e400, "id": 12345678901234567890123, "s": "\\u00e9\\ud83d"}'
    assert read(source).text == "a: 1.10\na (2): 1e400\nid: 12345678901234567890123\ns: é\ufffd\n"


def test_json_lines_read_like_an_array():
    messages = each(lambda name, text, seconds, _: {"user": name, "ts": seconds, "text": text})
    assert read("\n".join(map(json.dumps, messages)), ".jsonl") == (CHAT, [])


@pytest.mark.parametrize(
    ("source", "text", "cause"),
    [
        ('{"a": 1, // why\n}\n', '{"a": 1, // why\n}\n', "line 1 "),
        ('{"a": 1}\n{"a": "cut', 'a: 1\n\n{"a": "cut\n', "line 2 "),
        pytest.param("[" * 5000 + "]" * 5000, "[" * 5000 + "]" * 5000, "kept as text", id="deep"),
    ],
)
def test_what_does_not_parse_is_kept_as_text(source, text, cause):
    read_text, warnings = read(source, ".json")
    assert read_text == text
    assert cause in warnings[0]
