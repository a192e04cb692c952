import io
import struct
import sys
import zipfile

import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

from unmask.pipelines.readers import ReadError, ocr, read_document


@pytest.fixture
def refusal():
    """Read a file that must fail, and return the error."""

    def read(data, name):
        with pytest.raises(ReadError) as caught:
            read_document(data, name)
        assert str(caught.value).startswith(f"{name}: ")
        return caught.value

    return read


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    ocr._engine.cache_clear()


@pytest.fixture
def make_pdf():
    """A page is a function that draws on the canvas, or a list of (x, y, text) in 10-point Helvetica."""

    def make(*pages, **options):
        file = io.BytesIO()
        canvas = Canvas(file, **options)
        for page in pages:
            canvas.setFont("Helvetica", 10)
            if callable(page):
                page(canvas)
            else:
                for x, y, text in page:
                    canvas.drawString(x, y, text)
            canvas.showPage()
        canvas.save()
        return file.getvalue()

    return make


@pytest.fixture
def make_picture():
    def make(*rows, size=(600, 400)):
        picture = Image.new("RGB", size, "white")
        for number, cells in enumerate(rows):
            for column, text in enumerate(cells):
                position = 30 + 380 * column, 40 + 45 * number
                ImageDraw.Draw(picture).text(position, text, "black", ImageFont.load_default(28))
        return picture

    return make


@pytest.fixture
def saved():
    """The bytes that a picture, workbook or document saves."""

    def save(thing, *arguments, **options):
        file = io.BytesIO()
        thing.save(file, *arguments, **options)
        return file.getvalue()

    return save


@pytest.fixture
def make_zip():
    def make(parts, base=None):
        if base:
            with zipfile.ZipFile(io.BytesIO(base)) as archive:
                parts = {name: archive.read(name) for name in archive.namelist()} | parts
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        return file.getvalue()

    return make


@pytest.fixture
def make_compound():
    """An OLE compound file from nested dicts of small streams."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def chain(table, length, sector_size):
        start, count = len(table), -(-length // sector_size)
        table += [*range(start + 1, start + count), end] if count else []
        return start if count else end

    def make(tree):
        entries, mini_table, mini = [], [], bytearray()

        def add(name, content):
            entry = {"name": name, "kind": 1, "next": free, "child": free, "start": 0, "size": 0}
            entries.append(entry)
            if isinstance(content, bytes):
                entry.update(kind=2, start=chain(mini_table, len(content), 64), size=len(content))
                mini.extend(content + bytes(-len(content) % 64))
                return entry
            link = entry, "child"
            for child_name, child in content.items():
                link[0][link[1]] = len(entries)
                link = add(child_name, child), "next"
            return entry

        table = [0xFFFFFFFD]
        add("Root Entry", tree).update(kind=5, start=chain(table, len(mini), 512), size=len(mini))
        directory = b"".join(
            struct.pack(
                "<64sHBBIII36xIQ",
                *(e["name"].encode("utf-16-le"), 2 * len(e["name"]) + 2, e["kind"], 1),
                *(free, e["next"], e["child"], e["start"], e["size"]),
            )
            for e in entries
        )
        mini_fat = struct.pack(f"<{len(mini_table)}I", *mini_table)
        directory_start, mini_fat_start = chain(table, len(directory), 512), chain(table, len(mini_fat), 512)
        header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
            "<16x5H6x10I",
            *(0x3E, 3, 0xFFFE, 9, 6, 0, 1, directory_start, 0, 4096),
            *(mini_fat_start, -(-len(mini_fat) // 512), end, 0, 0),
        )
        fat = struct.pack(f"<{len(table)}I", *table)
        sectors = [part + bytes(-len(part) % 512) for part in (bytes(mini), directory, mini_fat)]
        return header.ljust(512, b"\xff") + fat.ljust(512, b"\xff") + b"".join(sectors)

    return make
