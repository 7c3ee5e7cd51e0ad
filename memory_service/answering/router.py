"""Route: chooses the windows to read, and the order in which they are laid out."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from indexer.retrieval.calibration import CalibratedReranker
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.retriever import Hit, Retriever, rerank
from memory_service.replies import Window
from memory_service.settings import Kind
from state_engine.scheduler import Scheduler

type Stage = Callable[[str, Sequence[Hit]], list[Hit]]  # gives the hits with one more score

SHORTLIST = 20
_FAR_BEHIND = 1.25  # in score: such a window seldom has the answer, and it distracts
_ATTENDED = 4
_STATE_WEIGHT = 0.3  # beside the reranker's score


def score_of(hit: Hit) -> float:
    return hit.scores.get("rerank", 0) + _STATE_WEIGHT * hit.scores.get("state", 0)


def window_of(hit: Hit) -> Window:
    start, end = hit.span
    return Window(
        document=hit.document,
        window=hit.window,
        start=start,
        end=end,
        text=hit.index.text[start:end],
        context=hit.index.contexts[hit.window],
        score=score_of(hit),
        scores=dict(hit.scores),
    )


class Ranking(NamedTuple):
    hits: list[Hit]  # the best first
    reranker: CalibratedReranker


class Router:
    def __init__(
        self, retriever: Retriever, scheduler: Scheduler, state_stage: Stage | None
    ) -> None:
        self._retriever, self._scheduler, self._state_stage = retriever, scheduler, state_stage

    def prepare(self) -> None:
        self._scheduler.run(self._retriever.prepare)

    def search(self, query: str, documents: Sequence[DocumentIndex], count: int) -> Ranking:
        hits, reranker = self._scheduler.run(lambda: self._rank(query, documents, count, None))
        return Ranking(hits[:count], reranker)

    def route(
        self,
        query: str,
        documents: Sequence[DocumentIndex],
        count: int,
        kind: Kind | None = None,
        reranker: CalibratedReranker | None = None,
    ) -> Ranking:
        """No two windows are alike. With a `kind`, they are those that help such an answer."""

        def stages() -> Ranking:
            ranking = self._rank(query, documents, count, reranker)
            return Ranking(distinct(_helpful(query, ranking, kind), count), ranking.reranker)

        return self._scheduler.run(stages)

    def _rank(
        self,
        query: str,
        documents: Sequence[DocumentIndex],
        count: int,
        reranker: CalibratedReranker | None,
    ) -> Ranking:
        hits = self._retriever.shortlist(query, documents, max(SHORTLIST, count))
        reranker = reranker or self._retriever.reranker_for(query, hits)
        hits = rerank(reranker, query, hits)
        if self._state_stage and len(best := hits[:_ATTENDED]) > 1:
            attended = sorted(self._state_stage(query, best), key=score_of, reverse=True)
            hits = attended + hits[_ATTENDED:]
        return Ranking(hits, reranker)


def _helpful(query: str, ranking: Ranking, kind: Kind | None) -> list[Hit]:
    first, *others = ranking.hits
    if kind in ("explanation", "list"):  # some steps or items may go on in the next windows
        scored = {hit: hit for hit in others}
        following = filter(None, [first.next, first.next and first.next.next])
        after = rerank(ranking.reranker, query, [scored.get(hit, hit) for hit in following])
        return [first, *after, *others]
    if kind in ("fact", "verdict", "calculation"):
        return [first, *(hit for hit in others if score_of(hit) > score_of(first) - _FAR_BEHIND)]
    return ranking.hits


def distinct(hits: Sequence[Hit], count: int) -> list[Hit]:
    firsts: dict[str, Hit] = {}
    for hit in hits:
        firsts.setdefault(hit.passage, hit)
    return list(firsts.values())[:count]


def laid_out(hits: Sequence[Hit]) -> list[Hit]:
    """Neighbours keep the text's order. The best of those runs goes last, by the question."""
    in_order = enumerate(sorted(hits, key=lambda hit: (hit.document, hit.window)))
    grouped = groupby(in_order, lambda each: (each[1].document, each[1].window - each[0]))
    runs = [[hit for _, hit in run] for _, run in grouped]
    runs.sort(key=lambda run: -min(map(hits.index, run)))
    return [hit for run in runs for hit in run]
