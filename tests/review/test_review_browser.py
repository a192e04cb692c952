"""The page, in headless Chromium."""

import json
import signal
import subprocess
import sys

import polars
import pytest
from click.testing import CliRunner
from review_helpers import ORDER, labels_in, write_pdf

from unmask.cli import main

expect = pytest.importorskip("playwright.sync_api", reason="the page's tests need playwright").expect

WORD_EDGES = """word => {
  const nodes = document.createTreeWalker(document.querySelector(".sheet"), NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && !nodes.currentNode.data.includes(word));
  const [range, at] = [new Range(), nodes.currentNode.data.indexOf(word)];
  range.setStart(nodes.currentNode, at);
  range.setEnd(nodes.currentNode, at + word.length);
  const { left, right, top, bottom } = range.getBoundingClientRect();
  return [left + 1, right - 1, (top + bottom) / 2];
}"""


def cell(page, path):
    return page.locator(f'.cell[data-path="{path}"]')


def value(page, path):
    return cell(page, path).locator("textarea")


def mark(page, path):
    return page.locator(f'mark[data-path="{path}"]')


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def drag(page, left, right, y):
    page.mouse.move(left, y)
    page.mouse.down()
    page.mouse.move(right, y, steps=2)
    page.mouse.up()


def expect_accepted(page, count):
    expect(page.locator("#progress-text")).to_contain_text(f"{count} of")


def test_correcting_with_the_mouse_and_all_stays_text(from_files, review, visit, labels):
    markup = "<img src=x onerror=document.title=1>"
    text = f"😀𝒜 Signed by Zoë 🌻 Park\n{ORDER}".replace("Ann Lee", markup)
    page = visit(review(from_files({f"{markup}.txt": text})).url)
    expect(mark(page, "name")).to_have_text(markup)
    expect(mark(page, "due")).to_have_text("3 March 2026")
    expect(page.locator("#document-name")).to_have_text(f"{markup}.txt")
    assert page.locator("main img").count() == 0

    mark(page, "name").click()
    expect(value(page, "name")).to_be_focused()
    drag(page, *page.evaluate(WORD_EDGES, "Zoë 🌻 Park"))
    page.click("#offer-use")
    expect(value(page, "name")).to_have_value("Zoë 🌻 Park")
    expect(cell(page, "name")).to_contain_text(f"was {markup}")
    page.get_by_label("Set due to null").click()
    page.get_by_label("angry").check()
    page.get_by_label("Remove rows[0]").click()
    value(page, "total").fill("lots")
    page.get_by_label("Add a row to rows").click()
    expect(value(page, "rows[1].item")).to_be_focused()  # it stays blank, so it is dropped
    page.click("#accept")
    expect(page.locator("#verdict")).to_contain_text("not fit")
    expect(cell(page, "total")).to_contain_text("is not a number")
    assert not labels.exists()
    value(page, "total").fill("1.250,50")
    page.click("#accept")
    expect_accepted(page, 1)

    [row] = labels_in(labels)
    rows = [{"item": "jam", "count": 5}]
    assert row["record"] == {
        "name": "Zoë 🌻 Park",
        "total": 1250.5,
        "due": None,
        "mood": "angry",
        "rows": rows,
    }
    spans = {path: text[slice(*span)] for path, span in row["spans"].items()}
    assert spans == {"name": "Zoë 🌻 Park", "rows[0].item": "jam", "rows[0].count": "5"}


def test_correcting_with_the_keyboard_alone(from_rows, review, visit, labels):
    texts = {
        "first": "From Bo Ek, today\r\ntotal: 4\nmood: calm\nitem: tea, count: 2\npie 7",
        "second": "total: 9",
    }
    page = visit(review(from_rows(texts)).url)
    expect(value(page, "name")).to_be_focused()  # what is missing comes first
    press(page, "Shift+Enter ArrowRight Shift+ArrowRight Shift+ArrowRight Shift+ArrowLeft Enter")
    expect(value(page, "name")).to_have_value("Bo Ek")
    press(
        page, "ArrowDown Delete Enter x Escape ArrowDown ArrowRight ArrowDown Alt+Enter p i e Enter 7 Enter"
    )
    expect(mark(page, "rows[1].count")).to_have_text("7")
    press(page, "ArrowUp Alt+Shift+Backspace")
    expect(page.locator(".card.row")).to_have_count(1)
    press(page, "Control+z")
    expect(page.locator(".card.row")).to_have_count(2)

    press(page, "Alt+ArrowDown")
    expect(page.locator("#document-name")).to_contain_text("second")
    expect(page.locator(".entry").first).to_contain_text("unsaved")
    press(page, "Alt+ArrowUp")
    expect(value(page, "name")).to_have_value("Bo Ek")
    press(page, "Control+Enter")
    expect(page.locator("#document-name")).to_contain_text("second")
    press(page, "Control+Enter")
    expect(page.locator("#accept")).to_contain_text("Accept as incomplete")
    rows = [{"item": "tea", "count": 2}, {"item": "pie", "count": 7}]
    record = {"name": "Bo Ek", "total": None, "due": None, "mood": "angry", "rows": rows}
    assert [row["record"] for row in labels_in(labels)] == [record]
    press(page, "Control+Enter")
    expect_accepted(page, 2)
    page.click("#withdraw")
    expect_accepted(page, 1)


def test_highlights_and_selection_on_a_pdf_page(from_files, review, visit, tmp_path):
    pdf = write_pdf(tmp_path / "a.pdf", [(60, 540, "name: Ann"), (60, 500, "To Bo Ek today")]).read_bytes()
    page = visit(review(from_files({"a.pdf": pdf})).url)
    highlight = mark(page, "name").bounding_box()
    sheet = page.locator(".page").bounding_box()
    point = sheet["width"] / 600
    page.wait_for_function("() => document.querySelector('.page img').naturalWidth > 0")
    assert highlight["x"] + highlight["width"] / 2 == pytest.approx(
        sheet["x"] + (60 + 7.5 * 7.2) * point, abs=3
    )
    assert highlight["y"] + highlight["height"] / 2 == pytest.approx(sheet["y"] + 57 * point, abs=4)
    drag(page, sheet["x"] + 85 * point, sheet["x"] + 113 * point, sheet["y"] + 97 * point)
    press(page, "Enter")
    expect(value(page, "name")).to_have_value("Bo Ek")
    press(page, "F2")
    expect(mark(page, "name")).to_have_text("Bo Ek")


def test_a_long_list_its_filters_and_the_overview(from_rows, review, visit, tmp_path):
    texts = {f"d{number}": f"name: N\nsure {number / 1000}" for number in range(1000)} | {"due": ORDER}
    page = visit(review(from_rows(texts)).url)
    assert page.locator(".entry").count() < 40
    page.locator("#list").press("End")
    expect(page.locator("#document-name")).to_contain_text("d999")
    expect(page.locator('.entry[aria-selected="true"]')).to_be_in_viewport()
    page.click("#show-overview")
    (tmp_path / "t.csv").unlink()
    page.locator('.chart[data-field="due"]').get_by_text("1 filled").click()
    expect(page.locator(".entry-detail")).to_have_text(["due: 3 March 2026"])
    expect(page.locator("#notices")).to_contain_text("moved or deleted")
    expect(page.locator("#accept")).to_be_disabled()
    assert page.locator("mark").count() == 0
    page.fill("[name=search]", "nobody")
    expect(page.locator("#paper")).to_contain_text("No document matches")


def unmask(*arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_whole_loop_with_the_real_model(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    codes = {"a.txt": "K-204", "b.txt": "M-977", "c.txt": "R-315"}
    for name, code in codes.items():
        (tmp_path / "in" / name).write_text(f"Parcel P-1{code[2:]} waits in locker {code}.")
    job = "extract", "in", "--schema", "slot", "--effort", "instant"
    unmask(*job, "-o", "out.parquet")

    command = [sys.executable, "-m", "unmask", "review", "out.parquet", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = visit(server.stdout.readline().strip())
            for done, (name, code) in enumerate(codes.items(), 1):
                page.fill("[name=search]", name)
                expect(page.locator(".entry-name")).to_have_text([name])
                expect(page.locator("#document-name")).to_have_text(name)
                value(page, "slot").fill(f"locker {code}")
                press(page, "Control+Enter")
                expect_accepted(page, done)
                expect(page.locator("#record-status")).to_have_text("accepted")
            page.reload()
            expect_accepted(page, 3)
            expect(value(page, "slot")).to_have_value("locker R-315")
            expect(mark(page, "slot")).to_have_text("locker R-315")
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0

    unmask("tune", "out.labels.jsonl", "-o", "tuned", "--tokens", "1000", "--holdout", "0")
    (tmp_path / "in/new.txt").write_text("Parcel P-1648 waits in locker T-648.")
    again = unmask(*job, "--model", "tuned", "--labels", "out.labels.jsonl")
    *accepted, new = map(json.loads, again.splitlines())
    assert [row["slot"] for row in accepted] == [f"locker {code}" for code in codes.values()]
    assert all(row["_model"].startswith("labels@") for row in accepted)
    assert new["_status"] == "ok" and not new["_model"].startswith("labels@")
    assert new["_model"] not in polars.read_parquet("out.parquet")["_model"]
