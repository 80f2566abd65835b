"""The least that any config could need, by sizes alone."""

import math
from collections.abc import Callable

from schedop.savings.figures import Prices, price_of
from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.mobility import goes_with_its_node
from schedop.snapshot.objects import Node, gpus_in


def lower_bound(replay: ReplayInput, figure: str, prices: Prices | None) -> float:
    """Return a figure that no placement of all Pods can beat. Nodes may be split, and each resource counts alone."""
    measures: dict[str, Callable[[Node], float]] = {
        "nodes": lambda _: 1,
        "cores": lambda node: node.cores,
        "gpus": lambda node: gpus_in(node.allocatable),
        "cost": lambda node: price_of(node, prices or {}),
    }
    replay = replay._replace(replayed=replay.runnable())
    resources = {"cpu", *(name for pod in replay.replayed for name in pod.requests)}
    bound = max(_bound_by(resource, replay, measures[figure]) for resource in resources)
    return math.ceil(round(bound, 6)) if figure in ("nodes", "gpus") else bound


def _bound_by(resource: str, replay: ReplayInput, measure: Callable[[Node], float]) -> float:
    room = {node.name: node.allocatable.get(resource, 0) for node in replay.nodes}
    needed_anyway = set(replay.held)
    for pod in replay.staying:
        if pod.node in room:
            room[pod.node] -= pod.requests.get(resource, 0)
            needed_anyway |= set() if goes_with_its_node(pod) else {pod.node}
    fixed = [node for node in replay.nodes if node.name in needed_anyway]
    missing = sum(pod.requests.get(resource, 0) for pod in replay.replayed) - sum(room[node.name] for node in fixed)
    total = sum(map(measure, fixed))
    optional = (node for node in replay.nodes if node.name not in needed_anyway and room[node.name] > 0)
    for node in sorted(optional, key=lambda node: measure(node) / room[node.name]):
        total += measure(node) * min(max(missing, 0) / room[node.name], 1)
        missing -= room[node.name]
    return total
