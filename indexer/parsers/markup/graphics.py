"""Reads the charts and SmartArt diagrams of DOCX and PPTX files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from xml.etree.ElementTree import Element

from indexer.parsers import markdown
from indexer.parsers.markup.archive import Archive, Link
from indexer.parsers.markup.events import Attributes, attribute, integer
from indexer.parsers.markup.writing.blocks import Block
from indexer.parsers.markup.writing.inline import Effect
from indexer.parsers.markup.writing.layout import Layout
from indexer.parsers.markup.writing.lists import BULLET
from indexer.parsers.markup.writing.tables import check_cells

GRAPHICS = ("chart", "relIds")  # the elements that link to one
_NOT_A_CODE = re.compile(r'"[^"]{0,100}+"|\[[^\]]{0,100}+\]|\\.')  # in a number format


def write_graphic(
    layout: Layout, archive: Archive, links: dict[str, Link], attributes: Attributes
) -> None:
    link = links.get(attributes.get("r:id") or attributes.get("r:dm", ""))
    root = archive.tree(link.part if link else "")
    layout.start_aside("box")
    if "r:dm" in attributes:
        _write_diagram(layout, root)
    else:
        _write_chart(layout, root)
    layout.end_aside()


def run_effect(run: Element) -> Effect:
    if baseline := integer(attribute(run, "rPr", "baseline").removesuffix("%")):
        return "raised" if baseline > 0 else "lowered"
    return "" if attribute(run, "rPr", "strike", "noStrike") == "noStrike" else "struck"


def _write_runs(layout: Layout, body: Element) -> None:
    for paragraph in body.iter("p"):
        for run in paragraph:
            layout.write(run.findtext("t", " " * (run.tag == "br")), run_effect(run))
        layout.write(" ")


def _write_diagram(layout: Layout, model: Element) -> None:
    if not model.tag:
        layout.omitted["diagram"] += 1
    points = {point.get("modelId"): point for point in model.iterfind("ptLst/pt")}
    children: dict[str | None, list[str | None]] = defaultdict(list)
    for link in sorted(model.iter("cxn"), key=lambda link: integer(link.get("srcOrd"))):
        if link.get("type", "parOf") == "parOf":
            children[link.get("srcId")] += [link.get("destId"), link.get("sibTransId")]
    # The root comes first. Points that it does not reach follow it.
    order = sorted(points, key=lambda key: points[key].get("type") != "doc")
    waiting = [(key, 0) for key in reversed(order)]
    while waiting:
        key, depth = waiting.pop()
        if (point := points.pop(key, None)) is not None:
            layout.mark_item(BULLET, depth)
            _write_runs(layout, point)
            layout.end_paragraph()
            depth += point.get("type") != "doc"
            waiting += [(child, depth) for child in reversed(children[key])]


def _write_chart(layout: Layout, chart: Element) -> None:
    for title in (*chart.iterfind("chart/title"), *chart.iterfind("chart/plotArea/*/title")):
        _write_runs(layout, title)
        layout.write(title.findtext(".//v", ""))
        layout.end_paragraph()
    is_1904 = attribute(chart, "date1904") in ("1", "true")
    epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    # Series with the same categories share a table.
    tables = defaultdict(list)
    for number, series in enumerate(chart.iter("ser"), 1):
        name = " ".join(each.text or "" for each in series.iterfind("tx//v")) or f"Series {number}"
        categories = _points(series, "cat", epoch) or _points(series, "xVal", epoch)
        for source, suffix in (("val", ""), ("yVal", ""), ("bubbleSize", " (size)")):
            if values := _points(series, source, epoch):
                tables[tuple(categories.items())].append((name + suffix, values))
    for labels, columns in tables.items():
        layout.add(Block("table", "\n".join(markdown.table(_rows(dict(labels), columns)))))
    if not tables:
        layout.omitted["chart"] += 1


def _rows(labels: dict[int, str], columns: list[tuple[str, dict[int, str]]]) -> Iterator[list[str]]:
    indices = sorted(set(labels).union(*(values for _, values in columns)))
    check_cells(len(indices) * len(columns))
    yield ["", *(name for name, _ in columns)]
    for index in indices:
        yield [labels.get(index, str(index + 1)), *(each.get(index, "") for _, each in columns)]


def _points(series: Element, source: str, epoch: datetime) -> dict[int, str]:
    """From the copy that the chart keeps of its sheet."""
    code = series.findtext(f"{source}//formatCode")
    points: dict[int, str] = {}
    inner, *outer = series.findall(f"{source}//lvl") or series.findall(source) or [Element("")]
    for point in inner.iter("pt"):
        text = point.findtext("v", "")
        points[integer(point.get("idx"))] = text if code is None else _shown(text, code, epoch)
    for level in outer:  # a group's name is given only at its first category
        names = {integer(point.get("idx")): point.findtext("v", "") for point in level.iter("pt")}
        name = ""
        for index in sorted(points):
            name = names.get(index, name)
            points[index] = f"{name} {points[index]}"
    return points


def _shown(text: str, code: str, epoch: datetime) -> str:
    code = _NOT_A_CODE.sub("", code).lower()
    try:
        if "y" in code or "d" in code or "mmm" in code:
            moment = epoch + timedelta(seconds=round(float(text) * 86_400))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        return f"{float(text) * 100:.14g}%" if "%" in code else f"{float(text):.15g}"
    except ValueError, OverflowError:  # such as #N/A
        return text
