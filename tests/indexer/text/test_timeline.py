from datetime import UTC, datetime

import pytest

from indexer.text.timeline import timeline_of

CREATED = datetime(2026, 1, 15, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("No date here, though 4 March 2024 is mentioned.", ["2026-01-15 12:00"]),
        ("## 1:56 pm on 8 May, 2023\nAna: Hi.", ["2023-05-08 13:56"]),
        ("# Diary\n\n## March 4th, 2024\n\nRain.", ["2024-03-04 00:00"]),
        ("Intro.\n\n## 4. März 2024\n\nRegen.", ["2026-01-15 12:00", "2024-03-04 00:00"]),
        ("## 3 de enero de 2024\n\nSol.\n\n### Tarde\n\nLluvia.", ["2024-01-03 00:00"] * 2),
        ("## 2024年3月4日\n\n下雨。", ["2024-03-04 00:00"]),
        ("Tuesday, March 4\n\nRain.", ["2025-03-04 00:00"]),
        ("Date: 2024-03-04\n\nRain.", ["2024-03-04 00:00"]),
        (
            "# Team\n\n[2024-03-04 10:42] Ines: Hi.\n[2024-03-05 08:00] Bo: Hello.",
            ["2024-03-04 10:42", "2024-03-04 10:42", "2024-03-05 08:00"],
        ),
        (
            "3/4/24, 12:05 AM - Ines: Hi.\n3/5/24, 9:00 PM - Bo: Hello.",
            ["2024-03-04 00:05", "2024-03-05 21:00"],
        ),
        (
            "03/04/2024, 10:00 - Ines: Hi.\n13/04/2024, 10:00 - Bo: Hello.",
            ["2024-04-03 10:00", "2024-04-13 10:00"],
        ),
        ("## 4 March 2025\n\nRain.\n\n## Top 10 decisions 2024\n\nNone.", ["2025-03-04 00:00"] * 2),
        ("## 31.02.2024\n\nNo such day.", ["2026-01-15 12:00"]),
    ],
)
def test_a_stretch_has_the_date_above_it(text, times):
    assert [f"{moment:%Y-%m-%d %H:%M}" for _, moment in timeline_of(text, CREATED)] == times
