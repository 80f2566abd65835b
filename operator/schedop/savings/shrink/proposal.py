"""Proposes nodes to remove, by sizes alone. A trial on the real scheduler then decides."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from schedop.pods.requests import Amounts
from schedop.replay.state import ClusterState
from schedop.savings.shrink.rules import FULLEST
from schedop.savings.shrink.volume_reach import VolumeReach
from schedop.snapshot.mobility import goes_with_its_node, is_control_plane, is_virtual
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.volumes import may_use

_Pool = tuple[str, str]


def pool_of(node: Node) -> _Pool:
    return node.pool, repr(node.lasting_taints)


def movable_pods(state: ClusterState) -> dict[str, list[Pod]]:
    """Return the Pods of each node that do not go with their node."""
    return {name: [pod for pod in state.pods_on(name) if not goes_with_its_node(pod)] for name in state.nodes}


class Proposal:
    def __init__(
        self, state: ClusterState, load: Mapping[str, list[Pod]], reach: VolumeReach, worth: Callable[[Node], float]
    ) -> None:
        """Prepare a proposal.

        `load` has the Pods that need room, by node, and `worth` gives what a node's removal saves.
        """
        self._snapshot, self._nodes = state.snapshot, sorted(state.nodes.values(), key=lambda node: node.name)
        self._load, self._reach, self._worth, self._movable = load, reach, worth, movable_pods(state)
        self._pools = {node.name: pool_of(node) for node in self._nodes}
        self._samples = {self._pools[node.name]: node for node in self._nodes if node.is_usable}
        self._room = {node.name: _usable_room(node, state.pods_on(node.name)) for node in self._nodes}

    def nodes_to_remove(self, kept: Collection[str]) -> list[str]:
        """Return nodes that the other nodes have room for, in the order in which to drain them.

        Room is sought in a node's own zone first, then in its pool, and last in the other pools that its Pods may use.
        """
        spare, workers = self._spare_room(), {node.name for node in filter(_is_a_usable_worker, self._nodes)}
        left = Counter((self._pools[node.name], node.zone) for node in self._nodes if node.is_usable)
        candidates = sorted((node for node in self._nodes if node.name not in kept), key=self._moves_for_the_saving)
        chosen: dict[str, None] = {}
        for places in (self._own_zone, self._own_pool, self._usable_pools):
            for node in (candidate for candidate in candidates if candidate.name not in chosen):
                is_last = workers <= {node.name} or self._reach.is_the_last(node.name, chosen)
                if not is_last and self._has_room(node, (spare[position] for position in places(node, left))):
                    place, chosen[node.name] = (self._pools[node.name], node.zone), None
                    workers.discard(node.name)
                    left[place] -= node.is_usable
                    _add(spare[place], self._room[node.name], -1)
        # The largest Pods go first, while there is most room.
        return sorted(chosen, key=self._largest_pod, reverse=True)

    def _largest_pod(self, node: str) -> float:
        return max((pod.size.get("cpu", 0) for pod in self._movable[node]), default=0)

    def _moves_for_the_saving(self, node: Node) -> tuple[float, float]:
        worth = self._worth(node)
        return len(self._movable[node.name]) / (worth or 1e-9), -worth

    def _spare_room(self) -> dict[tuple[_Pool, str], Amounts]:
        spare: dict[tuple[_Pool, str], Amounts] = defaultdict(dict)
        for node in self._nodes:
            own = spare[self._pools[node.name], node.zone]
            _add(own, self._room[node.name], 1)
            for pod in self._load[node.name]:
                _add(own, pod.size | {"pods": 1}, -1)
        return spare

    def _has_room(self, node: Node, spares: Iterable[Amounts]) -> bool:
        total: Amounts = {}
        for spare in spares:
            _add(total, spare, 1)
        return (bool(total) or not self._load[node.name]) and all(
            size <= max(total.get(name, 0), 0) + 1e-6 for name, size in self._room[node.name].items()
        )

    def _own_zone(self, node: Node, _: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        return [(self._pools[node.name], node.zone)]

    def _own_pool(self, node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        return self._places({self._pools[node.name]}, node, left)

    def _usable_pools(self, node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        pods, snapshot = self._load[node.name], self._snapshot
        usable = {pool for pool, sample in self._samples.items() if any(may_use(pod, sample, snapshot) for pod in pods)}
        return self._places(usable | {self._pools[node.name]}, node, left)

    def _places(self, pools: set[_Pool], node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        """Return these pools' zones, or nothing if the node is the last of its zone among these pools."""
        is_last = sum(left[pool, node.zone] for pool in pools) <= node.is_usable and self._load[node.name]
        return [] if is_last else [place for place in left if place[0] in pools]


def _is_a_usable_worker(node: Node) -> bool:
    return node.is_usable and not (is_control_plane(node) or is_virtual(node))


def _usable_room(node: Node, pods: list[Pod]) -> Amounts:
    if not node.is_usable:
        return {}
    room = {name: size * (FULLEST if name in ("cpu", "memory") else 1) for name, size in node.allocatable.items()}
    for pod in filter(goes_with_its_node, pods):
        _add(room, pod.size | {"pods": 1}, -1)
    return room


def _add(total: Amounts, sizes: Amounts, sign: int) -> None:
    for name, size in sizes.items():
        total[name] = total.get(name, 0) + sign * size
