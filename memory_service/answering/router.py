"""Route: chooses the windows to read, and the order in which they are laid out."""

from collections.abc import Callable, Sequence
from itertools import groupby

from indexer.retrieval.calibration import Judge
from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.retriever import Hit, Router, rerank
from memory_service.replies import Kind, Window

type Attend = Callable[[str, Sequence[Hit]], None]  # adds the `state` score to each hit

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
        scores=hit.scores,
    )


class Finder:
    """Serves one question."""

    def __init__(
        self, router: Router, documents: Sequence[DocumentIndex], attend: Attend | None
    ) -> None:
        self._router, self._documents, self._attend = router, documents, attend
        self._judge: Judge | None = None
        self.window_count = sum(len(document.spans) for document in documents)

    def search(self, query: str, count: int) -> tuple[str, list[Hit]]:
        """Gives the reranker's name, and at least that many hits where there are, best first."""
        shortlist = self._router.shortlist(query, self._documents, max(SHORTLIST, count))
        # The user's words choose it: the model's own query may look like another language.
        judge = self._judge = self._judge or self._router.judge_for(query, shortlist)
        ranked = rerank(judge, query, shortlist)
        if self._attend and len(best := ranked[:_ATTENDED]) > 1:
            self._attend(query, best)
            ranked[:_ATTENDED] = sorted(best, key=score_of, reverse=True)
        return judge.reranker.checkpoint.name, ranked

    def best(self, query: str, most: int, *, kind: Kind | None = None) -> list[Hit]:
        """With a `kind`, they are the windows that help an answer of that kind."""
        first, *others = self.search(query, most)[1]
        if kind in ("explanation", "list"):  # some steps or items may go on in the next windows
            scored = {hit: hit for hit in others}
            following = filter(None, [first.next, first.next and first.next.next])
            assert self._judge is not None
            after = rerank(self._judge, query, [scored.get(hit, hit) for hit in following])
            others = [*after, *others]
        elif kind in ("fact", "verdict", "calculation"):
            others = [hit for hit in others if score_of(hit) > score_of(first) - _FAR_BEHIND]
        return distinct([first, *others], most)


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
