import pytest

from unmask.pipelines.readers import read_document


def text_of(source, name):
    return read_document(source.encode(), name).text


def test_markdown_tables_get_tabs_and_the_rest_stays():
    source = "# Stock\n\n| Item | Qty |\n|:--|--:|\n| a\\|b | 2 |\n| | 3 |\n\nx | y\n```\na | b\n--|--\n```"
    assert text_of(source, "a.md") == "# Stock\n\nItem\tQty\na|b\t2\n\t3\n\nx | y\n```\na | b\n--|--\n```"


@pytest.mark.parametrize(
    "source",
    [
        'item,price\n"Nut, large","1,50"\n',
        "item;price\r\nNut, large;1,50\r\n\r\n;\r\n",
        "\ufeffsep=|\nitem|price\nNut, large|1,50",
        'item\tprice\n"Nut,\nlarge"\t1,50',
    ],
)
def test_csv_dialects_give_one_text(source):
    assert text_of(source, "a.csv") == "item\tprice\nNut, large\t1,50"


@pytest.mark.parametrize("source", ["price\n12,50\n3,20", 'a,b\n"open,2\n3,4'])
def test_doubtful_csv_is_left_as_it_is(source):
    assert text_of(source, "a.csv") == source


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "<h1>Bill</h1><p>To <b>A</b>nn\n  Lee<br>Oslo<p>Paid&nbsp;&euro;5",
            "Bill\n\nTo Ann Lee\nOslo\n\nPaid €5",
        ),
        ("<style>p{}</style><script>if(a<b)x='</p>'</script><!-- c -->shown", "shown"),
        ('<span style="display: none">a<span>b</span>c</span>d<div hidden>e</div>', "d"),
        ("<table><tr><th>Item<th>Qty<tr><td><p>Nut</p><td>2</table>", "Item\tQty\nNut\t2"),
        (
            "<table><tr><td rowspan=2>a<td>b<td>c<tr><td>d<td>e<tr><td colspan=2>f<td>g</table>",
            "a\tb\tc\n\td\te\nf\t\tg",
        ),
        ("<table><tr><td>a<td>&nbsp;<td>b<tr><td>c<td><td>d</table>", "a\tb\nc\td"),
        ("<table><tr><td>Hi<table><tr><td>a<td>1<tr><td>b<td>2</table></table>", "Hi\n\na\t1\nb\t2"),
        (
            "<table><tr><td>Ann<br>1 Elm St<br>Oslo<td>Bo<br>2 Oak St</table>",
            "Ann\n1 Elm St\nOslo\n\nBo\n2 Oak St",
        ),
        ("<ol start=3><li>a<li><p>b</p></ol><ul><li>c</ul>", "3. a\n4. b\nc"),
        ("<p>a <!-- never closed <b and c", "a never closed <b and c"),
        ("<pre>Nut     2\nBolt    3</pre>", "Nut\t2\nBolt\t3"),
        ("Name <input value=Ann><input type=hidden value=x><input type=checkbox checked>", "Name Ann [x]"),
        ("Size <select><option>S<optgroup><option selected>M</optgroup></select>", "Size M"),
        ("<![if !supportLists]>1.<![endif]> First", "1. First"),
        ("<font>" * 5000 + "<p>old" * 3000, "\n\n".join(["old"] * 3000)),
    ],
    ids=lambda value: value[:24],
)
def test_html(markup, text):
    assert text_of(f"<html>{markup}", "a.html") == text


def test_html_charset_is_believed_unless_the_bytes_are_utf8():
    page = '<meta charset="iso-8859-7"><p>Ναι'
    assert read_document(page.encode("iso-8859-7"), "a.html").text == "Ναι"
    assert read_document(page.encode(), "a.html").text == "Ναι"


def test_html_nesting_limit(refusal):
    assert refusal(b"<div>" * 3000, "a.html").code == "too_deep"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"{\fonttbl{\f0 Arial;}}{\*\generator X;}Caf\'e9 \{1\}\par two\tab 2", "Café {1}\ntwo\t2"),
        (r"\ansicpg1251 \'c4\'e0", "Да"),
        (r"{\fonttbl{\f1\fcharset128 M;}}{\f1 \'93\'8c\'8b\'9e}\'e9", "東京é"),
        (r"\u8364?5 \uc2\u-10179\'3f\'3f\u-8704??!", "€5 😀!"),
        (r"keep {\deleted old}{\revised new}{\v secret}", "keep new"),
        (r'{\field{\*\fldinst HYPERLINK "x"}{\fldrslt link}}{\pict\bin3 }{}}.', "link."),
        (
            r"\intbl a\cell b\cell c\cell\row\intbl d\par e\cell\cell f\cell\row\pard end",
            "a\tb\tc\nd e\t\tf\nend",
        ),
        (
            r"{\footer foot}{\header head}Net\chftn{\footnote\chftn note} 5",
            "head\n\nNet[1] 5\n\n[1] note\n\nfoot",
        ),
        (r"a{\shp{\*\shpinst{\sp{\sn x}{\sv 1}}{\shptxt box}}{\shprslt box}} b", "a b\nbox"),
    ],
)
def test_rtf(body, text):
    assert text_of(r"{\rtf1\ansi " + body + "}", "a.rtf") == text


def test_rtf_cut_short_or_nested_without_end(refusal):
    assert refusal(rb"{\rtf1 The total is", "a.rtf").code == "damaged"
    assert refusal(rb"{\rtf1" + b"{" * 500, "a.rtf").code == "too_deep"
