"""How a stored document lies in a period of time."""

from collections.abc import Iterator

from indexer.errors import CorruptData, NotFound
from indexer.storage.catalog import Catalog, DocumentRecord
from indexer.storage.message_log import messages_of
from indexer.storage.versions import versions_of
from indexer.text.timeline import Period, timeline_of


def has_a_message_in(period: Period, catalog: Catalog, record: DocumentRecord) -> bool:
    return any(period.holds(each.at) for each in messages_of(catalog, record))


def has_a_passage_in(period: Period, catalog: Catalog, record: DocumentRecord) -> bool:
    """A document that has none, or cannot be read, goes by its creation."""
    try:
        held = list(_passages_in(period, catalog, record, record.digest))
        held += (period.holds(each.at) for each in messages_of(catalog, record))
    except CorruptData, NotFound:
        held = []
    return any(held) if held else period.holds(record.created)


def is_wholly_in(period: Period, catalog: Catalog, record: DocumentRecord) -> bool:
    """In every version. A conversation with no text of its own never is: only its messages are."""
    digests = {record.digest, *(each.digest for each in versions_of(catalog, record.id))}
    held = [each for digest in digests for each in _passages_in(period, catalog, record, digest)]
    if not (held and all(held)):
        return False
    return all(period.holds(each.at) for each in messages_of(catalog, record))


def _passages_in(
    period: Period, catalog: Catalog, record: DocumentRecord, digest: str
) -> Iterator[bool]:
    timeline = timeline_of(catalog.text(record.id, digest), record.created)
    return (period.holds(moment) for _, moment in timeline)
