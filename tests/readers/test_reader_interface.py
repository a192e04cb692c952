import gzip
import pickle
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.pipelines.readers import DocumentText, ReadError, limits, read_document
from unmask.pipelines.readers.cleaning import normalise, tidy


def test_importing_loads_no_format_library():
    code = "import sys, unmask.pipelines.readers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pypdfium2", "PIL", "numpy", "olefile", "xlrd", "charset_normalizer"} & set(loaded.split())


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(ReadError("needs_ocr", "a.png: no OCR", passing=True)))
    assert (error.code, str(error), error.passing) == ("needs_ocr", "a.png: no OCR", True)


def test_page_at():
    document = DocumentText("one\n\ntwo", (0, 5))
    assert [document.page_at(offset) for offset in (0, 4, 5, 7)] == [1, 1, 2, 2]
    assert DocumentText("one").page_at(0) is None


def test_text_is_normalised():
    assert read_document(b"\x1b[1;32mPaid\x1b[0m", "a.log").text == "Paid"
    assert read_document("o\ufb03ce\r\nCafe\u0301\rco\xadop".encode(), "a.txt").text == "office\nCafé\ncoop"


@pytest.mark.parametrize(
    "text",
    ["", " \n\t\n", "🧑‍🍳 𠮷田さん 4.20円", "[MASK] <mask> </s>  <|endoftext|>", "| a | b |\n|---|---|"],
)
def test_clean_text_keeps_its_offsets(text):
    assert read_document(text.encode(), "a.txt").text == text


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\0\r\n \t\ud800\udc00\u0301e\ufb01\xad\u2000")))
def test_normal_form_holds_for_any_text(text):
    for result in (normalise(text), tidy(text)):
        assert unicodedata.is_normalized("NFC", result)
        assert not {"\0", "\r", "\ufb01"} & set(result.encode().decode())


SIGNATURES = [
    b"",
    b"%PDF-1.7\n",
    b"PK\3\4",
    b"{\\rtf1",
    b"<html>",
    b"\x89PNG\r\n",
    b"MIME-Version: 1.0\nFrom: ",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(SIGNATURES), st.binary(max_size=80), st.sampled_from(["a", "a.csv", "a.md", "a.html"]))
def test_any_bytes_give_text_or_a_read_error(signature, rest, name):
    try:
        text = read_document(signature + rest, name).text
    except ReadError as error:
        assert str(error).startswith(name) and not error.passing
    else:
        assert text == normalise(text)


@pytest.mark.parametrize("name", ["scan", "scan.txt", "scan.docx", "SCAN.PDF"])
def test_content_outranks_the_extension(make_pdf, name):
    assert read_document(make_pdf([(50, 700, "Order 12")]), name).text == "Order 12"
    assert read_document(b"<!-- saved --><!DOCTYPE html><p>a &amp; b", name).text == "a & b"
    assert read_document(rb"{\rtf1 Order 12}", name).text == "Order 12"


@pytest.mark.parametrize(
    "text", ["From: Ann\nTo: Bo\nX-Ray: due\n\nHello", "It starts with %PDF-1.4", "BMW X3"]
)
def test_text_that_resembles_a_format_stays_text(text):
    assert read_document(text.encode(), "note.txt").text == text


def test_unsupported_files_say_what_to_do(refusal, make_zip, make_compound):
    for data, advice in [
        (make_zip({"a.txt": "a"}), "unpack"),
        (gzip.compress(b"a"), "unpack"),
        (make_compound({"WordDocument": b"x"}), ".docx"),
        (b"PAR1\x15\x04", "text column"),
    ]:
        error = refusal(data, "file")
        assert error.code == "unsupported" and advice in str(error)


def test_encrypted_office_file(refusal, make_compound):
    assert refusal(make_compound({"EncryptedPackage": b"x"}), "a.docx").code == "encrypted"


@pytest.mark.parametrize("data", [bytes(300), b"%PDF-1.4\nnothing", b"PK\3\4 cut short"])
def test_damaged_files(refusal, data):
    assert refusal(data, "a.pdf").code == "damaged"


def test_file_size_limit(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    assert read_document(b"a" * 10, "a.txt").text == "a" * 10
    assert refusal(b"a" * 11, "a.txt").code == "too_large"
