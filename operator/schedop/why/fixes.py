"""Combines remedies into fixes, and keeps the fixes that get the workload's Pods placed."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.limits import why_not_simulated
from schedop.replay.profiles import WHOLE
from schedop.snapshot.mobility import is_control_plane, is_virtual
from schedop.snapshot.objects import Node, Pod, gpus_in
from schedop.snapshot.volumes import may_use
from schedop.snapshot.workloads import ROLLING
from schedop.why.fix import Fix, Outcome
from schedop.why.moves import possible_moves
from schedop.why.patches import Handling, changed_template, owner_of
from schedop.why.refusals import Refusal, judge
from schedop.why.remedies import Means, Obstacle, Remedy, Step, edited
from schedop.why.room import nodes_that_help
from schedop.why.subject import Subject
from schedop.why.trial import Trial

_GROUPS_TRIED, _COMBINATIONS, _MOST_UNCORDONED = 6, 8, 10
_MOST_TRIED = {Means.UNCORDON: 2, Means.EDIT_POD: 12, Means.ROLL_OUT: 1, Means.ADD_NODES: 3, Means.MOVE_PODS: 1}


class FixFinder:
    def __init__(self, simulated: SimulatedCluster, subject: Subject) -> None:
        self._simulated, self._subject, self._state = simulated, subject, simulated.state
        self._owner = owner_of(self._state, subject.pod)
        self._trial = Trial(simulated, subject, self._owner)

    async def find(self, refusals: list[Refusal], last_step: Step) -> list[Fix]:
        """Return the best fix of each kind that works, in the order of their steps and no later than `last_step`."""
        proposed, found = _proposals(self._subject, refusals), list[Fix]()
        proposed[Means.ROLL_OUT] = [self._for_the_rollout(remedy, refusals) for remedy in self._rollout_remedies()]
        for fixes in sorted(filter(None, proposed.values()), key=lambda entry: entry[0].order):
            best = await self._best_of_a_kind(_worth_trying(fixes, found, last_step), last_step)
            if best is None:
                continue
            if best.means == Means.ROLL_OUT and best.renews_pods and not best.outcome.left:
                return [best]
            found.append(best)
            last_step = min(last_step, _last_step_after(best))
        return sorted((fix for fix in found if fix.step <= last_step), key=lambda fix: fix.order)

    async def _best_of_a_kind(self, fixes: list[Fix], last_step: Step) -> Fix | None:
        best = await self._best_of(fixes)
        if best or not fixes or fixes[0].means != Means.EDIT_POD:
            return best
        return await self._best_of([fix for fix in await self._further(fixes[0]) if fix.step <= last_step])

    def _for_the_rollout(self, remedy: Remedy, refusals: list[Refusal]) -> Fix:
        return Fix(Means.ROLL_OUT, (remedy,), self._state.nodes[refusals[0].nodes[0]])

    def _rollout_remedies(self) -> Iterator[Remedy]:
        workload, pod, state = self._owner.workload, self._subject.pod, self._state
        if workload is None or self._owner.handling != Handling.PATCH:
            return
        remedy = Remedy(step=Step.ROLLOUT, means=Means.ROLL_OUT)
        if not workload.is_current(pod):
            if self._owner.must_delete_pods and not self._owner.doubt:
                words = "delete the waiting Pods, because the controller does not give them the corrected template"
                yield remedy._replace(words=words, step=Step.REPAIR)
            return
        has_old_pods = any(member.node and not workload.is_current(member) for member in state.pods_of(workload.key))
        is_rolling = has_old_pods and workload.strategy.type == ROLLING and workload.kind != "StatefulSet"
        if is_rolling and not workload.strategy.steps(workload.kind, workload.replicas).unavailable:
            # A DaemonSet may not have both a surge and unavailable Pods.
            limits = {"maxUnavailable": 1} | ({"maxSurge": 0} if workload.kind == "DaemonSet" else {})
            loss = "is down" if workload.replicas == 1 else "has one Pod fewer"
            risk = f"The workload then {loss} for a while, in this rollout and in each later rollout."
            yield remedy._replace(words="set maxUnavailable to 1", gives_up=risk, rolling_update=limits)

    async def _further(self, first: Fix) -> list[Fix]:
        """Fix the obstacles that show only after a first change.

        A missing claim, for example, hides where the other claims are.
        """
        pod = edited(self._subject.pod, first.edits)[0]
        changed = dataclasses.replace(self._subject, pod=pod, is_served=True)
        further = _proposals(changed, (await judge(self._simulated, changed)).refusals)
        fixes = [*further[Means.EDIT_POD][: _MOST_TRIED[Means.EDIT_POD]], *further[Means.ADD_NODES][:1]]
        combined = (fix._replace(remedies=first.remedies + fix.remedies) for fix in fixes)
        return sorted(combined, key=lambda fix: fix.order)

    async def _best_of(self, proposals: Sequence[Fix]) -> Fix | None:
        """Return the first fix that places all of the workload's Pods, or else the first that places some."""
        partial = None
        for proposal in proposals:
            for fix in await self._spelled_out(proposal):
                outcome = await self._outcome_of(fix)
                if outcome and not outcome.left:
                    return fix._replace(outcome=outcome)
                if outcome and partial is None and fix.step < Step.CONCESSION:
                    partial = fix._replace(outcome=outcome)
        return partial

    async def _spelled_out(self, fix: Fix) -> list[Fix]:
        """Return a proposal with its template, once for each choice of the nodes or the Pods that it needs."""
        pod, workload = self._subject.pod, self._owner.workload
        if fix.edits and workload:
            fix = fix._replace(template=changed_template(workload.template, pod, fix.edits))
            if fix.template is None:
                return []
        if fix.means == Means.ADD_NODES:
            added = await self._nodes_to_add(fix)
            return [fix._replace(added=added)] if added else []
        if fix.means == Means.MOVE_PODS:
            moves = await possible_moves(self._simulated, self._subject, self._trial.waiting)
            return [fix._replace(moved=move) for move in moves]
        if fix.means == Means.UNCORDON:
            return [fix._replace(uncordoned=fix.uncordoned[:count]) for count in sorted({1, len(fix.uncordoned)})]
        fits = await self._fitting(edited(pod, fix.edits)[0]) if fix.edits else 1
        # An earlier step may also work through a rollout or by preemption, which only the trial shows.
        return [fix._replace(fits=fits or 1)] if fits or fix.step < Step.CONCESSION else []

    async def _fitting(self, pod: Pod) -> int:
        [answer] = await self._simulated.scheduler.ask(self._subject.profile, [(WHOLE, pod)])
        return len(answer.nodes)

    async def _nodes_to_add(self, fix: Fix) -> Sequence[Node]:
        like = fix.node._replace(labels={**fix.node.labels, **fix.new_labels}) if fix.new_labels else None
        with self._state.undone():
            if await self._trial.carry_out(fix) is None:
                return []
            more = await nodes_that_help(self._simulated, [self._trial.group], like=like)
        return more.like if more else []

    async def _outcome_of(self, fix: Fix) -> Outcome | None:
        pod = edited(self._subject.pod, fix.edits)[0]
        reason = why_not_simulated(self._state, self._simulated.scheduler.config, pod)
        if not reason:
            return await self._trial.outcome_of(fix)
        if fix.means != Means.EDIT_POD or not await self._fitting(pod):
            return None
        return Outcome(placed=1, doubts=[f"The Pod {reason}, so only one Pod was tried, and not the workload."])


def _worth_trying(fixes: list[Fix], found: list[Fix], last_step: Step) -> list[Fix]:
    """Return the first proposals of one kind. A change of both the cluster and the Pod's wishes is a last resort."""
    means = fixes[0].means
    if means != Means.EDIT_POD and any(not fix.outcome.left for fix in found):
        last_step = min(last_step, Step.ROOM)
    return [fix for fix in fixes[: _MOST_TRIED[means]] if fix.step <= last_step]


def _last_step_after(fix: Fix) -> Step:
    """Return the last step that is still worth offering beside a fix."""
    if fix.outcome.left or fix.step >= Step.ROOM:
        return Step.CONCESSION
    return Step.SLIP if fix.step == Step.SLIP else Step.ROOM


def _proposals(subject: Subject, refusals: list[Refusal]) -> dict[Means, list[Fix]]:
    nodes, fixes = subject.cluster.nodes, {means: dict[str, Fix]() for means in Means}
    for rank, refusal in enumerate(refusals[:_GROUPS_TRIED]):
        for name, listed in refusal.obstacles.items():
            for means, remedies in _combinations([obstacle for _, obstacle in listed]):
                fix = Fix(means, remedies, nodes[name], rank)
                if means == Means.UNCORDON:
                    cordoned = dict.fromkeys(
                        node_name for node_name in (name, *refusal.nodes) if nodes[node_name].is_cordoned
                    )
                    fix = fix._replace(uncordoned=[nodes[node_name] for node_name in cordoned][:_MOST_UNCORDONED])
                if _may_be_offered(subject, fix):
                    place = name if means == Means.UNCORDON or fix.new_labels else ""
                    fixes[means].setdefault(repr((fix.edits, place)), fix)
    return {means: sorted(by_key.values(), key=lambda fix: fix.order) for means, by_key in fixes.items()}


def _may_be_offered(subject: Subject, fix: Fix) -> bool:
    pod, node = subject.pod, fix.node
    if fix.means == Means.ADD_NODES and (is_control_plane(node) or is_virtual(node) or pod.is_node_bound):
        return False
    return not (fix.means == Means.MOVE_PODS and fix.edits) and _wastes_no_gpu(subject, fix)


def _wastes_no_gpu(subject: Subject, fix: Fix) -> bool:
    pod, node = subject.pod, fix.node
    if not gpus_in(node.allocatable) or gpus_in(edited(pod, fix.edits)[0].requests):
        return True
    # If the Pod asked for such a node apart from a misspelling, the fix may keep it on such a node.
    spelling = [edit for remedy in fix.remedies if remedy.step == Step.SLIP for edit in remedy.edits]
    as_meant = edited(pod, (edit for edit in spelling if edit.path[0] != "tolerations"))[0]
    return may_use(as_meant, node.copy(node.name, {}), subject.cluster.snapshot)


def _combinations(obstacles: list[Obstacle]) -> Iterator[tuple[Means, tuple[Remedy, ...]]]:
    """Yield combinations with one remedy for each obstacle.

    If an obstacle has no remedy of the chosen kind, the Pod is changed instead.
    """
    for means in Means:
        if any(remedy.means == means for obstacle in obstacles for remedy in obstacle.remedies):
            choices = [_remedies(obstacle, means) or _remedies(obstacle, Means.EDIT_POD) for obstacle in obstacles]
            yield from (
                (means, combination) for combination in itertools.islice(itertools.product(*choices), _COMBINATIONS)
            )


def _remedies(obstacle: Obstacle, means: Means) -> list[Remedy]:
    fitting = (offered for offered in obstacle.remedies if offered.means == means)
    return sorted(fitting, key=lambda remedy: (remedy.step, remedy.cost))
