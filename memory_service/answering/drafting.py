"""Load → read: writes the start of an answer, and looks further where that is unsure."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from indexer.retrieval.retriever import Hit
from memory_service.answering.calculator import awaits_result, until_result
from memory_service.answering.confidence import Signs
from memory_service.answering.planner import Asker
from memory_service.answering.prompts import CHECK, TASKS
from memory_service.answering.router import distinct, laid_out
from memory_service.backends.local import LocalReading, Meanwhile, Reading
from memory_service.records import Steering
from memory_service.replies import Kind, ReadMode, Timings
from state_engine.model.decoding import Token
from state_engine.model.geometry import check_fits

UNSURE = 0.3  # in confidence
_WEIGHED_TOKENS = 16  # of an answer: they are held back until it is decided whether to show it
_EXPRESSION_TOKENS = 128
_LOOKED_UP_WINDOWS = 2
_BETTER = 0.1  # in confidence: other windows move it nearly that much by chance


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


@dataclass(frozen=True)
class Draft:
    hits: list[Hit]  # as they are laid out
    reading: Reading
    tokens: list[Token]
    signs: Signs
    awaits_result: bool  # it stopped at an expression's "="
    look_up: str | None = None


@dataclass
class Drafter:
    """Serves one question."""

    asker: Asker
    route: Callable[[str, int], list[Hit]]  # a query and a count -> hits, the best first
    check_exist: Callable[[list[Hit]], None]
    timed: Stopwatch
    mode: ReadMode
    question: str
    kind: Kind
    instructions: str | None
    max_tokens: int
    computed: set[Hit] = field(default_factory=set)  # the windows whose state was not stored
    prompt_tokens: int = 0

    def __post_init__(self) -> None:
        self.prefix = self.asker.prefix(TASKS[self.kind])
        self.prompt = self.asker.prompt(TASKS[self.kind], self.question, self.instructions)

    def best(self, count: int, *, may_look_again: bool, is_chain: bool) -> Draft:
        with self.timed("route"):
            hits = self.route(self.question, count)
        relevance = hits[0].scores["rerank"]
        first = self._draft(hits, relevance)
        # A chain's first answer is often sure, and wrong.
        is_sure = first.signs.confidence >= UNSURE and first.signs.is_answerable and not is_chain
        if is_sure or not may_look_again:
            return first
        with self.timed("route"):
            # From joined states, the model mixes up which window names a chain's first step.
            mode = "prefill" if is_chain else self.mode
            query = self.asker.look_up(self.question, [hit.passage for hit in first.hits], mode)
            ranked = self.route(query, 2 * _LOOKED_UP_WINDOWS) if query else []
        if not (found := [hit for hit in ranked if hit not in hits][:_LOOKED_UP_WINDOWS]):
            return first
        second = self._draft(distinct([*found, *hits], count), relevance)
        is_better = second.signs.rank(0) > first.signs.rank(-_BETTER if is_chain else _BETTER)
        return replace(second, look_up=query) if is_better else first

    def steered(self, draft: Draft, steer: Steering) -> Draft:
        """Its confidence comes from how likely the model finds those words without the signals."""
        assert isinstance(draft.reading, LocalReading)
        with self.timed("answer"):
            tokens = draft.reading.steered(self.prompt, self.max_tokens, steer)
            logprobs = draft.reading.logprobs(self.prompt, [token.id for token in tokens])
        signs = Signs.of(draft.signs.stated, logprobs, "fact")  # one forged token is enough
        return replace(draft, tokens=tokens, signs=signs, awaits_result=False)

    def _draft(self, ranked: list[Hit], relevance: float) -> Draft:
        prompt, hits = self.asker.engine.prompt, laid_out(ranked)
        windows = (prompt.window(hit.passage) for hit in hits)
        length = sum(map(len, (self.prefix, *windows, self.prompt)))
        check_fits(self.asker.engine.config, length + self.max_tokens)
        self.prompt_tokens += length
        reading, tokens = self._load(self.prefix, hits), list[Token]()
        is_calculation, decode = self.kind == "calculation", self.asker.engine.tokenizer.decode
        most = min(_EXPRESSION_TOKENS if is_calculation else _WEIGHED_TOKENS, self.max_tokens)
        with closing(reading.run(self.prompt, most)) as run:
            written = until_result(run, decode) if is_calculation else run
            stated = self._stated(hits, relevance, lambda: tokens.append(next(written)))
            with self.timed("answer"):
                tokens += written
        self.computed.update(h for h, was in zip(hits, reading.loaded, strict=True) if not was)
        # With a caller's instructions, a fact may come as prose.
        form = "explanation" if self.kind == "fact" and self.instructions else self.kind
        signs = Signs.of(stated, [token.logprob for token in tokens], form)
        has_stopped = is_calculation and awaits_result(decode([token.id for token in tokens]))
        return Draft(hits, reading, tokens, signs, has_stopped)

    def _stated(self, hits: list[Hit], relevance: float, start_answer: Meanwhile) -> float:
        checked = None if self.kind == "summary" else self._load(self.asker.prefix(CHECK), hits)
        with self.timed("read"):
            if not checked:
                start_answer()
                return 1
            refusing = self.asker.check(checked, self.question, start_answer)
        return self.asker.scale.stated(refusing, relevance)

    def _load(self, prefix: list[int], hits: list[Hit]) -> Reading:
        with self.timed("load"):
            reading = self.asker.reader.read(prefix, [hit.passage for hit in hits], self.mode)
        self.check_exist(hits)
        return reading
