"""A model of the Cluster Autoscaler with its default settings. It has no timers, and a new node is ready at once."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from schedop.pods.requests import Amounts
from schedop.replay.cluster import SimulatedCluster
from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.fields.common import Taint
from schedop.snapshot.mobility import an_autoscaler_may_evict, why_it_is_no_worker
from schedop.snapshot.objects import Node, Pod, gpus_in, is_gpu
from schedop.snapshot.volumes import may_use

_THRESHOLD, _SLACK = 0.5, 1e-6
_CANDIDATE: Taint = {"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}
_MOST_ADDED = 200


class _Group(NamedTuple):
    template: Node
    own_pods: list[Pod]


class Autoscaler:
    def __init__(self, replay: ReplayInput, cluster: SimulatedCluster, dice: random.Random) -> None:
        self._replay, self._cluster, self._state = replay, cluster, cluster.state
        self._spare = [f"schedop-added-{number}" for number in range(_MOST_ADDED + len(replay.nodes))]
        self._order = {name: dice.random() for name in [*self._state.nodes, *self._spare]}
        self._marked: list[str] = []
        self._usable: dict[str, dict[str, bool]] = defaultdict(dict)
        self._staying = {pod.key for pod in replay.staying}
        self._is_draining = False
        self._have_waited = {pod.key for pod in self._state.pods_on(None)}
        self.evictions = self.waited = 0
        templates = {node.group: node for node in replay.nodes if not why_it_is_no_worker(node)}
        self._groups = [_Group(node.copy("", {}), cluster.own_pods_of(node.name)) for node in templates.values()]

    async def mark(self, failed: Collection[str] = ()) -> None:
        """Taint the nodes that are not needed, so that the scheduler prefers other nodes."""
        if self._is_draining:
            return
        before, self._marked = self._marked, self._unneeded(failed)
        for name in sorted(set(before) ^ set(self._marked)):
            if node := self._state.nodes.get(name):
                taints = [taint for taint in node.taints if taint["key"] != _CANDIDATE["key"]]
                self._state.put_node(node.with_taints(taints + [_CANDIDATE] * (name in self._marked)))

    async def scale_down(self) -> None:
        failed: set[str] = set()
        await self.mark()
        while self._marked:
            if not await self._empty_and_remove(self._marked[0]):
                failed.add(self._marked[0])
            await self.mark(failed)

    async def _empty_and_remove(self, name: str) -> bool:
        cluster, state = self._cluster, self._state
        evicted, waiting = len(cluster.to_evict(name)), len(state.pods_on(None))
        with state.undone() as attempt:
            self._is_draining = True
            await cluster.drain([name], is_forced=True)
            self._is_draining = False
            attempt.is_kept = not cluster.to_evict(name) and len(state.pods_on(None)) <= waiting
        if attempt.is_kept:
            self.evictions += evicted
            self._remove(name)
        return attempt.is_kept

    async def scale_up(self) -> None:
        """Add nodes for the Pending Pods, each of the type that wastes least."""
        if self._is_draining:
            return
        cluster, groups = self._cluster, list(self._groups)
        fresh = {pod.key for pod in cluster.waiting()} - self._have_waited
        self._have_waited |= fresh
        self.waited += len(fresh)
        while (waiting := cluster.waiting()) and self._spare:
            zones = Counter(node.zone for node in self._state.nodes.values())
            wastes = {
                index: waste
                for index, candidate in enumerate(groups)
                if (waste := self._waste(candidate, waiting)) is not None
            }
            if not wastes:
                return
            group = groups[min(wastes, key=lambda index: (wastes[index], zones[groups[index].template.zone]))]
            name = self._spare.pop()
            cluster.add_node(group.template.copy(name, {}), group.own_pods)
            await cluster.schedule()
            if not cluster.to_evict(name):
                self._remove(name)
                groups.remove(group)

    def _remove(self, name: str) -> None:
        self._cluster.remove_node(name)
        self._usable.pop(name, None)
        if name not in self._replay.all_nodes:
            self._spare.append(name)

    def _waste(self, group: _Group, waiting: list[Pod]) -> float | None:
        """Return the share of new nodes' cores and memory that the Pending Pods would leave unused."""
        node, empty = group.template, dict(group.template.allocatable)
        for pod in group.own_pods:
            empty = _less(empty, pod)
        rooms: list[Amounts] = []
        for pod in waiting:
            if _has_room(empty, pod) and may_use(pod, node, self._state.snapshot):
                index = next((index for index, room in enumerate(rooms) if _has_room(room, pod)), len(rooms))
                rooms[index : index + 1] = [_less(rooms[index] if index < len(rooms) else empty, pod)]
        unused = (room.get(name, 0) / (node.allocatable.get(name) or 1) for room in rooms for name in ("cpu", "memory"))
        return round(sum(unused) / len(rooms), 6) if rooms else None

    def _unneeded(self, failed: Collection[str]) -> list[str]:
        """Return the nodes that are less than half full and whose Pods, all together, have room on the other nodes."""
        cluster, nodes = self._cluster, self._state.nodes
        low = [name for name in nodes if name not in failed and self._is_removable(name)]
        low.sort(key=lambda name: (bool(cluster.to_evict(name)), name not in self._marked, self._order[name]))
        free = {name: self._state.free_on(node) for name, node in nodes.items()} if low else {}
        guests: dict[str, list[Pod]] = defaultdict(list)
        found = []
        for name in low:
            rest = {other: room for other, room in free.items() if other != name}
            moves = self._moves([*cluster.to_evict(name), *guests[name]], rest)
            if rest and moves is not None:
                free = rest
                found.append(name)
                for target, pod in moves:
                    guests[target].append(pod)
        return found

    def _moves(self, pods: list[Pod], free: dict[str, Amounts]) -> list[tuple[str, Pod]] | None:
        """Assign the Pods to nodes by size, and subtract their requests from `free`.

        Return None if a Pod fits nowhere.
        """
        moves = []
        for pod in pods:
            target = next(
                (name for name, room in free.items() if _has_room(room, pod) and self._may_use(pod, name)), None
            )
            if target is None:
                return None
            free[target] = _less(free[target], pod)
            moves.append((target, pod))
        return moves

    def _may_use(self, pod: Pod, name: str) -> bool:
        known, key = self._usable[name], pod.workload if pod.workload and "volumes" not in pod.spec else pod.key
        if key not in known:
            known[key] = may_use(pod, self._state.nodes[name], self._state.snapshot)
        return known[key]

    def _is_removable(self, name: str) -> bool:
        size, requested = self._state.nodes[name].allocatable, self._state.requested[name]
        measured = [name for name in size if is_gpu(name)] if gpus_in(size) else ["cpu", "memory"]
        is_busy = any(requested[name] >= _THRESHOLD * size.get(name, 0) - _SLACK for name in measured)
        return not is_busy and name not in self._replay.held and all(map(self._may_evict, self._cluster.to_evict(name)))

    def _may_evict(self, pod: Pod) -> bool:
        return pod.key not in self._staying and an_autoscaler_may_evict(pod) and not self._cluster.why_not_evicted(pod)


def _has_room(room: Amounts, pod: Pod) -> bool:
    for resource, size in pod.requests.items():
        if size > room.get(resource, 0) + _SLACK:
            return False
    return room.get("pods", 0) >= 1


def _less(room: Amounts, pod: Pod) -> Amounts:
    return room | {name: room.get(name, 0) - size for name, size in (pod.requests | {"pods": 1}).items()}
