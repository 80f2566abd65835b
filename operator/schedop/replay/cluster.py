"""A simulated cluster, and the operations of which every command's question is made."""

import itertools
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Self

from schedop.replay import outages
from schedop.replay.admission.pods import for_node
from schedop.replay.budgets import Budgets
from schedop.replay.config import SimulatedConfig
from schedop.replay.controllers import daemon_sets
from schedop.replay.controllers.manager import ControllerManager
from schedop.replay.limits import why_not_simulated
from schedop.replay.profiles import PREEMPTING
from schedop.replay.scheduler import Purpose, Scheduler
from schedop.replay.state import ClusterState, Disruption, likeness_of
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.mobility import goes_with_its_node
from schedop.snapshot.objects import Node, Pod

# Replacing thousands of Pods strictly one by one would take minutes.
_MOST_WAVES = 64


async def _nothing() -> None:
    pass


async def _no_other_way(_: Pod) -> bool:
    return False


class SimulatedCluster:
    """A cluster with the real scheduler. A Pod is ready as soon as it has a node, and ends as soon as it is deleted."""

    def __init__(self, state: ClusterState, scheduler: Scheduler, seed: int) -> None:
        self.state, self.scheduler, self.dice = state, scheduler, random.Random(seed)
        self.controllers, self.budgets = ControllerManager(state, self.dice), Budgets(state)
        # The keys of waiting Pods that are never tried.
        self.set_aside: set[str] = set()
        # The key is the id of a Pod's spec. Each entry keeps that Pod alive, so that Python cannot reuse the id.
        self._simulated: dict[int, tuple[Pod, bool]] = {}
        self._without_victims: dict[object, tuple[Pod, int]] = {}
        # An autoscaler's model acts before each batch of new Pods, and when a Pod has found no node.
        self.before_scheduling: Callable[[], Awaitable[None]] = _nothing
        self.when_pending: Callable[[], Awaitable[None]] = _nothing
        # This hook may find the Pod a node without preemption, and returns whether it did.
        self.instead_of_preempting: Callable[[Pod], Awaitable[bool]] = _no_other_way

    @classmethod
    @asynccontextmanager
    async def running(
        cls, state: ClusterState, config: SimulatedConfig, seed: int = 1, purpose: Purpose = Purpose.CHANGES
    ) -> AsyncIterator[Self]:
        async with Scheduler.running(state, config, seed, purpose) as scheduler:
            yield cls(state, scheduler, seed)

    def reseed(self, seed: int) -> None:
        self.dice.seed(seed)
        self.scheduler.reseed(seed)

    def waiting(self) -> list[Pod]:
        """Return the Pods that the scheduler would try, in its order."""
        pods = (pod for pod in self.state.pods_on(None) if pod.key not in self.set_aside and not pod.is_terminating)
        return sorted(filter(self._is_simulated, pods), key=lambda pod: -pod.priority)

    def _is_simulated(self, pod: Pod) -> bool:
        if id(pod.spec) not in self._simulated:
            self._simulated[id(pod.spec)] = pod, not why_not_simulated(self.state, self.scheduler.config, pod)
        return self._simulated[id(pod.spec)][1]

    async def settle(self) -> None:
        """Run the controllers and the scheduler until neither has anything left to do."""
        self.controllers.run()
        while True:
            if waiting := self.waiting():
                for pod in waiting:
                    self.controllers.wake(pod)
                await self.before_scheduling()
                await self.schedule()
            if self.waiting():
                await self.when_pending()
            if not self.controllers.run():
                return

    async def schedule(self) -> None:
        """Place the waiting Pods, by preemption where the scheduler would preempt."""
        for _, same_priority in itertools.groupby(self.waiting(), key=lambda pod: pod.priority):
            pods = list(same_priority)
            while (failed := await self.scheduler.place(pods)) and await self._preempt_for(failed):
                pods = [pod for pod in failed if self.state.pods.get(pod.key) is pod]

    async def _preempt_for(self, pods: list[Pod]) -> bool:
        """Make room for the first Pod that preemption helps, and return whether there is such a Pod."""
        state = self.state
        if not any(other.node and other.priority < pods[0].priority for other in state.pods.values()):
            return False
        for pod in pods:
            is_in_vain = self._without_victims.get(likeness_of(pod), (pod, -1))[1] == state.room_changes
            if is_in_vain or pod.spec.get("preemptionPolicy") == "Never":
                continue
            if not (profile := self.scheduler.profile_for(pod)).preempts:
                continue
            self._without_victims[likeness_of(pod)] = pod, state.room_changes
            [answer] = await self.scheduler.ask(profile, [(PREEMPTING, pod)])
            if answer.candidates and answer.candidates[0].victims:
                if await self.instead_of_preempting(pod):
                    return True
                for victim in answer.candidates[0].victims:
                    self.controllers.disrupt(victim, Disruption.PREEMPTED, pod)
                # The room is kept for the Pod, so it is placed before the Pods that are ahead of it.
                await self.scheduler.place([pod])
                return True
        return False

    def scale(self, key: str, replicas: int) -> None:
        self.controllers.update(self.state.workload(key).scaled(replicas))

    def roll_out(self, key: str, template: PodTemplate | None = None) -> None:
        """Give a workload a new template, or restart the workload as `kubectl rollout restart` does."""
        workload = self.state.workload(key)
        changed = workload.with_template(template or workload.template, self.state.new_suffix())
        if template is None:
            *earlier, current = changed.revisions
            changed = changed._replace(revisions=(*earlier, current._replace(refusal=workload.revisions[-1].refusal)))
        self.controllers.update(changed)

    def delete(self, pod: Pod) -> None:
        self.state.remove_pod(pod)
        self.controllers.wake(pod)

    def add_node(self, node: Node, own_pods: Iterable[Pod] | None = None) -> None:
        """Add a node with the Pods that every such node runs: copies of these Pods, or else by the DaemonSets."""
        state = self.state
        state.put_node(node)
        for pod in self._daemon_pods(node) if own_pods is None else own_pods:
            copy = pod.named(f"{pod.owner_name or pod.name}-{state.new_suffix()}")
            state.bind(for_node(copy, node.name), node.name)

    def add_node_like(self, other: Node, labels: dict[str, str] | None = None, name: str = "") -> Node:
        node = other.copy(name or f"{other.name}-{self.state.new_suffix()}", labels or {})
        if drivers := self.state.snapshot.find(kinds.CSI_NODE, other.name):
            self.state.put(
                kinds.CSI_NODE, "", node.name, drivers | {"metadata": drivers["metadata"] | {"name": node.name}}
            )
        self.add_node(node, self.own_pods_of(other.name))
        return node

    def own_pods_of(self, node: str) -> list[Pod]:
        return [pod for pod in self.state.pods_on(node) if goes_with_its_node(pod) and not pod.is_terminating]

    def _daemon_pods(self, node: Node) -> list[Pod]:
        workloads = (self.state.workload(key) for key in self.state.workload_keys if "/DaemonSet/" in key)
        models = (
            self.controllers.model_of(workload)
            for workload in workloads
            if workload.has_template and workload.is_modelled
        )
        return [pod for pod in models if daemon_sets.should_run(pod, node)]

    def remove_node(self, name: str) -> None:
        """Delete a node and the Pods that are left on that node."""
        meant_for = (pod for pod in self.state.pods_on(None) if daemon_sets.node_meant_for(pod) == name)
        for pod in [*self.state.pods_on(name), *(pod for pod in meant_for if pod.is_node_bound)]:
            if pod.is_node_bound:
                self.state.remove_pod(pod)
            else:
                self.controllers.disrupt(pod, Disruption.EVICTED)
        self.state.remove_node(name)

    def cordon(self, names: Iterable[str]) -> None:
        for name in names:
            self.state.put_node(self.state.nodes[name].with_cordon(True))

    def to_evict(self, node: str) -> list[Pod]:
        return [pod for pod in self.state.pods_on(node) if not pod.is_node_bound and not pod.is_terminating]

    async def drain(self, names: Sequence[str], *, is_forced: bool = False) -> list[tuple[Pod, str]]:
        """Cordon nodes, and evict their Pods node by node. Return each Pod that stays, with the end of a sentence.

        Only a forced drain evicts a Pod without a controller.
        """
        self.cordon(name for name in names if not self.state.nodes[name].is_cordoned)
        staying: list[Pod] = []
        for name in names:
            pods = self.to_evict(name)
            staying += [pod for pod, _ in await self._evict(self.dice.sample(pods, len(pods)), is_forced)]
        return await self._evict(staying, is_forced)

    async def _evict(self, pods: list[Pod], is_forced: bool) -> list[tuple[Pod, str]]:
        """Evict Pods as their budgets allow, and try the others again after each round of replacements."""
        while True:
            refused = []
            for pod in (pod for pod in pods if self.state.pods.get(pod.key) is pod):
                if pod.workload is None and not is_forced:
                    refused.append((pod, "has no controller, so kubectl drain refuses to evict it"))
                elif reason := self.why_not_evicted(pod):
                    refused.append((pod, reason))
                else:
                    self.controllers.disrupt(pod, Disruption.EVICTED)
            if len(refused) == len(pods):
                return refused
            await self.settle()
            pods = [pod for pod, _ in refused]

    def why_not_evicted(self, pod: Pod) -> str:
        if self.state.node_of(pod).is_down:
            return "is on a node that is down, so it never ends"
        return self.budgets.why_refused(pod)

    async def lose(self, names: Collection[str], *, one_by_one: bool = False) -> None:
        """Cut nodes off, as in an outage. The nodes stay, and still count in spread constraints.

        The lost Pods are replaced all at once, or else one by one in a random order.
        """
        pods = []
        for name in names:
            self.state.put_node(outages.unreachable(self.state.nodes[name]))
            pods += self.state.pods_on(name)
        for pod in pods:
            self.state.put_pod(pod._replace(is_ready=False))
        evicted = [pod for pod in pods if not outages.outlasts_an_outage(pod)]
        size = 1 + len(evicted) // _MOST_WAVES if one_by_one else len(evicted) or 1
        if one_by_one:
            self.dice.shuffle(evicted)
        for start in range(0, len(evicted), size):
            for pod in evicted[start : start + size]:
                self.controllers.disrupt(pod, Disruption.LOST)
            await self.settle()
