"""Writes an equation on one line, from Office's OMML or from MathML."""

import re
import unicodedata
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from indexer.parsers.markdown import one_line
from indexer.parsers.markup.events import attribute
from indexer.parsers.markup.writing.inline import RAISED, subscript, superscript

_GAP = "\0"  # a space, if letters or digits would otherwise meet
_NEEDED_GAP = re.compile(r"(?<=[\w)∞])\0{1,100}+(?=[\w√])")
_STYLED_LETTER = re.compile("[\U0001d400-\U0001d7ffℎ]")
_INVISIBLE = str.maketrans({"\u2061": _GAP, "\u2062": "", "\u2063": ",", "\u2064": _GAP})
_TERM = re.compile(rf"^(?:\d[\d.,]*+|√?\w)[{RAISED}₀-₉]*+\0?$")
_NUMBER = re.compile(r"^\d[\d.,]*+$")
_UNSEEN = {"annotation", "annotation-xml", "del", "moveFrom", "mphantom", "mprescripts"}
_TOKENS = {"t", "mi", "mn", "mo", "ms", "mtext", "ci", "cn"}
_ACCENTS = dict(
    zip("^ˆ¯‾~˜˙¨→", "\u0302\u0302\u0304\u0304\u0303\u0303\u0307\u0308\u20d7", strict=True)
)


def linear(equation: Element) -> str:
    text = _NEEDED_GAP.sub(" ", _write(equation)).replace(_GAP, "")
    return one_line(text)


def _write(element: Element | None) -> str:
    if element is None or element.tag in _UNSEEN or element.tag.endswith("Pr"):
        return ""
    if element.tag in _TOKENS:
        text = "".join(element.itertext()).translate(_INVISIBLE)
        text = _STYLED_LETTER.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        return text if element.tag in ("t", "mtext") else text.strip()
    written = _write_mathml(element) if element.tag[:1] == "m" else _write_omml(element)
    return _row(element) if written is None else written


def _write_omml(element: Element) -> str | None:
    def part(name: str) -> str:
        return _write(element.find(name))

    def setting(name: str, default: str) -> str:
        return attribute(element, f"{element.tag}Pr/{name}", default=default)

    match element.tag:
        case "f":
            return _fraction(part("num"), part("den"), has_bar=setting("type", "") != "noBar")
        case "sSub" | "sSup" | "sSubSup":
            return _scripted(part("e"), part("sub"), part("sup"))
        case "sPre":
            return _GAP + _scripted("", part("sub"), part("sup")) + part("e")
        case "limLow":
            return _scripted(part("e"), part("lim"), "")
        case "limUpp":
            return _scripted(part("e"), "", part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "nary":
            return f"{_scripted(setting('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "d":
            inside = setting("sepChr", "|").join(map(_write, element.findall("e")))
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "func":
            return _GAP + part("fName") + _GAP + part("e") + _GAP
        case "acc" | "bar":
            return _group(part("e")) + setting(
                "chr", "\u0302" if element.tag == "acc" else "\u0304"
            )
        case "eqArr" | "oMathPara":
            return "; ".join(filter(None, map(_write, element)))
    return None


def _write_mathml(element: Element) -> str | None:
    match element.tag, list(element):
        case "mfrac", [above, below]:
            has_bar = element.get("linethickness") not in ("0", "0px", "0pt", "0em")
            return _fraction(_write(above), _write(below), has_bar=has_bar)
        case "msub" | "munder", [base, below]:
            return _scripted(_write(base), _write(below), "")
        case "msup" | "mover", [base, above]:
            mark = _write(above)
            if element.tag == "mover" and mark in _ACCENTS:
                return _group(_write(base)) + _ACCENTS[mark]
            return _scripted(_write(base), "", mark)
        case "msubsup" | "munderover", [base, below, above]:
            return _scripted(_write(base), _write(below), _write(above))
        case "mmultiscripts", [base, *scripts]:
            tags = [*(each.tag for each in scripts), "mprescripts"]
            split = tags.index("mprescripts")
            return _GAP + _pairs(scripts[split + 1 :]) + _write(base) + _pairs(scripts[:split])
        case "msqrt", _:
            return _root(_row(element), "")
        case "mroot", [base, degree]:
            return _root(_write(base), _write(degree))
        case "mfenced", children:
            inside = element.get("separators", ",")[:1].join(map(_write, children))
            return element.get("open", "(") + inside + element.get("close", ")")
        case "mtable" | "m", rows:  # OMML's matrix has the same shape
            return "; ".join(filter(None, map(_write, rows)))
        case "mtr" | "mlabeledtr" | "mr", cells:
            return ", ".join(filter(None, map(_write, cells)))
        case "mspace", _:
            return " "
        case "maction", [shown, *_]:
            return _write(shown)
    return None


def _row(elements: Iterable[Element]) -> str:
    """A fraction gets brackets where what follows it would read as part of its denominator."""
    pieces: list[str] = []
    follows_fraction = False
    for element in elements:
        if text := _write(element):
            first = text.lstrip(_GAP)[:1]
            if follows_fraction and (first.isalnum() or first in ("(", "√")):
                pieces[-1] = f"({pieces[-1].strip(_GAP)})"
            pieces.append(text)
            follows_fraction = element.tag in ("f", "mfrac")
    return "".join(pieces)


def _pairs(scripts: list[Element]) -> str:
    pairs = zip(scripts[::2], scripts[1::2], strict=False)
    return "".join(_scripted("", _write(below), _write(above)) for below, above in pairs)


def _fraction(above: str, below: str, *, has_bar: bool) -> str:
    return _GAP + (f"{_group(above)}/{_group(below)}" if has_bar else f"{above}; {below}") + _GAP


def _root(base: str, degree: str) -> str:
    return f"{_GAP}{superscript(degree.strip(_GAP))}√{_group(base)}{_GAP}"


def _scripted(base: str, below: str, above: str) -> str:
    base, below, above = (each.strip(f" {_GAP}") for each in (base, below, above))
    is_whole = len(base) < 2 or base.isalnum() or base[-1] in ")]}|" or _NUMBER.match(base)
    if not is_whole or (base and base[-1] in RAISED):
        base = f"({base})"
    scripts = subscript(below) + (superscript(above) if above.strip("′″'°*") else above)
    return base + scripts + (_GAP if "^" in scripts or "_" in scripts else "")


def _group(text: str) -> str:
    text = text.strip(f" {_GAP}")
    is_bracketed = text[:1] == "(" and text.find(")") == len(text) - 1
    return text if is_bracketed or _TERM.match(text) else f"({text})"
