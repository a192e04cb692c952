"""The ZIP of XML parts that Office and OpenDocument files are."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, iterparse

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, ReadError, encrypted_error, join_pages

_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif")


class Package:
    """Elements and attributes lose their namespaces, so strict and transitional files read alike."""

    def __init__(self, data: bytes, budget: limits.Budget) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {member.filename.lower(): member for member in self._archive.infolist()}
        self.budget = budget

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def files(self) -> list[str]:
        return [member.filename for member in self._members.values() if not member.is_dir()]

    def read(self, part: str) -> bytes:
        if part not in self:
            raise ValueError(f"its part {part} is missing")
        member = self._members[part.lower()]
        if member.flag_bits & 1:
            raise encrypted_error()
        self.budget.unpack(member.file_size)
        with self._archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # bounded, in case the stated size is false

    def elements(self, part: str) -> Iterator[Element]:
        """Each element as it ends, so that a caller can clear what it has used."""
        data = self.read(part)
        if b"<!ENTITY" in data[:65_536].replace(b"\0", b""):
            raise ReadError("damaged", f"its part {part} defines XML entities, which no office program does")
        depth = 0
        for event, element in iterparse(io.BytesIO(data), ("start", "end")):
            if event == "start":
                depth += 1
                limits.check_depth(depth, limits.MAX_MARKUP_DEPTH, "elements are")
                continue
            depth -= 1
            element.tag = _local_name(element.tag)
            if element.attrib:
                element.attrib = {_local_name(name): value for name, value in element.attrib.items()}
            yield element

    def tree(self, part: str) -> Element:
        root = Element("")
        for element in self.elements(part):
            root = element
        return root

    def links(self, part: str, kind: str | None = None) -> dict[str, str]:
        """The parts that `part` refers to, by id; "" is the package itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self:
            return {}
        return {
            link.get("Id", ""): posixpath.normpath(
                posixpath.join("/", folder, unquote(link.get("Target", "")))
            )[1:]
            for link in self.tree(listing)
            if link.get("TargetMode") != "External"
            and (not kind or link.get("Type", "").endswith(f"/{kind}"))
        }

    def linked_tree(self, part: str, kind: str) -> Element:
        """The first linked part of a kind, or an empty element."""
        return next(
            (self.tree(target) for target in self.links(part, kind).values() if target in self), Element("")
        )

    def main_part(self) -> str:
        for part in self.links("", "officeDocument").values():
            return part
        raise ValueError("it names no main part")

    def or_pictures(self, document: DocumentText) -> DocumentText:
        """A document without any text may be scans pasted into an empty file."""
        if document.text:
            return document
        from unmask.pipelines.readers.images import is_decoration, read_image

        names = [
            name
            for name in self.files()
            if name.lower().endswith(_PICTURE_ENDINGS) and "thumbnail" not in name.lower()
        ]
        pictures = map(self.read, sorted(names, key=lambda name: (len(name), name)))
        texts = [read_image(picture, self.budget).text for picture in pictures if not is_decoration(picture)]
        return DocumentText(join_pages(texts).text) if texts else document


@lru_cache(maxsize=4096)
def _local_name(name: str) -> str:
    namespace, _, local = name.rpartition("}")
    return f"r:{local}" if namespace.endswith("/relationships") and local.islower() else local


def find_within(element: Element, tag: str) -> Iterator[Element]:
    """The outermost descendants with a tag, through wrappers such as content controls."""
    for child in element:
        if child.tag == tag:
            yield child
        else:
            yield from find_within(child, tag)


def value_of(element: Element, path: str, default: str = "") -> str:
    found = element.find(path)
    return default if found is None else found.get("val", default)
