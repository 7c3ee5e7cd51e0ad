"""Answers to the evaluation suite, beside three controls."""

import json
import runpy
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from statistics import mean

from benchmarks.report import command_line, describe, header, row, share
from benchmarks.scoring import Question, split
from benchmarks.speed.stock import StockRetrieval
from memory_service import Memory, Settings
from memory_service.answering.calculator import result_after, until_result
from memory_service.answering.citations import Evidence
from memory_service.records import AnswerRecord
from memory_service.replies import Answer

SETS = ("everyday", "chats", "stories", "contracts", "tables", "hops", "apollo11", "xquad")
RIGHT = 0.5  # the least score of a right answer, where the score is word F1
_NO_MODEL, _PREFILLED, _STOCK = "No language model", "The same windows prefilled", "Stock retrieval"
_CONTROL_TOKENS = 128
_FIRST_WORD_TOKENS = 2  # a contract's answer is scored by its first word


def questions(data: Path, name: str, *, tuning: bool) -> list[dict]:
    """Tuning takes every other question of a set, from the first. Reports take the rest."""
    if name in ("apollo11", "xquad"):
        document = "mixed" if name == "xquad" else name
        kept = ("direct", "paraphrase", "absent", "xquad")
        asked = [q for q in split(data, tuning=tuning)[document] if tuning or q.kind in kept]
        paths = [data / f"{document}.txt"]
        return [vars(q) | {"paths": paths} for q in asked if q.kind != "evidence-only"]
    folder = data / "suite" / name
    lines = (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    asked = [json.loads(line) for line in lines[0 if tuning else 1 :: 2]]
    for each in asked:
        named = each["document"]
        each["paths"] = [folder / file for file in ([named] if isinstance(named, str) else named)]
    return asked


def spread(items: list[dict]) -> list[dict]:
    """In an order whose every start is a fair sample, for a run that stops early."""
    return [item for _, item in sorted(enumerate(items), key=lambda each: each[0] * 0.618034 % 1)]


class Run:
    def __init__(self, memory: Memory, data: Path) -> None:
        self._memory, self._runtime, self._own = memory, memory.runtime, memory.own
        self._suite_score = runpy.run_path(str(data / "suite" / "score.py"))["score"]
        self._id_of = cache(lambda path: memory.add(path).id)
        self._stock_of = cache(self._stock)

    def score(self, name: str, asked: dict, answer: str | None) -> float:
        if name in ("apollo11", "xquad"):
            return float(Question("", "", "", asked["answers"], []).is_answered_by(answer))
        return self._suite_score(name, asked, answer)

    def product(self, name: str, asked: dict, min_confidence: float | None) -> dict:
        options = {} if min_confidence is None else {"min_confidence": min_confidence}
        if name == "contracts":
            options["max_tokens"] = _FIRST_WORD_TOKENS
        reply = self._memory.ask(asked["question"], self._scope(asked), **options)
        record, places = self._record(reply.id), asked.get("evidence") or []
        return reply.model_dump(include=_KEPT) | {
            "score": self.score(name, asked, reply.answer),
            "unwithheld": self._score_of(name, asked, reply.kind, record.answer_tokens),
            "signs": record.signs,
            "cites_evidence": _cites(reply, places) if places else None,
            _NO_MODEL: self.score(name, asked, self._closest_sentence(asked)),
        }

    def prefilled(self, name: str, asked: dict, reply: dict) -> float:
        record = self._record(reply["id"])
        return self._control(name, asked, reply, record.passages)

    def stock(self, name: str, asked: dict, reply: dict) -> float:
        retrieve = self._stock_of(tuple(asked["paths"])).retrieve
        chunks = self._runtime.routing_scheduler.run(lambda: retrieve(asked["question"]))
        return self._control(name, asked, reply, chunks)

    def _control(self, name: str, asked: dict, reply: dict, passages: list[str]) -> float:
        record = self._record(reply["id"])
        loaded = self._own.backend.load(record.prefix_tokens, passages, "prefill")
        most = _FIRST_WORD_TOKENS if name == "contracts" else _CONTROL_TOKENS
        tokens = loaded.generate(record.question_tokens, most)
        if reply["kind"] == "calculation":
            tokens = until_result(tokens, self._runtime.engine.tokenizer.decode)
        return self._score_of(name, asked, reply["kind"], [token.id for token in tokens])

    def _stock(self, paths: tuple[Path, ...]) -> StockRetrieval:
        runtime, text = self._runtime, "\n\n".join(path.read_text("utf-8") for path in paths)
        models = runtime.engine, runtime.retriever.embedder, runtime.retriever.english.reranker
        return runtime.routing_scheduler.run(lambda: StockRetrieval(*models, text))

    def _closest_sentence(self, asked: dict) -> str:
        indexes = self._own.index_loader.load(
            list(map(self._own.catalog.record, self._scope(asked)))
        )
        hits = self._own.router.route(asked["question"], indexes, 4).hits
        return Evidence(hits, asked["question"]).cite("", "").text

    def _score_of(self, name: str, asked: dict, kind: str, tokens: list[int]) -> float:
        text = self._runtime.engine.tokenizer.decode(tokens).strip()
        return self.score(name, asked, text + (result_after(text) if kind == "calculation" else ""))

    def _scope(self, asked: dict) -> list[str]:
        return list(map(self._id_of, asked["paths"]))

    def _record(self, answer_id: str) -> AnswerRecord:
        return AnswerRecord.model_validate_json(self._own.catalog.answer(answer_id))


_KEPT = {"id", "kind", "found", "answer", "confidence", "answerable", "look_up", "timings_ms"}


def _cites(reply: Answer, places: list[list[int]]) -> bool:
    return any(each.start < b and a < each.end for each in reply.citations for a, b in places)


def read_results(path: Path) -> list[dict]:
    """A later line for a question adds to the earlier ones."""
    merged = defaultdict(dict)
    for line in map(json.loads, path.read_text().splitlines() if path.exists() else []):
        merged[line["key"]] |= line
    return list(merged.values())


def report(results: list[dict]) -> None:
    def means(label: str, field: str, among: str) -> None:
        by_set = [[r[field] for r in answerable if r["set"] == n and among in r] for n in SETS]
        cells = (f"{mean(each):.2f} ({len(each)})" if each else "" for each in by_set)
        if any(by_set):
            row(label, *cells, f"{mean(map(mean, filter(None, by_set))):.2f}")

    answerable = [each for each in results if each["has_answer"]]
    header("Score (questions)", *SETS, "Mean")
    means("The product", "score", "score")
    means("With no refusals", "unwithheld", "score")
    means(_NO_MODEL, _NO_MODEL, _NO_MODEL)
    for control in (_PREFILLED, _STOCK):
        means(control, control, control)
        means("From state, on those questions", "unwithheld", control)

    header("Refused", "With no answer", "With one")
    for label, names in (("The suite", SETS[:6]), *((name, (name,)) for name in SETS)):
        own = [each for each in results if each["set"] in names]
        groups = ([not r["found"] for r in own if r["has_answer"] == has] for has in (False, True))
        row(label, *(share(group) if group else "" for group in groups))

    header("Confidence", "Mean", "Right")
    given = [each for each in results if each["found"]]
    for low, high in ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1.01)):
        if own := [each for each in given if low <= each["confidence"] < high]:
            right = share([each["has_answer"] and each["score"] >= RIGHT for each in own])
            row(f"from {low}", f"{mean(each['confidence'] for each in own):.2f}", right)
    cited = [each["cites_evidence"] for each in given if each["score"] >= RIGHT]
    if cited := [each for each in cited if each is not None]:
        print(f"\nRight answers that cite the labelled evidence: {share(cited)}")


def _in_turns(arguments) -> Iterator[tuple[str, int, dict]]:
    def numbered(name: str) -> list[tuple[str, int, dict]]:
        asked = spread(questions(arguments.data, name, tuning=arguments.tuning))
        taken = asked[: arguments.most]
        if arguments.all_absent:
            taken += [each for each in asked[len(taken) :] if not each["answers"]]
        return [(name, number, each) for number, each in enumerate(taken)]

    return filter(None, chain(*zip_longest(*map(numbered, arguments.sets))))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the questions for tuning")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--most", type=int, help="questions of each set")
    parser.add_argument("--all-absent", action="store_true", help="and all that have no answer")
    parser.add_argument("--prefilled", type=int, default=0, help="how many get that control")
    parser.add_argument("--stock", type=int, default=0, help="how many get that control")
    parser.add_argument("--min-confidence", type=float)
    parser.add_argument("--codec", default=Settings.codec)
    parser.add_argument("--precision", default=Settings.precision)
    parser.add_argument("--vllm-url")
    parser.add_argument("--store", help="reuse this store's indexes and state")
    parser.add_argument("--results", type=Path, help="keep results here, and resume from them")
    arguments = parser.parse_args()
    names = ("model", "codec", "precision", "vllm_url")
    settings = {name: getattr(arguments, name) for name in names}
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(store=arguments.store or folder, **settings) as memory,
    ):
        print(describe(memory))
        path, run = arguments.results or Path(folder, "results"), Run(memory, arguments.data)
        done = {each["key"]: each for each in read_results(path)}
        for name, number, asked in _in_turns(arguments):
            key = f"{name} {asked['paths'][0].name} {asked['question']}"
            result = done.get(key) or run.product(name, asked, arguments.min_confidence)
            result |= {"key": key, "set": name, "has_answer": bool(asked["answers"])}
            for label, most, control in (
                (_PREFILLED, arguments.prefilled, run.prefilled),
                (_STOCK, arguments.stock, run.stock),
            ):
                if number < most and asked["answers"] and label not in result:
                    result[label] = control(name, asked, result)
            with path.open("a") as file:
                print(json.dumps(result), file=file)
        report(read_results(path))


if __name__ == "__main__":
    main()
