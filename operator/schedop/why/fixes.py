"""Combines remedies into fixes, and keeps the fixes that the real scheduler accepts."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.profiles import PREEMPTING, WHOLE
from schedop.snapshot.objects import Node, Pod
from schedop.why.refusals import Refusal, judge
from schedop.why.remedies import Edit, Means, Obstacle, Remedy, edited
from schedop.why.subject import Subject

_GROUPS_TRIED, _COMBINATIONS = 6, 8
_MOST_TRIED = {Means.EDIT_POD: 16, Means.UNCORDON: 2, Means.END_PODS: 3, Means.ADD_NODE: 2}
# Above every class that a user can create, and below the system's own Pods.
_TOP_PRIORITY = 1_000_000_001


class Fix(NamedTuple):
    means: Means
    remedies: tuple[Remedy, ...]
    # The node that the remedies were made for.
    node: Node
    # The place of that node's group, the closest first.
    rank: int
    fits: int = 0
    victims: Sequence[Pod] = ()

    @property
    def edits(self) -> list[Edit]:
        return [edit for remedy in self.remedies for edit in remedy.edits]

    @property
    def new_labels(self) -> dict[str, str]:
        return dict(label for remedy in self.remedies for label in remedy.labels)

    @property
    def gives_up(self) -> list[str]:
        risks = [remedy.gives_up for remedy in self.remedies if remedy.gives_up]
        if not all(pod.is_terminating for pod in self.victims):
            risks.append("That stops running Pods, and their controllers will create new Pods that need room too.")
        return list(dict.fromkeys(risks))

    @property
    def order(self) -> tuple[bool, int, bool, float]:
        """Return the sort key: safe fixes first, then by their nodes' closeness. A new node costs money."""
        cost = sum(remedy.cost + bool(remedy.gives_up) for remedy in self.remedies)
        return bool(self.gives_up), self.rank, self.means == Means.ADD_NODE, cost


async def find_fixes(simulated: SimulatedCluster, subject: Subject, refusals: list[Refusal]) -> list[Fix]:
    """Return the best fix of each kind that works, the safest first."""
    proposed, found = _proposals(refusals, subject), []
    for means, fixes in proposed.items():
        found += await _first_that_works(simulated, subject, fixes[: _MOST_TRIED[means]])
    if proposed[Means.EDIT_POD] and not any(each.means == Means.EDIT_POD for each in found):
        found += await _with_further_edits(simulated, subject, proposed[Means.EDIT_POD])
    return sorted(found, key=lambda fix: fix.order)


def _proposals(refusals: list[Refusal], subject: Subject) -> dict[Means, list[Fix]]:
    fixes: dict[Means, dict[str, Fix]] = {means: {} for means in Means}
    for rank, refusal in enumerate(refusals[:_GROUPS_TRIED]):
        for name, listed in refusal.obstacles.items():
            for means, remedies in _combinations([obstacle for _, obstacle in listed]):
                fix = Fix(means, remedies, subject.cluster.nodes[name], rank)
                place = name if means in (Means.UNCORDON, Means.ADD_NODE) else ""
                fixes[means].setdefault(repr((fix.edits, place)), fix)
    return {means: sorted(each.values(), key=lambda fix: fix.order) for means, each in fixes.items()}


def _combinations(obstacles: list[Obstacle]) -> Iterator[tuple[Means, tuple[Remedy, ...]]]:
    """Yield a remedy for every obstacle. An obstacle that a means cannot mend gets a change of the Pod instead."""
    for means in Means:
        if any(remedy.means == means for each in obstacles for remedy in each.remedies):
            choices = [_remedies(each, means) or _remedies(each, Means.EDIT_POD) for each in obstacles]
            yield from ((means, each) for each in itertools.islice(itertools.product(*choices), _COMBINATIONS))


def _remedies(obstacle: Obstacle, means: Means) -> list[Remedy]:
    fitting = (each for each in obstacle.remedies if each.means == means)
    return sorted(fitting, key=lambda remedy: (bool(remedy.gives_up), remedy.cost))


async def _first_that_works(simulated: SimulatedCluster, subject: Subject, fixes: list[Fix]) -> list[Fix]:
    for fix in fixes:
        if (checked := await _checked(simulated, subject, fix)).fits:
            return [checked]
    return []


async def _with_further_edits(simulated: SimulatedCluster, subject: Subject, fixes: list[Fix]) -> list[Fix]:
    """Mend what shows only after a first change. A missing claim, for example, hides where the other claims are."""
    first = fixes[0]
    changed = dataclasses.replace(subject, pod=edited(subject.pod, first.edits)[0], is_served=True)
    further = _proposals((await judge(simulated, changed)).refusals, changed)[Means.EDIT_POD]
    combined = [each._replace(remedies=first.remedies + each.remedies) for each in further]
    return await _first_that_works(simulated, subject, combined[: _MOST_TRIED[Means.EDIT_POD]])


async def _checked(simulated: SimulatedCluster, subject: Subject, fix: Fix) -> Fix:
    pod = edited(subject.pod, fix.edits)[0]
    if fix.means == Means.END_PODS:
        return await _with_victims(simulated, subject, fix, pod)
    if fix.means == Means.EDIT_POD:
        [answer] = await simulated.scheduler.ask(subject.profile, [(WHOLE, pod)])
    else:
        with subject.cluster.undone():
            if fix.means == Means.UNCORDON:
                subject.cluster.put_node(node := fix.node.with_cordon(False))
            else:
                node = simulated.add_node_like(fix.node, fix.new_labels)
            [answer] = await simulated.scheduler.ask(subject.profile, [(WHOLE, pod)])
        if node.name not in answer.nodes:
            return fix
    return fix._replace(fits=len(answer.nodes))


async def _with_victims(simulated: SimulatedCluster, subject: Subject, fix: Fix, pod: Pod) -> Fix:
    """Let the scheduler's own preemption find the Pods that must end, by giving the copy the top priority."""
    urgent = pod._replace(spec=pod.spec | {"priority": _TOP_PRIORITY, "preemptionPolicy": "PreemptLowerPriority"})
    [answer] = await simulated.scheduler.ask(subject.profile, [(PREEMPTING, urgent)])
    # The copy outranks nominated Pods, so it would take the room that is kept for them.
    promised = {each.nominated_node for each in subject.cluster.nominated if each.key != pod.key}
    usable = [
        (name, victims)
        for name, victims, _ in sorted(answer.candidates, key=lambda each: each.node)
        if victims and name not in promised and not any(each.is_node_bound for each in victims)
    ]
    if not usable:
        return fix
    name, victims = min(usable, key=lambda each: sum(not victim.is_terminating for victim in each[1]))
    return fix._replace(node=subject.cluster.nodes[name], victims=victims, fits=1)
