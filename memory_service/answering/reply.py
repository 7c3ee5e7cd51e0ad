"""Answer: shows what the model writes, or withholds it, and records how it came about."""

import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from indexer.retrieval.retriever import Hit
from indexer.text.windows import sentences
from memory_service.answering.calculator import calculate, result_after
from memory_service.answering.citations import Evidence
from memory_service.answering.confidence import UNSURE, Signs
from memory_service.answering.planner import Plan
from memory_service.answering.router import score_of, window_of
from memory_service.answering.scope import Scope
from memory_service.backends.protocol import LoadedWindows
from memory_service.records import AnswerRecord, lines_of
from memory_service.replies import (
    Answer,
    Citation,
    Coverage,
    Delta,
    Event,
    Refusal,
    Source,
    Sources,
    Timings,
    Usage,
)
from state_engine.engine import Engine
from state_engine.model.decoding import Token

_NOT_THERE = "The documents do not seem to answer this."
_EMPTY = "Nothing is stored that matches, so there is nothing to answer from."
_UNSURE = "The model's answer is too likely to be wrong, so it is withheld."
_TOO_LONG = (
    "A summary must rest on all {total:,} windows, and this one may read {count}. "
    "Ask about one topic, as in 'Explain ...'."
)


class Stopwatch:
    def __init__(self) -> None:
        self._seconds = dict.fromkeys(Timings.model_fields, 0.0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - started

    @property
    def timings(self) -> Timings:
        return Timings(**{stage: round(1000 * s, 1) for stage, s in self._seconds.items()})


@dataclass
class Run:
    """One question on its way through the pipeline, and what that has cost."""

    plan: Plan
    scope: Scope
    timed: Stopwatch
    computed: set[Hit] = field(default_factory=set)  # the windows whose state was not stored
    prompt_tokens: int = 0

    @property
    def window_count(self) -> int:
        """Of the documents that are searched."""
        documents = self.plan.mentions.searched or self.scope.indexes
        return sum(each.window_count for each in documents)


class Loaded(NamedTuple):
    hits: list[Hit]  # as they are laid out
    note: str  # on where they are from
    suffix: list[int]  # the tokens that follow them
    for_answer: LoadedWindows
    for_check: LoadedWindows | None


@dataclass(frozen=True)
class Draft:
    """The start of an answer, which nobody has seen yet."""

    loaded: Loaded
    tokens: list[Token]
    signs: Signs
    awaits_result: bool  # it stopped at an expression's "="
    look_up: str | None = None


class Reply:
    def __init__(self, engine: Engine, backend_name: str, run: Run) -> None:
        self._engine, self._backend_name, self._run = engine, backend_name, run
        self._plan, self._request, self._steering = (
            run.plan,
            run.plan.request,
            run.plan.request.steering,
        )

    def answer(self, draft: Draft) -> Generator[Event]:
        states = {h: "computed" if h in self._run.computed else "loaded" for h in draft.loaded.hits}
        yield Sources(sources=(sources := _sources(states)))
        if not (
            refusal := self._refusal(draft, 0 if self._steering else self._request.min_confidence)
        ):
            yield from self._written(draft)
        text = "" if refusal else self._text(draft.tokens)
        is_cut = not (refusal or self._has_ended(draft))
        calculation = calculate(text) if self._plan.kind == "calculation" and not is_cut else None
        if result := result_after(text) if calculation else "":
            yield Delta(text=result)
        record = self._record(draft.loaded.hits, refusal, draft)
        is_forged = self._steering and draft.signs.confidence < UNSURE
        yield self._answer(
            record,
            sources,
            answer=None if refusal else text + result,
            confidence=round(draft.signs.confidence, 4),
            answerable=round(draft.signs.answerable, 4),
            citations=self._citations(draft, record) if text and not is_forged else [],
            calculation=calculation,
            look_up=draft.look_up,
            finish_reason="length" if is_cut else "stop",
        )

    def declined(self, nearest: list[Hit]) -> Generator[Event]:
        reason = _TOO_LONG.format(total=self._run.window_count, count=self._plan.windows)
        refusal = Refusal(cause="too_long", reason=reason)
        yield Sources(sources=(sources := _sources(dict.fromkeys(nearest, "unread"))))
        yield self._answer(self._record(nearest, refusal, None), sources)

    def without_passages(self) -> Generator[Event]:
        yield Sources(sources=[])
        yield self._answer(self._record([], Refusal(cause="not_stated", reason=_EMPTY), None), [])

    def _refusal(self, draft: Draft, min_confidence: float) -> Refusal | None:
        signs, text = draft.signs, self._text(draft.tokens)
        is_empty = not text and self._has_ended(draft)
        is_sure = not min_confidence or (signs.is_answerable and signs.confidence >= min_confidence)
        if is_sure and not is_empty:
            return None
        is_absent = signs.stated < 0 and not signs.is_answerable
        return Refusal(
            cause="not_stated" if is_absent else "unsure",
            reason=_NOT_THERE if is_absent else _UNSURE,
            withheld=text,
            answerable=signs.answerable,
            confidence=signs.confidence,
            signs=signs._asdict(),
        )

    def _written(self, draft: Draft) -> Iterator[Delta]:
        shown = ""

        def unsent(text: str) -> Iterator[Delta]:
            nonlocal shown
            if len(text) > len(shown):
                yield Delta(text=text[len(shown) :])
                shown = text

        def whole_characters() -> str:
            return self._text(draft.tokens).rstrip("\ufffd")

        yield from unsent(whole_characters())
        if (room := self._request.max_tokens - len(draft.tokens)) and not self._has_ended(draft):
            rest = draft.loaded.for_answer.generate(
                draft.loaded.suffix + [each.id for each in draft.tokens], room
            )
            with self._run.timed("answer"), closing(rest):
                for token in rest:
                    draft.tokens.append(token)
                    yield from unsent(whole_characters())
        yield from unsent(self._text(draft.tokens))

    def _citations(self, draft: Draft, record: AnswerRecord) -> list[Citation]:
        evidence = Evidence(sorted(draft.loaded.hits, key=score_of)[::-1], self._plan.question)
        kind, text = self._plan.kind, self._text(draft.tokens)
        if kind == "list" and not self._steering:
            lines = lines_of(record.answer_tokens, self._engine.tokenizer)
            items = (self._text(draft.tokens[line.start : line.stop]) for line in lines)
            return [evidence.cite(item, f"{record.id}.{n}") for n, item in enumerate(items)]
        is_prose = kind in ("explanation", "summary")
        parts = [text[start:end] for start, end in sentences(text)] if is_prose else [text]
        cited = [evidence.cite(part, record.id) for part in (*parts, draft.look_up) if part]
        return list({(each.document, each.start): each for each in cited}.values())

    def _answer(self, record: AnswerRecord, sources: list[Source], **written: Any) -> Answer:
        scope, read = self._run.scope, sum(each.state != "unread" for each in sources)
        total = self._run.window_count
        coverage = Coverage(windows=total, examined=read, share=read / total if total else 1)
        return Answer(
            id=record.id,
            kind=self._plan.kind,
            found=not record.refusal,
            reason=record.refusal.reason if record.refusal else None,
            restated=self._plan.question if self._request.history else None,
            coverage=None if self._plan.kind == "fact" else coverage,
            sources=sources,
            skipped=scope.skipped,
            steered=self._steering is not None,
            signals_held=self._steering.held_in(record.answer_tokens) if self._steering else None,
            read_mode=record.read_mode,
            usage=Usage(
                prompt_tokens=self._run.prompt_tokens, completion_tokens=len(record.logprobs)
            ),
            timings_ms=self._run.timed.timings,
            **written,
        )

    def _record(
        self, hits: list[Hit], refusal: Refusal | None, draft: Draft | None
    ) -> AnswerRecord:
        plan, engine, tokens = self._plan, self._engine, draft.tokens if draft else []
        record = AnswerRecord(
            id=secrets.token_hex(12),
            model=engine.checkpoint.name,
            fingerprint=engine.checkpoint.fingerprint,
            state_kind=engine.state_kind,
            codec=engine.codec,
            engine=self._backend_name,
            read_mode=draft.loaded.for_answer.mode if draft else plan.mode,
            steering=self._steering,
            prefix_tokens=plan.task.prefix(engine.prompt),
            windows=list(map(window_of, hits)),
            question=plan.question,
            note=draft.loaded.note if draft else "",
            question_tokens=draft.loaded.suffix
            if draft
            else plan.task.suffix(engine.prompt, plan.question, plan.instructions),
            answer_tokens=[token.id for token in tokens],
            logprobs=[token.logprob for token in tokens],
            signs=draft.signs._asdict() if draft else {},
            refusal=refusal,
            is_whole=bool(draft and draft.awaits_result),
        )
        self._run.scope.keep(record)
        return record

    def _has_ended(self, draft: Draft) -> bool:
        return draft.awaits_result or draft.tokens[-1].id in self._engine.tokenizer.stop_tokens

    def _text(self, tokens: list[Token]) -> str:
        return self._engine.tokenizer.decode([token.id for token in tokens]).strip()


def _sources(states: dict[Hit, Any]) -> list[Source]:
    return [
        Source(**dict(window_of(h)), state=states[h]) for h in sorted(states, key=score_of)[::-1]
    ]
