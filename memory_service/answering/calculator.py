"""Computes the arithmetic that the model writes."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator

from simpleeval import InvalidExpression, SimpleEval

from memory_service.replies import Calculation
from state_engine.model.decoding import Token

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}
_SYMBOLS = str.maketrans("×÷−–,", "*/--.", "$€£¥")
_THOUSANDS = re.compile(r"(?<=\d)(?<!\b0),(?=\d{3}(?!\d))")
_NUMBER_THEN_SHARE = re.compile(r"\d\){0,200}+ ?[-+/] ?\({0,200}+[\d.]{1,40}%")
_PERCENTAGE = re.compile(r"(?<![\d.])([\d.]{1,200}+)%")
_ARITHMETIC = re.compile(r"[-+*/(). \d]{1,200}")


def calculate(written: str) -> Calculation | None:
    """None for anything but numbers joined by +, -, * and /."""
    expression = written.strip().removesuffix("=").rpartition("=")[2].strip()
    plain = _THOUSANDS.sub("", expression).translate(_SYMBOLS)
    # 200 + 15% and 30 / 15% have no one meaning.
    is_ambiguous = "*" not in plain and bool(_NUMBER_THEN_SHARE.search(plain))
    # A share of something, as in 200 * 15%. Otherwise the sign is only a unit, as in 12% - 9%.
    plain = _PERCENTAGE.sub(r"(\1 / 100)" if "*" in plain else r"\1", plain)
    try:
        if is_ambiguous or not _ARITHMETIC.fullmatch(plain):
            return None
        tree = ast.parse(plain.strip()).body[0]
        if not any(isinstance(node, ast.BinOp) for node in ast.walk(tree)):
            return None
        value = float(SimpleEval(_OPERATORS, functions={}, names={}).eval(plain, tree))
    except ArithmeticError, IndexError, InvalidExpression, SyntaxError, TypeError:
        return None
    return Calculation(expression=expression, value=round(float(f"{value:.12g}"), 12))


def awaits_result(written: str) -> bool:
    return written.rstrip().endswith("=") and calculate(written) is not None


def until_result(tokens: Iterable[Token], decode: Callable[[list[int]], str]) -> Iterator[Token]:
    """Stops the model at an expression's "=", before it guesses the result."""
    written = []
    for token in tokens:
        yield token
        written.append(token.id)
        if awaits_result(decode(written)):
            return


def result_after(written: str) -> str:
    """What is shown after the model's words: nothing, unless they end in an expression."""
    if not (calculation := calculate(written)):
        return ""
    value, sign = calculation.value, " " if awaits_result(written) else " = "
    return sign + (f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 1 else f"{value:.4g}")
