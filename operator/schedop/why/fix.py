"""One fix: what it changes, and what came of it in the simulated cluster."""

from collections.abc import Sequence
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.objects import Node, Pod
from schedop.why.remedies import Edit, Means, Remedy, Step


class Outcome(NamedTuple):
    # The workload's Pods that then have a node, and those that still lack a node or do not exist.
    placed: int = 0
    left: int = 0
    # The workload's running Pods that are replaced.
    replaced: int = 0
    preempted: Sequence[Pod] = ()
    # Why the trial does not settle that the fix works.
    doubts: Sequence[str] = ()


class Fix(NamedTuple):
    means: Means
    remedies: tuple[Remedy, ...]
    # The node that the remedies were made for, and the rank of that node's group, in which the closest group is first.
    node: Node
    rank: int = 0
    # The workload's template with the edits.
    template: PodTemplate | None = None
    uncordoned: Sequence[Node] = ()
    # For each new node, the node that it is a copy of.
    added: Sequence[Node] = ()
    moved: Sequence[Pod] = ()
    # The nodes that one Pod fits after the edits.
    fits: int = 1
    outcome: Outcome = Outcome()

    @property
    def edits(self) -> list[Edit]:
        return [edit for remedy in self.remedies for edit in remedy.edits]

    @property
    def new_labels(self) -> dict[str, str]:
        return dict(label for remedy in self.remedies for label in remedy.labels)

    @property
    def rolling_update(self) -> Object | None:
        return self.remedies[0].rolling_update

    @property
    def renews_pods(self) -> bool:
        """Return whether the waiting Pods are to be made again from the template."""
        return bool(self.edits) or (self.means == Means.ROLL_OUT and not self.rolling_update)

    @property
    def step(self) -> Step:
        return max(remedy.step for remedy in self.remedies)

    @property
    def gives_up(self) -> list[str]:
        risks = [remedy.gives_up for remedy in self.remedies if remedy.gives_up]
        risks += ["Each of those Pods is down until its replacement is ready."] if self.ended else []
        return list(dict.fromkeys(risks))

    @property
    def ended(self) -> list[Pod]:
        """Return the Pods of other workloads that the fix ends. Each of those Pods comes back on some node."""
        return [*self.moved, *self.outcome.preempted]

    @property
    def is_checked(self) -> bool:
        return not (self.outcome.left or self.outcome.doubts)

    @property
    def order(self) -> tuple[bool, Step, int, float]:
        cost = sum(remedy.cost for remedy in self.remedies)
        return bool(self.outcome.left), self.step, self.rank, cost
