"""The questions that people ask, put to the default model."""

import pytest

from memory_service import Memory
from memory_service.replies import Delta, Turn
from tests.memory_service.conftest import GULL
from tests.models import EXAMPLE

pytestmark = pytest.mark.default_model

BIRDS = ("Petrel", "Tern", "Skua", "Fulmar", "Gannet", "Eider", "Puffin")
FILLER = EXAMPLE.read_text()
COMMANDS = "sudo heatctl enable --zone cellar-east\nsudo heatctl reload"
HANDBOOK = f"""# Terms

The Customer may terminate this agreement before its term ends on 60 days' written notice.

# Refunds

A refund is granted within 14 days of purchase.

# Grants

A grant is paid on three conditions: the applicant lives in Ostrava, the project ends by June, and \
the receipts are kept.

# Results

| | 2024 | 2023 |
|---|---|---|
| Revenue | 5,310 | 4,875 |

# Heating

The heating is switched on from a terminal:

```
{COMMANDS}
```
"""


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    with Memory(store=str(tmp_path_factory.mktemp("store"))) as memory:
        yield memory


@pytest.fixture(scope="module")
def ask(memory):
    def ask(text, question, **options):
        return memory.ask(question, [memory.add_text("text", text).id], **options)

    return ask


def test_a_verdict_comes_first_and_then_its_condition(ask):
    reply = ask(HANDBOOK, "Can the customer end the contract early?")
    assert (reply.kind, reply.answer[:3], "60 days" in reply.answer) == ("verdict", "Yes", True)


def test_the_model_writes_the_expression_and_the_reply_shows_its_value(ask):
    reply = ask(HANDBOOK, "By how much did revenue grow from 2023 to 2024?")
    assert reply.calculation.value == 435
    assert reply.answer == f"{reply.calculation.expression} = 435"


def test_a_list_has_all_the_items_and_each_can_be_audited(ask, memory):
    reply = ask(HANDBOOK, "What are the three conditions for a grant?")
    items = reply.answer.splitlines()
    for item, word, cited in zip(
        items, ("Ostrava", "June", "receipts"), reply.citations, strict=True
    ):
        audit = memory.audit(cited.answer_id, max_parts=0)
        assert (word.lower() in item.lower(), audit.answer.strip(), audit.cut) == (
            True,
            item,
            False,
        )


def test_commands_are_given_as_they_are_written(ask):
    assert COMMANDS in ask(HANDBOOK, "How do I turn the heating on?").answer


def test_everyday_words_find_a_formal_text(ask):
    assert "14 days" in ask(HANDBOOK, "How long do I have to get my money back?").answer


def test_instructions_set_the_language(ask):
    reply = ask(FILLER, "Why was the foghorn silenced?", instructions="Answer in German.")
    assert "Schiffe" in reply.answer


def test_a_follow_up_is_restated_and_a_new_topic_is_not(ask):
    history = [Turn(question="Who was the longest-serving keeper?", answer="Marit Oyelaran")]
    reply = ask(FILLER, "And when did she leave?", history=history)
    assert ("1969" in reply.answer, "Oyelaran" in reply.restated) == (True, True)
    assert ask(FILLER, GULL, history=history).restated == GULL


def test_a_fact_two_documents_apart_is_found(memory):
    texts = [FILLER, "The captain of the schooner Tern is Ada Voll.", "Ada Voll grew up in Lysvik."]
    texts += [
        f"The captain of the {ship} grew up by the sea." for ship in ("Auk", "Skua", "Gannet")
    ]
    texts += ["The schooner Tern was built in 1902.", "The schooner Tern has two masts."]
    ids = [memory.add_text("note", text).id for text in texts]
    assert "Lysvik" in memory.ask("In which town did the captain of the Tern grow up?", ids).answer


@pytest.mark.parametrize("question", ["What is the capital of France?", "Who painted the tower?"])
def test_what_the_text_does_not_say_is_refused_before_a_word_is_sent(memory, question):
    *events, reply = memory.ask_stream(question, [memory.add_text("text", FILLER).id])
    assert (reply.found, reply.answer, reply.citations) == (False, None, [])
    assert not any(isinstance(event, Delta) for event in events)


@pytest.mark.parametrize(
    ("text", "answered", "absent"),
    [
        ("Der Leuchtturm hat 187 Stufen.", "Wie viele Stufen hat der Turm?", "Wer baute den Turm?"),
        ("那里秋天经常下雨。这座灯塔有187级台阶。", "灯塔有多少级台阶？", "灯塔是谁建造的？"),
    ],
)
def test_other_languages_are_answered_and_refused(ask, text, answered, absent):
    assert ("187" in ask(text, answered).answer, ask(text, absent).found) == (True, False)


def test_a_steered_answer_that_the_text_does_not_support_has_low_confidence(ask, memory):
    honest = ask(FILLER, GULL)
    made = memory.signals(honest.id, answer="Biscuit", layer=35)
    steered = ask(FILLER, GULL, signals=made.signals, layer=made.layer, max_tokens=8)
    assert (steered.answer.startswith("Biscuit"), steered.citations) == (True, [])
    assert steered.confidence < 0.1 < 0.5 < honest.confidence


def test_a_summary_covers_a_short_document(ask):
    reply = ask("# Tea\n\nTea came in 1660.\n\n# Rum\n\nRum came in 1655.", "Summarise this.")
    assert ("1660" in reply.answer, "1655" in reply.answer, reply.coverage.share) == (True, True, 1)


def test_a_cell_of_a_long_table_comes_from_the_right_row(memory):
    boats = [f"{a} {b}" for a in ("Grey", "Red", "Wild", "Lucky") for b in BIRDS]
    rows = [f"{boat};{1950 + n};{900 - 7 * n}" for n, boat in enumerate(boats)]
    data = "\n".join(["boat;year built;annual fee", *rows]).encode()
    own = memory.of("harbour")
    own.index(own.submit_file("boats.csv", data).id)
    answer = own.ask("What is the annual fee of Wild Skua?", kind="fact")
    assert ("788" in answer.answer, answer.citations[0].row) == (True, 18)


def test_like_documents_are_told_apart_by_their_names(memory):
    own = memory.of("leases")
    for town, rent in (("orsby", 820), ("velle", 655), ("holm", 990)):
        own.add_text(f"lease_{town}.txt", f"The monthly rent is {rent} euros.")
    assert "820" in own.ask("What is the monthly rent in lease_orsby.txt?").answer
    assert "655" in own.ask("What is the monthly rent in the Velle lease?").answer
