"""Proposes nodes to remove, by sizes alone. A trial on the real scheduler then decides."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from schedop.pods.requests import Amounts
from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.mobility import goes_with_its_node
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.volumes import may_use

# A real drain places Pods in another order than a trial did, and rollouts need room too.
FULLEST = 0.9
_Pool = tuple[str, str]


class Proposal:
    def __init__(self, replay: ReplayInput, worth: Callable[[Node], float]) -> None:
        """`worth` gives what the removal of a node saves."""
        self._replay, self._worth = replay, worth
        self._pools = {node.name: (node.pool, repr(node.lasting_taints)) for node in replay.nodes}
        self._samples = {self._pools[node.name]: node for node in replay.nodes if not node.is_cordoned}
        self.movable: dict[str | None, list[Pod]] = defaultdict(list)
        self._room = {node.name: _usable_room(node) for node in replay.nodes}
        for pod in (*replay.staying, *replay.replayed):
            if not goes_with_its_node(pod):
                self.movable[pod.node].append(pod)
            elif pod.node and not replay.all_nodes[pod.node].is_cordoned:
                _add(self._room[pod.node], pod.requests | {"pods": 1}, -1)

    def nodes_to_remove(self, kept: Collection[str]) -> list[str]:
        """Return nodes that the other nodes have room for, in the order in which to drain them.

        Room is sought in a node's own zone first, then in its pool, and last in the other pools that its Pods may use.
        """
        nodes, spare = self._replay.nodes, self._spare_room()
        left = Counter((self._pools[node.name], node.zone) for node in nodes)
        candidates = sorted((node for node in nodes if node.name not in kept), key=self._moves_for_the_saving)
        chosen: dict[str, None] = {}
        for reach in (self._own_zone, self._own_pool, self._usable_pools):
            for node in candidates:
                place = self._pools[node.name], node.zone
                is_last = len(chosen) == len(nodes) - 1
                if (
                    node.name not in chosen
                    and not is_last
                    and self._has_room(node, (spare[each] for each in reach(node, left)))
                ):
                    chosen[node.name] = None
                    left[place] -= 1
                    _add(spare[place], self._room[node.name], -1)
        # The largest Pods go first, while there is most room.
        return sorted(
            chosen, key=lambda name: -max((pod.requests.get("cpu", 0) for pod in self.movable[name]), default=0)
        )

    def _moves_for_the_saving(self, node: Node) -> tuple[float, float]:
        worth = self._worth(node)
        return len(self.movable[node.name]) / (worth or 1e-9), -worth

    def _spare_room(self) -> dict[tuple[_Pool, str], Amounts]:
        spare: dict[tuple[_Pool, str], Amounts] = defaultdict(dict)
        for node in self._replay.nodes:
            own = spare[self._pools[node.name], node.zone]
            _add(own, self._room[node.name], 1)
            for pod in self.movable[node.name]:
                _add(own, pod.requests | {"pods": 1}, -1)
        return spare

    def _has_room(self, node: Node, spares: Iterable[Amounts]) -> bool:
        total: Amounts = {}
        for each in spares:
            _add(total, each, 1)
        return bool(total) and all(
            size <= max(total.get(name, 0), 0) + 1e-6 for name, size in self._room[node.name].items()
        )

    def _own_zone(self, node: Node, _: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        return [(self._pools[node.name], node.zone)]

    def _own_pool(self, node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        return self._places({self._pools[node.name]}, node, left)

    def _usable_pools(self, node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        pods, snapshot = self.movable[node.name], self._replay.snapshot
        usable = {pool for pool, each in self._samples.items() if any(may_use(pod, each, snapshot) for pod in pods)}
        return self._places(usable | {self._pools[node.name]}, node, left)

    def _places(self, pools: set[_Pool], node: Node, left: Counter[tuple[_Pool, str]]) -> list[tuple[_Pool, str]]:
        """Return these pools' zones, or nothing if the node is the last of its zone among these pools."""
        is_last = sum(left[pool, node.zone] for pool in pools) <= 1 and self.movable[node.name]
        return [] if is_last else [place for place in left if place[0] in pools]


def _usable_room(node: Node) -> Amounts:
    shares = {"cpu": FULLEST, "memory": FULLEST}
    return {} if node.is_cordoned else {name: size * shares.get(name, 1) for name, size in node.allocatable.items()}


def _add(total: Amounts, sizes: Amounts, sign: int) -> None:
    for name, size in sizes.items():
        total[name] = total.get(name, 0) + sign * size
