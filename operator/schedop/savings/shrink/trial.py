"""Carries out a plan on the real scheduler as a user would: cordon, drain, remove, and then roll out everything."""

from collections.abc import Callable
from typing import NamedTuple

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.savings.figures import Spread
from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.volumes import may_use
from schedop.snapshot.workloads import JOBS, WITH_REPLICA_SETS


class Outcome(NamedTuple):
    # The nodes that cannot go, each with a sentence that says why. The trial has passed if there are none.
    needed: dict[str, str]
    moves: dict[str, str]
    # The workloads whose rollouts get stuck, even with the removed nodes.
    stuck_anyway: list[str]


class Trial:
    def __init__(self, replay: ReplayInput, config: SimulatedConfig, seed: int, zone_percent: int) -> None:
        self._replay, self._config, self._seed = replay, config, seed
        self._state = replay.state(keeps_places=True)
        self._workloads = sorted(
            {pod.workload for pod in replay.replayed if pod.workload and pod.workload_kind not in JOBS}
        )
        self._before = {key: spread for key in self._workloads if (spread := self._spread(key)).pods > 1}
        self._zone_allowance = len(self._before) * zone_percent // 100
        self._in_fewer_zones: set[str] = set()
        self._removed: dict[str, tuple[Node, list[Pod]]] = {}
        self._needed: dict[str, str] = {}
        self._cluster: SimulatedCluster

    async def run(self, names: list[str], advance: Callable[[int], None]) -> Outcome:
        async with SimulatedCluster.running(self._state, self._config, self._seed) as cluster:
            self._cluster, cluster.scheduler.advance = cluster, advance
            cluster.set_aside = {pod.key for pod in self._state.pods_on(None)}
            cluster.cordon(names)  # All are cordoned first, so that no Pod moves twice.
            moves: dict[str, str] = {}
            for name in names:
                moves |= await self._drain(name)
            if self._needed:
                return Outcome(self._needed, {}, [])
            for name in names:
                self._removed[name] = self._replay.all_nodes[name], cluster.own_pods_of(name)
                cluster.remove_node(name)
            stuck = await self._roll_out_everything()
        return Outcome(self._needed, moves, stuck)

    async def _drain(self, name: str) -> dict[str, str]:
        evicted, known = self._cluster.to_evict(name), dict(self._state.pods)
        with self._state.undone() as attempt:
            staying = await self._cluster.drain([name])
            problem = next((f"The Pod {pod.key} {reason}." for pod, reason in staying), None) or self._problem(evicted)
            attempt.is_kept = problem is None
        if problem:
            self._state.put_node(self._replay.all_nodes[name])
            self._needed[name] = problem
            return {}
        owners = {pod.workload or "" for pod in evicted}
        homes = {
            key: [new.node or name for new in self._state.pods_of(key) if known.get(new.key) is not new]
            for key in owners
        }
        return {pod.key: (homes[pod.workload or ""] or [name]).pop() for pod in evicted}

    def _problem(self, evicted: list[Pod]) -> str | None:
        """Return what a drain has cost that a plan may not cost."""
        for pod in evicted:
            others = self._state.pods_of(pod.workload or "")
            if any(each.key not in self._cluster.set_aside and each.node in (None, pod.node) for each in others):
                return f"The Pod {pod.key} would find no other node."
        narrowed = set()
        for name in sorted(self._before.keys() & {pod.workload or "" for pod in evicted}):
            before, after = self._before[name], self._spread(name)
            if after.nodes == 1 < before.nodes:
                return f"All Pods of {name} would be on one node."
            narrowed |= {name} if after.zones < before.zones else set()
        if len(self._in_fewer_zones | narrowed) > self._zone_allowance:
            return f"Too many workloads would lose a zone, such as {min(narrowed)}."
        self._in_fewer_zones |= narrowed
        return None

    def _spread(self, key: str) -> Spread:
        nodes = [self._state.node_of(pod) for pod in self._state.pods_of(key) if pod.node]
        return Spread(len(nodes), len({node.name for node in nodes}), len({node.zone for node in nodes}))

    async def _roll_out_everything(self) -> list[str]:
        """Roll out one workload at a time, and return those that no removed node helps."""
        cluster, stuck = self._cluster, []
        keys = [key for key in self._workloads if self._state.workload(key).kind in (*WITH_REPLICA_SETS, "StatefulSet")]
        for key in cluster.dice.sample(keys, len(keys)):
            cluster.roll_out(key)
            await cluster.settle()
            if cluster.waiting() and not await self._give_back_for(key):
                stuck.append(key)
            cluster.set_aside |= {pod.key for pod in cluster.waiting()}
        return stuck

    async def _give_back_for(self, workload: str) -> bool:
        """Bring back the smallest removed node that takes a stuck Pod, and return whether there is such a node."""
        cluster, pod = self._cluster, self._cluster.waiting()[0]
        usable = {each[0].group: each for each in self._removed.values() if may_use(pod, each[0], self._state.snapshot)}
        for node, own_pods in sorted(usable.values(), key=lambda each: each[0].cores):
            cluster.add_node(node, own_pods)
            await cluster.schedule()
            if cluster.to_evict(node.name):
                del self._removed[node.name]
                self._needed[node.name] = f"The next rollout of {workload} would get stuck without its room."
                await cluster.settle()
                return True
            cluster.remove_node(node.name)
        return False
