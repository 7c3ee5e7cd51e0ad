import pytest
from pypdf.generic import NameObject, TextStringObject

from tests.indexer.parsers.pdf.samples import HEIGHT, at, edited, pdf, read, text_of


def field(kind, x, y, **options):
    options.setdefault("name", f"{x},{y}")
    options |= {"size": 12} if kind in ("checkbox", "radio") else {"width": 100, "height": 16}
    return lambda canvas: getattr(canvas.acroForm, kind)(x=x, y=HEIGHT - y - 4, **options)


FILLED = [
    at(50, 100, "Boat:"),
    at(300, 100, "Length"),
    at(50, 130, "Owner:"),
    at(50, 160, "Insured:"),
    field("textfield", 110, 130, value="Inés Roe"),
    field("textfield", 110, 100, value="Tern"),
    field("textfield", 350, 100, value="9 m"),
    field("checkbox", 110, 160, checked=True),
]


@pytest.mark.parametrize("lists_its_fields", [True, False])
def test_values_stand_beside_their_labels(lists_its_fields):
    data = edited(
        pdf(FILLED), lambda writer: lists_its_fields or writer.root_object.pop("/AcroForm")
    )
    assert read(data) == ("Boat: Tern Length 9 m\n\nOwner: Inés Roe\n\nInsured: [x]\n\f", [])


def test_labels_above_their_fields():
    page = [at(50, 100, "Boat"), at(300, 100, "Port")]
    page += [field("textfield", 50, 116, value="Tern"), field("textfield", 300, 116, value="Orsby")]
    assert text_of(page) == "Boat: Tern Port: Orsby"


@pytest.mark.parametrize("kind", ["checkbox", "radio"])
def test_boxes_show_which_is_ticked(kind):
    page = [at(50, 100, "Fuel:")]
    for x, label in ((100, "Diesel"), (200, "Petrol")):
        ticked = label == "Petrol"
        radio = {"name": "fuel", "value": label, "selected": ticked}
        page += [
            at(x + 16, 100, label),
            field(kind, x, 100, **(radio if kind == "radio" else {"checked": ticked})),
        ]
    assert text_of(page) == "Fuel: [ ] Diesel [x] Petrol"


def test_a_choice_is_written_as_it_is_shown():
    choice = field("choice", 110, 100, value="N", options=[("North", "N"), ("South", "S")])
    assert text_of([at(50, 100, "Pier:"), choice]) == "Pier: North"


def test_a_value_fills_its_blank_in_a_sentence():
    page = [at(50, 100, f"I, {'_' * 20}, agree."), field("textfield", 62, 100, value="Ada Roe")]
    assert text_of(page).replace(" ,", ",") == "I, Ada Roe, agree."


def test_hidden_fields_and_passwords_are_left_out():
    page = [at(50, 100, "Code:"), field("textfield", 110, 100, value="a", fieldFlags="password")]
    assert (
        text_of([*page, field("textfield", 300, 100, value="b", annotationFlags="hidden")])
        == "Code:"
    )


def test_a_value_in_hebrew_keeps_its_order():
    def fill(writer):
        writer.pages[0]["/Annots"][0].get_object()[NameObject("/V")] = TextStringObject(
            "רחוב הים 12"
        )

    page = [at(50, 100, "Address of the owner:"), field("textfield", 160, 100, value="a")]
    assert read(edited(pdf(page), fill)).text == "Address of the owner: רחוב הים 12\n\f"


@pytest.mark.parametrize(("right", "down"), [(0, 16), (60, 0)])
def test_an_empty_field_does_not_take_the_next_value(right, down):
    page = [at(50, 100, "Phone:"), at(300, 100, "Income:")]
    page += [field("textfield", 50 + right, 100 + down, value="")]
    page += [field("textfield", 300 + right, 100 + down, value="41,000")]
    assert text_of(page) == "Phone: ___ Income: 41,000"
