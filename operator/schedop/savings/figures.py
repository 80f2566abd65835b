"""What a set of placements amounts to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedop.pods.requests import Amounts
from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.objects import Node, Pod, gpus_in
from schedop.snapshot.workloads import JOBS

Placements = Mapping[str, str | None]
# By instance type: one hourly price, or a price for each capacity type.
Prices = Mapping[str, float | Mapping[str, float]]

# By their names in the JSON and in --fail-if. Less is better in each.
TITLES = {
    "nodes": "Nodes used",
    "cores": "Their cores",
    "memory": "Their memory, GiB",
    "gpus": "Their GPUs",
    "idleGpus": "Idle GPUs on them",
    "cost": "Cost an hour",
    "unplaced": "Pods that do not fit",
    "onOneNode": "Workloads on one node",
    "loseZone": "Workloads that lose a zone",
}


class Spread(NamedTuple):
    pods: int
    nodes: int
    zones: int


class RunMetrics(NamedTuple):
    figures: dict[str, float]
    # The requests on each node, and the nodes that could not be given back.
    load: dict[str, Amounts]
    used: set[str]
    # The spread of each workload that has several placed Pods.
    spreads: dict[str, Spread]
    # The workloads that are in fewer zones than they are now, and those with a Pod that fits nowhere.
    in_fewer_zones: frozenset[str] = frozenset()
    unplaced: frozenset[str] = frozenset()

    @property
    def on_one_node(self) -> set[str]:
        return {workload for workload, spread in self.spreads.items() if spread.nodes == 1}

    def losing_a_zone(self, before: "RunMetrics") -> set[str]:
        spreads = self.spreads.items()
        return {
            name for name, spread in spreads if name in before.spreads and spread.zones < before.spreads[name].zones
        }


def price_of(node: Node, prices: Prices) -> float:
    price = prices[node.instance_type]
    return price[node.capacity_type] if isinstance(price, Mapping) else price


def current_metrics(replay: ReplayInput, prices: Prices | None) -> RunMetrics:
    """Measure the cluster as it is. Its cost includes the empty nodes, which are paid for too."""
    nodes = list(replay.all_nodes.values())
    metrics = metrics_of(replay._replace(nodes=nodes), {pod.key: pod.node for pod in replay.replayed}, prices, None)
    if prices is not None:
        metrics.figures["cost"] = tidy(sum(price_of(node, prices) for node in nodes))
    return metrics


def metrics_of(
    replay: ReplayInput, placements: Placements, prices: Prices | None, before: RunMetrics | None
) -> RunMetrics:
    """Measure one run. `before` is the cluster as it is now, against which lost zones are counted."""
    placed = list(_placed(replay, placements))
    movable = [(pod, node) for pod, node in placed if not pod.is_node_bound]
    used = {node for _, node in movable} | {node.name for node in replay.nodes if node.name in replay.held}
    metrics = RunMetrics({}, _load(replay, placed), used, _spreads(replay, movable))
    figures = _totals([node for node in replay.nodes if node.name in used], metrics.load, prices)
    figures["unplaced"] = sum(node is None for node in placements.values())
    figures["onOneNode"] = len(metrics.on_one_node)
    narrowed = frozenset(metrics.losing_a_zone(before or metrics))
    figures["loseZone"] = len(narrowed)
    unplaced = frozenset(pod.workload or pod.key for pod in replay.replayed if placements[pod.key] is None)
    tidied = {name: tidy(value) for name, value in figures.items()}
    return metrics._replace(figures=tidied, in_fewer_zones=narrowed, unplaced=unplaced)


def _load(replay: ReplayInput, placed: list[tuple[Pod, str]]) -> dict[str, Amounts]:
    load: dict[str, Amounts] = {node.name: defaultdict(float) for node in replay.nodes}
    for pod, node in placed:
        for resource, size in pod.requests.items():
            load[node][resource] += size
    return load


def _spreads(replay: ReplayInput, placed: list[tuple[Pod, str]]) -> dict[str, Spread]:
    """Count the nodes and zones of each replayed workload with several Pods. A Job loses nothing by sharing a node."""
    nodes_of = defaultdict(list)
    for pod, node in placed:
        nodes_of[pod.workload].append(replay.all_nodes[node])
    spreads = {}
    for workload in sorted({pod.workload for pod in replay.replayed if pod.workload and pod.workload_kind not in JOBS}):
        nodes = nodes_of[workload]
        if len(nodes) > 1:
            names, zones = {node.name for node in nodes}, {node.zone for node in nodes}
            spreads[workload] = Spread(len(nodes), len(names), len(zones))
    return spreads


def _totals(used: list[Node], load: dict[str, Amounts], prices: Prices | None) -> dict[str, float]:
    totals = {
        "nodes": len(used),
        "cores": sum(node.allocatable.get("cpu", 0) for node in used),
        "memory": sum(node.allocatable.get("memory", 0) for node in used) / 2**30,
        "gpus": sum(gpus_in(node.allocatable) for node in used),
        "idleGpus": sum(max(gpus_in(node.allocatable) - gpus_in(load[node.name]), 0) for node in used),
    }
    if prices is not None:
        totals["cost"] = sum(price_of(node, prices) for node in used)
    return totals


def _placed(replay: ReplayInput, placements: Placements) -> Iterator[tuple[Pod, str]]:
    present = {node.name for node in replay.nodes}
    yield from ((pod, pod.node) for pod in replay.staying if pod.node in present)
    yield from ((pod, node) for pod in replay.replayed if (node := placements[pod.key]))


def tidy(value: float) -> float:
    rounded = round(value, 4)
    return int(rounded) if rounded == int(rounded) else rounded


class Range(NamedTuple):
    least: float
    most: float

    @classmethod
    def of(cls, run_metrics: list[RunMetrics], figure: str) -> "Range":
        values = [metric.figures[figure] for metric in run_metrics]
        return cls(min(values), max(values))

    def against(self, other: "Range") -> int:
        """Return -1 if this range is wholly below the other, 1 if wholly above, and 0 if they overlap."""
        return (self.least > other.most) - (self.most < other.least)

    def rounded(self) -> "Range":
        return Range(round(self.least, 1), round(self.most, 1))

    def __str__(self) -> str:
        least, most = (f"{number:,.0f}" if number >= 100 else f"{round(number, 2):g}" for number in self)
        return least if least == most else f"{least} to {most}"
