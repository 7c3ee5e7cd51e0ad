"""The forms that headings, dates, speakers' labels and clauses' numbers take on a line."""

import re
from typing import NamedTuple

OVERLINED = 0  # the level of a title between two rules: above one that is only underlined
PLAIN = 7  # the level of a line that only looks like a heading: below every marked one
DATED = 8  # of a line that only gives a date

MONTH = (
    r"(?:jan|ene|gen|f[eé][bv]|m[aä]r|a[pbv]r|ma[iyg]|ju[nli]|giu|lug|aug|ago|aoû|se[pt]|o[ckt]t"
    r"|nov|d[eéi][cz])\w{0,7}\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
DATE = re.compile(
    rf"\b(?:\d{{4}}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_DAY} (?:of |de )?{MONTH},?(?: de)? \d{{4}}|{MONTH} {_DAY},? \d{{4}}"
    rf"|^\w{{1,20}}day,? (?:{MONTH} {_DAY}|{_DAY} {MONTH})$)(?!\d)",
    re.IGNORECASE,
)
_DATE_LABEL = re.compile(
    r"(date|datum|fecha|day|time|when|session|meeting|chat|conversation|日期|时间)\b", re.IGNORECASE
)
_ASIDE = re.compile(
    r"(note|warning|example|source|tip|see|usage|caution|keyword|abstract|subject)s?$",
    re.IGNORECASE,
)

_NOON = r"(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_STAMP = rf"[\[(]?\d[-\d:/.,T Z]{{2,30}}\d{_NOON}[\])]?"
_TIME = rf"[\[(]?(?:[-\d/.]{{6,10}},? )?\d\d?:\d\d(?::\d\d)?{_NOON}[\])]?"
_NAME = (
    r"(?P<name>[^\W\d][\w.'’-]{0,24}+"
    r"(?:,?+ (?:(?:van|von|der|den|de|da|di|el|bin) ){0,2}+[^\W\da-z][\w.'’-]{0,24}+){0,3}"
    r"(?: \d\d?(?!\d|:\d))?)"
)
_BOLD = r"\*{0,3}+"
_LINE_END = r" {0,200}+$"
_WITH_A_TIME = (
    rf"{_STAMP}(?<!^\d{{4}})(?: -)? (?:From |~\s)?"
    r"(?P<name>[^:\n<]{1,40}?)(?: to [^:\n]{1,30})?:(?!\S)",  # 04/03/2025, 10:42 - Ines:
    rf"{_STAMP}\t(?P<name>\S{{1,30}})(?=\t)",  # 10:42	ines	(between tabs)
    rf"(?:{_STAMP} )?<(?:v (?=[^>]{{1,30}}+>\S)|[ @+]?(?=[^\s>]{{1,30}}+> ))"
    r"(?P<name>[^<>/=\n]{1,30}+)>",  # <ines>
    rf"\[?+{_NAME}\]?+,?+\s{{1,200}}+(?:[—–-] )?(?:\w{{1,20}}day at )?"
    rf"{_TIME}{_LINE_END}",  # Ines — Today at 10:42
    rf"{_TIME} {_NAME}{_LINE_END}",  # [04/03/2025 10:42] Ines
)
_BARE = (  # Ines:
    rf"{_BOLD}{_NAME}(?: said)?{_BOLD}(?: {_STAMP}| \([^()\n]{{1,30}}\))?{_BOLD}"
    rf"(?::{_BOLD}(?!\S)|：)"
)
_LABELS = [re.compile(rf"\u200e?(?:{form})", re.MULTILINE) for form in (*_WITH_A_TIME, _BARE)]
ANY_LABEL = "|".join((*_WITH_A_TIME, _BARE)).replace("?P<name>", "?:")

_DECORATION = " \t-=*_#[]—–─"
_MARKED = re.compile(r" {0,3}(?P<marks>#{1,6}(?= )|=(?: ?=){0,5}(?= [^=]{1,200} =))(?P<title>.*)")
_UNDERLINE = re.compile(rf"\n(={{3,1000}}+|-{{3,1000}}+){_LINE_END}", re.MULTILINE)
_OVERLINE = re.compile(r"(?<![^\n]\n)^={3,200}+ {0,200}+\n\Z", re.MULTILINE)
_TITLE = re.compile(r"^(\d++(\.\d++){0,20}+\.? )?[^\W\d][^.;,!?。，！？|\t]{0,58}[\w)]")

# Not "3.5 million", "3.5 GHz" or "12.03.24", with which a line may also start.
_DOTTED = (
    r"(?!\d\d?\.\d\d\.\d\d\b)\d{1,3}+(?:\.\d{1,3}+){1,5}+"
    r"(?=\.?[ \t]{1,8}+(?![A-Z]{2}[a-z]?\b|[A-Z][a-z][A-Z])[^\sa-zà-ÿ\d%])"
)
DOTTED_NUMBER = re.compile(rf"^[ \t\f]{{0,16}}+{_DOTTED}", re.MULTILINE)
CLAUSE_NUMBER = re.compile(
    rf"[ \t\f]{{0,16}}+(?:(?P<number>{_DOTTED}|\d{{1,3}}+(?=[.)][ \t](?!(?i:{MONTH}) \d)))"
    r"|\(?(?P<item>[a-z]|[ivx]{2,5}+|(?<=\()\d\d?)\)[ \t])"
)


class Label(NamedTuple):
    start: int
    text: str
    name: str
    is_bare: bool  # so it may be any word before a colon


def label_at(text: str, line_start: int) -> Label | None:
    for form in _LABELS:
        if found := form.match(text, line_start):
            if _ASIDE.match(found["name"]) or _DATE_LABEL.match(found["name"]):
                return None
            return Label(
                line_start, " ".join(found.group().split()), found["name"], form is _LABELS[-1]
            )
    return None


def heading_at(text: str, line: re.Match[str]) -> tuple[int, str] | None:
    """Its level and its title."""
    if len(line.group()) > 200:
        return None
    marked = _MARKED.match(line.group())
    if not (title := (marked["title"] if marked else line.group()).strip(_DECORATION)):
        return None
    is_underlined = text.startswith("\n===", line.end())
    if is_underlined and _OVERLINE.search(text, max(0, line.start() - 200), line.start()):
        return OVERLINED, " ".join(title.split())
    if _is_only_a_date(title):
        return DATED, title
    if marked:
        return len(marked["marks"].replace(" ", "")), title
    opens_a_paragraph = not text[max(0, line.start() - 2) : line.start()].strip()
    if opens_a_paragraph and (underline := _UNDERLINE.match(text, line.end())):
        return 1 + underline[1].startswith("-"), title
    after = text[line.end() : line.end() + 90]
    stands_over_prose = opens_a_paragraph and after.startswith("\n\n") and "\n\n" not in after[2:]
    is_a_title = _TITLE.fullmatch(line.group().strip()) and not title[0].islower()
    return (PLAIN, title) if stands_over_prose and is_a_title and ": " not in title else None


def _is_only_a_date(title: str) -> bool:
    """As `Tuesday 4 March 2025` or `Date: 2025-03-04` is, and a dated message or sentence isn't."""
    if not (date := DATE.search(title)) or title.endswith((".", "?", "!", "。")) or "|" in title:
        return False
    before, after = title[: date.start()], title[date.end() :]
    if re.search(r"[^\W\d][:：>]\s{0,200}\w", after) or title[0].islower():
        return False
    if re.search(r"\D[:：]", before) and not _DATE_LABEL.match(before):
        return False
    words_before, words_after = (re.findall(r"[^\W\d]{3,}", part) for part in (before, after))
    is_a_log_line = not before and re.search(r"\d:\d\d", after)
    return len(words_before) <= 4 and len(words_after) <= (
        1 if is_a_log_line else 2 if before else 6
    )
