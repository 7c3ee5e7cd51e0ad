import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.parsers.sheets.number_formats import shown

ACCOUNTS = '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)'
PHONE = "[<=9999999]###-####;(###) ###-####"


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (4006381333931.0, "General", "4006381333931"),
        (-0.00001234, "", "-0.00001234"),
        (6.02e23, "General", "6.02E+23"),
        (5, 'General" kg"', "5 kg"),
        (5, "@", "5"),
        (0.125, "0%", "13%"),
        (0.0725, "0.00%", "7.25%"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.##", ".5"),
        (1234567.891, "#,##0.00", "1,234,567.89"),
        (12, "0,000", "0,012"),
        (1234567, '#,##0,"K"', "1,235K"),
        (1250000, '0.0,,"M"', "1.3M"),
        (123, "00000", "00123"),
        (123456789, "000-00-0000", "123-45-6789"),
        (5551234, PHONE, "555-1234"),
        (2025551234, PHONE, "(202) 555-1234"),
        (-1234.5, "[$£-809]#,##0.00", "-£1,234.50"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (1234.5, ACCOUNTS, "$1,234.50"),
        (-1234.5, ACCOUNTS, "$(1,234.50)"),
        (0, ACCOUNTS, "$-"),
        (12.5, "0.0 m²", "12.5 m²"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (0.00099999, "0.0E+0", "1.0E-3"),
        (12345, "##0.0E+0", "12.3E+3"),
        (1.5, "# ?/?", "1 1/2"),
        (-0.3, "# ?/8", "-2/8"),
        (1.25, "?/?", "5/4"),
        (45000.75, "d-mmm-yy h:mm AM/PM", "15-Mar-23 6:00 PM"),
        (45000, "DD.MM.YYYY", "15.03.2023"),
        (45000, r"[$-F800]dddd\,\ mmmm\ dd\,\ yyyy", "Wednesday, March 15, 2023"),
        (45000, 'yyyy"年"m"月"d"日";@', "2023年3月15日"),
        (0.4375 - 1e-9, "hh:mm", "10:30"),
        (1.75, "[h]:mm", "42:00"),
        (83.46 / 86400, "mm:ss.0", "01:23.5"),
    ],
)
def test_a_value_is_shown_as_in_the_sheet(value, code, text):
    assert shown(value, code) == text


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [(-5, "0;[Red]0", "-5"), (5, ";;;", "5"), (1e9, "yyyy-mm-dd", "1000000000")],
)
def test_a_format_hides_neither_a_sign_nor_a_value(value, code, text):
    assert shown(value, code) == text


def test_dates_may_count_from_1904():
    assert shown(1, "yyyy-mm-dd", is_1904=True) == "1904-01-02"


@given(st.floats(), st.text('0#?,./%;"[]<>$E+-_*\\ ymdhs@18', max_size=12))
def test_any_code_shows_something(value, code):
    assert shown(value, code)
