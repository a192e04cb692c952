import docx
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from unmask.pipelines.readers import limits, read_document

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def run(text):
    return f'<r><t xml:space="preserve">{text}</t></r>'


@pytest.fixture
def word_file(make_zip, saved):
    def make(body, **parts):
        main = f'<document xmlns="{WORD}"><body>{body}</body></document>'
        return make_zip({"word/document.xml": main, **parts}, base=saved(docx.Document()))

    return make


def test_word_headers_tables_and_numbering(saved):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Holz GmbH"
    document.sections[0].footer.paragraphs[0].text = "Bonn"
    document.add_paragraph("Deliver", "List Number")
    document.add_paragraph("Pay", "List Number")
    table = document.add_table(2, 3)
    for cell, text in zip(table._cells, ["Item", "Qty", "Price", "Oak\nplank", "", "9.50"], strict=True):
        cell.text = text
    text = read_document(saved(document), "no-extension").text
    assert text == "Holz GmbH\n\n1. Deliver\n2. Pay\n\nItem\tQty\tPrice\nOak plank\t\t9.50\n\nBonn"


BOX = f"<txbxContent><p>{run('boxed')}</p></txbxContent>"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (f"<p>{run('Pay ')}<del><r><delText>10</delText></r></del><ins>{run('20')}</ins></p>", "Pay 20"),
        (f"<p><moveFrom>{run('a')}</moveFrom>{run('b')}<moveTo>{run('a')}</moveTo></p>", "ba"),
        (f"<p><pPr><rPr><del/></rPr></pPr>{run('one ')}</p><p>{run('line')}</p>", "one line"),
        (
            f"<tbl><tr><trPr><del/></trPr><tc><p>{run('x')}</p></tc></tr><tr><tc><p>{run('y')}</p></tc></tr></tbl>",
            "y",
        ),
        (f"<p><r><rPr><vanish/></rPr><t>hidden</t></r><r><instrText>PAGE</instrText></r>{run('3')}</p>", "3"),
        (
            f"<p>{run('a ')}<r><AlternateContent><Choice>{BOX}</Choice><Fallback>{BOX}</Fallback>"
            f"</AlternateContent></r>{run('b')}</p>",
            "a b\nboxed",
        ),
        (
            f"<p><r><fldChar><ffData><checkBox><checked/></checkBox></ffData></fldChar></r>{run(' Yes')}</p>",
            "[x] Yes",
        ),
    ],
    ids=["insertion", "move", "joined", "deleted row", "hidden", "text box", "tick"],
)
def test_word_body(word_file, body, text):
    assert read_document(word_file(body), "a.docx").text == text


def test_word_footnotes(word_file):
    notes = f'<footnotes><footnote id="0"/><footnote id="7"><p>{run("Before tax")}</p></footnote></footnotes>'
    links = '<Relationships><Relationship Id="a" Type="x/footnotes" Target="notes.xml"/></Relationships>'
    parts = {"word/notes.xml": notes, "word/_rels/document.xml.rels": links}
    data = word_file(f'<p>{run("100")}<r><footnoteReference id="7"/></r></p>', **parts)
    assert read_document(data, "a.docx").text == "100[1]\n\n[1] Before tax"


def test_limits_on_packages(word_file, refusal, monkeypatch):
    assert refusal(word_file("<sdt>" * 300 + "</sdt>" * 300), "a.docx").code == "too_deep"
    entities = {"word/document.xml": '<!DOCTYPE d [<!ENTITY a "b">]><d>&a;</d>'}
    assert "entities" in str(refusal(word_file("", **entities), "a.docx"))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2_000_000)
    assert refusal(word_file(" " * 2_000_000), "a.docx").code == "too_large"


def test_slides_are_pages_with_tables_charts_and_notes(saved):
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text = "Prices"
    table = first.shapes.add_table(1, 2, 0, 0, 99, 99).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Oak", "9.50"
    first.notes_slide.notes_text_frame.text = "Mention the discount"
    data = CategoryChartData(number_format="0%")
    data.categories = ["North", "South"]
    data.add_series("Share", [0.25, 0.75])
    second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 99, 99, data)
    document = read_document(saved(deck), "a.pptx")
    assert document.text == "Prices\nOak\t9.50\nMention the discount\n\n\tShare\nNorth\t25%\nSouth\t75%"
    assert document.page_at(document.text.index("North")) == 2


@pytest.fixture
def open_document(make_zip):
    def make(body, manifest="<manifest/>"):
        styles = (
            "<s><master-styles><master-page><footer><p>Bonn</p></footer></master-page></master-styles></s>"
        )
        content = f"<document-content><body>{body}</body></document-content>"
        return make_zip({"content.xml": content, "styles.xml": styles, "META-INF/manifest.xml": manifest})

    return make


def test_open_document_text(open_document):
    body = (
        "<text><tracked-changes><deletion><p>gone</p></deletion></tracked-changes>"
        "<h>Order<annotation><p>comment</p></annotation></h>"
        "<p>Net<s/><span>100</span><note><note-citation>1</note-citation>"
        "<note-body><p>EUR</p></note-body></note>"
        "<frame><text-box><p>boxed</p></text-box></frame> due</p>"
        "<table><table-row><table-cell><p>a</p></table-cell>"
        "<table-cell><p>b</p></table-cell>"
        "</table-row></table></text>"
    )
    text = read_document(open_document(body), "a.odt").text
    assert text == "Order\nNet 100[1] due\nboxed\n\na\tb\n\n[1] EUR\n\nBonn"


def test_open_document_repeats_cost_nothing_when_empty_and_are_limited_when_not(open_document, refusal):
    sheet = (
        '<spreadsheet><table name="S"><table-row>'
        '<table-cell number-columns-repeated="2"><p>5%</p></table-cell>'
        '</table-row><table-row number-rows-repeated="1000000"><table-cell number-columns-repeated="16000">{}'
        "</table-cell></table-row></table></spreadsheet>"
    )
    assert read_document(open_document(sheet.format("")), "a.ods").text == "S\n5%\t5%"
    assert refusal(open_document(sheet.format("<p>x</p>")), "a.ods").code == "too_large"


def test_encrypted_open_document(open_document, refusal):
    assert refusal(open_document("", "<m><encryption-data/></m>"), "a.odt").code == "encrypted"
