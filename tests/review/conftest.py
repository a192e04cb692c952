import csv
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parent.parent / "pipelines")]


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "out.labels.jsonl"


@pytest.fixture
def review(labels):
    """Serves an output until the test ends, and gives a client for it."""
    from review_helpers import serving

    with ExitStack() as servers:
        yield lambda output, **options: servers.enter_context(serving(output, labels, **options))


@pytest.fixture
def from_files(tmp_path):
    from review_helpers import extract

    def run(files, output="out.parquet", **options):
        (tmp_path / "in").mkdir(exist_ok=True)
        for name, content in files.items():
            (tmp_path / "in" / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return extract(tmp_path / "in", f"{tmp_path}/{output}", **options)

    return run


@pytest.fixture
def from_rows(tmp_path):
    """`texts` maps ids to the cells of a CSV file."""
    from review_helpers import extract

    from unmask.pipelines.rows import Columns

    def run(texts, output="out.parquet", id="id", keep_text=False, **options):
        with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("id", "body"), *texts.items()])
        columns = Columns(text="body", id=id, keep_text=keep_text)
        return extract(tmp_path / "t.csv", f"{tmp_path}/{output}", columns=columns, **options)

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="the page's tests need playwright")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("the page's tests need Chromium on PATH")
    playwright.expect.set_options(timeout=120_000)
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield (chromium := driver.chromium.launch(executable_path=program, args=quiet))
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens the page. The test fails if a script fails, or anything is asked of another address."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error.stack))

    def go(url):
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        page.wait_for_selector(".cell")
        return page

    yield go
    page.close()
    assert faults == []
