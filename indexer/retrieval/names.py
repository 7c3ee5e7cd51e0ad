"""Finds the documents that a query mentions, by their names and titles.

Nothing here is stored, so a document's name can change at no cost.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from indexer.retrieval.document_index import DocumentIndex
from indexer.retrieval.lexical import stems

_LEAST_SHARE = 0.6  # of a name's words, the rarer counting for more
_LEAST_BYTES = 3  # or "a.txt" would be mentioned by most questions
_MOST_MENTIONED = 4  # a phrase that fits more than these singles nothing out
_LONGEST_NAME = 100  # characters


class Mentions(NamedTuple):
    named: list[DocumentIndex]  # as in "lease.pdf", or in "the Tarn lease"
    searched: list[DocumentIndex]  # where a file's name is spelt out; otherwise none, for all

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(each.id for each in self.named)

    def alone(self) -> Mentions:
        return Mentions(self.named, self.named)


NO_MENTIONS = Mentions([], [])


def label_of(document: DocumentIndex) -> str:
    """What the models are told that a document is called, on one line."""
    name, title = (" ".join(each.split()) for each in (document.name, document.title))
    return name[-_LONGEST_NAME:] + (f" ({title[:_LONGEST_NAME]})" if title else "")


def mentions(query: str, documents: Sequence[DocumentIndex]) -> Mentions:
    rest, spelt = _folded(query), list[str]()
    names = {_folded(each.name) for each in documents if _has_an_extension(each.name)}
    # The longest first: "new lease.pdf" does not also mean "lease.pdf".
    for name in sorted((name for name in names if name in rest), key=len, reverse=True):
        if (without := _without(name, rest)) != rest:
            rest, spelt = without, [*spelt, name]
    by_words = _mentioned_by_words(rest, documents) if len(documents) > 1 else []
    if not spelt:
        return Mentions(by_words, [])
    ids = {each.id for each in by_words}
    named = [each for each in documents if _folded(each.name) in spelt or each.id in ids]
    # Another document may be the one that says what that file is for.
    written = {each.name.rpartition("/")[2] for each in named if _folded(each.name) in spelt}
    ids.update(each.id for each in named)
    searched = [e for e in documents if e.id in ids or any(name in e.text for name in written)]
    return Mentions(named, searched)


def _mentioned_by_words(query: str, documents: Sequence[DocumentIndex]) -> list[DocumentIndex]:
    asked = {language: set(stems(query, language)) for language in {d.language for d in documents}}
    named = [_words(each.name, each.title, each.language) for each in documents]
    holders = Counter(word for name, title in named for word in name | title)

    def rarity(words: frozenset[str]) -> float:
        return sum(math.log((len(documents) + 0.5) / holders[word]) for word in words)

    def is_mentioned(words: frozenset[str], language: str) -> bool:
        shared = words & asked[language]
        is_telling = len("".join(shared).encode()) >= _LEAST_BYTES
        return is_telling and rarity(shared) >= _LEAST_SHARE * rarity(words)

    found = [
        document
        for document, phrases in zip(documents, named, strict=True)
        if any(is_mentioned(words, document.language) for words in phrases)
    ]
    return found if len(found) <= _MOST_MENTIONED else []


@lru_cache(maxsize=1 << 15)
def _words(name: str, title: str, language: str) -> tuple[frozenset[str], frozenset[str]]:
    bare = name.rpartition(".")[0] if _has_an_extension(name) else name
    return frozenset(stems(bare, language)), frozenset(stems(title, language))


def _has_an_extension(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.isalnum() and not extension.isdigit()


def _without(name: str, query: str) -> str:
    """Takes the name out wherever it is not part of a longer one."""
    kept, *pieces = query.split(name)
    for after in pieces:
        is_inside = _is_of_a_name(kept[-1:]) or _is_of_a_name(after[:1])
        kept += (name if is_inside else " ") + after
    return kept


def _is_of_a_name(character: str) -> bool:
    """Scripts that have no spaces run on into a file's name."""
    return character in ("_", "-") or (character.isalnum() and character < "\u0e00")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
