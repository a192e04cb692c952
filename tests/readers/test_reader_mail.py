import struct
from email.message import EmailMessage

import compressed_rtf
import pytest

from unmask.pipelines.readers import read_document

HEAD = "From: Zoë Lee <zoe@example.com>\nSubject: Größe"


def mail(body="Hello"):
    message = EmailMessage()
    message["Subject"], message["From"], message["X-Mailer"] = "Größe", "Zoë Lee <zoe@example.com>", "noise"
    message.set_content(body)
    return message


def with_file(data, name, **options):
    message = mail()
    message.add_attachment(data, "application", "octet-stream", filename=name, **options)
    return message.as_bytes()


def text_of(data):
    return read_document(data, "message").text


def test_headers_and_one_version_of_the_body():
    message = mail("Oak 9.50")
    message.add_alternative("<table><tr><td>Oak<td>9.50</table>", subtype="html")
    assert text_of(message.as_bytes()) == f"{HEAD}\n\nOak\t9.50"


def test_raw_headers_declared_charsets_and_flowed_lines():
    head = "From: Müller, Jo\r\nDate: yesterday\r\nContent-Type: text/plain; charset=koi8-r; format=flowed"
    data = f"{head}\r\n\r\n".encode() + "Да \r\nнет\r\n".encode("koi8-r")
    assert text_of(data) == "From: Müller, Jo\nDate: yesterday\n\nДа нет"


def test_attachments_are_read_also_in_archives_and_forwarded_messages(make_pdf, make_zip):
    archive = make_zip({"bill.pdf": make_pdf([(50, 700, "Total 9.50")])})
    assert text_of(with_file(archive, "März.zip")).endswith(
        "Attachment: März.zip\nAttachment: bill.pdf\nTotal 9.50"
    )
    message = mail()
    message.add_attachment(mail("Inner"))
    assert text_of(message.as_bytes()) == f"{HEAD}\n\nHello\n\nAttached message:\n{HEAD}\n\nInner"


def test_an_unreadable_document_fails_the_message(make_pdf, refusal):
    error = refusal(with_file(make_pdf([], encrypt="secret"), "bill.pdf"), "a.eml")
    assert error.code == "encrypted" and "attachment bill.pdf" in str(error)


def test_an_attachment_that_is_no_document_is_named():
    assert text_of(with_file(bytes(range(256)), "call.mp3")).endswith(
        "Attachment: call.mp3 (not a document, not read)"
    )


def test_a_scan_needs_ocr_but_a_logo_does_not(without_ocr, refusal, saved, make_picture):
    logo, scan = (saved(make_picture(["Holz"], size=size), "PNG") for size in [(200, 80), (600, 800)])
    assert text_of(with_file(logo, "logo.png", disposition="inline")) == f"{HEAD}\n\nHello"
    error = refusal(with_file(scan, "scan.png", disposition="inline"), "a.eml")
    assert (error.code, error.passing) == ("needs_ocr", True)


def test_encrypted_cut_and_endlessly_forwarded_messages(refusal):
    assert (
        refusal(b"From: a@example.com\nContent-Type: application/pkcs7-mime\n\nAAAA", "a.eml").code
        == "encrypted"
    )
    assert refusal(with_file(b"text " * 100, "a.txt")[:-200], "a.eml").code == "damaged"
    assert refusal(b"From: a@example.com\nContent-Type: message/rfc822\n\n" * 12, "a.eml").code == "too_deep"


def item(header_bytes, properties, **children):
    numbers = (
        struct.pack("<HHIQ", 0x40 if value > 2**32 else 3, tag, 0, value)
        for tag, value in properties.items()
        if isinstance(value, int)
    )
    streams = {"__properties_version1.0": bytes(header_bytes) + b"".join(numbers)}
    for tag, value in properties.items():
        if isinstance(value, str):
            streams[f"__substg1.0_{tag:04X}001F"] = value.encode("utf-16-le")
        elif not isinstance(value, int):
            streams[f"__substg1.0_{tag:04X}{'0102' if isinstance(value, bytes) else '000D'}"] = value
    return streams | {
        f"__{name[:-1]}_version1.0_#0000000{name[-1]}": child for name, child in children.items()
    }


def test_outlook_message(make_compound):
    message = item(
        32,
        {
            0x37: "Größe",
            0xC1A: "Zoë",
            0xC1F: "/O=X",
            0x5D01: "zoe@example.com",
            0x39: 133541136000000000,
            0x1000: "Hi",
        },
        recip0=item(8, {0xC15: 2, 0x3001: "Bo", 0x3003: "bo@example.com"}),
        attach0=item(8, {0x3707: "a.csv", 0x3701: b"a;b\n1;2"}),
        attach1=item(8, {0x3701: item(24, {0x37: "Earlier", 0x1000: "Inner"})}),
    )
    assert text_of(make_compound(message)) == (
        "From: Zoë <zoe@example.com>\nCc: Bo <bo@example.com>\n"
        "Date: Tue, 05 Mar 2024 12:00:00 +0000\n"
        "Subject: Größe\n\nHi\n\nAttachment: a.csv\na\tb\n1\t2\n\n"
        "Attached message:\nSubject: Earlier\n\nInner"
    )


@pytest.mark.parametrize(
    "body",
    [
        {0x1013: "<p>Да".encode("cp1251"), 0x3FDE: 1251},
        {0x1009: compressed_rtf.compress(rb"{\rtf1\ansicpg1251 \'c4\'e0}")},
    ],
)
def test_outlook_bodies_in_html_or_rtf(make_compound, body):
    assert text_of(make_compound(item(32, body))) == "Да"
