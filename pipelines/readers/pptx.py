"""PowerPoint presentations: a page per slide, with its speaker notes."""

from xml.etree.ElementTree import Element

from unmask.pipelines.readers import limits
from unmask.pipelines.readers.document import DocumentText, join_pages
from unmask.pipelines.readers.drawings import drawing_text
from unmask.pipelines.readers.package import Package


def read_pptx(data: bytes, budget: limits.Budget) -> DocumentText:
    package = Package(data, budget)
    main = package.main_part()
    links = package.links(main)
    slides = [links[slide.attrib["r:id"]] for slide in package.tree(main).findall("sldIdLst/sldId")]
    limits.check_size(len(slides), limits.MAX_PAGES, "slides")
    return package.or_pictures(join_pages(_slide_text(package, slide) for slide in slides))


def _slide_text(package: Package, part: str) -> str:
    links = package.links(part)
    shapes = package.tree(part).findall("cSld/spTree/*")
    shapes.sort(key=lambda shape: _role(shape) not in ("title", "ctrTitle"))
    notes = [shape for shape in package.linked_tree(part, "notesSlide").iter("sp") if _role(shape) == "body"]
    texts = (drawing_text(shape, package, links) for shape in shapes + notes if _role(shape) != "sldNum")
    return "\n".join(filter(None, texts))


def _role(shape: Element) -> str | None:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return None if placeholder is None else placeholder.get("type")
