from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from unmask.pipelines.readers import read_document
from unmask.pipelines.readers.number_formats import display_number

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (-12.0, "", "-12"),
        (4012345001235.0, "General", "4012345001235"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (1234567.891, "#,##0.00", "1,234,567.89"),
        (0.5, "#.0#", ".5"),
        (0.075, "0.0%", "7.5%"),
        (501, "00000", "00501"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (2500000, '0.0,, "M"', "2.5 M"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-1234.5, ACCOUNTING, "$ (1,234.50)"),
        (0, ACCOUNTING, "$ -"),
        (-5, "0;[Red]0", "-5"),
        (-5, "0;[Red]-0", "-5"),
        (1500, '[>=1000]0.0,"k";0', "1.5k"),
        (12345, "0.00E+00", "1.23E+04"),
        (2.75, "# ?/?", "2 3/4"),
        (7, '0 "days"', "7 days"),
        (7, "0 \\h", "7 h"),
        (7, "@", "7"),
        (45356, "dd.mm.yyyy", "05.03.2024"),
        (45356, "[$-F800]dddd, mmmm d, yyyy", "Tuesday, March 5, 2024"),
        (45356.5625, "m/d/yy h:mm AM/PM", "3/5/24 1:30 PM"),
        (1.5, "[h]:mm", "36:00"),
        (0.000712, "mm:ss.0", "01:01.5"),
        (1e12, "yyyy", "1000000000000"),
    ],
)
def test_format_codes(value, code, shown):
    assert display_number(value, code) == shown


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(-(10**14), 10**14))
def test_amounts_keep_every_cent(cents):
    assert display_number(cents / 100, "#,##0.00") == f"{Decimal(cents).scaleb(-2):,.2f}"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.floats(), st.text('0#?.,%;"\\[]$-/ E+ymdhs@_*<1', max_size=10))
def test_no_format_code_fails_a_workbook(value, code):
    assert isinstance(display_number(value, code), str)


@pytest.mark.parametrize("from_1904", [False, True])
def test_xlsx_as_displayed(saved, from_1904):
    book = openpyxl.Workbook()
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    sheet = book.active
    sheet.title = "Orders"
    sheet.append(["Day", None, "Cost", "Rate", "Paid"])
    sheet.append([date(2024, 3, 5), None, 7, 0.19, True])
    sheet.append(["filtered out"])
    sheet.append(["Two\nlines", None, 8, None, "=D2*2"])
    sheet["A2"].number_format, sheet["D2"].number_format = "mm-dd-yy", "0%"
    sheet.column_dimensions["C"].hidden = sheet.row_dimensions[3].hidden = True
    book.create_sheet("Lookup").append(["internal"])
    book["Lookup"].sheet_state = "hidden"
    book.create_sheet("Notes")["XFD900000"] = "far away"
    document = read_document(saved(book), "a.xls")
    assert (
        document.text
        == "Orders\nDay\tRate\tPaid\n2024-03-05\t19%\tTRUE\nTwo lines\t\t=D2*2\n\nNotes\nfar away"
    )
    assert document.page_at(document.text.index("far")) == 3


def test_xls_as_displayed(saved):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Orders")
    cells = [("Zoë", "General"), (datetime(2024, 3, 5), "DD.MM.YYYY"), (1234.5, "#,##0.00"), (3, "General")]
    for column, (value, code) in enumerate(cells):
        sheet.write(0, column, value, xlwt.easyxf(num_format_str=code))
    assert read_document(saved(book), "a").text == "Orders\nZoë\t05.03.2024\t1,234.50\t3"
