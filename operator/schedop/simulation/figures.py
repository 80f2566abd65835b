"""What a set of placements amounts to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedop.resources.requests import Amounts
from schedop.simulation.cluster.parts import Pod, gpus_in
from schedop.simulation.cluster.scene import Scene

Placements = Mapping[str, str | None]
Prices = Mapping[str, float]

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


class Tally(NamedTuple):
    figures: dict[str, float]
    # The requests on each node, and the nodes that could not be given back.
    load: dict[str, Amounts]
    used: set[str]
    # Of each workload that has several Pods placed.
    spreads: dict[str, Spread]

    @property
    def on_one_node(self) -> set[str]:
        return {workload for workload, spread in self.spreads.items() if spread.nodes == 1}

    def losing_a_zone(self, before: "Tally") -> set[str]:
        spreads = self.spreads.items()
        return {
            name for name, spread in spreads if name in before.spreads and spread.zones < before.spreads[name].zones
        }


def as_it_is(scene: Scene, prices: Prices | None) -> Tally:
    placements = {pod.key: pod.node if pod.node in scene.all_nodes else None for pod in scene.replayed}
    return tally_of(scene._replace(nodes=list(scene.all_nodes.values())), placements, prices, None)


def tally_of(scene: Scene, placements: Placements, prices: Prices | None, before: Tally | None) -> Tally:
    load: dict[str, Amounts] = {node.name: defaultdict(float) for node in scene.nodes}
    used, homes = set(), defaultdict(list)
    for pod, node in _placed(scene, placements):
        for resource, size in pod.requests.items():
            load[node][resource] += size
        if not pod.is_tied:
            used.add(node)
            homes[pod.workload].append(scene.all_nodes[node])
    # A Job's Pods lose nothing by sharing a node.
    watched = {pod.workload for pod in scene.replayed if pod.workload and "/Job/" not in pod.workload}
    spreads = {
        name: Spread(len(homes[name]), len({n.name for n in homes[name]}), len({n.zone for n in homes[name]}))
        for name in sorted(watched)
        if len(homes[name]) > 1
    }
    tally, nodes = Tally({}, load, used, spreads), [node for node in scene.nodes if node.name in used]
    figures = {
        "nodes": len(nodes),
        "cores": sum(node.allocatable.get("cpu", 0) for node in nodes),
        "memory": sum(node.allocatable.get("memory", 0) for node in nodes) / 2**30,
        "gpus": sum(gpus_in(node.allocatable) for node in nodes),
        "idleGpus": sum(max(gpus_in(node.allocatable) - gpus_in(load[node.name]), 0) for node in nodes),
        **({} if prices is None else {"cost": sum(prices[node.instance_type] for node in nodes)}),
        "unplaced": sum(node is None for node in placements.values()),
        "onOneNode": len(tally.on_one_node),
        "loseZone": len(tally.losing_a_zone(before or tally)),
    }
    return tally._replace(figures={name: _tidy(value) for name, value in figures.items()})


def _placed(scene: Scene, placements: Placements) -> Iterator[tuple[Pod, str]]:
    present = {node.name for node in scene.nodes}
    yield from ((pod, pod.node) for pod in scene.staying if pod.node in present)
    yield from ((pod, node) for pod in scene.replayed if (node := placements[pod.key]))


def _tidy(value: float) -> float:
    rounded = round(value, 4)
    return int(rounded) if rounded == int(rounded) else rounded


class Range(NamedTuple):
    least: float
    most: float

    @classmethod
    def of(cls, tallies: list[Tally], figure: str) -> "Range":
        values = [each.figures[figure] for each in tallies]
        return cls(min(values), max(values))

    def against(self, other: "Range") -> int:
        """-1 if it is wholly below, 1 if wholly above, and 0 if the difference could be noise."""
        return (self.least > other.most) - (self.most < other.least)

    def __str__(self) -> str:
        least, most = (f"{each:,.0f}" if each >= 100 else f"{round(each, 2):g}" for each in self)
        return least if least == most else f"{least} to {most}"
