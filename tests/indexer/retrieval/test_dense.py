import numpy as np

from indexer.retrieval import dense
from indexer.retrieval.document_index import DocumentIndex, Layout, StoredIndex
from indexer.retrieval.lexical import Postings


def test_the_approximate_index_follows_the_scope(monkeypatch):
    monkeypatch.setattr(dense, "_MOST_WINDOWS_FOR_EXACT", 100)
    vectors = np.random.default_rng(0).normal(size=(4, 4000, 32)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    layout = Layout("a", np.array([[0, 1]] * 4000), [""] * 4000, [None] * 4000, ["en"])
    postings = Postings.build(layout.passages())
    documents = [
        DocumentIndex.unpack(str(number), None, "a", StoredIndex(layout, each, postings).to_bytes())
        for number, each in enumerate(vectors)
    ]
    search = dense.DenseSearch()
    for scope in ([0, 1, 2], [3, 1, 0], [2, 3]):
        chosen = [documents[number] for number in scope]
        for number in range(4):
            query = vectors[number, 77:78]
            owners, windows = search.nearest(query, chosen, 5)
            is_first = (scope[owners[0]], windows[0]) == (number, 77)
            assert is_first == (number in scope)
            truth = set(zip(*dense.exact(query, chosen, 10), strict=True))
            assert truth.issuperset(zip(owners[:2], windows[:2], strict=True))
