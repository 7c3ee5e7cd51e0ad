"""Tells which language a text is in, so that no English-only stage is given another."""

from collections import Counter
from functools import cache
from typing import Any

ENGLISH = "en"

# Left out are the likes of Latin and Volapük, which tables and jargon are taken for.
_LANGUAGES = (
    "ar bg bn ca cs da de el en es et fa fi fr he hi hr hu id it ja ko lt lv nl no pl pt ro ru sk "
    "sl sr sv sw ta th tr uk ur vi zh"
)
_SAMPLES, _SAMPLE_LENGTH = 50, 400
# How much likelier than English, in nats, another language must be: more, the longer the text.
_LEAST_LEAD, _LEAD_PER_CHARACTER = 6, 0.1


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_LANGUAGES.split())
    return identifier


def language_of(text: str) -> str:
    """An ISO 639-1 code. Text that is in no clear language, such as a table, counts as English."""
    scores = dict(_identifier().rank(text))
    best: str = max(scores, key=scores.__getitem__)
    lead = scores[best] - scores[ENGLISH]
    return best if lead > _LEAST_LEAD + _LEAD_PER_CHARACTER * min(len(text), 400) else ENGLISH


def languages_of(document: str) -> list[str]:
    """Those that make up a fair share of it, the commonest first."""
    starts = range(0, len(document), max(_SAMPLE_LENGTH, len(document) // _SAMPLES))
    votes = Counter(language_of(document[start : start + _SAMPLE_LENGTH]) for start in starts)
    return [name for name, count in votes.most_common() if count >= len(starts) // 16]
