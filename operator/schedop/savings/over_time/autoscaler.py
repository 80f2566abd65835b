"""A model of the Cluster Autoscaler with its default settings. It has no timers, and a new node is ready at once."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from schedop.pods.requests import Amounts
from schedop.replay.replay_input import ReplayInput
from schedop.savings.changing.cluster import ChangingCluster, Replica
from schedop.savings.changing.draining import drain, put_back, to_evict
from schedop.savings.changing.reach import may_use, type_of
from schedop.savings.changing.workloads import Workloads
from schedop.snapshot.mobility import goes_with_its_node, why_it_is_no_worker
from schedop.snapshot.objects import Node, Pod, gpus_in, is_gpu

_THRESHOLD, _SLACK = 0.5, 1e-6
_CANDIDATE = {"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}


class _Group(NamedTuple):
    template: Node
    own_pods: list[Pod]


def spare_names(replay: ReplayInput) -> list[str]:
    return [f"schedop-added-{number}" for number in range(200 + len(replay.nodes))]


class Autoscaler:
    def __init__(
        self, replay: ReplayInput, cluster: ChangingCluster, workloads: Workloads, dice: random.Random
    ) -> None:
        self._replay, self._cluster, self._workloads, self._dice = replay, cluster, workloads, dice
        self._spare = spare_names(replay)
        self._order = {name: dice.random() for name in [*cluster.nodes, *self._spare]}
        self._marked: list[str] = []
        self._usable: dict[str, dict[str, bool]] = defaultdict(dict)
        self.evictions = 0
        templates = {type_of(node): node for node in replay.nodes if not why_it_is_no_worker(node)}
        self._groups = [
            _Group(
                node.copy("", {}), [pod for pod in replay.staying if pod.node == node.name and goes_with_its_node(pod)]
            )
            for node in templates.values()
        ]

    async def mark(self, failed: Collection[str] = ()) -> None:
        """Taint the nodes that are not needed, so that the scheduler prefers other nodes."""
        before, self._marked = self._marked, self._unneeded(failed)
        for name in sorted(set(before) ^ set(self._marked)):
            if node := self._cluster.nodes.get(name):
                taints = [each for each in node.taints if each["key"] != _CANDIDATE["key"]]
                spec = {"unschedulable": node.is_cordoned, "taints": taints + [_CANDIDATE] * (name in self._marked)}
                self._cluster.put_node(node._replace(body=node.body | {"spec": spec}))

    async def scale_down(self) -> None:
        failed: set[str] = set()
        await self.mark()
        while self._marked:
            node = self._cluster.nodes[self._marked[0]]
            self._cluster.put_node(node.with_cordon(True))
            evicted = await drain(self._cluster, node.name, self._dice)
            if all(each.node for each in evicted):
                self.evictions += len(evicted)
                self._remove(node.name)
            else:
                put_back(self._cluster, node.name, evicted)
                self._cluster.put_node(node)
                failed.add(node.name)
            await self.mark(failed)

    async def scale_up(self) -> None:
        """Add nodes for the Pending Pods, each of the type that wastes least."""
        groups = list(self._groups)
        while self._workloads.pending and self._spare:
            zones = Counter(node.zone for node in self._cluster.nodes.values())
            wastes = {index: waste for index, each in enumerate(groups) if (waste := self._waste(each)) is not None}
            if not wastes:
                return
            group = groups[min(wastes, key=lambda index: (wastes[index], zones[groups[index].template.zone]))]
            name = self._spare.pop()
            self._cluster.add_node(group.template.copy(name, {}), group.own_pods)
            self._workloads.pending = await self._cluster.place(self._workloads.pending)
            if not to_evict(self._cluster, name):
                self._remove(name)
                groups.remove(group)

    def _remove(self, name: str) -> None:
        self._cluster.remove_node(name)
        self._usable.pop(name, None)
        if name not in self._replay.all_nodes:
            self._spare.append(name)

    def _waste(self, group: _Group) -> float | None:
        """Return the share of new nodes' cores and memory that the Pending Pods would leave unused."""
        node, empty = group.template, dict(group.template.allocatable)
        for pod in group.own_pods:
            empty = _less(empty, pod)
        rooms: list[Amounts] = []
        for pod in (each.pod for each in self._workloads.pending):
            if _has_room(empty, pod) and may_use(pod, node, self._replay.snapshot):
                index = next((index for index, room in enumerate(rooms) if _has_room(room, pod)), len(rooms))
                rooms[index : index + 1] = [_less(rooms[index] if index < len(rooms) else empty, pod)]
        unused = (room.get(name, 0) / (node.allocatable.get(name) or 1) for room in rooms for name in ("cpu", "memory"))
        return round(sum(unused) / len(rooms), 6) if rooms else None

    def _unneeded(self, failed: Collection[str]) -> list[str]:
        """Return the nodes that are less than half full and whose Pods, all together, have room on the other nodes."""
        cluster = self._cluster
        low = [name for name in cluster.nodes if name not in failed and self._is_removable(name)]
        low.sort(key=lambda name: (bool(to_evict(cluster, name)), name not in self._marked, self._order[name]))
        free = {name: self._free(name) for name in cluster.nodes} if low else {}
        guests: dict[str, list[Replica]] = defaultdict(list)
        found = []
        for name in low:
            rest = {other: room for other, room in free.items() if other != name}
            moves = self._moves([*to_evict(cluster, name), *guests[name]], rest)
            if rest and moves is not None:
                free = rest
                found.append(name)
                for target, replica in moves:
                    guests[target].append(replica)
        return found

    def _moves(self, replicas: list[Replica], free: dict[str, Amounts]) -> list[tuple[str, Replica]] | None:
        """Deal the replicas out by size, and take their room from `free`. Return None if a replica is left over."""
        moves = []
        for replica in replicas:
            pod = replica.pod
            target = next(
                (name for name, room in free.items() if _has_room(room, pod) and self._may_use(pod, name)), None
            )
            if target is None:
                return None
            free[target] = _less(free[target], pod)
            moves.append((target, replica))
        return moves

    def _may_use(self, pod: Pod, name: str) -> bool:
        known = self._usable[name]
        if pod.key not in known:
            known[pod.key] = may_use(pod, self._cluster.nodes[name], self._replay.snapshot)
        return known[pod.key]

    def _is_removable(self, name: str) -> bool:
        size, requested = self._cluster.nodes[name].allocatable, self._cluster.requested[name]
        measured = [each for each in size if is_gpu(each)] if gpus_in(size) else ["cpu", "memory"]
        if name in self._replay.held or any(
            requested[each] >= _THRESHOLD * size.get(each, 0) - _SLACK for each in measured
        ):
            return False
        return all(each.is_evictable for each in to_evict(self._cluster, name))

    def _free(self, name: str) -> Amounts:
        requested = self._cluster.requested[name] | {"pods": len(self._cluster.on[name])}
        return {
            resource: size - requested.get(resource, 0)
            for resource, size in self._cluster.nodes[name].allocatable.items()
        }


def _has_room(room: Amounts, pod: Pod) -> bool:
    for resource, size in pod.requests.items():
        if size > room.get(resource, 0) + _SLACK:
            return False
    return room.get("pods", 0) >= 1


def _less(room: Amounts, pod: Pod) -> Amounts:
    return room | {name: room.get(name, 0) - size for name, size in (pod.requests | {"pods": 1}).items()}
