import io
from datetime import date

import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml.ns import qn

from indexer.parsers.extracted import Unreadable
from tests.indexer.parsers.markup.reading import left_out, read, text_of
from tests.indexer.parsers.sample_files import picture, saved, unzipped, zipped

WITH_BULLETS, BLANK = 1, 6
PLACE = (0, 0, 900, 900)


@pytest.fixture
def deck():
    return pptx.Presentation()


def add_slide(deck, layout=BLANK):
    return deck.slides.add_slide(deck.slide_layouts[layout])


def test_slides_come_in_their_shown_order_with_titles_and_notes(deck):
    first, second = add_slide(deck, WITH_BULLETS), add_slide(deck)
    first.shapes.title.text = "Pier\nrepairs"
    first.placeholders[1].text = "Piles\nDeck"
    first.notes_slide.notes_text_frame.text = "Ask."
    second.shapes.add_group_shape().shapes.add_textbox(*PLACE).text = "Grouped"
    order = deck.slides._sldIdLst
    order.append(order[0])
    assert read(saved(deck.save)) == (
        "# Slide 1\n\nGrouped\n\n# Slide 2: Pier repairs\n\n- Piles\n- Deck\n\nNotes: Ask.\n",
        [],
    )


def test_numbers_and_powers(deck):
    frame = add_slide(deck).shapes.add_textbox(*PLACE).text_frame
    top, inner = {"type": "arabicPeriod", "startAt": "3"}, {"type": "alphaLcParenR"}
    for depth, scheme in [(0, top), (1, inner), (1, inner), (0, top), (1, inner)]:
        paragraph = frame.add_paragraph()
        paragraph.text, paragraph.level = "10", depth
        etree.SubElement(paragraph._p.get_or_add_pPr(), qn("a:buAutoNum"), scheme)
    power = paragraph.add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    assert text_of(saved(deck.save)) == "# Slide 1\n\n3. 10\na) 10\nb) 10\n4. 10\na) 10⁶"


def test_an_equation_is_read_and_its_picture_is_not(deck):
    paragraph = add_slide(deck).shapes.add_textbox(*PLACE).text_frame.paragraphs[0]
    half = "<m><oMath><f><num><t>1</t></num><den><t>𝑥</t></den></f></oMath></m>"
    both = f"<Choice>{half}</Choice><Fallback><r><t>1x</t></r></Fallback>"
    paragraph._p.append(etree.fromstring(f"<AlternateContent>{both}</AlternateContent>"))
    assert text_of(saved(deck.save)) == "# Slide 1\n\n1/x"


def test_merged_cells_shift_nothing(deck):
    table = add_slide(deck).shapes.add_table(3, 3, *PLACE).table
    table.cell(1, 0).merge(table.cell(2, 1))
    for place, text in {(0, 0): "a", (0, 1): "b", (0, 2): "c", (1, 0): "d", (2, 2): "e"}.items():
        table.cell(*place).text = text
    expected = "# Slide 1\n\n| a | b | c |\n|-|-|-|\n| d |  |  |\n| d |  | e |"
    assert text_of(saved(deck.save)) == expected


def test_a_chart_is_a_table_of_its_values(deck):
    data = CategoryChartData(number_format="0%")
    data.categories = [date(2024, 3, 1), date(2024, 4, 1)]
    data.add_series("Oil", [0.07, None])
    chart = add_slide(deck).shapes.add_chart(XL_CHART_TYPE.LINE, *PLACE, data).chart
    chart.chart_title.text_frame.text = "Stores"
    expected = "# Slide 1\n\nStores\n\n|  | Oil |\n|-|-|\n| 2024-03-01 | 7% |\n| 2024-04-01 |  |"
    assert text_of(saved(deck.save)) == expected


def test_a_diagram_is_a_list_in_its_own_order(deck):
    frame = add_slide(deck).shapes.add_table(1, 1, *PLACE).table._tbl.getparent()
    frame[:] = [etree.Element("relIds", {qn("r:dm"): "model"})]
    parts = unzipped(saved(deck.save))
    link = b'<Relationship Id="model" Type="diagramData" Target="/model.xml"/></Relationships>'
    links = "ppt/slides/_rels/slide1.xml.rels"
    parts[links] = parts[links].replace(b"</Relationships>", link)
    points = "".join(f"<pt modelId='{x}'><t><p><r><t>{x}</t></r></p></t></pt>" for x in "cba")
    parts["model.xml"] = (
        f"<dataModel><ptLst>{points}<pt modelId='0' type='doc'/></ptLst><cxnLst>"
        "<cxn srcId='0' destId='c' srcOrd='1'/><cxn srcId='0' destId='a' srcOrd='0'/>"
        "<cxn srcId='a' destId='b'/></cxnLst></dataModel>"
    )
    assert text_of(zipped(parts)) == "# Slide 1\n\n- a\n  - b\n- c"


def test_pictures_are_named_and_alone_are_refused(deck):
    shapes = add_slide(deck).shapes
    shapes.add_picture(io.BytesIO(picture("PNG")), 0, 0)
    with pytest.raises(Unreadable, match="has no text"):
        read(saved(deck.save))
    shapes.add_textbox(*PLACE).text = "a"
    assert read(saved(deck.save)).warnings == left_out("1 picture")
