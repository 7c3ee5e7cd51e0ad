import pytest

from tests.indexer.parsers.plaintext.reading import read


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Log\n~~~\n\nThe *lamp*\nis lit.\n\nOil\n===\n", "# Log\n\nThe lamp is lit.\n\n## Oil"),
        ("Run::\n\n  # first\n  ls", "Run:\n\n```\n# first\nls\n```"),
        (
            ".. code-block:: python\n   :linenos:\n\n   if a:\n       b",
            "```python\nif a:\n    b\n```",
        ),
        ("(c) oil\n(d) wick\n\niv. rope\n\n* tar", "(c) oil\n(d) wick\n\niv. rope\n\n- tar"),
        ("10\\ :sup:`6` [#]_\n\n.. [#] About.", "10⁶ [1]\n\n[1] About."),
        (".. note:: Wet.\n\n.. unseen\n\n:Port: Tarn", "Note: Wet.\n\nPort: Tarn"),
        (
            ".. py:function:: light(lamp)\n\n   See :func:`trim`.",
            "py:function: light(lamp)\n\nSee trim.",
        ),
        (
            "+---+---+\n| a | b |\n+===+===+\n| x | 1 |\n|   +---+\n|   |   |\n+---+---+",
            "| a | b |\n|-|-|\n| x | 1 |\n| x |  |",
        ),
        ("word " * 3000, ("word " * 3000).strip()),
    ],
    ids=["headings", "literal", "code", "lists", "marks", "notes", "sphinx", "table", "long line"],
)
def test_structure_is_kept(source, text):
    assert read(source, ".rst") == (text + "\n", [])


def test_a_table_that_does_not_parse_keeps_its_words():
    assert "oil 4 tins" in read("== ==\noil 4 tins\n== ==\n", ".rst").text


@pytest.mark.parametrize(
    "directive",
    [
        ".. include:: {path}",
        ".. literalinclude:: {path}",
        ".. raw:: html\n   :file: {path}",
        ".. raw:: html\n   :url: file://{path}",
        ".. csv-table::\n   :file: {path}",
        ".. csv-table::\n   :url: file://{path}",
    ],
)
def test_no_directive_reads_another_file(directive, tmp_path, monkeypatch):
    (path := tmp_path / "other.txt").write_text("elsewhere")
    (tmp_path / "docutils.conf").write_text("[general]\nfile_insertion_enabled: 1\nraw_enabled: 1")
    monkeypatch.chdir(tmp_path)
    text, warnings = read("Here.\n\n" + directive.format(path=path), ".rst")
    assert "elsewhere" not in text
    assert str(path) in "".join(warnings)


def test_pictures_are_reported():
    assert read("Here.\n\n.. image:: map.png", ".rst").warnings == [
        "Pictures were left out: map.png."
    ]
