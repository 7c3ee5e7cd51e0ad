import pytest

from indexer.parsers.markdown import sheet_heading, slide_heading, table
from indexer.text.locations import locate, title_of

SHEET = "\n".join(table([["part"], ["bolt"], ["nut"], ["hook"], ["HERE"]], [3, 4, 5, 9, 10]))


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("One.\n\fTwo.\n\fHERE", "page 3"),
        (
            f"{slide_heading(1, '')}\n\nA.\n\n{slide_heading(7, 'Cost')}\n\n## Notes\n\nHERE",
            "slide 7",
        ),
        (f"{slide_heading(1, 'HERE')}\n\nA.", "slide 1"),
        (
            f"{sheet_heading('Old')}\n\n{sheet_heading('Stock 2')}\n\n{SHEET}\n",
            "sheet Stock 2, row 10",
        ),
        (SHEET.replace("HERE", "pin").replace("nut", "HERE"), "row 5"),
        (SHEET.replace("HERE", "pin") + "\n\nHERE", ""),
        ("2.1 The rent.\n\n2.2 The owner mends\nthe boiler. HERE", "clause 2.2"),
        ("2.2. The owner must:\n\n(a) mend;\n\n(b) paint HERE", "clause 2.2(b)"),
        ("2.2 The owner mends it.\n\nSigned HERE", ""),
        ("1. Open it.\n2. Close it HERE", "item 2"),
        ("It cost\n3.5 million HERE", ""),
        ("[00:01:02] Hello.\n[01:04:09] It is\nHERE", "01:04:09"),
        ("[2024-03-04 10:42] Ines: Look HERE", "2024-03-04 10:42"),
        ("04/03/2025, 9:42\u202fpm - Ines: One.\n\nTwo HERE", "04/03/2025, 9:42\u202fpm"),
        ("# Slide 3: Setup\n\n```sh\n# install it\n```\n\nHERE", "slide 3"),
        ("# Slide 3\n\nA.\n\n# Appendix\n\nHERE", ""),
        ("3.5 GHz is HERE", ""),
        ("12.03.24 Meeting HERE", ""),
        ("3. Oktober 1990 HERE", ""),
        ("1.2 It covers:\n(a) fire;\n(b) water, from\n(i) rain;\n(ii) HERE", "clause 1.2(b)(ii)"),
        ("1.2 It covers:\n(a) fire, from\n(i) coal;\n(b) HERE", "clause 1.2(b)"),
        ("1.2 It covers:\n(h) hail;\n(i) HERE", "clause 1.2(i)"),
        ("10:30 - Coffee\n\nParking is HERE", ""),
        ("Only HERE", ""),
    ],
)
def test_a_place_is_named_as_a_person_would_look_for_it(text, place):
    assert str(locate(text, text.index("HERE"))) == place


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# Tarn Lease\n\n## Rent\n\nIt is low.", "Tarn Lease"),
        ("Tarn Lease\n==========\n\nIt is low.", "Tarn Lease"),
        ("# Slide 1: Pier repairs\n\nSoon.", "Pier repairs"),
        ("# Slide 1\n\nSoon.", ""),
        ("# Sheet: Parts\n\nSome.", ""),
        ("The rent is low.\n\n# Later", ""),
    ],
)
def test_a_title_is_the_heading_that_a_text_starts_with(text, title):
    assert title_of(text) == title
