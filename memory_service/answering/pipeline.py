"""Route → load → read → answer."""

from collections.abc import Callable, Generator
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import cached_property

from indexer.errors import Removed
from indexer.retrieval.names import label_of
from indexer.retrieval.retriever import Hit
from indexer.retrieval.rows import several_hold_rows
from indexer.retrieval.turns import is_of_a_conversation
from indexer.storage.catalog import UNSTORED
from memory_service.answering.calculator import awaits_result, until_result
from memory_service.answering.confidence import UNSURE, Signs
from memory_service.answering.planner import Plan, Planner
from memory_service.answering.prompts import naming
from memory_service.answering.reply import Draft, Loaded, Reply, Run, Stopwatch
from memory_service.answering.router import Ranking, Router, distinct, laid_out, window_of
from memory_service.answering.scope import Scope
from memory_service.answering.verifier import Verifier
from memory_service.arguments import AnswerRequest, Selection
from memory_service.backends.local import LocalWindows
from memory_service.backends.protocol import Backend, Queued
from memory_service.records import Steering
from memory_service.replies import Event, ReadMode, SearchResult
from state_engine.engine import Engine
from state_engine.model.geometry import check_fits

_WEIGHED_TOKENS = 16  # of an answer: they are held back until it is decided whether to show it
_EXPRESSION_TOKENS = 128
_SECOND_SEARCH_WINDOWS = 2
_NEAREST_WINDOWS = 3
_BETTER = 0.1  # in confidence: other windows move it nearly that much by chance


class Pipeline:
    def __init__(
        self,
        engine: Engine,
        backend: Backend,
        planner: Planner,
        router: Router,
        verifier: Verifier,
        open_scope: Callable[[Selection], Scope],
        choose_read_mode: Callable[[], ReadMode],
    ) -> None:
        self._engine, self._backend = engine, backend
        self._planner, self._router, self._verifier = planner, router, verifier
        self._open_scope, self._choose_read_mode = open_scope, choose_read_mode

    @cached_property
    def read_mode(self) -> ReadMode:
        """Also loads the models, so that no question's timings include that."""
        for part in (self._router, self._backend, self._planner, self._verifier):
            part.prepare()
        return self._choose_read_mode()

    def prepare(self) -> None:
        self.read_mode  # noqa: B018

    def search(self, query: str, selection: Selection, count: int) -> SearchResult:
        while True:
            scope = self._open_scope(selection)
            hits, ranked_by, _ = self._router.search(query, scope.indexes, count)
            with suppress(Removed):  # one has gone while this waited
                scope.check_exist(hits)
                windows, name = list(map(window_of, hits)), ranked_by.reranker.checkpoint.name
                return SearchResult(windows=windows, skipped=scope.skipped, reranker=name)

    def answer(self, request: AnswerRequest) -> Generator[Event]:
        timed = Stopwatch()
        while True:
            with timed("route"):  # first: a wrong id should not wait for weights
                scope = self._open_scope(request.selection)
            self.prepare()
            # Raised only before the first event. The documents that are left then answer.
            with suppress(Removed):
                yield from self._backend.run_answer(self._events(request, scope, timed))
                return

    def _events(self, request: AnswerRequest, scope: Scope, timed: Stopwatch) -> Generator[Event]:
        with timed("route"):
            plan = self._planner.plan(request, scope.indexes, self.read_mode)
        run = Run(plan, scope, timed)
        reply = Reply(self._engine, self._backend.name, run)
        if not run.window_count:
            yield from reply.without_passages()
            return
        if plan.kind == "summary" and run.window_count > plan.windows:
            yield from reply.declined(self._route(run, plan.question, _NEAREST_WINDOWS).hits)
            return
        with closing(scope), self._backend.room_for(min(plan.windows, run.window_count)):
            yield from self._stages(run, reply)

    def _stages(self, run: Run, reply: Reply) -> Generator[Event]:
        ranking = self._route(run, run.plan.question, run.plan.windows)
        if run.plan.kind in ("fact", "verdict") and is_of_a_conversation(ranking.hits[0]):
            ranking = self._route_to_messages(run, ranking)
        loaded = self._load(run, ranking.hits)
        draft = self._read(run, loaded, ranking)
        if self._needs_second_search(run, draft):
            draft = self._after_second_search(run, ranking, draft)
        if steering := run.plan.request.steering:
            draft = self._steered(run, draft, steering)
        yield from reply.answer(draft)

    def _route(self, run: Run, search: str, count: int, first: Ranking | None = None) -> Ranking:
        # The user's words chose the reranker: the model's own may look like another language.
        reranker = first.reranker if first else None
        kind = None if run.plan.request.windows else run.plan.kind
        with run.timed("route"):
            ranking = self._router.route(
                search, run.scope.indexes, count, kind, run.plan.mentions, reranker
            )
        run.scope.note_routed(ranking.hits)
        return ranking

    def _route_to_messages(self, run: Run, ranking: Ranking) -> Ranking:
        with run.timed("route"):
            plan = run.plan = self._planner.for_a_conversation(run.plan)
            if plan.recall and not plan.request.windows and len(ranking.shortlist) > 1:
                return self._router.to_messages(plan.question, ranking, plan.windows)
        return ranking

    def _load(self, run: Run, ranked: list[Hit]) -> Loaded:
        plan = run.plan
        hits, note, mode = _as_they_are_read(plan, run.scope, laid_out(ranked))
        prefix = plan.task.prefix(self._engine.prompt)
        suffix = plan.task.suffix(self._engine.prompt, plan.question, plan.instructions, note)
        passages = [hit.passage for hit in hits]
        windows = map(self._engine.prompt.window, passages)
        length = sum(map(len, (prefix, *windows, suffix)))
        check_fits(self._engine.config, length + plan.request.max_tokens)
        run.prompt_tokens += length
        with run.timed("load"):
            for_answer = self._backend.load(prefix, passages, mode)
            for_check = None if plan.kind == "summary" else self._verifier.load(passages, mode)
        run.scope.check_exist(hits)
        return Loaded(hits, note, suffix, for_answer, for_check)

    def _read(self, run: Run, loaded: Loaded, ranking: Ranking) -> Draft:
        """Writes the start of the answer. Its first token shares a pass with the check."""
        plan, (hits, note, suffix, for_answer, for_check) = run.plan, loaded
        is_calculation, decode = plan.kind == "calculation", self._engine.tokenizer.decode
        most = min(
            _EXPRESSION_TOKENS if is_calculation else _WEIGHED_TOKENS, plan.request.max_tokens
        )
        checking: Queued[float] = nullcontext(lambda: 1)
        if for_check:
            relevance = ranking.hits[0].scores["rerank"]
            checking = self._verifier.checking(for_check, plan.question, note, relevance)
        with closing(for_answer.generate(suffix, most)) as generated:
            written = until_result(generated, decode) if is_calculation else generated
            with run.timed("read"), checking as check:
                tokens, stated = [next(written)], check()
            with run.timed("answer"):
                tokens += written
        run.computed.update(
            h for h, was in zip(hits, for_answer.were_stored, strict=True) if not was
        )
        # With a caller's instructions, a fact may come as prose.
        is_prose = plan.kind == "fact" and plan.instructions
        logprobs = [token.logprob for token in tokens]
        signs = Signs.of(stated, logprobs, "explanation" if is_prose else plan.kind)
        has_stopped = is_calculation and awaits_result(decode([token.id for token in tokens]))
        return Draft(loaded, tokens, signs, has_stopped)

    def _needs_second_search(self, run: Run, draft: Draft) -> bool:
        plan, signs = run.plan, draft.signs
        if plan.recall:  # routing has followed the best message to others already
            return False
        # A chain's first answer is often sure, and wrong.
        is_sure = signs.confidence >= UNSURE and signs.is_answerable and not plan.is_chain
        return not (is_sure or plan.request.windows) and plan.windows < run.window_count

    def _after_second_search(self, run: Run, ranking: Ranking, first: Draft) -> Draft:
        with run.timed("route"):
            passages = [hit.passage for hit in first.loaded.hits]
            search = self._planner.next_search(run.plan, passages, first.loaded.for_answer.mode)
        if not search:
            return first
        ranked = self._route(run, search, 2 * _SECOND_SEARCH_WINDOWS, ranking).hits
        if not (found := [hit for hit in ranked if hit not in ranking.hits]):
            return first
        hits = distinct([*found[:_SECOND_SEARCH_WINDOWS], *ranking.hits], run.plan.windows)
        second = self._read(run, self._load(run, hits), ranking)
        head_start = -_BETTER if run.plan.is_chain else _BETTER
        is_better = second.signs.rank(0) > first.signs.rank(head_start)
        return replace(second, look_up=search) if is_better else first

    def _steered(self, run: Run, draft: Draft, steering: Steering) -> Draft:
        """Its confidence comes from how likely the model finds those words without the signals."""
        windows, suffix = draft.loaded.for_answer, draft.loaded.suffix
        assert isinstance(windows, LocalWindows)
        with run.timed("answer"):
            tokens = windows.steered(suffix, run.plan.request.max_tokens, steering)
            logprobs = windows.logprobs(suffix, [token.id for token in tokens])
        signs = Signs.of(draft.signs.stated, logprobs, "fact")  # one forged token is enough
        return replace(draft, tokens=tokens, signs=signs, awaits_result=False)


def _as_they_are_read(plan: Plan, scope: Scope, hits: list[Hit]) -> tuple[list[Hit], str, ReadMode]:
    """Gives the windows to load, a note to put before the question, and the read mode."""
    mentioned = plan.mentions.ids
    # From joined states, the model takes a cell from the wrong row. An excerpt has no state.
    has_rows = any(hit.excerpt for hit in hits) or several_hold_rows(hits)
    is_unstored = any(hit.document == UNSTORED for hit in hits)
    mode = "prefill" if has_rows or is_unstored else plan.mode
    if len(scope.indexes) == 1 and not mentioned:
        return hits, "", mode
    # Only a name directly above each window tells several documents apart, and state has none.
    if len(read := {hit.document for hit in hits}) > 1 and read & mentioned:
        return [hit.labelled() for hit in hits], "", "prefill"
    return hits, naming([label_of(hit.index) for hit in hits]), mode
