"""The page of `schedop simulate --html`."""

from collections import defaultdict
from typing import NamedTuple

from schedop.display.node_boxes import AT_RISK, FREE, GONE, DrawnNode, Picture, picture_of
from schedop.display.page import page
from schedop.savings.output.chart import charts_of
from schedop.savings.output.summary import days_table_of, table_of, unplaced_findings
from schedop.savings.report import Report, Result


class _Section(NamedTuple):
    name: str
    comparison: str
    after: Picture
    at_risk: list[list[str]]
    findings: list[tuple[str, str]]


def page_of(report: Report) -> str:
    states = [(FREE, "not used"), (AT_RISK, "holds a whole workload")]
    states += [(GONE, "taken away")] * (len(report.replay.nodes) < len(report.replay.all_nodes))
    return page(
        "schedop.savings.output",
        "page.html.jinja",
        title="What this would do to the cluster",
        headline=report.headline,
        figures=table_of(report),
        days=days_table_of(report),
        savings=report.savings,
        charted="Cores" if report.prices is None else "Cost an hour",
        charts=charts_of(report),
        has_gpus="gpus" in report.figures,
        states=states,
        now=_placement(report, report.current),
        sections=[_section(report, result) for result in report.shown],
        notes=report.left_out,
    )


def _section(report: Report, result: Result) -> _Section:
    findings = [*unplaced_findings(result), *(("Note", note) for note in result.notes)]
    after, at_risk = _placement(report, result), _at_risk(report, result)
    return _Section(result.name, report.comparison(result), after, at_risk, findings)


def _placement(report: Report, result: Result) -> Picture:
    """Draw each node after the first run."""
    metrics, whole_workloads, drawn = result.run_metrics[0], _whole_workloads(report, result), []
    for name, node in report.replay.all_nodes.items():
        if name not in metrics.load:
            state = GONE
        elif whole_workloads[name]:
            state = AT_RISK
        else:
            state = "" if name in metrics.used else FREE
        remarks = [f"all of {workload}" for workload in whole_workloads[name]]
        drawn.append(DrawnNode(node, metrics.load.get(name, {}), state, remarks))
    return picture_of(drawn)


def _whole_workloads(report: Report, result: Result) -> dict[str, list[str]]:
    """Return, for each node, the workloads that have all their Pods on that node."""
    node_of = {pod.workload: node for pod in report.replay.replayed if (node := result.placements[pod.key])}
    by_node = defaultdict(list)
    for workload in sorted(result.run_metrics[0].on_one_node):
        by_node[node_of.get(workload, "")].append(workload)
    return by_node


def _at_risk(report: Report, result: Result) -> list[list[str]]:
    """Return a row for each workload that ends up on one node or in fewer zones, as in its worst run."""
    now, rows = report.current.run_metrics[0], []
    for workload in sorted({*result.on_one_node, *result.losing_a_zone(now)}):
        spreads = [metric.spreads[workload] for metric in result.run_metrics if workload in metric.spreads]
        after = min(spreads, key=lambda spread: (spread.zones, spread.nodes))
        before = now.spreads.get(workload)
        nodes_now, zones_now = (before.nodes, before.zones) if before else ("-", "-")
        rows.append([workload, *map(str, (after.pods, nodes_now, after.nodes, zones_now, after.zones))])
    return rows
