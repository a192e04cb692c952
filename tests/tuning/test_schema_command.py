import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from unmask.cli import main
from unmask.schemas.advice import review
from unmask.schemas.loading import load_plan

LINE = "größe, total: decimal (amount due), answer: yes|no?, lines: [{item, quantity: integer}]"


def schema(*arguments):
    return CliRunner().invoke(main, ["schema", *map(str, arguments)])


def test_columns_are_listed_with_their_types():
    result = schema(LINE)
    assert [re.split(r"  +", line) for line in result.stdout.splitlines()[1:]] == [
        ["größe", "string", "yes", "copying"],
        ["total", "decimal128(38, 9)", "yes", "copying, format decimal", "amount due"],
        ["answer", "string", "yes", "judging: yes | no"],
        ["lines", "list<struct>", "no"],
        ["lines[].item", "string", "yes", "copying"],
        ["lines[].quantity", "int64", "yes", "copying"],
    ]
    assert result.stderr == ""


@pytest.mark.parametrize("name", ["new/schema.json", "schema.yaml"])
def test_a_written_file_is_the_same_schema_and_is_never_replaced(tmp_path, name):
    path = tmp_path / name
    assert schema(LINE, "-o", path).exit_code == schema(LINE, "-o", path).exit_code == 0
    assert schema("other", "-o", path).exit_code == 2
    assert (
        load_plan(path).root
        == load_plan(LINE).root
        == load_plan(json.loads(schema(LINE, "--json").stdout)).root
    )


@pytest.mark.parametrize(
    ("field", "advice"),
    [
        ("summary", "cannot write new text"),
        ("f1", "name is unclear"),
        ("cust_nm", "name is unclear"),
        ("value", "name is unclear"),
        ("grand_total", "`decimal`"),
        ("dueDate", "`date`"),
        ("zip: integer", "leading zeros"),
        ("days: integer (Calculate the days until payment)", "cannot compute"),
        ("seller (A company), buyer (A company)", "same description as seller"),
    ],
)
def test_advice_says_the_fix_and_is_no_error(field, advice):
    result = schema(field)
    assert (result.exit_code, advice in result.stderr) == (0, True)


def test_clear_fields_draw_no_advice():
    line = "f1 (Fax), order_id, is_paid: boolean, end_date: date, url, type: loan|lease, 住所, tax: {value}"
    assert list(review(load_plan(line).root)) == []


def test_a_bad_schema_is_a_wrong_call():
    result = schema("total: money")
    assert (result.exit_code, "'total'" in result.stderr) == (2, True)


def test_it_does_not_import_torch():
    code = "import sys; from unmask.cli import main; main(['schema', 'a'], standalone_mode=False)"
    code += "; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "False\n"
    )
