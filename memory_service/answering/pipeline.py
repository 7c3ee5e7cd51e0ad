"""Route → load → read → answer."""

from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import cached_property, partial
from typing import cast

from indexer.errors import Removed
from memory_service.answering.drafting import Drafter, Stopwatch
from memory_service.answering.planner import Asker
from memory_service.answering.prompts import TASKS
from memory_service.answering.reply import Replier
from memory_service.answering.router import Finder, window_of
from memory_service.answering.scope import Scope
from memory_service.answering.state_routing import StateRouting
from memory_service.backends.local import LocalReader, faster_mode
from memory_service.records import Steering
from memory_service.replies import Event, Kind, ReadMode, SearchResult, Turn
from memory_service.runtime import Parts
from memory_service.settings import DEFAULT_MAX_TOKENS
from state_engine.cancellation import holding

_MOST_WINDOWS_IN_COMPANY = 8
_NEAREST = 3
_TOO_LONG = (
    "A summary must rest on all {total:,} windows, and this one may read {count}. "
    "Ask about one topic, as in 'Explain ...'."
)


class Pipeline:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        routing = StateRouting(parts.engine, parts.states, parts.catalog.decide)
        self._attend = routing.attend if parts.settings.state_routing else None

    @cached_property
    def read_mode(self) -> ReadMode:
        """Also loads the models, so that no question's timings include that."""
        parts = self._parts
        parts.routing.run(parts.router.prepare)
        parts.reader.prepare()
        self.asker.prepare()
        if parts.settings.read_mode != "auto":
            return cast(ReadMode, parts.settings.read_mode)
        # On a CPU, loading wins by orders of magnitude, and measuring that would take seconds.
        if parts.reader.on_cpu:
            return "state"
        name = f"read mode of {parts.engine.state_kind} with {parts.reader.name}"
        measure = partial(faster_mode, parts.reader, parts.states, parts.engine.prompt.prefix)
        return cast(ReadMode, parts.catalog.decide(name, measure))

    @cached_property
    def asker(self) -> Asker:
        return Asker(self._parts.engine, self._parts.reader, self._parts.catalog.decide)

    def prepare(self) -> None:
        self.read_mode  # noqa: B018

    def search(self, query: str, documents: list[str] | None, k: int) -> SearchResult:
        while True:
            scope = Scope(self._parts, documents)
            finder = Finder(self._parts.router, scope.indexes, self._attend)
            reranker, hits = self._parts.routing.run(partial(finder.search, query, k))
            with suppress(Removed):  # one has gone while this waited
                scope.check_exist(hits[:k])
                windows = list(map(window_of, hits[:k]))
                return SearchResult(windows=windows, skipped=scope.skipped, reranker=reranker)

    def answer(
        self,
        question: str,
        documents: list[str] | None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        *,
        history: Sequence[Turn] = (),
        kind: Kind | None = None,
        instructions: str | None = None,
        min_confidence: float = 0,
        windows: int | None = None,
        steer: Steering | None = None,
    ) -> Generator[Event]:
        parts, timed = self._parts, Stopwatch()
        with timed("route"):  # first: a wrong id should not wait for weights
            scope = Scope(parts, documents)
        self.prepare()
        asker = self.asker
        if steer:  # vLLM has no way to steer
            asker = Asker(parts.engine, parts.local_reader, parts.catalog.decide)
            asker.reader.prepare()

        def events(scope: Scope) -> Generator[Event]:
            finder = Finder(parts.router, scope.indexes, self._attend)
            with timed("route"):
                restated = asker.restated(history, question) if history else None
                plan = kind or asker.plan(restated or question)
            wanted = "fact" if plan == "chain" else plan
            best = partial(finder.best, kind=None if windows else wanted)
            drafter = Drafter(
                asker,
                lambda query, count: scope.noted(parts.routing.run(lambda: best(query, count))),
                scope.check_exist,
                timed,
                # Of joined states, the model sums up only the last.
                "prefill" if wanted == "summary" else self.read_mode,
                restated or question,
                wanted,
                instructions and instructions.strip(),
                max_tokens,
            )
            total, count = finder.window_count, windows or TASKS[wanted].windows
            replier = Replier(drafter, scope.keep, steer, total, restated, scope.skipped)
            if wanted == "summary" and total > count:
                nearest = drafter.route(drafter.question, _NEAREST)
                yield from replier.declined(nearest, _TOO_LONG.format(total=total, count=count))
                return
            is_long = min(count, total) > _MOST_WINDOWS_IN_COMPANY
            takes_turns = is_long and isinstance(asker.reader, LocalReader)
            with closing(scope), holding(parts.long_reading) if takes_turns else nullcontext():
                may_look_again = not windows and count < total
                draft = drafter.best(count, may_look_again=may_look_again, is_chain=plan == "chain")
                draft = drafter.steered(draft, steer) if steer else draft
                yield from replier.events(draft, min_confidence)

        while True:
            # Raised only before the first event. The documents that are left then answer.
            with suppress(Removed):
                yield from asker.reader.schedule(events(scope))
                return
            scope = Scope(parts, documents)
