"""Answers from conversations: facts that change, and the suite's chats, appended or added whole."""

import json
import re
import tempfile
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from statistics import mean

from benchmarks.report import command_line, describe, header, row, share
from benchmarks.scoring import Question
from benchmarks.suite import Run, questions, read_results, spread
from memory_service import Memory, Message

_SITTING = re.compile(r"^## (.*)\n((?:.+\n?)+)", re.MULTILINE)
_CLIENTS = 4
_CURRENCIES = dict.fromkeys(map(ord, "£€"))


def _appended(memory: Memory, name: str, messages: list[Message]) -> str:
    document = memory.start_conversation(origin=name)
    for message in messages[document.messages :]:
        memory.append(document.id, [message])
    return document.id


def _messages_of(chat: Path) -> Iterator[Message]:
    for heading, lines in _SITTING.findall(chat.read_text("utf-8")):
        at = datetime.strptime(heading, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for speaker, text in re.findall(r"^(\w+): (.*(?:\n(?!\w+: ).+)*)", lines, re.MULTILINE):
            yield Message(speaker=speaker, text=text, at=at)


def _holds(accepted: list[str], answer: str | None) -> bool:
    return Question("", "", "", accepted, []).is_answered_by((answer or "").translate(_CURRENCIES))


def _changes(memory: Memory, tuning: bool) -> Iterator[tuple[str, str, str, object]]:
    """Each question after its part and its document, and before what scores its answer."""
    path = Path(__file__).parent / "sets" / ("changes-tuning.toml" if tuning else "changes.toml")
    facts = []
    for talk in tomllib.loads(path.read_text("utf-8"))["conversation"]:
        said = [Message(at=at, speaker=name, text=text) for at, name, text in talk["messages"]]
        document = _appended(memory, talk["name"], said)
        facts += [(document, fact) for fact in talk["facts"]]
    for part, asked in (("current", "now"), ("earlier", "before")):
        for document, fact in spread(facts):
            yield part, document, fact[asked], partial(_holds, fact[part])


def _chats(memory: Memory, arguments) -> Iterator[tuple[str, str, str, object]]:
    score = Run(memory, arguments.data).score
    ways = {
        "appended": cache(lambda path: _appended(memory, path.name, list(_messages_of(path)))),
        "whole": cache(lambda path: memory.add(path).id),
    }
    for number, asked in enumerate(
        spread(questions(arguments.data, "chats", tuning=arguments.tuning))
    ):
        is_sampled = arguments.most is None or number < arguments.most
        for way in arguments.ways if is_sampled or asked["type"] == "temporal" else ():
            part = f"{way}, {asked['type'] if asked['type'] in ('temporal', 'absent') else 'other'}"
            document = ways[way](asked["paths"][0])
            yield part, document, asked["question"], partial(score, "chats", asked)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--parts", nargs="+", default=["changes", "chats"])
    parser.add_argument("--ways", nargs="+", default=["appended", "whole"], help="of storing chats")
    parser.add_argument("--tuning", action="store_true", help="use the questions for tuning")
    parser.add_argument(
        "--most", type=int, help="of the chats' questions, beside the temporal ones"
    )
    parser.add_argument("--store", help="reuse this store's indexes and state")
    parser.add_argument("--results", type=Path, help="keep results here, and resume from them")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store=arguments.store or folder, model=arguments.model) as memory,
    ):
        print(describe(memory))
        path = arguments.results or Path(folder, "results")
        done = {each["key"] for each in read_results(path)}
        parts = {"changes": _changes(memory, arguments.tuning), "chats": _chats(memory, arguments)}

        def ask(part: str, document: str, question: str, score) -> None:
            if (key := f"{part} {document} {question}") not in done:
                reply = memory.ask(question, [document])
                result = reply.model_dump(include={"id", "answer", "kind", "read_mode"})
                result |= {"key": key, "part": part, "score": score(reply.answer)}
                with path.open("a") as file:
                    print(json.dumps(result), file=file)

        asked = [each for name in arguments.parts for each in parts[name]]
        with ThreadPoolExecutor(_CLIENTS) as pool:  # their passes are shared, which saves time
            list(pool.map(lambda each: ask(*each), asked))
        results = read_results(path)
    header("Questions", "Score", "At least 0.5", "Refused")
    for part in sorted({each["part"] for each in results}):
        own = [each for each in results if each["part"] == part]
        row(
            part,
            f"{mean(each['score'] for each in own):.2f}",
            share([each["score"] >= 0.5 for each in own]),
            sum(each["answer"] is None for each in own),
        )


if __name__ == "__main__":
    main()
