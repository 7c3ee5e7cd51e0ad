"""Right answers, refusals and recall on the shared documents."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks.report import command_line, describe, header, row, share
from benchmarks.scoring import Question, split
from memory_service import Memory, Settings

_ANSWERABLE = ("direct", "paraphrase", "xquad")
_ABSENT = ("absent", "near-miss", "unrelated")


class Results:
    """Each reply is kept as it comes, so that a run can be resumed."""

    def __init__(self, path: Path, settings: dict[str, str]) -> None:
        self._path, self._settings = path, settings
        lines = path.read_text().splitlines() if path.exists() else []
        self._kept = dict(map(json.loads, lines))

    def of(self, question: Question, work: Callable[[str], object]) -> object:
        if (key := f"{question.id} {self._settings}") not in self._kept:
            self._kept[key] = work(question.question)
            with self._path.open("a") as file:
                print(json.dumps([key, self._kept[key]]), file=file)
        return self._kept[key]


def own_replies(
    memory: Memory, path: Path, questions: list[Question], results: Results
) -> dict[str, dict]:
    scope = [memory.add(path).id]

    def run(question: Question) -> Callable[[str], dict]:
        def reply(text: str) -> dict:
            found = memory.search(text, scope, k=4).windows if question.evidence else []
            asked = {} if question.kind == "evidence-only" else memory.ask(text, scope).model_dump()
            encode = memory.parts.engine.tokenizer.encode
            return asked | {"routed": [(w.start, w.end, len(encode(w.text))) for w in found]}

        return reply

    return {question.id: results.of(question, run(question)) for question in questions}


def report(questions: list[Question], replies: dict[str, dict]) -> None:
    def of(*kinds: str) -> list[tuple[Question, dict]]:
        return [(q, replies[q.id]) for q in questions if q.kind in kinds]

    def is_right(question: Question, reply: dict) -> bool:
        return question.is_answered_by(reply["answer"])

    header("Questions", "Right", "Refused")
    for kinds in (("direct",), ("paraphrase",), ("direct", "paraphrase"), ("xquad",), _ANSWERABLE):
        row(
            " + ".join(kinds),
            share([is_right(*pair) for pair in of(*kinds)]),
            share([not reply["found"] for _, reply in of(*kinds)]),
        )

    header("Absent questions", "Refused")
    for kinds in (*zip(_ABSENT), _ABSENT):
        if of(*kinds):
            row(" + ".join(kinds), share([not reply["found"] for _, reply in of(*kinds)]))

    header("Questions", "Recall@4", "Mean tokens a window")
    for kind in (*_ANSWERABLE, "evidence-only"):
        routed = [(q, reply["routed"]) for q, reply in of(kind)]
        recalled = [any(q.has_evidence_in(*w[:2]) for w in windows) for q, windows in routed]
        row(kind, share(recalled), round(mean(w[2] for _, windows in routed for w in windows)))

    header("Confidence", "Mean", "The document has an answer", "Right")
    bins = defaultdict(list)
    for question, reply in of(*_ANSWERABLE, *_ABSENT):
        bins[min(int(reply["confidence"] * 4), 3)].append((question, reply))
    for quarter, pairs in sorted(bins.items()):
        row(
            f"{quarter / 4}–{(quarter + 1) / 4}",
            f"{mean(reply['confidence'] for _, reply in pairs):.2f}",
            share([bool(question.answers) for question, _ in pairs]),
            share([is_right(*pair) for pair in pairs]),
        )

    cited = [
        any(q.has_evidence_in(each["start"], each["end"]) for each in reply["citations"])
        for q, reply in of(*_ANSWERABLE)
        if is_right(q, reply)
    ]
    words = mean(len(reply["answer"].split()) for _, reply in of(*_ANSWERABLE) if reply["found"])
    guided = share([reply["guided"] for _, reply in of(*_ANSWERABLE) if reply["found"]])
    print(f"\nAnswers have {words:.1f} words on average. Guided: {guided}")
    print(f"Right answers whose citation overlaps the labelled evidence: {share(cited)}")


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the questions for tuning")
    parser.add_argument("--codec", default=Settings.codec)
    parser.add_argument("--every", type=int, default=1, help="use every nth question")
    parser.add_argument("--locator", default=Settings.locator)
    parser.add_argument("--store", help="reuse this store's indexes and state")
    parser.add_argument(
        "--results", type=Path, help="keep replies in this file, and resume from it"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "model": arguments.model,
            "locator": arguments.locator,
            "codec": arguments.codec,
        }
        results = Results(arguments.results or Path(folder, "results"), settings)
        with Memory(store=arguments.store or folder, **settings) as memory:
            print(describe(memory))
            asked, replies = [], {}
            for name, questions in split(arguments.data, tuning=arguments.tuning).items():
                path, sample = arguments.data / f"{name}.txt", questions[:: arguments.every]
                asked += sample
                replies |= own_replies(memory, path, sample, results)
    report(asked, replies)


if __name__ == "__main__":
    main()
