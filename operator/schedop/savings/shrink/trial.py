"""Carries out a plan on the real scheduler as a user would: cordon, drain, remove, and then roll out everything."""

import random
from collections.abc import Callable
from typing import NamedTuple

from schedop.replay.config import SimulatedConfig
from schedop.replay.replay_input import ReplayInput
from schedop.savings.changing.cluster import ChangingCluster, Replica
from schedop.savings.changing.draining import drain, put_back, to_evict
from schedop.savings.changing.reach import may_use, type_of
from schedop.savings.changing.workloads import Workloads
from schedop.savings.figures import Spread
from schedop.snapshot.objects import Node, Pod


class Outcome(NamedTuple):
    # The nodes that cannot go, each with a sentence that says why. The trial has passed if there are none.
    needed: dict[str, str]
    moves: dict[str, str]
    # The workloads whose rollouts get stuck, even with the removed nodes.
    stuck_anyway: list[str]


class Trial:
    def __init__(self, replay: ReplayInput, config: SimulatedConfig, seed: int, zone_percent: int) -> None:
        self._replay, self._dice = replay, random.Random(seed)
        self._cluster = ChangingCluster(replay, config, seed)
        self._workloads = Workloads(replay, self._cluster, self._dice)
        several = (
            name for name, replicas in self._workloads.replicas.items() if len(replicas) > 1 and "/Job/" not in name
        )
        self._before = {name: self._spread(name) for name in several}
        self._zone_allowance = len(self._before) * zone_percent // 100
        self._in_fewer_zones: set[str] = set()
        self._removed: dict[str, tuple[Node, list[Pod]]] = {}
        self._needed: dict[str, str] = {}

    async def run(self, names: list[str], advance: Callable[[int], None]) -> Outcome:
        cluster, workloads = self._cluster, self._workloads
        async with cluster.running(workloads.initial, workloads.replica_sets, advance):
            for name in names:  # All are cordoned first, so that no Pod moves twice.
                cluster.put_node(cluster.nodes[name].with_cordon(True))
            moves: dict[str, str] = {}
            for name in names:
                moves |= await self._drain(name)
            if self._needed:
                return Outcome(self._needed, {}, [])
            for name in names:
                self._removed[name] = self._replay.all_nodes[name], [each.pod for each in cluster.on[name]]
                cluster.remove_node(name)
            stuck = await self._roll_out_everything()
        return Outcome(self._needed, moves, stuck)

    async def _drain(self, name: str) -> dict[str, str]:
        evicted = await drain(self._cluster, name, self._dice)
        if problem := self._problem(evicted):
            put_back(self._cluster, name, evicted)
            self._cluster.put_node(self._replay.all_nodes[name])
            self._needed[name] = problem
        return {each.pod.key: each.node or name for each in evicted}

    def _problem(self, evicted: list[Replica]) -> str | None:
        """Return what a drain has cost that a plan may not cost."""
        if homeless := next((each for each in evicted if each.node is None), None):
            return f"The Pod {homeless.pod.key} would find no other node."
        narrowed = set()
        for name in sorted(self._before.keys() & {each.pod.workload or "" for each in evicted}):
            before, after = self._before[name], self._spread(name)
            if after.nodes == 1 < before.nodes:
                return f"All Pods of {name} would be on one node."
            narrowed |= {name} if after.zones < before.zones else set()
        if len(self._in_fewer_zones | narrowed) > self._zone_allowance:
            return f"Too many workloads would lose a zone, such as {min(narrowed)}."
        self._in_fewer_zones |= narrowed
        return None

    def _spread(self, name: str) -> Spread:
        nodes = [self._replay.all_nodes[each.node] for each in self._workloads.replicas[name] if each.node]
        return Spread(len(nodes), len({node.name for node in nodes}), len({node.zone for node in nodes}))

    async def _roll_out_everything(self) -> list[str]:
        """Roll out one workload at a time, and return those that no removed node helps."""
        workloads, stuck = self._workloads, []
        for each in list(workloads.pending):
            workloads.delete(each)
        stateful = [name for name in workloads.replicas if "/StatefulSet/" in name]
        for name in [*self._dice.sample(workloads.deployments, len(workloads.deployments)), *stateful]:
            has_finished = (
                await workloads.recreate_in_turn(name) if name in stateful else not await workloads.roll([name])
            )
            if not has_finished and not await self._give_back_for(name):
                stuck.append(name)
            for each in list(workloads.pending):
                workloads.delete(each)
        return stuck

    async def _give_back_for(self, workload: str) -> bool:
        """Bring back the smallest removed node that takes a stuck Pod, and return whether there is such a node."""
        cluster, pending = self._cluster, self._workloads.pending
        usable = (
            each
            for each in self._removed.values()
            if pending and may_use(pending[0].pod, each[0], self._replay.snapshot)
        )
        for node, own_pods in sorted(
            {type_of(each[0]): each for each in usable}.values(), key=lambda each: each[0].cores
        ):
            cluster.add_node(node, own_pods)
            self._workloads.pending = await cluster.place(pending)
            if to_evict(cluster, node.name):
                del self._removed[node.name]
                self._needed[node.name] = f"The next rollout of {workload} would get stuck without its room."
                return True
            cluster.remove_node(node.name)
            pending = self._workloads.pending
        return False
