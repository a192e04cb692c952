import socket
import struct
import zlib

import docx
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader

from unmask.pipelines.readers import limits, ocr, read_document

TYPED = [(50, 700, "This page has a text layer of its own.")]


@pytest.fixture
def scan(make_picture):
    return make_picture(["Delivery note"], ["Oak plank", "250.00"], ["Wood glue", "4.10"], size=(560, 320))


def page_with(picture, box=(0, 0, 595, 842), text=None):
    def draw(canvas):
        canvas.drawImage(ImageReader(picture), *box)
        if text:
            canvas.drawString(*text)

    return draw


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP", "PDF"])
def test_without_ocr_the_error_gives_the_command(without_ocr, refusal, saved, scan, kind):
    error = refusal(saved(scan, kind), "scan")
    assert (error.code, error.passing) == ("needs_ocr", True)
    assert 'pip install ".[ocr]"' in str(error)


@pytest.mark.parametrize("stamp", [None, (50, 10, "Scanned with a phone"), (300, 400, "RECEIVED")])
def test_one_scanned_page_fails_the_file(without_ocr, refusal, make_pdf, scan, stamp):
    error = refusal(make_pdf(TYPED, page_with(scan, text=stamp), TYPED), "a.pdf")
    assert error.code == "needs_ocr" and "page 2 " in str(error)


def test_a_figure_page_is_noted(without_ocr, make_pdf, scan):
    figure = page_with(scan, (100, 300, 400, 300), (50, 810, "Annual report"))
    document = read_document(make_pdf(TYPED, figure, TYPED), "a.pdf")
    assert document.page_at(document.text.index("[Picture not read")) == 2


def test_blank_scans_and_titles_on_photographs_need_no_ocr(without_ocr, make_pdf):
    blank, photograph = Image.new("L", (60, 80), 250), Image.new("RGB", (60, 80), "navy")
    data = make_pdf(page_with(photograph, text=(200, 400, "Catalogue")), page_with(blank))
    assert read_document(data, "a.pdf").text == "Catalogue"


def test_a_scan_pasted_into_word_is_not_empty(without_ocr, refusal, saved, scan, tmp_path):
    scan.save(tmp_path / "scan.png")
    document = docx.Document()
    document.add_picture(str(tmp_path / "scan.png"))
    assert refusal(saved(document), "a.docx").code == "needs_ocr"


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_pixel_limit_is_checked_before_decoding(refusal, saved, side):
    small = saved(Image.new("1", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    data = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    assert refusal(data, "a.png").code == "too_large"


def test_limit_on_scanned_pages(refusal, saved, scan, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OCR_PAGES", 1)
    assert refusal(saved(scan, "TIFF", save_all=True, append_images=[scan]), "a.tif").code == "too_large"


def test_ocr_reads_turned_pages_without_the_network(make_pdf, saved, scan, monkeypatch):
    pytest.importorskip("rapidocr")
    ocr._engine.cache_clear()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("OCR looked up a host"))
    rows = "Delivery note\nOak plank\t250.00\nWood glue\t4.10"
    assert read_document(saved(scan.rotate(178, fillcolor="white"), "PNG"), "a.png").text == rows

    sideways = page_with(scan.rotate(90, expand=True), (0, 0, 150, 260))
    document = read_document(make_pdf([(10, 100, "Typed")], sideways, pagesize=(150, 260)), "a.pdf")
    assert (document.text, document.page_starts) == (f"Typed\n\n{rows}", (0, 7))
