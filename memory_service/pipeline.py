"""Route → load → read → answer."""

import logging
import secrets
import time
from collections.abc import Generator, Sequence
from functools import cached_property, partial
from typing import cast

from indexer.catalog import Catalog
from indexer.cleanup import check_not_removed
from indexer.compute import Compute
from indexer.document_index import DocumentIndex
from indexer.indexing import Indexer
from indexer.routing import Router
from memory_service.reader import LocalReader, Reader, ReadMode, faster_mode
from memory_service.records import RETENTION_DAYS, AnswerRecord, Steering
from memory_service.replies import (
    Answer,
    Delta,
    Event,
    SearchResult,
    Source,
    Sources,
    Timings,
    Window,
)
from memory_service.settings import DEFAULT_MAX_TOKENS
from state_engine.decoding import Token
from state_engine.engine import Engine
from state_engine.errors import NotFound, StoreError
from state_engine.geometry import check_fits

_MOST_WINDOWS = 3
_SCORE_MARGIN = 3.0  # a window this far behind the best one distracts more often than it helps

_log = logging.getLogger(__name__)


def choose_windows(ranked: Sequence[Window]) -> list[Window]:
    """The windows to read, best first."""
    distinct: dict[str, Window] = {}
    for window in ranked:
        if window.score >= ranked[0].score - _SCORE_MARGIN:
            distinct.setdefault(window.text, window)
    return list(distinct.values())[:_MOST_WINDOWS]


class Pipeline:
    def __init__(
        self,
        catalog: Catalog,
        compute: Compute,
        engine: Engine,
        indexer: Indexer,
        router: Router,
        reader: Reader,
        local: LocalReader,
        read_mode: str,
    ) -> None:
        self._catalog, self._compute, self._engine = catalog, compute, engine
        self._indexer, self._router, self._reader = indexer, router, reader
        self._local, self._chosen_mode = local, read_mode

    @cached_property
    def read_mode(self) -> ReadMode:
        """Also loads the models, so that no question's timings include that."""
        self._compute.run(lambda: (self._router.embedder.model, self._router.reranker.model))
        self._reader.prepare()
        if self._chosen_mode != "auto":
            return cast(ReadMode, self._chosen_mode)
        # On a CPU, loading wins by orders of magnitude, and measuring that would take seconds.
        if self._reader.on_cpu:
            return "state"
        name = f"read mode of {self._engine.state_kind} with {self._reader.name}"
        measure = partial(faster_mode, self._reader, self._local.states)
        return cast(ReadMode, self._catalog.decide(name, measure))

    def prepare(self) -> None:
        self.read_mode  # noqa: B018

    def search(self, query: str, documents: list[str] | None, k: int) -> SearchResult:
        return self._route(query, *self._scope(documents), k)

    def answer(
        self,
        question: str,
        documents: list[str] | None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        windows: int | None = None,
        steer: Steering | None = None,
    ) -> Generator[Event, None, None]:
        started = time.perf_counter()
        scope = self._scope(documents)  # first: a wrong id should not wait for the weights to load
        scope_seconds = time.perf_counter() - started
        self.prepare()
        reader = self._local if steer else self._reader  # vLLM has no way to steer
        reader.prepare()
        started = time.perf_counter()
        found = self._route(question, *scope, windows or 2 * _MOST_WINDOWS)
        if windows is None:
            found.windows = choose_windows(found.windows)
        route_seconds = scope_seconds + time.perf_counter() - started
        yield from reader.schedule(self._read(question, found, max_tokens, steer, route_seconds))

    def _route(
        self, query: str, indexes: list[DocumentIndex], skipped: list[str], k: int
    ) -> SearchResult:
        hits = self._compute.run(lambda: self._router.search(query, indexes, k))
        return SearchResult(windows=[Window(**vars(hit)) for hit in hits], skipped=skipped)

    def _scope(self, documents: list[str] | None) -> tuple[list[DocumentIndex], list[str]]:
        """The indexes to search, and the ids of the documents that cannot be searched yet."""
        if documents is not None:
            return self._indexer.load(list(map(self._catalog.record, dict.fromkeys(documents)))), []
        records = self._catalog.records()
        self._indexer.keep_only(records)
        if not records:
            raise NotFound("The store has no documents. Add one first.")
        ready = [record for record in records if record.status == "ready"]
        skipped = [record.id for record in records if record.status != "ready"]
        return self._indexer.load(ready or records), skipped

    def _read(
        self,
        question: str,
        found: SearchResult,
        max_tokens: int,
        steer: Steering | None,
        route_seconds: float,
    ) -> Generator[Event, None, None]:
        engine = self._engine
        laid_out = found.windows[::-1]  # the best stands next to the question
        question_tokens = engine.prompt.question(question)
        texts = [window.text for window in laid_out]
        stored = [engine.prompt.prefix, *map(engine.prompt.window, texts)]
        check_fits(engine.config, sum(map(len, stored)) + len(question_tokens) + max_tokens)
        started = time.perf_counter()
        asked = texts, question_tokens, max_tokens, self.read_mode
        reading = self._local.read(*asked, steer) if steer else self._reader.read(*asked)
        documents = {window.document for window in laid_out}
        check_not_removed(self._catalog, self._local.states.store, documents)
        sources = [
            Source(**vars(window), state="loaded" if was_loaded else "computed")
            for window, was_loaded in zip(laid_out, reading.loaded, strict=True)
        ][::-1]
        times = [started, reading.ready_at]
        yield Sources(sources=sources)

        answer: list[Token] = []
        text = ""
        for token in reading.tokens:
            answer.append(token)
            times.append(time.perf_counter())
            # A character can span tokens; hold it back until it is whole.
            longer = engine.tokenizer.decode([each.id for each in answer]).rstrip("\ufffd").strip()
            if len(longer) > len(text):
                yield Delta(text=longer[len(text) :])
                text = longer

        record = AnswerRecord(
            id=secrets.token_hex(12),
            model=engine.checkpoint.name,
            fingerprint=engine.checkpoint.fingerprint,
            state_kind=engine.state_kind,
            codec=engine.codec,
            engine=(self._local if steer else self._reader).name,
            read_mode=reading.mode,
            steering=steer,
            windows=laid_out,
            question=question,
            question_tokens=question_tokens,
            answer_tokens=[token.id for token in answer],
            logprobs=[token.logprob for token in answer],
        )
        try:
            value = record.model_dump_json().encode()
            self._catalog.put_answer(record.id, value, documents, RETENTION_DAYS * 86400)
        except StoreError as error:
            _log.warning(
                "Answer %s was not recorded, so it cannot be audited. %s", record.id, error
            )
        seconds = {
            "route": route_seconds,
            "load": times[1] - times[0],
            "read": times[2] - times[1],
            "answer": times[-1] - times[2],
        }
        yield Answer(
            id=record.id,
            found=bool(text),
            answer=text or None,
            finish_reason="stop" if answer[-1].id in engine.tokenizer.stop_tokens else "length",
            sources=sources,
            skipped=found.skipped,
            steered=steer is not None,
            signals_held=steer.held_in(record.answer_tokens) if steer else None,
            read_mode=reading.mode,
            timings_ms=Timings(**{stage: round(1000 * s, 1) for stage, s in seconds.items()}),
        )
