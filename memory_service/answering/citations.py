"""Finds the sentence that each part of an answer rests on, by the words that they share."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from indexer.retrieval.lexical import stems
from indexer.retrieval.retriever import Hit
from indexer.text.locations import Location, locate
from indexer.text.windows import sentences
from memory_service.replies import Citation

_BEYOND_A_WINDOW = 400  # characters, to complete a sentence that the window cuts
_ANSWER_WEIGHT = 2  # beside the question's words
_CONTEXT_WEIGHT = 0.5  # of a word in the heading, date or speaker above a sentence


class _Sentence(NamedTuple):
    hit: Hit
    start: int
    end: int
    words: dict[str, float]


class Evidence:
    """The sentences of the windows that were read. They come best first, which breaks ties."""

    def __init__(self, hits: Sequence[Hit], question: str) -> None:
        self._language = hits[0].language
        self._asked = self._words(question)
        self._sentences = [each for hit in hits for each in self._sentences_of(hit)]
        self._counts = Counter(word for each in self._sentences for word in each.words)

    def cite(self, part: str, answer_id: str) -> Citation:
        asked, said = self._asked, self._words(part)

        def likeness(sentence: _Sentence) -> float:
            of_answer = self._share(said - asked, sentence)
            return _ANSWER_WEIGHT * of_answer + self._share(asked, sentence)

        hit, start, end, _ = max(self._sentences, key=likeness)
        text = hit.index.text
        location, message = locate(text, start), hit.index.message_at(start)
        if message:  # what its text looks like says nothing of where it is
            time = message.at.isoformat(timespec="seconds") if message.at else None
            location = Location(location.line, None, None, None, None, None, time)
        return Citation(
            document=hit.document,
            window=hit.window,
            start=start,
            end=end,
            text=text[start:end],
            **location._asdict(),
            message=message.id if message else None,
            location=str(location),
            heading=hit.index.headings[hit.window],
            answer_id=answer_id,
        )

    def _words(self, text: str) -> set[str]:
        return set(stems(text, self._language))

    def _share(self, words: set[str], sentence: _Sentence) -> float:
        """Rare words count for more."""
        total = len(self._sentences)
        rarity = {word: math.log(1 + total / (1 + self._counts[word])) for word in sorted(words)}
        held = sum(weight * sentence.words.get(word, 0) for word, weight in rarity.items())
        return held / sum(rarity.values()) if words else 0

    def _sentences_of(self, hit: Hit) -> list[_Sentence]:
        (start, end), text = hit.span, hit.index.text
        above = dict.fromkeys(self._words(hit.index.contexts[hit.window]), _CONTEXT_WEIGHT)
        first = max(0, start - _BEYOND_A_WINDOW)
        spans = [(first + a, first + b) for a, b in sentences(text[first : end + _BEYOND_A_WINDOW])]
        found = [(a, text[a:b].rstrip()) for a, b in spans if a < end and start < b]
        return [
            _Sentence(hit, a, a + len(each), above | dict.fromkeys(self._words(each), 1))
            for a, each in found
        ]
