"""Excel 97-2003 workbooks as displayed: a page per visible sheet."""

import io
from typing import Any

import xlrd

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, encrypted_error, join_pages
from unmask.pipelines.readers.number_formats import BUILT_IN_FORMATS, display_number
from unmask.pipelines.readers.sheets import sheet_text

_SHORT_DATES = (14, 22)


def read_xls(data: bytes, budget: limits.Budget) -> DocumentText:
    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise encrypted_error() from None
        raise
    limits.check_size(book.nsheets, limits.MAX_PAGES, "sheets")
    codes = BUILT_IN_FORMATS | {
        key: entry.format_str
        for key, entry in book.format_map.items()
        if entry.format_str and key not in _SHORT_DATES
    }
    styles = [codes.get(style.format_key, "") for style in book.xf_list]
    return join_pages(
        "" if sheet.visibility else sheet_text(sheet.name, _rows(sheet, styles), budget)
        for sheet in book.sheets()
    )


def _rows(sheet: Any, styles: list[str]) -> list[dict[int, str]]:
    hidden_rows = {index for index, row in sheet.rowinfo_map.items() if row.hidden}
    hidden_columns = {index for index, column in sheet.colinfo_map.items() if column.hidden}
    return [
        {
            column: _cell(cell, styles, bool(sheet.book.datemode))
            for column, cell in enumerate(sheet.row(index))
            if column not in hidden_columns
        }
        for index in range(sheet.nrows)
        if index not in hidden_rows
    ]


def _cell(cell: Any, styles: list[str], from_1904: bool) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return display_number(cell.value, styles[cell.xf_index], from_1904)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    return str(cell.value)
