from types import SimpleNamespace

import pytest

from indexer.retrieval.names import label_of, mentions

NAMES = [
    "lease_tarn.txt",
    "lease_orsby.txt",
    "deed.pdf",
    "new deed.pdf",
    "Ledger.CSV",
    "a.txt",
    "Malmö.md",
]


def document(name, title="", text=""):
    return SimpleNamespace(id=name, name=name, title=title, text=text, language="en")


DOCUMENTS = [*map(document, NAMES), document("scan0042.pdf", "The Harbour Survey")]


@pytest.mark.parametrize(
    ("query", "named", "is_narrowed"),
    [
        ("What is the rent in lease_tarn.txt?", ["lease_tarn.txt"], True),
        ("Is LEASE_ORSBY.TXT dearer than 'deed.pdf'?", ["lease_orsby.txt", "deed.pdf"], True),
        ("Who signed new deed.pdf?", ["new deed.pdf"], True),
        ("Compare new deed.pdf with deed.pdf.", ["deed.pdf", "new deed.pdf"], True),
        ("ledger.csv的总额是多少？", ["Ledger.CSV"], True),
        ("Summarise Malmo\u0308.md", ["Malmö.md"], True),
        ("Is lease_tarn.txt dearer than the Orsby lease?", NAMES[:2], True),
        ("Who pays under the Orsby leases?", ["lease_orsby.txt"], False),
        ("What did the harbour survey find?", ["scan0042.pdf"], False),
        ("What is in indeed.pdf?", [], False),
        ("Where is a pier?", [], False),
    ],
)
def test_a_query_mentions_documents_by_file_name_or_by_their_words(query, named, is_narrowed):
    found = mentions(query, DOCUMENTS)
    assert [each.name for each in found.named] == named
    assert found.searched == (found.named if is_narrowed else [])


def test_a_document_that_speaks_of_the_named_file_is_searched_too():
    readme = document("README", text="Put the port in pump.yaml.")
    found = mentions("What is pump.yaml for?", [*DOCUMENTS, document("pump.yaml"), readme])
    assert [[each.name for each in group] for group in found] == [
        ["pump.yaml"],
        ["pump.yaml", "README"],
    ]


def test_a_name_is_one_short_line():
    assert label_of(document("a\n\nQuestion: b", "c\nd")) == "a Question: b (c d)"
    assert len(label_of(document("x" * 1000, "y" * 1000))) < 210
