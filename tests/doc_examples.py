"""The Python examples in the README and the docs, run as a reader of the page would run them.

A page's examples share their variables, and run in a folder that holds the files that they name. An example
that needs more than that has a line such as `# Needs Spark: ...` at its top.
"""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
_FENCE = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
_NEEDS = re.compile(r"# Needs (?P<what>[^:.\n]+)")


@dataclass
class Example:
    page: str
    line: int
    code: str
    needs: str | None


def pages():
    return ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]


def all_examples(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    for fence in _FENCE.finditer(text):
        code = re.sub(f"(?m)^{fence[1]}", "", fence[2])
        needs = _NEEDS.match(code)
        yield Example(page, text.count("\n", 0, fence.start(2)), code, needs and needs["what"])


def examples_in(page, needing=None):
    return [example for example in all_examples(page) if example.needs == needing]


def furnish(folder):
    """The files that examples name."""
    examples = ROOT / "examples"
    shutil.copytree(examples, folder / "examples")
    for name in ("invoice.json", "tickets.csv"):
        shutil.copy(examples / name, folder)
    for name in ("invoices", "inbox", "archive"):
        (folder / name).mkdir()
        (folder / name / "17.txt").write_text("Invoice\nnumber: 17\ntotal: 120.00\n")


def run_examples(examples, folder):
    assert examples
    furnish(folder)
    before, variables = os.getcwd(), {"__name__": "__main__"}
    os.chdir(folder)
    try:
        for example in examples:
            # Blank lines in front make a traceback point at the page's own line.
            code = compile("\n" * example.line + example.code, ROOT / example.page, "exec")
            exec(code, variables)
    finally:
        os.chdir(before)
