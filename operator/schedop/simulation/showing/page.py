"""One page with no script and no request. It is built as a tree, whose serialiser keeps every name text."""

from collections import defaultdict
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from schedop.problems.text import safe
from schedop.simulation.cluster.parts import Node, gpus_in
from schedop.simulation.figures import Tally
from schedop.simulation.report import Report, Result
from schedop.simulation.showing.outline import findings, table_of

_TITLE = "What this would do to the cluster"
_LEAST_HEIGHT, _MOST_HEIGHT = 14, 64
_KEY = {
    "cpu": "CPU requested",
    "memory": "memory requested",
    "gpu": "GPUs requested",
    "free": "not used",
    "risk": "holds a whole workload",
    "gone": "taken away",
}


def page_of(report: Report) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width")
    SubElement(
        head, "meta", {"http-equiv": "Content-Security-Policy"}, content="default-src 'none'; style-src 'unsafe-inline'"
    )
    _add(head, "title", _TITLE)
    SubElement(head, "style").text = files(__package__).joinpath("page.css").read_text()
    _add(body, "h1", _TITLE)
    _add(body, "p", f"{report.headline}.", "faint")
    _table(body, table_of(report))
    for result in report.shown:
        _section(SubElement(body, "section"), report, result)
    _add(body, "h2", "Left out")
    _list(body, report.left_out)
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: str = "", style: str = "") -> Element:
    element = SubElement(parent, tag, {"class": style} if style else {})
    element.text = safe(text)
    return element


def _list(parent: Element, lines: list[str]) -> None:
    listing = SubElement(parent, "ul")
    for line in lines:
        _add(listing, "li", line)


def _table(parent: Element, rows: list[list[str]]) -> None:
    table = SubElement(parent, "table")
    head, body = SubElement(SubElement(table, "thead"), "tr"), SubElement(table, "tbody")
    for title in rows[0]:
        _add(head, "th", title)
    for title, *cells in rows[1:]:
        row = SubElement(body, "tr")
        _add(row, "th", title)
        for cell in cells:
            _add(row, "td", cell)


def _section(section: Element, report: Report, result: Result) -> None:
    _add(section, "h2", result.name)
    comparison = report.comparison(result)
    _add(section, "p", f"{comparison[0].upper()}{comparison[1:]}.")
    key = _add(section, "p", style="key faint")
    has_lost_nodes = len(report.scene.nodes) < len(report.scene.all_nodes)
    for style, words in _KEY.items():
        if {"gpu": "gpus" in report.figures, "gone": has_lost_nodes}.get(style, True):
            _add(key, "b", style=f"{style} node" if style in ("free", "risk", "gone") else style).tail = words
    _add(key, "br").tail = "Each box is a node, as tall as its cores. Point at one for its figures."
    sides = _add(section, "div", style="sides")
    _side(SubElement(sides, "div"), "Now", report, report.current)
    _side(SubElement(sides, "div"), "After, in the first run", report, result)
    _at_risk(section, report, result)
    _list(
        section,
        [f"{words}: {rest}" for words, rest in findings(report, result) if "fit" in words or words == "Left out"],
    )


def _side(side: Element, title: str, report: Report, result: Result) -> None:
    tally, zones, alone = result.tallies[0], defaultdict(list), defaultdict(list)
    for node in sorted(report.scene.all_nodes.values(), key=lambda node: -node.allocatable.get("cpu", 0)):
        zones[node.zone].append(node)
    homes = {pod.workload: result.placements[pod.key] for pod in report.scene.replayed if result.placements[pod.key]}
    for workload in sorted(tally.on_one_node):
        alone[homes.get(workload)].append(workload)
    largest = max(node.allocatable.get("cpu", 0) for node in report.scene.all_nodes.values()) or 1
    _add(side, "h3", f"{title}: {len(tally.used)} nodes used")
    for zone, nodes in sorted(zones.items()):
        _add(side, "small", f"{zone or 'no zone'}: {sum(node.name in tally.used for node in nodes)} of {len(nodes)}")
        row = _add(side, "div", style="zone")
        for node in nodes:
            _box(
                row,
                node,
                tally,
                alone[node.name],
                max(_LEAST_HEIGHT, _MOST_HEIGHT * node.allocatable.get("cpu", 0) / largest),
            )


def _box(row: Element, node: Node, tally: Tally, alone: list[str], height: float) -> None:
    state = "gone" if node.name not in tally.load else "risk" if alone else "" if node.name in tally.used else "free"
    box, load, room = _add(row, "div", style=f"node {state}".strip()), tally.load.get(node.name, {}), node.allocatable
    sizes = {name: (load.get(name, 0), room.get(name, 0)) for name in ("cpu", "memory")}
    sizes["gpu"] = gpus_in(load), gpus_in(room)
    shares = {name: asked / offered for name, (asked, offered) in sizes.items() if offered}
    for name, share in shares.items():
        _add(box, "i", style=name).set("style", f"height:{min(share, 1):.0%}")
    words = [node.name, f"{room.get('cpu', 0):g} cores", *(f"{name} {share:.0%}" for name, share in shares.items())]
    box.set("title", safe(", ".join([*words, *(f"all of {workload}" for workload in alone)])))
    box.set("style", f"height:{height:.0f}px")


def _at_risk(section: Element, report: Report, result: Result) -> None:
    now, rows = report.current.tallies[0], [["Workload", "Pods", "Nodes now", "after", "Zones now", "after"]]
    for workload in sorted({*result.on_one_node, *result.losing_a_zone(now)}):
        before = now.spreads.get(workload)
        after = min(
            (each.spreads[workload] for each in result.tallies if workload in each.spreads),
            key=lambda s: (s.zones, s.nodes),
        )
        cells = after.pods, before.nodes if before else "-", after.nodes, before.zones if before else "-", after.zones
        rows.append([workload, *map(str, cells)])
    _add(section, "h3", "Workloads at risk, in their worst run" if rows[1:] else "No workload is at risk")
    if rows[1:]:
        _table(section, rows)
