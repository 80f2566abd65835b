"""Carries out a plan on the real scheduler as a user would, and then tries outages, rollouts and the peak."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from schedop.display.node_boxes import DrawnNode
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.state import ClusterState, group_of
from schedop.savings.shrink import rules
from schedop.savings.shrink.drains import Drains
from schedop.savings.shrink.peak import start_peak
from schedop.savings.shrink.preferences import broken_preferences
from schedop.savings.shrink.rules import Holder
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.volumes import may_use
from schedop.snapshot.workloads import ROLLABLE

# A large cluster's workloads are rolled out several at a time.
_MOST_WAVES = 25
# An outage, as the names of its nodes.
Outage = tuple[str, ...]


class Demands(NamedTuple):
    zone_percent: int
    with_peak: bool
    # The Pods that each outage leaves without a node today. A plan may not raise any of these numbers.
    outages: Mapping[Outage, int]


class Outcome(NamedTuple):
    # The nodes that cannot go. The trial has passed if there are none.
    needed: dict[str, Holder]
    moves: dict[str, str]
    # The workloads whose rollouts get stuck, even with the removed nodes.
    stuck_anyway: list[str]
    # These three describe the cluster after the drains.
    nodes: list[DrawnNode]
    broken_preferences: set[str]
    unplaced: dict[Outage, int]


def drawn(state: ClusterState) -> list[DrawnNode]:
    return [DrawnNode(node, dict(state.requested[name])) for name, node in state.nodes.items()]


async def unplaced_after(cluster: SimulatedCluster, outage: Outage) -> int:
    with cluster.state.undone():
        await cluster.lose([name for name in outage if name in cluster.state.nodes])
        return len(cluster.waiting())


class Trial:
    def __init__(self, cluster: SimulatedCluster, demands: Demands) -> None:
        self._cluster, self._state, self._demands = cluster, cluster.state, demands
        self._removed: dict[str, tuple[Node, list[Pod]]] = {}
        self._needed: dict[str, Holder] = {}
        self._purpose, self._lost = rules.ROLLOUT_ROOM, Outage()

    async def run(self, names: Sequence[str], seed: int, measured: Collection[Outage] = ()) -> Outcome:
        """Try a plan, and undo the plan. The outcome has the unplaced Pods of the `measured` outages."""
        cluster, state, hopeless = self._cluster, self._state, self._cluster.set_aside
        cluster.reseed(seed)
        planned = {name: state.nodes[name] for name in names}
        with state.undone():
            drains = Drains(cluster, self._demands.zone_percent)
            await drains.run(names)
            self._needed = dict(drains.needed)
            for name in (name for name in names if name not in drains.needed):
                self._removed[name] = planned[name], cluster.own_pods_of(name)
                cluster.remove_node(name)
            nodes, broken = drawn(state), broken_preferences(state)
            unplaced = {} if self._needed else {outage: await unplaced_after(cluster, outage) for outage in measured}
            await self._survive()
            cluster.instead_of_preempting, usual = self._give_back_for, cluster.instead_of_preempting
            stuck = await self._roll_out_everything()
            if self._demands.with_peak:
                self._purpose = rules.PEAK_ROOM
                start_peak(cluster)
                await self._settle_with_given_back_nodes()
            cluster.instead_of_preempting, cluster.set_aside = usual, hopeless
        return Outcome(self._needed, drains.moves, stuck, nodes, broken, unplaced)

    async def _survive(self) -> None:
        cluster, state, self._purpose = self._cluster, self._state, rules.SURVIVAL
        for outage, allowed in self._demands.outages.items():
            removed, self._lost = dict(self._removed), outage
            with state.undone():
                await cluster.lose([name for name in self._lost if name in state.nodes])
                while len(cluster.waiting()) > allowed and await self._give_back_for_any():
                    await cluster.settle()
                is_worse = len(cluster.waiting()) > allowed
            if (
                is_worse and self._removed == removed and removed
            ):  # Giving nodes back does not help, so the moves themselves cause the failure.
                name = max(removed, key=lambda name: name not in self._lost)
                del self._removed[name]
                self._needed[name] = Holder(rules.SURVIVAL)
            for name in sorted(removed.keys() - self._removed.keys()):
                cluster.add_node(*removed[name])
        self._purpose, self._lost = rules.ROLLOUT_ROOM, ()

    async def _roll_out_everything(self) -> list[str]:
        """Restart every workload that a drain can move, and return those that get stuck with any nodes."""
        cluster, state, stuck = self._cluster, self._state, set()
        workloads = map(
            state.workload, sorted({pod.workload for pod in state.bound if pod.workload and not pod.is_node_bound})
        )
        keys = [workload.key for workload in workloads if workload.kind in ROLLABLE and workload.is_modelled]
        cluster.dice.shuffle(keys)
        for wave in range(min(len(keys), _MOST_WAVES)):
            for key in keys[wave::_MOST_WAVES]:
                cluster.roll_out(key)
            await self._settle_with_given_back_nodes()
            stuck |= set(map(group_of, cluster.waiting()))
            cluster.set_aside = cluster.set_aside | {pod.key for pod in cluster.waiting()}
        return sorted(stuck)

    async def _settle_with_given_back_nodes(self) -> None:
        await self._cluster.settle()
        while await self._give_back_for_any():
            await self._cluster.settle()

    async def _give_back_for_any(self) -> bool:
        for pod in {group_of(pod): pod for pod in self._cluster.waiting()}.values():
            if await self._give_back_for(pod):
                return True
        return False

    async def _give_back_for(self, pod: Pod) -> bool:
        """Bring back the smallest removed node that takes a waiting Pod, and return whether there is such a node."""
        cluster, state = self._cluster, self._state
        removed = (removed for name, removed in self._removed.items() if name not in self._lost)
        usable = {
            node.group: (node, own)
            for node, own in removed
            if may_use(pod, node, state.snapshot) and _is_as_large(node, pod)
        }
        for node, own_pods in sorted(usable.values(), key=lambda entry: entry[0].cores):
            with state.undone() as attempt:
                cluster.add_node(node, own_pods)
                attempt.is_kept = not await cluster.scheduler.place([pod])
            if attempt.is_kept:
                del self._removed[node.name]
                self._needed[node.name] = Holder(self._purpose, group_of(pod))
                return True
        return False


def _is_as_large(node: Node, pod: Pod) -> bool:
    return all(size <= node.allocatable.get(name, 0) for name, size in pod.size.items())
