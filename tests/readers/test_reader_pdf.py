import io
import random
import textwrap

import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reportlab.lib.pdfencrypt import StandardEncryption

from unmask.pipelines.readers import limits, read_document
from unmask.pipelines.readers.layout import page_text
from unmask.pipelines.readers.lines import Piece

TABLE = [
    ["Item", "Qty", "Price"],
    ["Oak plank", "1", "250,00"],
    ["Wood glue", "12", "4,10"],
    ["Nails", "3", "0,90"],
]
TABLE_TEXT = "\n".join(map("\t".join, TABLE))
TABLE_CELLS = [
    (50 + 150 * x, 700 - 14 * y, cell) for y, row in enumerate(TABLE) for x, cell in enumerate(row)
]
RIVER = textwrap.wrap(
    "the river rose slowly through the night and by morning it had covered the lower field " * 3, 45
)
VILLAGE = textwrap.wrap(
    "people in the village moved their animals to the hill and waited there for news " * 3, 45
)
BUYER = ["Ann Lee", "12 Elm Street", "Dover, DE 19901"]
SELLER = ["Holz GmbH", "Ringweg 4", "50667 Bonn"]


def text_of(data):
    return read_document(data, "a.pdf").text


def stack(x, y, lines, pitch=12):
    return [(x, y - pitch * number, line) for number, line in enumerate(lines)]


def line_by_line(cells):
    return sorted(cells, key=lambda cell: (-cell[1], cell[0]))


def blocks(*parts):
    return "\n\n".join(map("\n".join, parts))


@pytest.mark.parametrize(
    "order", [line_by_line, sorted, lambda cells: random.Random(1).sample(cells, len(cells))]
)
def test_table_rows_whatever_the_order_in_the_file(make_pdf, order):
    assert text_of(make_pdf(order(TABLE_CELLS))) == TABLE_TEXT


@pytest.mark.parametrize("degrees", [90, 180, 270, 2])
def test_turned_text(make_pdf, degrees):
    def draw(canvas):
        canvas.translate(300, 420)
        canvas.rotate(degrees)
        for x, y, text in TABLE_CELLS:
            canvas.drawString(x - 250, y - 700, text)

    assert text_of(make_pdf(draw)) == TABLE_TEXT


def test_rotated_page(make_pdf, saved):
    document = pypdfium2.PdfDocument(make_pdf(TABLE_CELLS))
    document[0].set_rotation(90)
    assert text_of(saved(document)) == TABLE_TEXT


@pytest.mark.parametrize("order", [list, line_by_line])
def test_columns_of_prose(make_pdf, order):
    title = "A heading that runs across both of the columns that are set out beneath it"
    cells = [(100, 740, title), *stack(50, 700, RIVER), *stack(300, 700, VILLAGE)]
    assert text_of(make_pdf(order(cells))) == blocks([title], RIVER, VILLAGE)


@pytest.mark.parametrize("order", [list, line_by_line])
def test_addresses_stay_blocks_above_a_table(make_pdf, order):
    cells = [*stack(50, 780, BUYER), *stack(350, 780, SELLER), *TABLE_CELLS]
    assert text_of(make_pdf(order(cells))) == blocks(BUYER, SELLER, [TABLE_TEXT])


@pytest.mark.parametrize("labels", [["Customer", "Terms", "Contact"], ["Line 1:", "Line 2:", "Line 3:"]])
def test_labels_keep_their_values_when_written_first(make_pdf, labels):
    values = ["Holz GmbH", "Thirty days net", "Ann Lee"]
    text = text_of(make_pdf(stack(50, 700, labels) + stack(200, 700, values)))
    assert text.split("\n") == [f"{label}\t{value}" for label, value in zip(labels, values, strict=True)]


def test_a_wrapped_cell_and_a_centred_amount_stay_in_their_row(make_pdf):
    row = [(50, 700, "7"), *stack(90, 700, ["Repair of the garden", "gate and its posts"]), (300, 694, "2")]
    assert (
        text_of(make_pdf([*row, (400, 688, "80.00")]))
        == "7\tRepair of the garden gate and its posts\t2\t80.00"
    )


def test_close_numbers_do_not_merge(make_pdf):
    assert (
        text_of(make_pdf([(50, 700, "1"), (61, 700, "250,00"), (50, 686, "1 250,00")]))
        == "1\t250,00\n1 250,00"
    )


def test_leaders_letter_spacing_and_overprinting(make_pdf):
    def draw(canvas):
        canvas.drawString(50, 700, "DELIVERY NOTE", charSpace=2)
        canvas.drawString(50, 686, "Total ............ 9.50")
        canvas.drawString(50.2, 672, "Paid")
        canvas.drawString(50.4, 672, "Paid")

    assert text_of(make_pdf(draw)) == "DELIVERY NOTE\nTotal\t9.50\nPaid"


def test_form_values_beside_their_labels(make_pdf):
    def draw(canvas):
        for x, y, label in [
            (50, 700, "Name: ________________"),
            (50, 680, "Size"),
            (66, 660, "Gift"),
            (66, 645, "Rush"),
        ]:
            canvas.drawString(x, y, label)
        form = canvas.acroForm
        form.textfield(name="n", value="Zoë Lee", x=85, y=696, height=16)
        form.choice(name="s", value="L", options=["M", "L"], x=85, y=676, height=16)
        form.checkbox(name="g", checked=True, x=50, y=658, size=10)
        form.checkbox(name="r", checked=False, x=50, y=643, size=10)

    assert text_of(make_pdf(draw)) == "Name:\tZoë Lee\nSize\tL\n[x] Gift\n[ ] Rush"


def test_page_offsets_count_blank_pages(make_pdf):
    document = read_document(make_pdf([(50, 700, "Café")], [], [(50, 700, "third")], []), "a.pdf")
    assert document.text == "Café\n\nthird"
    assert [document.page_at(offset) for offset in (0, 3, 6, 10)] == [1, 1, 3, 3]


def test_embedded_files_are_not_read(make_pdf):
    document, file = pypdfium2.PdfDocument(make_pdf([(50, 700, "Cover")])), io.BytesIO()
    document.new_attachment("data.txt").set_data(b"embedded")
    document.save(file)
    assert text_of(file.getvalue()) == "Cover"


def test_a_password_to_open_refuses_but_a_ban_on_copying_does_not(make_pdf, refusal):
    assert refusal(make_pdf(TABLE_CELLS, encrypt="secret"), "a.pdf").code == "encrypted"
    assert text_of(make_pdf(TABLE_CELLS, encrypt=StandardEncryption("", "owner", canCopy=0))) == TABLE_TEXT


def test_an_interrupted_download_is_refused(make_pdf, refusal):
    data = make_pdf(TABLE_CELLS, TABLE_CELLS)
    assert refusal(data[: data.rindex(b"stream")], "a.pdf").code == "damaged"


def test_page_limit(make_pdf, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAGES", 2)
    assert refusal(make_pdf([], [], []), "a.pdf").code == "too_large"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 24), st.sampled_from(["", " 12", " words run on"])))
)
def test_layout_neither_loses_nor_repeats_a_word(places):
    pieces = [
        Piece(f"w{order}{tail}", 120 * x, 120 * x + 20 + 7 * len(tail), 6 * y, 10, order)
        for order, (x, y, tail) in enumerate(places)
    ]
    words = sorted(word for piece in pieces for word in piece.text.split())
    assert sorted(page_text(pieces).split()) == words
