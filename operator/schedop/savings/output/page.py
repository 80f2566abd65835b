"""The page of `schedop simulate --html`. The template escapes every value, and the page runs no script."""

from collections import defaultdict
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedop.problems.text import safe
from schedop.savings.figures import RunMetrics
from schedop.savings.output.chart import charts_of
from schedop.savings.output.summary import days_table_of, table_of, unplaced_findings
from schedop.savings.report import Report, Result
from schedop.snapshot.objects import Node, gpus_in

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


class _Pool(NamedTuple):
    name: str
    zones: list[_Zone]


class _Placement(NamedTuple):
    nodes_used: int
    pools: list[_Pool]


class _Section(NamedTuple):
    name: str
    comparison: str
    saving: str | None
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
        days=days_table_of(report),
        charts=charts_of(report),
        has_gpus="gpus" in report.figures,
        has_lost_nodes=len(report.replay.nodes) < len(report.replay.all_nodes),
        now=_placement(report, report.current),
        sections=[_section(report, result) for result in report.shown],
        notes=report.left_out,
    )


def _section(report: Report, result: Result) -> _Section:
    findings = [*unplaced_findings(result), *(("Note", note) for note in result.notes)]
    after, at_risk = _placement(report, result), _at_risk(report, result)
    return _Section(result.name, report.comparison(result), report.saving(result), after, at_risk, findings)


def _placement(report: Report, result: Result) -> _Placement:
    """Describe each node after the first run, by pool and zone, the largest nodes first."""
    metrics, whole_workloads = result.run_metrics[0], _whole_workloads(report, result)
    nodes = sorted(report.replay.all_nodes.values(), key=lambda node: -node.cores)
    boxes: dict[str, dict[str, list[_NodeBox]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        boxes[node.pool][node.zone].append(_box(node, metrics, whole_workloads[node.name], nodes[0].cores or 1))

    def zones(pool: str) -> list[_Zone]:
        return [
            _Zone(zone, sum(box.name in metrics.used for box in own), own) for zone, own in sorted(boxes[pool].items())
        ]

    return _Placement(len(metrics.used), [_Pool(pool, zones(pool)) for pool in sorted(boxes)])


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
    height = round(max(_LEAST_HEIGHT, _MOST_HEIGHT * node.cores / most_cores))
    return _NodeBox(node.name, node.cores, state, height, shares, whole_workloads)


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
