"""The page of `schedop simulate --html`. The template escapes every value, and the page runs no script."""

from collections import defaultdict
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedop.problems.text import safe
from schedop.simulation.cluster.objects import Node, gpus_in
from schedop.simulation.figures import RunMetrics
from schedop.simulation.output.summary import table_of, unplaced_findings
from schedop.simulation.report import Report, Result

_LEAST_HEIGHT, _MOST_HEIGHT = 14, 64


class _NodeBox(NamedTuple):
    name: str
    cores: float
    # A CSS class: gone, risk, free, or empty for an ordinary node.
    state: str
    height: int
    # What the node's Pods request of each resource, from 0 to 1.
    shares: dict[str, float]
    whole_workloads: list[str]


class _Zone(NamedTuple):
    name: str
    nodes_used: int
    boxes: list[_NodeBox]


class _Placement(NamedTuple):
    nodes_used: int
    zones: list[_Zone]


class _Section(NamedTuple):
    name: str
    comparison: str
    after: _Placement
    at_risk: list[list[str]]
    findings: list[tuple[str, str]]


def page_of(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = safe
    return environment.get_template("page.html.jinja").render(
        headline=report.headline,
        figures=table_of(report),
        has_gpus="gpus" in report.figures,
        has_lost_nodes=len(report.replay.nodes) < len(report.replay.all_nodes),
        now=_placement(report, report.current),
        sections=[_section(report, result) for result in report.shown],
        notes=report.left_out,
    )


def _section(report: Report, result: Result) -> _Section:
    findings = [*unplaced_findings(result), *(("Note", note) for note in result.notes)]
    return _Section(
        result.name, report.comparison(result), _placement(report, result), _at_risk(report, result), findings
    )


def _placement(report: Report, result: Result) -> _Placement:
    """Describe each node after the first run, by zone, the largest nodes first."""
    metrics, whole_workloads = result.run_metrics[0], _whole_workloads(report, result)
    nodes = sorted(report.replay.all_nodes.values(), key=_cores, reverse=True)
    most_cores = _cores(nodes[0]) or 1
    boxes: dict[str, list[_NodeBox]] = defaultdict(list)
    for node in nodes:
        boxes[node.zone].append(_box(node, metrics, whole_workloads[node.name], most_cores))
    zones = [_Zone(zone, sum(box.name in metrics.used for box in boxes[zone]), boxes[zone]) for zone in sorted(boxes)]
    return _Placement(len(metrics.used), zones)


def _cores(node: Node) -> float:
    return node.allocatable.get("cpu", 0)


def _whole_workloads(report: Report, result: Result) -> dict[str, list[str]]:
    """Return, for each node, the workloads that have all their Pods on that node."""
    node_of = {pod.workload: node for pod in report.replay.replayed if (node := result.placements[pod.key])}
    by_node = defaultdict(list)
    for workload in sorted(result.run_metrics[0].on_one_node):
        by_node[node_of.get(workload, "")].append(workload)
    return by_node


def _box(node: Node, metrics: RunMetrics, whole_workloads: list[str], most_cores: float) -> _NodeBox:
    if node.name not in metrics.load:
        state = "gone"
    elif whole_workloads:
        state = "risk"
    else:
        state = "" if node.name in metrics.used else "free"
    load = metrics.load.get(node.name, {})
    sizes = {name: (load.get(name, 0), node.allocatable.get(name, 0)) for name in ("cpu", "memory")}
    sizes["gpu"] = gpus_in(load), gpus_in(node.allocatable)
    shares = {name: requested / allocatable for name, (requested, allocatable) in sizes.items() if allocatable}
    height = round(max(_LEAST_HEIGHT, _MOST_HEIGHT * _cores(node) / most_cores))
    return _NodeBox(node.name, _cores(node), state, height, shares, whole_workloads)


def _at_risk(report: Report, result: Result) -> list[list[str]]:
    """Return a row for each workload that ends up on one node or in fewer zones, as in its worst run."""
    now, rows = report.current.run_metrics[0], []
    for workload in sorted({*result.on_one_node, *result.losing_a_zone(now)}):
        spreads = [each.spreads[workload] for each in result.run_metrics if workload in each.spreads]
        after = min(spreads, key=lambda spread: (spread.zones, spread.nodes))
        before = now.spreads.get(workload)
        nodes_now, zones_now = (before.nodes, before.zones) if before else ("-", "-")
        rows.append([workload, *map(str, (after.pods, nodes_now, after.nodes, zones_now, after.zones))])
    return rows
