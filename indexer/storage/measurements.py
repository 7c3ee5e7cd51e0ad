"""What is measured of a model is kept in the store, so that its processes never disagree."""

from collections.abc import Callable

from indexer.storage.stores.base import DocumentStore

type MeasureOnce = Callable[[str, Callable[[], str]], str]  # `measure_once`, with its store


def measure_once(store: DocumentStore, name: str, measure: Callable[[], str]) -> str:
    measured = store.decision(name) or store.decision(name, measure())
    assert measured is not None
    return measured
