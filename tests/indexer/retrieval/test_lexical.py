import numpy as np

from indexer.retrieval.lexical import Postings, bm25

TEXTS = [
    "The keepers trimmed wicks.",
    "What is what? Who knows.",
    "北京是首都",
    "A keeper slept.",
    "!",
]


def best(query):
    return int(bm25(query, [Postings.build(TEXTS)]).argmax())


def test_terms_are_stemmed_and_question_words_ignored():
    assert best("Who was TRIMMING what?") == 0


def test_text_without_spaces_is_searchable():
    assert best("首都在哪里") == 2


def test_scores_do_not_depend_on_how_windows_are_grouped_into_documents():
    apart = bm25("keeper wicks", [Postings.build(TEXTS[:2]), Postings.build(TEXTS[2:])])
    np.testing.assert_allclose(apart, bm25("keeper wicks", [Postings.build(TEXTS)]))
    assert apart[0] > apart[3] > apart[1] == 0
