"""Recognises a list of chat messages by its shape, and writes a line for each."""

import html
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from indexer.parsers.markdown import one_line
from indexer.parsers.plaintext.json_values import leaves

_SPEAKER_KEYS = (
    "user_profile", "sender_name", "senderName", "speaker", "from", "author", "sender", "role",
    "user_name", "username", "user", "actor",
)  # fmt: skip
_NAME_KEYS = ("real_name", "nickname", "global_name", "name", "displayName", "username", "role")
_TEXT_KEYS = ("text", "content", "message", "body", "parts")
_TIME_KEYS = (
    "date", "timestamp", "timestamp_ms", "ts", "create_time", "created_at", "sent_at", "time", "at",
)  # fmt: skip
# An article, a ticket or a log's entry also has an author.
_RECORD_KEYS = frozenset({"level", "severity", "subject", "title"})
_MOST_OTHER_KEYS = 3
# For each program: the keys that together mark its export, and those that only the program needs
# or that hold a second copy of the text.
_EXPORTS = {
    "Slack": ({"ts", "type", "text"}, {
        "blocks", "client_msg_id", "parent_user_id", "replies", "reply_users", "source_team",
        "team", "type", "user", "user_profile", "user_team"}),
    "Telegram": ({"from_id", "date", "type"}, {
        "actor_id", "date_unixtime", "edited_unixtime", "from_id", "id", "text_entities", "type"}),
    "Messenger": ({"timestamp_ms", "sender_name"}, {"type"}),
    "DiscordChatExporter": ({"timestampEdited"}, {"author", "id", "type"}),
    "Discord": ({"channel_id", "mentions"}, {"author", "channel_id", "id", "type"}),
    "Claude": ({"uuid", "sender", "created_at"}, {
        "parent_message_uuid", "text", "updated_at", "uuid"}),
    "ChatGPT": ({"author", "create_time", "recipient"}, {
        "author", "end_turn", "id", "metadata", "recipient", "status", "update_time", "weight"}),
}  # fmt: skip
_PART_LABELS = frozenset({"type", "content_type", "start_timestamp", "stop_timestamp"})
_MENTION = re.compile(r"<@(\w{1,20}+)>")
_EPOCH_TIME = re.compile(r"^(\d{9,10})(?:\d{3}|\.\d{1,9})?$")
_EMPTY = ("", "null", "false", "[]", "{}")


class Conversations:
    def __init__(self) -> None:
        self._left_out: set[str] = set()
        self._abandoned = 0

    def warnings(self) -> list[str]:
        warnings = []
        if self._left_out:
            keys = ", ".join(sorted(self._left_out))
            warnings.append(f"The chat program's own fields were left out of messages: {keys}.")
        if self._abandoned:
            warnings.append(
                f"Messages that were edited or regenerated were left out ({self._abandoned:,})."
            )
        return warnings

    def unthreaded(self, members: dict[str, Any]) -> dict[str, Any]:
        """ChatGPT stores a tree of drafts. The conversation is the path to the current one."""
        nodes, key = members.get("mapping"), members.get("current_node")
        if not (isinstance(nodes, dict) and isinstance(key, str) and key in nodes):
            return members
        if not all(isinstance(node, dict) and "message" in node for node in nodes.values()):
            return members
        unvisited, thread = nodes.copy(), []
        while node := unvisited.pop(str(key), None):
            thread.append(node["message"])
            key = node.get("parent")
        self._abandoned += sum(bool(node["message"]) for node in unvisited.values())
        others = {name: value for name, value in members.items() if name != "current_node"}
        return others | {"mapping": [message for message in reversed(thread) if message]}

    def lines(self, messages: Any) -> list[str]:
        """Empty if they are not messages."""
        if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
            return []
        spoken = [each for each in messages if _text_key(each) and any(_speaker(each))]
        bookkeeping = next(filter(None, map(_bookkeeping, spoken)), set[str]())
        is_export = bool(bookkeeping)
        if not is_export and 2 * sum(map(_is_only_a_message, spoken)) <= len(messages):
            return []
        names = {str(m.get("user")): _speaker(m)[1] for m in spoken if "user_profile" in m}
        times = [_time(each, is_export)[1] for each in messages]
        lines = [self._line(each, bookkeeping, names) for each in messages]
        if all(time[:4].isdigit() for time in times) and _is_newest_first(messages, times):
            lines.reverse()
        return list(filter(None, lines))

    def _line(self, message: dict[str, Any], bookkeeping: set[str], names: dict[str, str]) -> str:
        others, is_export = message.copy(), bool(bookkeeping)
        time_key, time = _time(message, is_export)
        speaker_key, speaker = _speaker(message)
        for key in (time_key, speaker_key if isinstance(message.get(speaker_key), str) else ""):
            others.pop(key, None)
        text_key = _text_key(message)
        text = _text(others.pop(text_key), text_key, others).strip() if text_key else ""
        self._left_out |= bookkeeping & others.keys()
        others = {key: value for key, value in others.items() if key not in bookkeeping}
        if is_export and time_key == "ts":  # Slack
            text = html.unescape(_MENTION.sub(lambda at: f"@{names.get(at[1], at[1])}", text))
        details = [f"{k}: {v}" for k, v in leaves(others, "") if not (is_export and v in _EMPTY)]
        if details:
            text += "\n" * ("\n" in text) + f" ({'; '.join(details)})"
        if is_export and not text:
            return ""
        label = f"[{time}] " * bool(time) + f"{names.get(speaker, speaker)}:" * bool(speaker)
        opens_a_block = text.startswith(("```", "|"))
        return label.rstrip() + ("\n" if opens_a_block else " ") + text.strip()


def _bookkeeping(message: dict[str, Any]) -> set[str]:
    """Empty unless it is from a known export. Other records have a `type` too."""
    keys = message.keys() - (() if message.get("type") == "message" else ("type",))
    return next((own for marks, own in _EXPORTS.values() if marks <= keys), set())


def _is_only_a_message(message: dict[str, Any]) -> bool:
    return len(message) <= 3 + _MOST_OTHER_KEYS and _RECORD_KEYS.isdisjoint(message)


def _is_newest_first(messages: list[dict[str, Any]], times: list[str]) -> bool:
    is_descending = times[0] > times[-1] and times == sorted(times, reverse=True)
    return is_descending or (times[0] == times[-1] and "timestamp_ms" in messages[0])


def _speaker(message: dict[str, Any]) -> tuple[str, str]:
    """The key, and the name."""
    for key in _SPEAKER_KEYS:
        name = message.get(key)
        if isinstance(name, dict):
            name = next(filter(None, map(name.get, _NAME_KEYS)), None)
        if name and isinstance(name, str):
            return key, one_line(name)
    return "", ""


def _text_key(message: dict[str, Any]) -> str:
    if message.keys() == {"from", "value"}:  # with more keys, it is as likely a payment
        return "value"
    if isinstance(message.get("content"), list) and message["content"]:  # fuller than a `text`
        return "content"
    keys = [key for key in _TEXT_KEYS if key in message]
    return next((key for key in keys if message[key]), keys[0] if keys else "")


def _text(content: Any, path: str, others: dict[str, Any]) -> str:
    """Joins the parts of a message. Whatever in them is not text is added to `others`."""
    if isinstance(content, list):
        parts = [_text(part, f"{path}[{index}]", others) for index, part in enumerate(content)]
        return ("" if path == "text" else "\n").join(filter(None, parts))  # Telegram's are inline
    if not isinstance(content, dict):
        return "" if content is None else str(content).replace("\r\n", "\n").replace("\f", "\n")
    key = _text_key(content)
    if rest := {k: v for k, v in content.items() if k != key and k not in _PART_LABELS}:
        others["(text)" if path == "text" else path] = rest
    return _text(content[key], f"{path}.{key}", others) if key else ""


def _time(message: dict[str, Any], is_export: bool) -> tuple[str, str]:
    """The key, and the time: in UTC if it is a count of seconds, and otherwise as written."""
    key = next((key for key in _TIME_KEYS if isinstance(message.get(key), str)), "")
    time = message[key] if key else ""
    if epoch := _EPOCH_TIME.match(time):
        return key, f"{datetime.fromtimestamp(int(epoch[1]), UTC):%Y-%m-%d %H:%M}"
    with suppress(ValueError):
        if ":" in time:
            moment = datetime.fromisoformat(time).replace(tzinfo=None)
            return key, moment.isoformat(
                " ", "seconds" if moment.second and not is_export else "minutes"
            )
    return key, time
