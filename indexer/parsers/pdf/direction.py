"""Puts Arabic and Hebrew, which are drawn as they are seen, in the order in which they are read."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_PRESENTATION_FORM = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]")
# These match a string with a letter for each character: L, R, a digit's N, a separator's S,
# a currency's T, a percent sign's P, or a space for any other.
_NUMBER = re.compile("T?N(?:N|SN)*+[TP]?")
_LEFT_RUN = re.compile("[LN]*+(?:[ STP]{1,4}+[LN]++)*+")
_RIGHT_RUN = re.compile("R(?:[^LR]{0,40}+R)*+")
_KINDS = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S", "ET": "T"}
_OWN_KINDS = {"%": "P", "٪": "P"}
_BRACKET = re.compile(r"[()\[\]]")


def is_right_to_left(text: str) -> bool:
    if text.isascii() or not (count := len(RIGHT_TO_LEFT.findall(text))):
        return False
    return count * 2.5 > sum(map(str.isalpha, text))


def logical(seen: str) -> str:
    if seen.isascii() or not RIGHT_TO_LEFT.search(seen):
        return seen
    letters = [each for each in seen if each.isalpha()]
    at_both_ends = letters and all(map(RIGHT_TO_LEFT.match, (letters[0], letters[-1])))
    if at_both_ends or is_right_to_left(seen):
        text = _from_the_right(seen)
    else:
        pieces = list(seen)
        for run in _RIGHT_RUN.finditer(_kinds(seen)):
            pieces[run.start() : run.end()] = _from_the_right(seen[run.start() : run.end()])
        text = "".join(pieces)
    text = _BRACKET.sub(_facing_its_words, text)
    return _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)


def seen_order(text: str, spans: Sequence[tuple[float, float]]) -> list[int]:
    """Sorts a line's characters from left to right, given where each starts and ends.

    The letters of a ligature share one place. They come out last first, as do a letter's marks,
    so that reversing the whole gives the order of reading.
    """
    marks = [at for at, each in enumerate(text) if unicodedata.category(each) == "Mn"]
    letters = sorted(set(range(len(text))).difference(marks))
    glyphs = [list(same) for _, same in groupby(letters, spans.__getitem__)]
    if not glyphs:
        return marks
    for glyph in glyphs:
        # pdfium reverses a ligature that the file spells out, but not one that it expands itself.
        if len(glyph) > 1 and _is_spelled_forwards("".join(text[at] for at in glyph)):
            glyph.reverse()
    glyphs.sort(key=lambda glyph: sum(spans[glyph[0]]))
    places = [spans[glyph[0]] for glyph in glyphs]
    for mark in marks:
        middle = sum(spans[mark]) / 2
        distances = [max(left - middle, middle - right) for left, right in places]
        glyph = glyphs[distances.index(min(distances))]
        if all(text[at] != text[mark] for at in glyph):
            glyph.insert(0, mark)
    return [at for glyph in glyphs for at in glyph]


def _is_spelled_forwards(ligature: str) -> bool:
    return ligature in ("لا", "لأ", "لإ", "لآ", "لله", "الله")


def _kinds(text: str) -> str:
    return "".join(
        _OWN_KINDS.get(each) or _KINDS.get(unicodedata.bidirectional(each), " ") for each in text
    )


def _from_the_right(seen: str) -> str:
    """Reverses all but numbers and runs of Latin words."""
    kinds, pieces, at = _kinds(seen), [], 0
    while at < len(seen):
        number = _NUMBER.match(kinds, at)
        end = number.end() if number else at + 1
        if kinds[at] == "L" or (kinds[at] == "N" and kinds.startswith("L", end)):
            end = run.end() if (run := _LEFT_RUN.match(kinds, at)) else end
        pieces.append(seen[at:end])
        at = end
    return "".join(reversed(pieces))


def _facing_its_words(bracket: re.Match[str]) -> str:
    """Some files name a mirrored bracket by its shape, and others by its meaning."""
    before = bracket.string[max(bracket.start() - 1, 0) : bracket.start()].strip()
    after = bracket.string[bracket.end() : bracket.end() + 1].strip(" .,:;،؛؟?!")
    if bool(before) == bool(after):
        return bracket[0]
    return ("()" if bracket[0] in "()" else "[]")[bool(before)]
