"""Highlights on pages must cover the ink of their own characters."""

import io

import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps
from review_helpers import write_pdf

from unmask.pipelines.readers import read_document
from unmask.pipelines.readers.pages import GRID, page_picture, read_mapped


def box_of(document, start, end):
    """Around these characters, in shares of their page."""
    number = document.page_at(start) - 1
    first, edges = document.page_starts[number], document.pages[number].boxes
    boxes = [edges[4 * index : 4 * index + 4] for index in range(start - first, end - first)]
    sides = zip(*filter(any, boxes), strict=True)
    return [pick(side) / GRID for pick, side in zip((min, min, max, max), sides, strict=True)]


def ink_of(picture):
    box = ImageOps.invert(picture.convert("L")).point(lambda level: 255 * (level > 100)).getbbox()
    return [edge / side for edge, side in zip(box, picture.size * 2, strict=True)]


def test_equal_words_each_have_their_own_place(tmp_path):
    # Written out of reading order, with a blank page between.
    last = [(300, 300, "12.50"), (100, 500, "Tea 12.50"), (100, 300, "Total")]
    data = write_pdf(tmp_path / "a.pdf", [(50, 500, "Café 12.50")], [], last).read_bytes()
    document = read_mapped(data, "a.pdf")
    plain = read_document(data, "a.pdf")
    assert (document.text, document.page_starts) == (plain.text, plain.page_starts)
    starts = [index for index in range(len(plain.text)) if plain.text.startswith("12.50", index)]
    for start, (x, y) in zip(starts, [(50 + 5 * 7.2, 500), (100 + 4 * 7.2, 500), (300, 300)], strict=True):
        left, top, right, bottom = (600 * edge for edge in box_of(document, start, start + 5))
        assert (left, right) == pytest.approx((x, x + 5 * 7.2), abs=1)
        assert top < 600 - y - 4 < bottom < top + 20


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_turned_and_cropped_page_is_shown_upright(rotation, tmp_path):
    page = [(100, 400, "Invoice 17")]
    data = write_pdf(tmp_path / "a.pdf", page, rotation=rotation, crop=(60, 200, 460, 500)).read_bytes()
    document = read_mapped(data, "a.pdf")
    picture = page_picture(data, "a.pdf", 0, document.pages[0].turns)
    assert document.pages[0].size == (400, 300) and picture.width > picture.height
    assert box_of(document, 0, 10) == pytest.approx(ink_of(picture), abs=0.02)
    assert ink_of(picture)[0] == pytest.approx(0.1, abs=0.02)


def test_a_word_within_a_line_of_a_sideways_scan():
    pytest.importorskip("rapidocr")
    font, scan, file = ImageFont.load_default(28), Image.new("RGB", (600, 200), "white"), io.BytesIO()
    ImageDraw.Draw(scan).text((30, 40), "Amount billed 4821 in all", "black", font)
    scan.rotate(90, expand=True).save(file, "PNG")
    document = read_mapped(file.getvalue(), "a.png")
    start = document.text.index("4821")
    left, top, right, bottom = box_of(document, start, start + 4)
    printed = [30 + font.getlength(before) for before in ("Amount billed ", "Amount billed 4821")]
    assert [600 * left, 600 * right] == pytest.approx(printed, abs=8)
    assert 200 * top < 58 < 200 * bottom
    assert ink_of(page_picture(file.getvalue(), "a.png", 0, document.pages[0].turns)) == ink_of(scan)
