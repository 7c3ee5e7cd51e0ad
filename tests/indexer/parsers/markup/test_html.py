import pytest

from indexer.parsers.extracted import Unreadable
from indexer.parsers.markup.html import read_pages
from indexer.parsers.markup.writing import tables
from tests.indexer.parsers.markup.reading import left_out, read, text_of
from tests.indexer.parsers.sample_files import epub, unzipped, zipped


def shown(html):
    return text_of(html.encode(), ".htm")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>a<script>x<y</script><style>p{}</style><!-- c --> &amp; *b*", "a & *b*"),
        ("<p hidden>x<p>a<span style='DISPLAY: none'><b>x</b></span>b", "ab"),
        ("<h2>One<br>line</h2>a<br>b<br><br><br><br>c", "## One line\n\na\nb\n\nc"),
        ("<h2></h2><p>a", "a"),
        ("<meta charset='koi8-r'><p>é</p></body></html><p>after", "é\n\nafter"),
        ("<head><title>x</title><main>a</main>", "a"),
        ("<p>Size<select><option>S<option selected>M</select><input value=4>", "Size M 4"),
        ("<p><input type=checkbox checked>Paid<input type=password value=x>", "☒ Paid"),
        pytest.param("<font>a" * 5000, "a" * 5000, id="unclosed tags"),
        pytest.param("<p>" + "é &amp; " * 30_000, ("é & " * 30_000).strip(), id="long"),
    ],
)
def test_html_gives_what_a_reader_sees(html, text):
    assert shown(html) == text


def test_html_is_read_in_its_declared_encoding():
    assert text_of("<html><meta charset='koi8-r'><p>Привет".encode("koi8-r")) == "Привет"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>6</sup> and 10<sup><b>-</b>12</sup>", "10⁶ and 10⁻¹²"),
        ("H<sub>2</sub>O, Na<sup>+</sup>", "H₂O, Na⁺"),
        ("2<sup>n+1</sup>, 10<sup>2.5</sup>, C<sub>n</sub>H", "2^(n+1), 10^(2.5), C_n H"),
        ("2<sup>2<sup>3</sup></sup>", "2^(2^3)"),
        ("the 21<sup>st</sup>, Acme<sup>®</sup>", "the 21st, Acme®"),
        ("3<sup>1</sup>&frasl;<sub>2</sub> or <sup>3</sup>/<sub>4</sub>", "3 1/2 or 3/4"),
        ("40<sup><a href='#n'>2</a></sup> 40<a href='#n'><sup>3</sup></a>", "40[2] 40[3]"),
        (
            "40<a href='#n' role='doc-noteref'>2</a> 40<sup><a href='#n'>[3]</a></sup>",
            "40[2] 40[3]",
        ),
        ("10<span style='vertical-align: super'>6</span>", "10⁶"),
        ("<style>/* a */ .a, i.b {vertical-align:super}</style>10<i class=b>6</i>", "10⁶"),
        ("<del>40</del><ins>50</ins>", "~~40~~50"),
        ("<sub>Small print</sub>", "Small print"),
    ],
)
def test_a_value_never_changes(html, text):
    assert shown(f"<p>{html}") == text


@pytest.mark.parametrize(
    ("mathml", "text"),
    [
        ("<mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac>", "3 1/2"),
        ("<mfrac><mn>1</mn><mn>2</mn></mfrac><mi>x</mi>", "(1/2)x"),
        ("<mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac>", "(a+1)/2"),
        ("<mfrac><mn>1</mn><mfrac><mn>2</mn><mn>3</mn></mfrac></mfrac>", "1/(2/3)"),
        ("<msup><mfrac><mn>1</mn><mn>2</mn></mfrac><mn>3</mn></msup>", "(1/2)³"),
        ("<msubsup><mi>𝑥</mi><mi>i</mi><mn>2</mn></msubsup>", "x_i²"),
        ("<mroot><mn>27</mn><mn>3</mn></mroot><mo>=</mo><msqrt><mn>9</mn></msqrt>", "³√27=√9"),
        ("<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable>", "1, 2"),
        ("<mn>5</mn>stray<b>words</b>", "5 stray words"),
        ("<semantics><mn>5</mn><annotation>five</annotation></semantics>", "5"),
    ],
)
def test_mathml(mathml, text):
    assert shown(f"<p><math>{mathml}</math>") == text


def test_an_equation_is_written_once_and_apart_from_a_number():
    half = "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>"
    assert shown(f"<p>3{half}<span aria-hidden='true'>21</span> cups") == "3 1/2 cups"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<ol><li>a<ul><li>b</ul><li><p>c</ol>", "1. a\n- b\n2. c"),
        ("<ol><li>a<ol><li>b<li>c</ol><li>d</ol>", "1. a\n  1. b\n  2. c\n2. d"),
        ("<ol start=4><li>a<li value=9>b<li>c</ol>", "4. a\n9. b\n10. c"),
        ("<ol type=a start=26><li>a<li>b<li type=I>c</ol>", "z. a\naa. b\nXXVIII. c"),
        ("<ol style='list-style: inside lower-roman' start=4><li>a</ol>", "iv. a"),
        ("<ol reversed><li>a <b>b</b> c<li>d</ol>", "2. a b c\n1. d"),
        ("<ol><li><li hidden>x<li>b</ol>", "1.\n2. b"),
        ("<ol style='list-style:none'><li>4.1 a</ol>", "4.1 a"),
        ("<style>.a{list-style:none} li{counter-increment:n}</style><ol class=a><li>a", "1. a"),
        ("<ol><li><h2>Rent</h2>a</ol>", "## 1. Rent\n\na"),
    ],
)
def test_lists_keep_their_numbers(html, text):
    assert shown(html) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<pre>\n# if a:\n    b\n</pre>", "```\n# if a:\n    b\n```"),
        (
            "<pre><code class='language-c'><div>a</div><div> b</div></code></pre>",
            "```c\na\n b\n```",
        ),
        ("<pre>```</pre>", "````\n```\n````"),
    ],
)
def test_preformatted_text_is_a_code_block(html, text):
    assert shown(html) == text


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("<tr><td>a<br>b<td>c|d<tr><td>e", ["| a b | c\\|d |", "|-|-|", "| e |  |"]),
        (
            "<tr><td>a<td>b<td>c<tr><td rowspan=2>d<td colspan=2>e<tr><td>f<td>g",
            ["| a | b | c |", "|-|-|-|", "| d | e |  |", "| d | f | g |"],
        ),
        (
            "<tr><td>a<td>b<tr><td>c<td rowspan=0>d<tr><td>e",
            ["| a | b |", "|-|-|", "| c | d |", "| e | d |"],
        ),
        (
            "<tr><th rowspan=2>Item<th colspan=2>Sales<tr><th>2023<th>2024<tr><td>oil<td><td>4",
            ["| Item | Sales 2023 | Sales 2024 |", "|-|-|-|", "| oil |  | 4 |"],
        ),
        (
            "<tr><td colspan=2>Name<td>Town<tr><td>Ann<td>Lee<td>Ayr<tr><td>Bo<td>Ek<td>Mora",
            ["| Name | Name | Town |", "|-|-|-|", "| Ann | Lee | Ayr |", "| Bo | Ek | Mora |"],
        ),
        (
            "<caption>Log</caption><tr><td colspan=999>May<tr><td>a<td>b<tr><td colspan=2>June",
            ["Log", "", "May", "", "| a | b |", "|-|-|", "| June |  |"],
        ),
        (
            "<tr><td>a<td>b<tr><td><ul><li>5</ul><td><table><tr><td>c<td>d</table>",
            ["| a | b |", "|-|-|", "| • 5 | c, d |"],
        ),
        (
            "<thead><tr><th rowspan=2>a<th>b</thead><tbody><tr><td>c<td>d",
            ["| a | b |", "|-|-|", "| c | d |"],
        ),
        ("<tr><td>menu<td><h1>Title</h1><p>a", ["menu", "", "# Title", "", "a"]),
        ("<tr><td><table><tr><td>a<td>b</table>", ["| a | b |", "|-|-|"]),
    ],
)
def test_every_value_stays_in_its_column(rows, lines):
    assert shown(f"<table>{rows}</table>").split("\n") == lines


def test_merged_cells_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 100)
    with pytest.raises(Unreadable, match="more than 100 cells"):
        shown("<table><tr>" + "<td rowspan=0>a" * 20 + "<tr>" * 20)


def test_what_is_left_out_is_named():
    html = b"<p>a<img src=a><img src=b><img width=1><iframe></iframe><img class=math alt=x>"
    assert read(html, ".html") == ("a x\n", left_out("2 pictures, 1 embedded object"))


def test_pages_are_read_as_one_text():
    assert read_pages(["<p>a", "b"]).text == "a\n\nb\n"


def test_a_books_style_sheet_can_raise_text():
    parts = unzipped(epub("10<span class='up'>6</span>"))
    item = b'<item href="a.css" media-type="text/css"/></manifest>'
    parts["book/book.opf"] = parts["book/book.opf"].replace(b"</manifest>", item)
    assert text_of(zipped(parts | {"book/a.css": ".up { vertical-align: super }"})) == "10⁶"


def test_an_obfuscated_font_does_not_lock_a_book():
    assert text_of(epub("a", encrypted="book/font.otf")) == "a"


def test_a_missing_chapter_is_reported():
    parts = unzipped(epub("a", "b"))
    del parts["book/text/part 0.xhtml"]
    warning = "The book lacks these chapters: book/text/part 0.xhtml."
    assert read(zipped(parts)) == ("b\n", [warning])
