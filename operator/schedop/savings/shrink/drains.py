"""Drains the nodes of a plan one after another, and gives up each drain that costs what a plan may not cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import ClusterState, Disrupted, group_of
from schedop.savings.figures import Spread
from schedop.savings.shrink import rules
from schedop.savings.shrink.proposal import pool_of
from schedop.savings.shrink.rules import FULLEST, Holder
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.workloads import JOBS

_ROUNDING = 1e-9


class Drains:
    def __init__(self, cluster: SimulatedCluster, zone_percent: int) -> None:
        self._cluster, self._state = cluster, cluster.state
        keys = {
            pod.workload
            for pod in self._state.bound
            if pod.workload and not pod.is_node_bound and pod.workload_kind not in JOBS
        }
        self._spreads = {key: spread for key in keys if (spread := self._spread(key)).pods > 1}
        self._zone_allowance = len(self._spreads) * zone_percent // 100
        self._in_fewer_zones: set[str] = set()
        self._pools = {name: pool_of(node) for name, node in self._state.nodes.items()}
        self._members = defaultdict(list)
        for name, pool in self._pools.items():
            self._members[pool].append(name)
        # The node to which each Pod has moved, and the nodes that cannot be emptied.
        self.moves: dict[str, str] = {}
        self.needed: dict[str, Holder] = {}

    async def run(self, names: Sequence[str]) -> None:
        nodes = {name: self._state.nodes[name] for name in names}
        self._cluster.cordon(names)  # All are cordoned first, so that no Pod moves twice.
        for name, node in nodes.items():
            with self._state.undone() as attempt:
                problem = await self._drain(name)
                attempt.is_kept = problem is None
            if problem:
                self._state.put_node(node)
                self.needed[name] = problem

    async def _drain(self, name: str) -> Holder | None:
        state, evicted, since = self._state, self._cluster.to_evict(name), len(self._state.disrupted)
        before = {key: state.pods_of(key) for key in sorted({pod.workload for pod in evicted if pod.workload})}
        for pod, _ in await self._cluster.drain([name], is_forced=True):
            return Holder(rules.STUCK_DRAIN, group_of(pod))
        new = {key: _new_among(state.pods_of(key), own) for key, own in before.items()}
        if problem := next(_preemptions(state.disrupted[since:]), None) or next(self._problems(before, new), None):
            return problem
        self.moves |= {pod.key: new[pod.workload].pop().node or name for pod in evicted if pod.workload}
        return None

    def _problems(self, before: dict[str, list[Pod]], new: dict[str, list[Pod]]) -> Iterator[Holder]:
        for key, pods in before.items():
            if self._spread(key).pods < sum(pod.node in self._state.nodes and not pod.is_terminating for pod in pods):
                yield self._why_missing(key)
        several = [key for key in before if key in self._spreads]
        yield from (
            Holder(rules.ON_ONE_NODE, key) for key in several if self._spread(key).nodes == 1 < self._spreads[key].nodes
        )
        narrowed = {key for key in several if self._spread(key).zones < self._spreads[key].zones}
        if len(self._in_fewer_zones | narrowed) > self._zone_allowance:
            yield Holder(rules.LOSES_A_ZONE, min(narrowed))
        yield from self._overfull_pools([pod for pods in new.values() for pod in pods])
        self._in_fewer_zones |= narrowed

    def _why_missing(self, key: str) -> Holder:
        workload = self._state.workload(key)
        if workload.has_failed:
            return Holder(rules.CANNOT_RETRY, key)
        return (
            Holder(rules.REFUSED, key, workload.refusal.removesuffix("."))
            if workload.refused
            else Holder(rules.NO_OTHER_NODE, key)
        )

    def _overfull_pools(self, moved: list[Pod]) -> Iterator[Holder]:
        state, sizes = (
            self._state,
            (
                (self._pools[pod.node], name)
                for pod in moved
                if pod.node
                for name in ("cpu", "memory")
                if pod.size.get(name)
            ),
        )
        for pool, resource in sorted(set(sizes)):
            if _is_overfull(state, [state.nodes[name] for name in self._members[pool]], resource):
                yield Holder(rules.TOO_FULL, detail=f"{resource} of {pool[0] or 'the nodes'}")

    def _spread(self, key: str) -> Spread:
        pods = (pod for pod in self._state.pods_of(key) if pod.node in self._state.nodes and not pod.is_terminating)
        nodes = list(map(self._state.node_of, pods))
        return Spread(len(nodes), len({node.name for node in nodes}), len({node.zone for node in nodes}))


def _new_among(pods: list[Pod], before: list[Pod]) -> list[Pod]:
    """Return the Pods that were not there before. A StatefulSet's new Pod has its old name."""
    known = set(map(id, before))
    return [pod for pod in pods if id(pod) not in known]


def _preemptions(disrupted: list[Disrupted]) -> Iterator[Holder]:
    return (Holder(rules.PREEMPTS, group_of(by), f"it would preempt {group_of(pod)}") for pod, _, by in disrupted if by)


def _is_overfull(state: ClusterState, pool: list[Node], resource: str) -> bool:
    usable = [node for node in pool if node.is_usable]
    used = sum(state.requested[node.name][resource] for node in usable)
    return used > FULLEST * sum(node.allocatable.get(resource, 0) for node in usable) + _ROUNDING
