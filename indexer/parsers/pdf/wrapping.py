"""Joins the lines of a paragraph as their script requires, and mends split words."""

import re
from collections.abc import Iterable

from indexer.parsers.pdf.direction import is_right_to_left, logical
from indexer.parsers.pdf.geometry import SIDEWAYS, Row, rows_of

# Thai, Lao, Burmese, Khmer, Chinese and Japanese put no space between words. Korean does.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\uff00-\uff9f\U00020000-\U0003ffff]"
)
HYPHEN_MARK = "\ufffe"  # stands for a hyphen that may only have split a word
_WORD = r"(\w{1,200}+)"
_SPLIT_WORD = re.compile(rf"\b{_WORD}{HYPHEN_MARK}(?={_WORD}(-?))")
_COMPOUND = re.compile(rf"\b{_WORD}-(?={_WORD})")
_CONJUNCTION = re.compile(r"(?:and|or|und|oder) ")  # as in "pre- and post-war"
_SENTENCE_END = re.compile(r"[.!?:。！？؟][\"'”’)」]?(?:\[\d{1,3}+\])?\Z")
_SHORTEST_WORD = 3  # letters: shorter words are also common syllables


def text_of(row: Row) -> str:
    seen = " ".join([each.text for each in row])
    if seen.isascii() or is_right_to_left(seen):
        return logical(seen)
    return " ".join(logical(each.text) for each in row)


def cell_text(fragments: Row) -> str:
    if len(fragments) < 2:
        return text_of(fragments)
    sideways = [[each] for each in fragments if each.size == SIDEWAYS]
    upright = rows_of(each for each in fragments if each.size != SIDEWAYS)
    return join_lines(map(text_of, sorted(sideways, key=lambda row: row[0].order) + upright))


def ends_a_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:]))


def is_split(line: str) -> bool:
    return line.endswith(("-", "\u2010", "\xad")) and line[-2:-1].isalnum()


def join_lines(lines: Iterable[str]) -> str:
    pieces: list[str] = []
    for line in lines:
        if pieces:
            pieces[-1] = ending(pieces[-1], line, is_full=True)
        pieces.append(line)
    return "".join(pieces)


def ending(line: str, following: str, is_full: bool) -> str:
    """Gives the line with what parts it from the next. It is full if it had to be broken."""
    if is_split(line) and following[:1].isalnum() and not _CONJUNCTION.match(following):
        if line[-1] == "\xad":
            return line[:-1]
        letters = line[-2] + following[0]
        in_a_word = letters.isalpha() and (following[0].islower() or letters.isupper())
        return line[:-1] + HYPHEN_MARK if in_a_word else line
    if is_full and not (line[-1:] + following[:1]).isascii():
        unspaced = UNSPACED.match(line[-1:]) or UNSPACED.match(following)
        if unspaced and not ends_a_sentence(line):
            return line
    return line + "\n"


def mend_hyphens(text: str) -> str:
    """Joins split words, but keeps the hyphen where the rest of the text shows a compound."""
    text = text.replace("\xad", "")
    if HYPHEN_MARK not in text:
        return text
    tokens = " ".join({each for page in text.split("\f") for each in page.lower().split()})
    compounds = {match.groups() for match in _COMPOUND.finditer(tokens)}
    words = {each for each in re.findall("[\\w\ufffe]++", tokens) if HYPHEN_MARK not in each}

    def mend(match: re.Match[str]) -> str:
        head, tail = match[1].lower(), match[2].lower()
        are_words = {head, tail} <= words and min(len(head), len(tail)) >= _SHORTEST_WORD
        in_a_chain = match[3] or text[match.start() - 1 : match.start()] == "-"
        seems_compound = are_words or (in_a_chain and {head, tail} & words)
        keeps = (head, tail) in compounds or (seems_compound and head + tail not in words)
        return match[1] + "-" * bool(keeps)

    return _SPLIT_WORD.sub(mend, text).replace(HYPHEN_MARK, "-")
