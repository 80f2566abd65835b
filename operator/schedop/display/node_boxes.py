"""A page's picture of the nodes: a box for each node, by pool and zone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from schedop.pods.requests import Amounts
from schedop.snapshot.objects import Node, gpus_in

_LEAST_HEIGHT, _MOST_HEIGHT = 14, 64
# The CSS classes of a box. A node that is gone or free counts as not used.
GONE, FREE, AT_RISK, ADDED = "gone", "free", "risk", "added"


class DrawnNode(NamedTuple):
    node: Node
    requested: Amounts
    state: str = ""
    remarks: Sequence[str] = ()


class _Box(NamedTuple):
    name: str
    cores: float
    state: str
    height: int
    # What the node's Pods request of each resource, from 0 to 1.
    shares: dict[str, float]
    remarks: Sequence[str]


class _Zone(NamedTuple):
    name: str
    nodes_used: int
    boxes: list[_Box]


class _Pool(NamedTuple):
    name: str
    zones: list[_Zone]


class Picture(NamedTuple):
    nodes_used: int
    pools: list[_Pool]


def picture_of(nodes: Iterable[DrawnNode]) -> Picture:
    ordered = sorted(nodes, key=lambda node: (-node.node.cores, node.node.name))
    boxes: dict[str, dict[str, list[_Box]]] = defaultdict(lambda: defaultdict(list))
    for node in ordered:
        boxes[node.node.pool][node.node.zone].append(_box(node, ordered[0].node.cores or 1))
    pools = [
        _Pool(
            pool,
            [
                _Zone(zone, sum(box.state not in (GONE, FREE) for box in own), own)
                for zone, own in sorted(zones.items())
            ],
        )
        for pool, zones in sorted(boxes.items())
    ]
    return Picture(sum(zone.nodes_used for pool in pools for zone in pool.zones), pools)


def _box(drawn: DrawnNode, most_cores: float) -> _Box:
    node, load = drawn.node, drawn.requested
    sizes = {name: (load.get(name, 0), node.allocatable.get(name, 0)) for name in ("cpu", "memory")}
    sizes["gpu"] = gpus_in(load), gpus_in(node.allocatable)
    shares = {name: max(requested, 0) / allocatable for name, (requested, allocatable) in sizes.items() if allocatable}
    height = round(max(_LEAST_HEIGHT, _MOST_HEIGHT * node.cores / most_cores))
    return _Box(node.name, node.cores, drawn.state, height, shares, drawn.remarks)
