"""How many more nodes, and of which pool, would get all of a workload's waiting Pods placed."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from schedop.problems.text import counted
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import ClusterState, group_of
from schedop.snapshot.mobility import goes_with_its_node, is_control_plane, is_virtual
from schedop.snapshot.objects import Node, Pod, gpus_in
from schedop.snapshot.volumes import may_use

_MOST_NODES, _GROUPS_TRIED = 200, 6


class MoreNodes(NamedTuple):
    # For each added node, the node that it is a copy of.
    like: list[Node]

    @property
    def by_pool(self) -> Counter[str]:
        return Counter(node.pool for node in self.like)

    def __str__(self) -> str:
        parts = []
        for pool, count in self.by_pool.most_common():
            own = [node for node in self.like if node.pool == pool]
            kind = f"of the pool {pool} " if pool else ""
            parts.append(
                f"{counted(count, 'more node')} {kind}(like {', '.join(sorted({node.name for node in own})[:3])})"
            )
        return " and ".join(parts)


def empty_room(state: ClusterState, node: Node) -> dict[str, float]:
    """Return what a node offers beside the Pods that every such node runs."""
    own = [pod.requests for pod in state.pods_on(node.name) if goes_with_its_node(pod)]
    return {name: size - sum(amounts.get(name, 0) for amounts in own) for name, size in node.allocatable.items()}


def is_large_enough(state: ClusterState, node: Node, pod: Pod) -> bool:
    room = empty_room(state, node)
    return all(round(size, 3) <= round(room.get(name, 0), 3) for name, size in pod.requests.items())


def _can_be_copied(node: Node) -> bool:
    return not (node.is_down or is_control_plane(node) or is_virtual(node))


def nodes_to_copy(state: ClusterState, pod: Pod) -> list[Node]:
    """Return a node of each group that could take a Pod, first from the pools in which the Pod's workload runs."""
    homes = [state.node_of(sibling) for sibling in state.pods_of(group_of(pod)) if sibling.node in state.nodes]
    pools, zones = {node.pool for node in homes}, Counter(node.zone for node in homes)
    workers = list(filter(_can_be_copied, state.nodes.values()))
    sizes = Counter(node.group for node in workers)
    usable = [
        node
        for node in {node.group: node for node in reversed(workers)}.values()
        if may_use(pod, node.copy("", {}), state.snapshot) and is_large_enough(state, node, pod)
        if gpus_in(pod.requests) or not gpus_in(node.allocatable) or node.pool in pools
    ]
    return sorted(usable, key=lambda node: (node.pool not in pools, zones[node.zone], -sizes[node.group], node.name))


async def nodes_that_help(
    cluster: SimulatedCluster, workloads: Collection[str], draining: Sequence[str] = (), like: Node | None = None
) -> MoreNodes | None:
    """Add nodes until these workloads have no waiting Pod, and undo that. Return None if more nodes do not help.

    A drain that the waiting Pods hold up goes on after each node. With `like`, only copies of that node are added.
    """
    added: list[Node] = []
    with cluster.state.undone():
        while waiting := [pod for pod in cluster.waiting() if group_of(pod) in workloads]:
            # In a rollout, a Pod of an older revision may wait too, and may fit no node at all.
            newest = [pod for pod in waiting if group_of(pod) == group_of(waiting[0])][::-1][:_GROUPS_TRIED]
            usable = next(filter(None, (nodes_to_copy(cluster.state, pod) for pod in newest)), [])
            choices = [like] if like else usable[:_GROUPS_TRIED]
            can_be_helped = len(added) < _MOST_NODES and not waiting[0].is_node_bound
            chosen = await _add_one(cluster, choices) if can_be_helped else None
            if chosen is None:
                return None
            added.append(chosen)
            await cluster.drain(draining)
    return MoreNodes(added) if added else None


async def _add_one(cluster: SimulatedCluster, choices: Sequence[Node]) -> Node | None:
    for like in choices:
        with cluster.state.undone() as attempt:
            node = cluster.add_node_like(like)
            await cluster.settle()
            attempt.is_kept = bool(cluster.to_evict(node.name))
        if attempt.is_kept:
            return like
    return None
