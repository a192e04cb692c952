"""Real outputs from a scripted model, and a review server on loopback."""

import http.client
import json
import re
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from reportlab.pdfgen.canvas import Canvas
from scripted_model import ScriptedStream

from unmask.pipelines.job import Job
from unmask.review.labels_file import LabelsFile
from unmask.review.server import listen
from unmask.review.session import Review
from unmask.review.stored import StoredOutput
from unmask.schemas.loading import load_plan
from unmask.schemas.plan import Kind, Struct
from unmask.schemas.record import Found
from unmask.schemas.spans import read_span

ROW = {"type": "object", "properties": {"item": {"type": "string"}, "count": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "total": {"type": ["number", "null"], "format": "decimal", "multipleOf": 0.01, "minimum": 0},
        "due": {"type": ["string", "null"], "format": "date"},
        "mood": {"enum": ["calm", "angry", None]},
        "rows": {"type": "array", "items": ROW, "maxItems": 3},
    },
    "required": ["name", "total", "due", "mood", "rows"],
}
ORDER = (
    "name: Ann Lee\ntotal: 12.50\ndue: 3 March 2026\nmood: calm\nitem: tea, count: 2\nitem: jam, count: 5\n"
)


class OrderStream(ScriptedStream):
    """Also fills options and rows, and is as sure as a line `sure 0.4` says."""

    def fill(self, node, text, reader):
        if isinstance(getattr(node, "item", None), Struct):
            rows = re.finditer(r"item: (?P<item>\w+), count: (?P<count>\d+)", text)
            return [{slot.name: _found(slot, reader, text, row) for slot in node.item.fields} for row in rows]
        if getattr(node, "kind", None) is Kind.CHOICE:
            line = re.search(rf"{node.name}: (\w+)", text)
            return line and Found(line[1], line[1], None, None, 0.95)
        found, sure = super().fill(node, text, reader), re.search(r"sure ([\d.]+)", text)
        return replace(found, confidence=float(sure[1])) if found and sure else found


def _found(slot, reader, text, row):
    return Found(
        read_span(slot, reader, text, *row.span(slot.name)).value, row[slot.name], *row.span(slot.name), 0.92
    )


def extract(source, output, schema=SCHEMA, **options):
    plan = load_plan(schema)
    Job(plan=plan, stream=OrderStream(plan), workers=1, **options).save_to([str(source)], str(output))
    return output


def write_pdf(path, *pages, rotation=0, crop=None):
    """A page is a list of (x, y, text), in 12-point Courier: 7.2 points a character."""
    canvas = Canvas(str(path), pagesize=(600, 600), cropBox=crop)
    for page in pages:
        canvas.setPageRotation(rotation)
        canvas.setFont("Courier", 12)
        for x, y, text in page:
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return path


def labels_in(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines() if line.strip()]


class Client:
    def __init__(self, server):
        self.url, self.port = server.url, server.server_address[1]
        self.run = ""
        self.reload()

    def reload(self):
        self.about = self.get("run")
        self.run = self.about["run"]

    def request(self, method, target, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request(
                method, target, body, {name.replace("_", "-"): value for name, value in headers.items()}
            )
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def call(self, path, body=None, **query):
        target = f"/api/{path}?{urlencode({'run': self.run, **query})}"
        if body is None:
            return self.request("GET", target)[:2]
        return self.request("POST", target, json.dumps(body), Content_Type="application/json")[:2]

    def get(self, path, body=None, **query):
        status, content = self.call(path, body, **query)
        assert status == 200, content
        return json.loads(content)

    def names(self, **filters):
        return [entry["name"] for entry in self.get("documents", **filters)["entries"]]

    def document(self, name):
        [entry] = [entry for entry in self.get("documents")["entries"] if entry["name"].startswith(name)]
        return self.get(f"documents/{entry['index']}")

    def accept(self, document, incomplete=False, **values):
        form = document["extracted"] | {name: {"value": value} for name, value in values.items()}
        return self.get(f"documents/{document['index']}/accept", {"form": form, "incomplete": incomplete})


@contextmanager
def serving(output, labels, **options):
    review = Review(StoredOutput(str(output), **options), LabelsFile(labels))
    with closing(review), listen(review, 0) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield Client(server)
        finally:
            server.shutdown()
            thread.join()
