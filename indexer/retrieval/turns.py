"""Finds the messages of a dated conversation that a query is about.

Given whole sittings, a model repeats whichever is worded most like the question, however old.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from indexer.retrieval.calibration import CalibratedReranker
from indexer.retrieval.encoders import Embedder
from indexer.retrieval.lexical import Postings, bm25
from indexer.retrieval.retriever import Excerpt, Hit, rerank, standardised
from indexer.text.line_patterns import DATE, heading_at, label_at
from indexer.text.outline import parts_of
from indexer.text.transcript import SITTING

_SEARCHED_WINDOWS = 8
_LONG_ENOUGH = 100  # characters: a shorter message scores well on its speaker's name alone
_LINK_WEIGHT = 0.3
_MOST_WITH_REPLIES = 2
_LINE = re.compile(r"[^\n]++")


def is_of_a_conversation(hit: Hit) -> bool:
    return bool(_turns(hit))


def narrowed_to_turns(
    query: str,
    ranked: Sequence[Hit],
    count: int,
    embedder: Embedder,
    reranker: CalibratedReranker,
) -> list[Hit]:
    """The best messages of the best windows, the best first."""
    found = [turn for hit in ranked[:_SEARCHED_WINDOWS] for turn in _turns(replace(hit, scores={}))]
    turns = rerank(reranker, query, _without_overlaps(found), shown=_said)
    said = list(map(_said, turns))
    dense = embedder.embed_windows(said) @ embedder.embed_query(query)[0]
    scores = standardised([each.scores["rerank"] for each in turns]) + standardised(dense.tolist())
    scores += standardised([np.log(min(_LONG_ENOUGH, len(each))) for each in said])
    # A change often names the old value, and nothing that the query does: "Sold the Skoda".
    best, language = int(scores.argmax()), turns[0].language
    linked = bm25(said[best], [Postings.build(said, language)], [language])
    linked[best] = np.delete(linked, best).max(initial=0)
    scores += _LINK_WEIGHT * standardised(linked.tolist())
    order = np.argsort(-scores, kind="stable")[:count]
    chosen = [turns[each].scored("dense", float(dense[each])) for each in order]
    replies = [_reply_to(each, turns) for each in chosen[:_MOST_WITH_REPLIES]]
    return list(dict.fromkeys([*chosen, *filter(None, replies)]))


def in_order_of_time(hits: Sequence[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (hit.index.time_at(hit.span[1] - 1), hit.span))


def _said(turn: Hit) -> str:
    """Without its date, which every message of its sitting shares."""
    return turn.context.rpartition("\n")[2] + turn.index.text[slice(*turn.span)]


def _reply_to(turn: Hit, turns: Sequence[Hit]) -> Hit | None:
    if not _said(turn).endswith(("?", "？")):
        return None
    following = (each for each in turns if 0 < each.span[0] - turn.span[1] <= len("\n\n"))
    return next((each for each in following if each.document == turn.document), None)


def _without_overlaps(turns: Sequence[Hit]) -> list[Hit]:
    """Neighbouring windows share a sentence, so one may have just a part of the other's message."""
    kept: list[Hit] = []
    for turn in sorted(turns, key=lambda each: (each.document, each.span[0], -each.span[1])):
        if not kept or kept[-1].document != turn.document or kept[-1].span[1] < turn.span[1]:
            kept.append(turn)
    return kept


def _turns(hit: Hit) -> list[Hit]:
    """None, unless the window has speakers and a date."""
    (start, end), text = hit.span, hit.index.text
    marks, titles, speaker = parts_of(hit.context)
    is_appended = hit.index.message_at(start) is not None
    headings = {each.start() for each in SITTING.finditer(text, start, end)} if is_appended else ()
    labels = {start: speaker} if speaker and (is_appended or label_at(speaker, 0)) else {}
    for line in _LINE.finditer(text, start, end):
        if line.start() == start and labels:
            continue
        if is_appended and line[0][0] != " " and line.start() not in headings:
            labels[line.start()] = ""
        elif not is_appended and (label := label_at(text, line.start())):
            labels[line.start()] = label.text
        elif not labels and (heading := heading_at(text, line)):
            titles = " > ".join(filter(None, [titles, heading[1]]))
        elif not labels:
            return []  # prose, though a line of it may have a label
    if not (is_appended or any(DATE.search(f"{titles} {each}") for each in labels.values())):
        return []
    above = marks + (f"{titles}\n" if titles else "")
    excerpts = (
        Excerpt(first, first + len(text[first:last].rstrip()), above + speaker * (first == start))
        for first, last in pairwise([*labels, end])
    )
    return [replace(hit, excerpt=each) for each in excerpts]
