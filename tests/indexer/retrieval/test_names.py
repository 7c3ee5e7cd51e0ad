from types import SimpleNamespace

import pytest

from indexer.retrieval.names import label_of, mentions

NAMES = [
    "lease_tarn.txt",
    "lease_orsby.txt",
    "lease.pdf",
    "new lease.pdf",
    "Ledger.CSV",
    "notes",
    "Malmö.md",
]


def document(name, title=""):
    return SimpleNamespace(id=name, name=name, title=title, language="en")


DOCUMENTS = [*map(document, NAMES), document("scan0042.pdf", "The Harbour Survey")]


@pytest.mark.parametrize(
    ("query", "spelt", "by_words"),
    [
        ("What is the rent in lease_tarn.txt?", ["lease_tarn.txt"], []),
        ("Is LEASE_ORSBY.TXT dearer than 'lease.pdf'?", ["lease_orsby.txt", "lease.pdf"], []),
        ("Who signed new lease.pdf?", ["new lease.pdf"], []),
        ("Compare new lease.pdf with lease.pdf.", ["lease.pdf", "new lease.pdf"], []),
        ("ledger.csv的总额是多少？", ["Ledger.CSV"], []),
        ("Summarise Malmo\u0308.md", ["Malmö.md"], []),
        ("Who pays at Orsby, by the Orsby leases?", [], ["lease_orsby.txt", "lease.pdf"]),
        ("What did the harbour survey find?", [], ["scan0042.pdf"]),
        ("What is in the release.pdf?", [], []),
        ("Where is the pier?", [], []),
    ],
)
def test_a_query_mentions_documents_by_file_name_or_by_their_words(query, spelt, by_words):
    found = mentions(query, DOCUMENTS)
    assert [[each.name for each in group] for group in found] == [spelt, by_words]


def test_a_name_is_one_short_line():
    assert label_of(document("a\n\nQuestion: b", "c\nd")) == "a Question: b (c d)"
    assert len(label_of(document("x" * 1000, "y" * 1000))) < 210
