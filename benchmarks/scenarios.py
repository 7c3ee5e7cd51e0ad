"""Planted facts, questions over two windows, lists, chat logs and other languages."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator

from benchmarks import invented
from benchmarks.invented import Inventor
from benchmarks.report import command_line, describe, header, row, share
from benchmarks.scoring import Question
from memory_service import Memory
from memory_service.replies import Answer

_PARTS = ("planted", "chat", "languages")
_TWO_WINDOWS = ("second hop", "two halves")


def documents(arguments) -> Iterator[tuple[str, list[Question]]]:
    seed, scale = (1, 0.3) if arguments.tuning else (3, 1)
    if "planted" in arguments.parts:
        names = ("apollo11", "mixed", "apollo13")
        filler = "".join((arguments.data / f"{n}.txt").read_text(encoding="utf-8") for n in names)
        inventor = Inventor(seed)
        facts = invented.planted_facts(inventor, round(100 * scale))
        facts += invented.two_window_facts(inventor, round(48 * scale))
        facts += invented.listed_facts(inventor, 6)
        text = filler[750_000:1_000_000] if arguments.tuning else filler
        yield invented.plant(text, facts), inventor.questions
    for style in range(3) if "chat" in arguments.parts else ():
        inventor = Inventor(100 * seed + style)
        yield invented.chat_log(inventor, style, round(21 * scale)), inventor.questions
    for language in invented.LANGUAGES if "languages" in arguments.parts else ():
        inventor = Inventor(100 * seed)
        yield invented.foreign_text(inventor, language, round(28 * scale)), inventor.questions


def outcomes(question: Question, reply: Answer) -> Iterator[tuple[str, bool]]:
    answer = reply.answer or ""
    if question.kind == "list":
        items = [line for line in answer.splitlines() if line.startswith("- ")]
        yield from (("list: items found", name in answer) for name in question.answers)
        yield from (("list: items that belong", question.is_held_by(item)) for item in items)
    elif not question.answers:
        yield f"{question.kind}: refused", not reply.found
    elif question.kind == "Chinese":  # it has no spaces to make whole words
        yield question.kind, question.answers[0] in answer
    else:
        yield question.kind, question.is_answered_by(answer)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--tuning", action="store_true", help="small sets, from another seed")
    parser.add_argument("--parts", nargs="+", default=_PARTS, choices=_PARTS)
    parser.add_argument("--store", help="reuse this store's indexes and state")
    arguments = parser.parse_args()
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"store": arguments.store or folder, "model": arguments.model}
        with Memory(**settings) as memory, Memory(**settings, read_mode="prefill") as prefilling:
            print(describe(memory))
            for part in ("engine", "retriever", "scheduler"):
                vars(prefilling.runtime)[part] = getattr(memory.runtime, part)
            for text, questions in documents(arguments):
                document = memory.add_text("invented", text)
                print(f"{document.tokens:,} tokens, {len(questions)} questions", flush=True)
                for question in questions:
                    reply = memory.ask(question.question, [document.id])
                    for name, is_right in (found := list(outcomes(question, reply))):
                        results[name].append(is_right)
                    if not all(is_right for _, is_right in found):
                        print(
                            " ", question.question, question.answers, reply.answer, reply.confidence
                        )
                    if question.kind in _TWO_WINDOWS:
                        together = prefilling.ask(question.question, [document.id]).answer
                        results[f"{question.kind}, prefilled"].append(
                            question.is_answered_by(together)
                        )
    header("Questions", "Right")
    for name, found in sorted(results.items()):
        row(name, share(found))


if __name__ == "__main__":
    main()
