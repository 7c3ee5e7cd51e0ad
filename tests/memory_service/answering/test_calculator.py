import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.answering.calculator import calculate, result_after, until_result
from state_engine.model.decoding import Token


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("$1,073.3 - $1,095.0", "-21.7"),
        ("(17,912,003 + 1) / 2", "8,956,002"),
        ("92,5 − 80,1", "12.4"),
        ("0,125 × 8", "1"),
        ("(3.2% + 2.4%) / 2", "2.8"),
        ("200 * 15%", "30"),
        ("1 / 3000", "0.0003333"),
        ("0.1 + 0.2 - 0.3", "0"),
        ("1000 - 900", "100"),
    ],
)
def test_arithmetic_as_people_write_it(written, shown):
    assert result_after(written) == f" = {shown}"


@pytest.mark.parametrize(
    "written",
    [
        "",
        "212",
        "1 / 0",
        "30 / 15%",
        "200 + 15%",
        "9 ** 9 ** 9",
        "2 (3) + 1",
        "'a' * 9",
        "open('x')",
        "() + 1",
    ],
)
def test_anything_else_is_not_computed(written):
    assert calculate(written) is None


@settings(derandomize=True, max_examples=500)
@given(st.text("0123456789+-*/().,% $", max_size=24))
def test_no_text_makes_it_fail(written):
    assert result_after(written).startswith(" = ") == (calculate(written) is not None)


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        (["5310", " -", " 4875", " =", " 453"], "5310 - 4875 = 435"),
        (["(5310", " -", " 4875", ")=", "453"], "(5310 - 4875)= 435"),
        (["Growth", " =", " 5310 - 4875", " =", " 453"], "Growth = 5310 - 4875 = 435"),
    ],
)
def test_the_model_is_stopped_before_it_guesses_the_result(pieces, shown):
    def decode(ids):
        return "".join(pieces[each] for each in ids)

    kept = until_result((Token(each, 0) for each in range(len(pieces))), decode)
    written = decode([token.id for token in kept])
    assert written + result_after(written) == shown
