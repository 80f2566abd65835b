"""Carries out a fix in the simulated cluster as its commands would, and sees what becomes of the workload."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from schedop.gojson.values import Object
from schedop.problems.text import counted
from schedop.replay.admission.checks import why_invalid
from schedop.replay.admission.pods import admitted
from schedop.replay.admission.quotas import Quotas
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.controllers.manager import outdated
from schedop.replay.state import Disruption, group_of
from schedop.snapshot.fields.workloads import WorkloadSpec
from schedop.snapshot.objects import Pod
from schedop.snapshot.volumes import may_use
from schedop.snapshot.workloads import JOBS, Workload
from schedop.why.fix import Fix, Outcome
from schedop.why.patches import Handling, Owner, strategy_field
from schedop.why.remedies import Means, edited
from schedop.why.room import is_large_enough
from schedop.why.subject import Subject

_MOST_RIVALS = 50


class Trial:
    def __init__(self, simulated: SimulatedCluster, subject: Subject, owner: Owner) -> None:
        self._simulated, self._state, self._pod, self._owner = simulated, simulated.state, subject.pod, owner
        self.group = group_of(subject.pod)
        own = [pod for pod in self._state.pods_of(self.group) if not pod.is_terminating]
        self.waiting, self._running = [pod for pod in own if not pod.node], [pod for pod in own if pod.node]
        self._others = [pod for pod in self._state.pods_on(None) if group_of(pod) != self.group]
        self._ending = [pod.key for pod in self._state.pods.values() if pod.is_terminating]

    async def outcome_of(self, fix: Fix) -> Outcome | None:
        """Try a fix, and undo the fix. Return None if it does not help, or if it costs another workload a Pod."""
        state, first = self._state, len(self._state.disrupted)
        with state.undone():
            doubts = await self.carry_out(fix)
            ended = [disrupted.pod for disrupted in state.disrupted[first:]]
            if doubts is None or not self._come_back(ended) or not all(key in state.pods for key in self._ending):
                return None
            placed, left = self._counts(fix)
            replaced = sum(state.pods.get(pod.key) is not pod for pod in self._running)
        if left and placed <= len(self._running):
            return None
        return Outcome(placed, left, replaced, [pod for pod in ended if pod not in fix.moved], doubts)

    async def carry_out(self, fix: Fix) -> list[str] | None:
        """Return the doubts about a fix, or None if the API server or a budget is against the fix."""
        simulated, state = self._simulated, self._state
        doubts = self._let_rivals_compete(fix)
        if fix.moved and not await self._move(fix.moved):
            return None
        for node in fix.uncordoned:
            state.put_node(node.with_cordon(False))
        for node in fix.added:
            simulated.add_node_like(node)
        if fix.rolling_update and self._owner.workload:
            simulated.controllers.update(_with_limits(self._owner.workload, fix.rolling_update))
        if fix.renews_pods and not self._renew_pods(fix):
            return None
        await simulated.settle()
        depends_on_the_owner = fix.edits or any(pod.owner_name != self._pod.owner_name for pod in self._running)
        return [*doubts, self._owner.doubt] if self._owner.doubt and depends_on_the_owner else doubts

    def _let_rivals_compete(self, fix: Fix) -> list[str]:
        """Set the other waiting Pods aside, except those that could take new room first."""
        rivals = [] if fix.means in (Means.EDIT_POD, Means.ROLL_OUT) else self._rivals(fix)
        competing = rivals if len(rivals) <= _MOST_RIVALS else []
        self._simulated.set_aside = {pod.key for pod in self._others} - {pod.key for pod in competing}
        # This puts the workload's own Pods last in the queue.
        for pod in self.waiting:
            self._state.put_pod(pod)
        return [] if competing == rivals else [f"{counted(len(rivals), 'other Pending Pod')} could take the room."]

    def _rivals(self, fix: Fix) -> list[Pod]:
        state, pod = self._state, edited(self._pod, fix.edits)[0]
        groups = {node.group: node for node in [*state.nodes.values(), fix.node]}.values()
        fresh = (node.copy(node.name, fix.new_labels) for node in groups)
        nodes = [node for node in fresh if may_use(pod, node, state.snapshot) or node.name == fix.node.name]
        return [
            other
            for other in self._others
            if other.priority >= pod.priority
            if any(may_use(other, node, state.snapshot) and is_large_enough(state, node, other) for node in nodes)
        ]

    async def _move(self, pods: Sequence[Pod]) -> bool:
        simulated, state = self._simulated, self._state
        nodes = {pod.node: state.node_of(pod) for pod in pods}.values()
        simulated.cordon(node.name for node in nodes)
        for pod in pods:
            if simulated.why_not_evicted(pod):
                return False
            simulated.controllers.disrupt(pod, Disruption.EVICTED)
        await simulated.settle()
        # The commands wait for the replacements before they uncordon.
        have_come_back = self._come_back(pods)
        for node in nodes:
            state.put_node(node)
        return have_come_back

    def _renew_pods(self, fix: Fix) -> bool:
        simulated, workload = self._simulated, self._owner.workload
        if workload is None or self._owner.doubt:
            return all(self._create_again(pod, fix) for pod in self.waiting)
        if fix.template:
            simulated.roll_out(workload.key, fix.template)
        if self._owner.handling == Handling.CREATE_AGAIN:
            deleted = [*self.waiting, *self._running]
        else:
            deleted = self.waiting if self._owner.must_delete_pods else []
        for pod in deleted:
            simulated.delete(pod)
        return True

    def _create_again(self, pod: Pod, fix: Fix) -> bool:
        """Replace a waiting Pod with its edited copy. A Pod that differs from the asked Pod stays as it is."""
        state = self._state
        if (pod.owner_name, len(pod.spec["containers"])) != (self._pod.owner_name, len(self._pod.spec["containers"])):
            return True
        changed = admitted(state.snapshot, pod.metadata, edited(pod, fix.edits)[0].written["spec"])
        state.remove_pod(pod)
        refusal = why_invalid(state.snapshot, changed)
        return not (refusal or self._simulated.controllers.create(changed, None, Quotas(state, pod.namespace)))

    def _come_back(self, ended: Sequence[Pod]) -> bool:
        state = self._state
        for key, count in Counter(pod.workload for pod in ended).items():
            if key is None or not state.workload(key).is_modelled or state.workload(key).kind in JOBS:
                return False
            before = {pod.key for pod in state.initial_pods if pod.workload == key and pod.node}
            if sum(bool(pod.node) for pod in state.pods_of(key)) < max(len(before), count):
                return False
        return True

    def _counts(self, fix: Fix) -> tuple[int, int]:
        """Return the workload's Pods that have a node, and how many Pods keep the workload from being complete."""
        state = self._state
        pods = [pod for pod in state.pods_of(self.group) if not pod.is_terminating]
        placed = sum(bool(pod.node) for pod in pods)
        if self._owner.workload is None or self._owner.doubt:
            return placed, len(pods) - placed
        workload = state.workload(self.group)
        is_rolling = fix.renews_pods or fix.rolling_update
        stale = len(outdated(workload, pods)) if is_rolling else 0
        return placed, max(len(pods) - placed + workload.refused, workload.replicas - placed, stale)


def _with_limits(workload: Workload, limits: Object) -> Workload:
    present = {"maxSurge": workload.strategy.surge, "maxUnavailable": workload.strategy.unavailable}
    strategy = {strategy_field(workload): {"rollingUpdate": present | limits}}
    return workload._replace(spec=cast(WorkloadSpec, {**workload.spec, **strategy}))
