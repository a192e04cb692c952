"""Text in Office drawings: shapes, tables, diagrams and charts, on slides, sheets and pages alike."""

from xml.etree.ElementTree import Element

from unmask.pipelines.readers.cleaning import table_row, table_text
from unmask.pipelines.readers.number_formats import display_number
from unmask.pipelines.readers.package import Package


def drawing_text(element: Element, package: Package, links: dict[str, str]) -> str:
    """The text under an element. `links` are those of the part that holds it."""
    if element.tag == "p":
        return "".join(
            "\n" if node.tag == "br" else node.text or ""
            for node in element.iter()
            if node.tag in ("t", "br")
        )
    if element.tag == "tbl":
        rows = (
            [drawing_text(cell, package, links) for cell in row.findall("tc")]
            for row in element.findall("tr")
        )
        return table_text(rows)
    if element.tag == "relIds" and element.get("r:dm") in links:
        return drawing_text(package.tree(links[element.attrib["r:dm"]]), package, {})
    if element.tag == "chart" and element.get("r:id") in links:
        return _chart_text(package.tree(links[element.attrib["r:id"]]), package)
    children = element[:1] if element.tag == "AlternateContent" else element
    return "\n".join(filter(None, (drawing_text(child, package, links) for child in children)))


def _chart_text(chart: Element, package: Package) -> str:
    """Titles, then the chart's data as a table with a column per series."""
    lines = [drawing_text(title, package, {}) for title in chart.iter("title")]
    series = list(chart.iter("ser"))
    if series:
        columns = [_points(series[0], "cat") or _points(series[0], "xVal")]
        columns += [_points(one, "val") or _points(one, "yVal") for one in series]
        lines.append(table_row(["", *(one.findtext("tx//v", "") for one in series)]))
        for index in sorted(set().union(*columns)):
            lines.append(table_row(column.get(index, "") for column in columns))
    return "\n".join(filter(None, lines))


def _points(series: Element, tag: str) -> dict[int, str]:
    code = series.findtext(f"{tag}//formatCode")
    points = {int(point.get("idx", 0)): point.findtext("v", "") for point in series.findall(f"{tag}//pt")}
    try:
        return (
            {index: display_number(float(text), code) for index, text in points.items()} if code else points
        )
    except ValueError:  # such as #N/A
        return points
