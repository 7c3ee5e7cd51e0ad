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
_MOST_MENTIONED = 4  # a phrase that fits more than these singles nothing out
_LONGEST_NAME = 100  # characters


class Mentions(NamedTuple):
    by_file_name: list[DocumentIndex]  # spelt out, as in "lease.pdf"
    by_words: list[DocumentIndex]  # as in "the Tarn lease"

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(each.id for each in (*self.by_file_name, *self.by_words))


NO_MENTIONS = Mentions([], [])


def label_of(document: DocumentIndex) -> str:
    """What the models are told that a document is called, on one line."""
    name, title = (" ".join(each.split()) for each in (document.name, document.title))
    return name[-_LONGEST_NAME:] + (f" ({title[:_LONGEST_NAME]})" if title else "")


def mentions(query: str, documents: Sequence[DocumentIndex]) -> Mentions:
    folded = _folded(query)
    spelt = {each.name for each in documents if _is_spelt_out(each.name, folded)}
    # "new lease.pdf" does not also mean "lease.pdf".
    rest = dict.fromkeys(spelt, folded)
    for name in spelt:
        for longer in spelt - {name}:
            if _folded(name) in (whole := _folded(longer)) != _folded(name):
                rest[name] = rest[name].replace(whole, " ")
    by_file_name = [e for e in documents if e.name in spelt and _is_spelt_out(e.name, rest[e.name])]
    if by_file_name or len(documents) == 1:
        return Mentions(by_file_name, [])
    return Mentions([], _mentioned_by_words(query, documents))


def _mentioned_by_words(query: str, documents: Sequence[DocumentIndex]) -> list[DocumentIndex]:
    asked = {language: set(stems(query, language)) for language in {d.language for d in documents}}
    named = [_words(each.name, each.title, each.language) for each in documents]
    holders = Counter(word for name, title in named for word in name | title)

    def rarity(words: frozenset[str]) -> float:
        return sum(math.log((len(documents) + 0.5) / holders[word]) for word in words)

    def is_mentioned(words: frozenset[str], language: str) -> bool:
        shared = words & asked[language]
        return bool(shared) and rarity(shared) >= _LEAST_SHARE * rarity(words)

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


def _is_spelt_out(name: str, query: str) -> bool:
    if not _has_an_extension(name):
        return False
    before, found, after = query.partition(_folded(name))
    while found and (_is_of_a_name(before[-1:]) or _is_of_a_name(after[:1])):
        before, found, after = after.partition(found)
    return bool(found)


def _is_of_a_name(character: str) -> bool:
    """Scripts that have no spaces run on into a file's name."""
    return character in ("_", "-") or (character.isalnum() and character < "\u0e00")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
