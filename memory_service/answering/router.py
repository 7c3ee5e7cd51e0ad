"""Route: chooses the windows to read, and the order in which they are laid out."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from indexer.retrieval.calibration import CalibratedReranker
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.names import NO_MENTIONS, Mentions, mentions
from indexer.retrieval.retriever import Hit, Retriever, rerank
from indexer.retrieval.rows import narrowed_to_rows, several_hold_rows
from indexer.retrieval.turns import in_order_of_time, is_of_a_conversation, narrowed_to_turns
from indexer.storage.catalog import UNSTORED
from memory_service.replies import Window
from memory_service.settings import Kind
from state_engine.scheduler import Scheduler

type Stage = Callable[[str, Sequence[Hit]], list[Hit]]  # gives the hits with one more score

SHORTLIST = 20
_FAR_BEHIND = 1.25  # in score: such a window seldom has the answer, and it distracts
_ATTENDED = 4
_PLACES, _MOST_WITH_PLACES = 3, 4
_WEIGHTS = {"rerank": 1, "state": 0.3, "name": 0.25}


def score_of(hit: Hit) -> float:
    return sum(weight * hit.scores.get(stage, 0) for stage, weight in _WEIGHTS.items())


def window_of(hit: Hit) -> Window:
    start, end = hit.span
    last = hit.index.message_at(end - 1)
    return Window(
        document=hit.document,
        window=hit.window,
        start=start,
        end=end,
        text=hit.index.text[start:end],
        context=hit.context,
        at=last.at if last else None,
        score=score_of(hit),
        scores=dict(hit.scores),
    )


class Ranking(NamedTuple):
    hits: list[Hit]  # the best first
    reranker: CalibratedReranker
    shortlist: list[Hit]  # all that were ranked


class Router:
    def __init__(
        self, retriever: Retriever, scheduler: Scheduler, state_stage: Stage | None
    ) -> None:
        self._retriever, self._scheduler, self._state_stage = retriever, scheduler, state_stage

    def prepare(self) -> None:
        self._scheduler.run(self._retriever.prepare)

    def search(self, query: str, documents: Sequence[DocumentIndex], count: int) -> Ranking:
        if not documents:
            return Ranking([], self._retriever.reranker_for(query, []), [])
        mentioned = mentions(query, documents)
        ranking = self._scheduler.run(lambda: self._rank(query, documents, count, mentioned, None))
        return ranking._replace(hits=ranking.hits[:count])

    def route(
        self,
        query: str,
        documents: Sequence[DocumentIndex],
        count: int,
        kind: Kind | None = None,
        mentioned: Mentions = NO_MENTIONS,
        reranker: CalibratedReranker | None = None,
    ) -> Ranking:
        """No two windows are alike. With a `kind`, they are those that help such an answer."""

        def stages() -> Ranking:
            ranking = self._rank(query, documents, count, mentioned, reranker)
            hits = distinct(_helpful(query, ranking, kind, mentioned.ids), count)
            if kind in ("fact", "verdict") and several_hold_rows(hits):
                hits = narrowed_to_rows(query, hits)[:count]
            return ranking._replace(hits=hits)

        return self._scheduler.run(stages)

    def to_messages(self, query: str, ranking: Ranking, count: int) -> Ranking:
        """Puts single messages in the place of the windows of conversations."""
        others = [hit for hit in ranking.hits[:count] if not is_of_a_conversation(hit)]
        models = self._retriever.embedder, ranking.reranker
        turns = self._scheduler.run(
            lambda: narrowed_to_turns(query, ranking.shortlist, count, *models)
        )
        return ranking._replace(hits=turns + others)

    def _rank(
        self,
        query: str,
        documents: Sequence[DocumentIndex],
        count: int,
        mentioned: Mentions,
        reranker: CalibratedReranker | None,
    ) -> Ranking:
        hits = self._shortlist(query, mentioned.searched or documents, count, mentioned)
        reranker = reranker or self._retriever.reranker_for(query, hits)
        hits = rerank(reranker, query, hits, mentioned.ids)
        if ids := mentioned.ids:
            hits = [hit.scored("name", float(hit.document in ids)) for hit in hits]
            hits.sort(key=score_of, reverse=True)
        best = hits[:_ATTENDED]
        if self._state_stage and len(best) > 1 and all(hit.document != UNSTORED for hit in best):
            attended = sorted(self._state_stage(query, best), key=score_of, reverse=True)
            hits = attended + hits[_ATTENDED:]
        return Ranking(hits, reranker, hits)

    def _shortlist(
        self, query: str, documents: Sequence[DocumentIndex], count: int, mentioned: Mentions
    ) -> list[Hit]:
        """A document that is mentioned has some places, however many others are like it."""
        hits = self._retriever.shortlist(query, documents, max(SHORTLIST, count))
        for document in mentioned.named[:_MOST_WITH_PLACES]:
            if sum(hit.document == document.id for hit in hits) < min(
                _PLACES, document.window_count
            ):
                hits += self._retriever.shortlist(query, [document], _PLACES)
        return list(dict.fromkeys(hits))


def _helpful(
    query: str, ranking: Ranking, kind: Kind | None, mentioned: Collection[str]
) -> list[Hit]:
    first, *others = ranking.hits
    # A question that mentions several documents compares them, so it needs the best of each.
    best_of = {hit.document: hit for hit in reversed(others) if hit.document in mentioned}
    best_of.pop(first.document, None)
    leading = [first, *sorted(best_of.values(), key=score_of, reverse=True)]
    if kind in ("explanation", "list"):  # some steps or items may go on in the next windows
        scored = {hit: hit for hit in others}
        following = filter(None, [first.next, first.next and first.next.next])
        after = rerank(
            ranking.reranker, query, [scored.get(hit, hit) for hit in following], mentioned
        )
        return [*leading, *after, *others]
    if kind in ("fact", "verdict", "calculation"):
        return [*leading, *(hit for hit in others if score_of(hit) > score_of(first) - _FAR_BEHIND)]
    return [*leading, *others]


def distinct(hits: Sequence[Hit], count: int) -> list[Hit]:
    firsts: dict[tuple[str, str], Hit] = {}
    for hit in hits:  # a comparison needs to see that two documents say the same
        firsts.setdefault((hit.passage, hit.document if hit.scores.get("name") else ""), hit)
    return list(firsts.values())[:count]


def laid_out(hits: Sequence[Hit]) -> list[Hit]:
    """Neighbours keep the text's order. The best of those runs goes last, by the question.

    Single messages are read in the order in which they were said.
    """
    if any(hit.excerpt and is_of_a_conversation(hit) for hit in hits):
        return in_order_of_time(hits)
    in_order = enumerate(sorted(hits, key=lambda hit: (hit.document, hit.span)))
    grouped = groupby(in_order, lambda each: (each[1].document, each[1].window - each[0]))
    runs = [[hit for _, hit in run] for _, run in grouped]
    runs.sort(key=lambda run: -min(map(hits.index, run)))
    return [hit for run in runs for hit in run]
