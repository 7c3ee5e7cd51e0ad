import pytest

from tests.indexer.parsers.plaintext.reading import read

SRT = (
    "1\n00:00:01,500 --> 00:00:03,000\nAna: <i>Is</i> 2 < 3,\nor not?\n\n"
    "2\n01:02:03,000 --> 01:02:04,000\n{\\an8}1904\n"
)
VTT = (
    "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.500 --> 00:03.000 align:start\n"
    "<v.loud Ana>Is 2 &lt; 3,\nor not?</v>\n\nNOTE check\nthis\n\n"
    "second\n01:02:03.000 --> 01:02:04.000\n1904"
)
ASS = (
    "[Script Info]\nTitle: x\n\n[Events]\nFormat: Layer, Start, End, Name, Text\n"
    "Dialogue: 0,1:02:03.00,1:02:04.00,,{\\p1}m 0 0 l 1 1{\\p0}1904\n"
    "Comment: 0,0:00:00.00,0:00:01.00,,unseen\n"
    "Dialogue: 0,0:00:01.50,0:00:03.00,Ana,{\\i1}Is{\\i0} 2 < 3,\\Nor not?\n"
)


@pytest.mark.parametrize("source", [SRT, VTT, ASS], ids=["srt", "vtt", "ass"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_format_gives_times_speakers_and_words(source, encoding, line_end):
    data = source.replace("\n", line_end).encode(encoding)
    assert read(data) == ("[00:00:01] Ana: Is 2 < 3, or not?\n[01:02:03] 1904\n", [])


def test_two_voices_in_a_cue_get_a_line_each():
    text = read("WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ana>Ready?\n<v Bo>Yes.\n").text
    assert text == "[00:00:01] Ana: Ready?\n[00:00:01] Bo: Yes.\n"


def test_rolling_captions_say_each_line_once():
    source = (
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nthe<00:00:01.500><c> tide</c>\n\n"
        "00:02.000 --> 00:02.010\nthe tide\n \n\n00:02.010 --> 00:04.000\nthe tide\nturns\n"
    )
    assert read(source).text == "[00:00:01] the tide\n[00:00:02] turns\n"


def test_a_cue_before_the_start_is_kept():
    assert read("1\n-00:00:06,000 --> -00:00:02,000\nEarly\n", ".srt").text == "[00:00:00] Early\n"


def test_a_file_without_cues_is_kept_as_text():
    text, warnings = read("Just words\n", ".srt")
    assert text == "Just words\n"
    assert "kept as text" in warnings[0]
