import codecs
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.pipelines.readers import ReadError, decode_text, read_document

UNICODE_CODECS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-32",
    "utf-16-le",
    "utf-16-be",
    "utf-32-le",
    "utf-32-be",
]


@pytest.mark.parametrize("codec", UNICODE_CODECS)
@pytest.mark.parametrize(
    "text",
    ["Zoë paid 12 €\r\n", "ok", "维修单：客户林晓雯送修电饭煲。\n费用已经付清。\n", "Счёт на оплату 17"],
)
def test_unicode_with_and_without_a_mark(codec, text):
    assert decode_text(text.encode(codec)) == text


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1252", "café"),
        ("cp1252", "£5"),
        ("cp1252", "Søren Sánchez"),
        ("cp1252", "crème, jamón"),
        ("cp1252", "Größe: 12 m², Preis 15,50 €"),
        ("cp1252", "it’s “fine” – à bientôt"),
        ("cp1252", "name\nJosé\nBjørn\nMüller\nFrançois\nConceição"),
        ("cp1252", "Blåbærsyltetøy"),
        ("cp1252", "Nº 5, 20 °C, ¿qué?"),
        ("cp1252", "GRÜßE AUS KÖLN"),
        ("cp1250", "Zapłać fakturę do piątku, dziękuję"),
        ("cp1250", "Příliš žluťoučký kůň úpěl"),
        ("iso8859-2", "Proszę zapłacić fakturę do piątku, środa też"),
        ("cp1250", "Fürdő utca, Győr, számla"),
        ("cp1254", "Ödeme yapıldı, teşekkür ederiz"),
        ("mac-roman", "Grüße aus Köln, schöne Bücher"),
        ("cp850", "Grüße aus Köln, schöne Bücher"),
        ("cp1251", "Счёт на оплату товаров и услуг от поставщика за прошлый месяц"),
        ("koi8-r", "Счет на оплату товаров и услуг от поставщика за прошлый месяц"),
        ("cp1253", "Το τιμολόγιο πρέπει να πληρωθεί μέχρι το τέλος του μήνα"),
        ("cp932", "請求書を送りますので、月末までにお支払いください。"),
        ("iso2022_jp", "請求書を送ります。"),
        ("gb18030", "这是我们公司上个月的发票，请在月底之前付款，谢谢。"),
        ("cp949", "청구서를 보내드리니 이번 달 말까지 결제해 주시기 바랍니다."),
    ],
)
def test_legacy_code_pages(codec, text):
    assert decode_text(text.encode(codec)) == text


def test_one_accent_after_a_long_ascii_start():
    text = "plain line\n" * 20_000 + "Señor"
    assert decode_text(text.encode("cp1252")) == text


def test_utf8_with_a_pasted_windows_byte():
    assert decode_text("Zoë and José paid ".encode() + b"\x8012") == "Zoë and José paid €12"


def test_a_stray_nul_does_not_make_text_binary():
    assert read_document(b"Total\0 12.50\n\0\0\0\0\0", "a.txt").text == "Total 12.50\n"


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF16_LE])
@pytest.mark.parametrize("seed", range(10))
def test_binary_data_is_refused(seed, mark):
    with pytest.raises(ReadError, match="binary data"):
        decode_text(mark + random.Random(seed).randbytes(600))


@pytest.mark.parametrize("data", [bytes(500), b"\0\1\2\3", bytes(range(256))])
def test_patterned_binary_data_is_refused(data):
    with pytest.raises(ReadError, match="binary data"):
        decode_text(data)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.text(st.characters(categories=["L", "N", "P", "Zs"], max_codepoint=0xD7FF), max_size=60),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_round_trips(text, codec):
    assert decode_text(text.encode(codec)) == text
