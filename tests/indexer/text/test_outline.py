import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.text.line_patterns import label_at
from indexer.text.outline import Outline, passage_of, unwrap
from tests.models import EXAMPLE

TALK = "We went over the figures once more. " * 30


def context_of(text, word="HERE"):
    return Outline(text).context(text.index(word))


@pytest.mark.parametrize(
    ("day", "label"),
    [
        ("--- Tuesday 4 March 2025 ---", "Ines:"),
        ("Date: 2025-03-04", "[10:42] <ines>"),
        ("## Meeting of March 4, 2025", "**Ines Duarte:**"),
        ("Session 3 (2025/03/04 (Tue) 10:42)", "user:"),
        ("4. März 2025", "04/03/2025, 10:42 - Ines:"),
        ("2025-03-04 Weekly planning meeting", "Ines:"),
        ("2025年3月4日", "小明："),
        ("[2025-03-04]", "Ines Duarte  10:42 AM"),
    ],
)
def test_a_window_keeps_its_date_and_its_speaker(day, label):
    separator = "\n" if label.endswith("AM") else " "
    text = f"# Team\n\n2025-01-01\nBo: Hello.\n\n{day}\nBo: Hi.\n"
    text += f"{label}{separator}{TALK}\n\n{TALK}HERE"
    assert context_of(text) == f"Team > {day.strip('-#[] ')}\n{' '.join(label.split())} "


def test_headings_nest_and_end():
    text = f"# Book\n\n## One\n\n### Deep\n\n{TALK}\n\nTwo\n---\n\n{TALK}HERE\n\n# Index\n\nA, B."
    outline = Outline(text)
    assert context_of(text) == "Book > Two\n"
    assert outline.heading(text.index("HERE")) == "Two"
    assert outline.breaks == [text.index("Two"), text.index("# Index")]


@pytest.mark.parametrize(
    "line",
    [
        "```\n# a comment\n```",
        "Note: mind the step.",
        "It was signed on 4 March 2025.",
        "#hashtag",
        "Important: keep dry.",
        "Died: 2 June 2001",
        "| 2025-03-04 | paid |",
    ],
)
def test_what_only_looks_like_structure_governs_nothing(line):
    assert context_of(f"{TALK}\n\n{line}\n\n{TALK}HERE") == ""


def test_a_message_keeps_its_speaker_and_date_through_its_own_headings_labels_and_code():
    turns = "User: Hi.\nAssistant: Hello.\n" * 3
    message = f"Try ```sh\nls\n```\n# Soup\nIngredients: leeks\n{TALK}HERE"
    text = f"Monday, March 3rd\n{turns}Assistant: {message}\nUser: 14 June 2025\n{TALK}THERE"
    assert context_of(text) == "Monday, March 3rd\nAssistant: "
    assert context_of(text, "THERE") == "Monday, March 3rd\nUser: "


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Carla: ", "Carla"),
        ("Jan van Dijk: ", "Jan van Dijk"),
        ("Okafor, Marta: ", "Okafor, Marta"),
        ("Speaker 1: ", "Speaker 1"),
        ("Speaker 1  0:42\n", "Speaker 1"),
        ("ChatGPT said:\n", "ChatGPT"),
        ("12/03/2024, 10:42 p. m. - +44 7700 900123: ", "+44 7700 900123"),
        ("\u200e[12/03/2024, 10:42:11] ~ Ana ❤️: ", "Ana ❤️"),
        ("10:42:11 From Ana to Everyone:\n", "Ana"),
        ("[Ana] 10:42:11\n", "Ana"),
        ("<v Ana Silva>", "Ana Silva"),
        ("10:42 < ana> ", "ana"),
        ("2025-03-04 10:42:11\tana\t", "ana"),
        ("Ana — Today at 10:42 AM\n", "Ana"),
        ("Ana — 03/12/2024 10:42 AM\n", "Ana"),
        ("[03/12/2024 10:42 AM] Ana\n", "Ana"),
        ("Ana\n  10:42 AM\n", "Ana"),
    ],
)
def test_the_labels_of_common_exports_name_their_speaker(label, name):
    text = (
        f"{label}Hi.\n"
        + "Ben: Hello there, how are you doing today, all well\n" * 3
        + f"{label}{TALK}HERE"
    )
    assert context_of(text) == " ".join(label.split()) + " "
    assert label_at(text, 0).name == name


def test_unwrapping_joins_prose_and_leaves_chats_and_lists():
    paragraph = EXAMPLE.read_text().split("\n\n")[2]
    assert unwrap(textwrap.fill(paragraph, 60)).count("\n") <= 1
    for kept in (f"Al: {TALK}ok\nBo: yes", f"{TALK}buy\n- eggs\n- milk", f"{TALK}at\n10:42 start"):
        assert unwrap(kept) == kept


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["\n", "\f", "# ", "a" * 40, "Al: ", "2025-03-04", "===", " "])))
def test_any_text_keeps_its_offsets(pieces):
    text = "".join(pieces)
    outline = Outline(text)
    assert unwrap(text).replace("\n", " ") == text.replace("\n", " ")
    assert outline.breaks == sorted(set(outline.breaks))
    assert all(len(outline.context(offset)) < 300 for offset in range(len(text)))


def test_a_window_inside_a_table_repeats_its_header():
    header = "| | Year | |\n|---|---|---|\n| | 2021 | 2020 |\n| Sales | 5 | 4 |\n"
    text = f"Intro.\n\n{header}| Costs | 3 | 2 |\n| Tax | 1 | 0 |\n\nAfter."
    outline = Outline(text)
    assert outline.context(text.index("| Tax")) == header
    assert [outline.context(text.index(start)) for start in ("| | Year", "After")] == ["", ""]


def test_fenced_commands_keep_their_lines_wherever_a_window_starts():
    commands = "sudo apt-get install the-pump-daemon\nsudo systemctl enable the-pump\npump go\n"
    wrapped = "and then the pump will go on running\nuntil it is stopped."
    text = f"Run this:\n```sh\n{commands}```\n{wrapped}"
    for start in (0, text.index("sudo")):
        passage = passage_of(Outline(text).context(start, len(text)), text[start:])
        assert commands in passage
    prose = Outline(text).context(text.index(wrapped), len(text))
    assert passage_of(prose, wrapped) == wrapped.replace("\n", " ")
    assert passage_of("", text) == unwrap(text)  # as a stored index of format 1 names it


def test_a_title_between_two_rules_governs_the_headings_under_it():
    rule = "=" * 40
    text = "".join(
        f"{rule}\nPump {version}   Released Mon Apr 17\n{rule}\n\nFixes\n=====\n\n* {fix}\n\n"
        for version, fix in (("2.1", "A leak."), ("2.0", "HERE"))
    )
    assert context_of(text) == "Pump 2.0 Released Mon Apr 17 > Fixes\n"


def test_a_window_with_a_tables_end_and_some_code_has_the_header():
    text = "| Part | Stock |\n|-|-|\n| bolt | 4 |\n| nut | 5 |\n\n```\nrun\n```"
    assert (
        Outline(text).context(text.index("| nut"), len(text)) == "(With code)\n| Part | Stock |\n"
    )


@pytest.mark.parametrize(
    "before",
    [
        "Title\n~~~~~\n\nText.",
        "```md\n# In code\n\n```python\n# too\n```\n\n# and this\n```",
        "~~~\n# In code\n~~~",
    ],
)
def test_a_heading_between_things_like_fences_is_the_only_one(before):
    text = f"Intro.\n\n{before}\n\n# Real\n\nHERE\n\nOther\n~~~~~\n\nMore."
    assert Outline(text).breaks == [text.index("# Real")]
