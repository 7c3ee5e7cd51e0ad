"""Reads SubRip, WebVTT and SubStation subtitles: a line a cue, with its time and speaker."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markdown import one_line

_TIMING = re.compile(
    r"^ {0,9}+(-?(?:\d{1,4}+:)?\d{1,2}+:\d{1,2}+)(?:[,.:]\d{1,4}+)? {0,9}+--> {0,9}+-?\d[^\n]*+",
    re.MULTILINE,
)
_VOICE = re.compile(r"<v(?:\.[^\s>]{1,100}+)?[ \t]([^>]{1,200}+)>")
_TAG = re.compile(
    r"<rt>[^<]{0,200}+|</?(?i:[bciusv]|em|font|lang|ruby|rt|span|strong)(?:[ .][^<>]{0,200}+)?>"
    r"|<\d[\d:.]{4,14}+>|\{\\[^{}]{0,1000}+}"
)
_LINE_BREAK = re.compile(r"<br ?/?>|\\[Nh]")
_WORD_TIME = re.compile(r"<\d[\d:.]{4,14}+><c>")
_OVERRIDE = re.compile(r"\{([^{}]{0,5000}+)}")
_DRAWING_MODE = re.compile(r"\\p(\d)")
_SUBSTATION_FIELDS = "layer,start,end,style,name,marginl,marginr,marginv,effect,text"


class _Cue(NamedTuple):
    seconds: int
    speaker: str
    text: str


def parse(file: File) -> Extracted:
    text, warnings = file.decoded
    cues = [*_timed_blocks(text)] or sorted(_dialogue(text), key=lambda cue: cue.seconds)
    if not cues:
        return Extracted(text, [*warnings, "No subtitles were found, so it was kept as text."])
    return Extracted("".join(_line(cue) for cue in cues if cue.text), warnings)


def _line(cue: _Cue) -> str:
    time = f"{cue.seconds // 3600:02}:{cue.seconds // 60 % 60:02}:{cue.seconds % 60:02}"
    return f"[{time}] {cue.speaker}: {cue.text}\n" if cue.speaker else f"[{time}] {cue.text}\n"


def _seconds(time: str) -> int:
    if time.startswith("-"):  # shifted to before the film's start
        return 0
    parts = reversed(time.partition(".")[0].split(":"))
    return sum(int(part) * 60**place for place, part in enumerate(parts))


def _timed_blocks(text: str) -> Iterator[_Cue]:
    preamble, *parts = _TIMING.split(text)
    is_webvtt = text.lstrip().startswith("WEBVTT")
    if parts and not is_webvtt:
        parts = ["0", preamble, *parts]
    rolls = bool(_WORD_TIME.search(text))  # automatic captions show each line again, above the next
    last_line = ""
    for index, (time, block) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        lines = _payload(block, is_webvtt, is_last=2 * index == len(parts))
        first, *voices = _VOICE.split("\n".join(lines))
        for speaker, said in zip(["", *voices[::2]], [first, *voices[1::2]], strict=True):
            plain = html.unescape(_TAG.sub("", _LINE_BREAK.sub(" ", said)))
            lines = [line for line in map(one_line, plain.split("\n")) if line]
            new_lines = lines[1:] if rolls and lines[:1] == [last_line] else lines
            last_line = lines[-1] if lines else last_line
            yield _Cue(_seconds(time), one_line(html.unescape(speaker)), " ".join(new_lines))


def _payload(block: str, is_webvtt: bool, is_last: bool) -> list[str]:
    """A cue's lines, without the notes after it and the next cue's number or name."""
    *lines, next_name, _ = f"{block}\n\n".split("\n") if is_last else f"\n{block}".split("\n")
    is_set_off = not lines[-1].strip()
    if not (next_name.strip().isdigit() or (is_webvtt and is_set_off)):
        lines.append(next_name)
    paragraphs = "\n".join(lines).strip("\n").split("\n\n")
    asides = ("NOTE", "STYLE", "REGION") if is_webvtt else ()
    return [
        paragraphs[0],
        *(each for each in paragraphs[1:] if not each.strip().startswith(asides)),
    ]


def _dialogue(text: str) -> Iterator[_Cue]:
    names = _SUBSTATION_FIELDS.split(",")
    for line in text.split("\n"):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and rest.lower().endswith("text"):
            names = [name.strip().lower() for name in rest.split(",")]
        elif kind == "Dialogue":
            event = dict(zip(names, rest.split(",", len(names) - 1), strict=False))
            speaker = event.get("name", event.get("actor", "")).strip()
            yield _Cue(_seconds(event["start"]), speaker, _without_overrides(event["text"]))


def _without_overrides(text: str) -> str:
    first, *parts = _OVERRIDE.split(text)
    pieces, is_drawing = [first], False
    for override, piece in zip(parts[::2], parts[1::2], strict=True):
        if modes := _DRAWING_MODE.findall(override):
            is_drawing = modes[-1] != "0"
        pieces.append("" if is_drawing else piece)
    return one_line(_LINE_BREAK.sub(" ", "".join(pieces).replace(r"\n", " ")))
