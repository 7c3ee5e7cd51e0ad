"""Of a long table, only the rows that a question names are read."""

import pytest

from indexer.text.locations import locate
from tests.memory_service.conftest import window_states

NAMES = [
    f"{a} {b}" for a in ("Ada", "Ben", "Cora", "Dan") for b in ("Voll", "Kern", "Noor", "Lind")
]
ROWS = [f"{name},{100 + n},{('Oslo', 'Graz')[n % 2]}" for n, name in enumerate(NAMES)]
HEADER = "| name | bonus | office |\n"


@pytest.fixture
def memory(open_tiny):
    memory = open_tiny(window_tokens=96)
    data = "\n".join(["name,bonus,office", *ROWS[:8], "", *ROWS[8:]]).encode()
    memory.index(memory.submit_file("staff.csv", data).id)
    return memory


def test_a_named_row_is_read_alone_under_its_header_and_can_be_audited(memory):
    question = "What is the bonus of Cora Noor in Oslo?"
    answer = memory.ask(question, max_tokens=2, kind="fact", min_confidence=0)
    (source,) = answer.sources
    assert (source.context, source.text) == (HEADER, "| Cora Noor | 110 | Oslo |")
    assert locate(memory.text(source.document), source.start).row == 13
    assert answer.read_mode == "prefill"
    assert memory.audit(answer.id).logprob_drift < 0.1
    assert window_states(memory.runtime.state_store) == set()


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("What is the bonus of Cora Noor in Oslo?", ["Cora Noor"]),
        ("Does Ada Voll get more than Ada Lind?", ["Ada Lind", "Ada Voll"]),
        ("Who has a bonus of 105?", ["Ben Kern"]),
        ("Who works in Graz?", []),
        ("Who has the largest bonus?", []),
    ],
)
def test_a_few_rows_stand_in_for_the_windows_only_if_the_query_singles_them_out(
    memory, query, names
):
    own = memory.own
    hits = own.router.route(query, own.index_loader.load(own.catalog.records()), 4, "fact").hits
    rows = [hit.passage.removeprefix(HEADER).split("|")[1].strip() for hit in hits if hit.excerpt]
    assert (sorted(rows), len(hits) == len(rows)) == (names, bool(names))
