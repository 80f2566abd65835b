"""What has become of each workload after a change, beside what was so before the change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from schedop.display.node_boxes import DrawnNode
from schedop.problems.text import counted, some
from schedop.replay.config import SimulatedConfig
from schedop.replay.controllers.manager import outdated
from schedop.replay.limits import why_not_simulated
from schedop.replay.outages import is_stranded
from schedop.replay.state import ClusterState, Disruption, group_of
from schedop.snapshot.objects import Pod, gpus_in
from schedop.why.room import MoreNodes


class Tally(NamedTuple):
    """The Pods of one workload."""

    wanted: int = 0
    running: int = 0
    # The Pods that the scheduler does not place, and the lost Pods that nothing replaces.
    pending: tuple[Pod, ...] = ()
    not_simulated: tuple[Pod, ...] = ()
    # The number of Pods that should exist and do not.
    missing: int = 0

    @classmethod
    def of(cls, state: ClusterState, config: SimulatedConfig, key: str) -> Self:
        pods = state.pods_of(key)
        waiting = [pod for pod in pods if not pod.node and not pod.is_terminating]
        unknown = tuple(pod for pod in waiting if why_not_simulated(state, config, pod))
        stranded = [pod for pod in pods if is_stranded(state, pod)]
        keys = {pod.key for pod in unknown}
        pending = (*(pod for pod in waiting if pod.key not in keys), *stranded)
        wanted = state.workload(key).replicas if is_owned(key) else 1
        present = sum(not pod.is_terminating for pod in pods)
        return cls(wanted, sum(pod.is_ready for pod in pods), pending, unknown, max(wanted - present, 0))


def is_owned(key: str) -> bool:
    return key.split("/")[1] != "Pod"


class Pending(NamedTuple):
    workload: str
    pods: int
    reason: str = ""
    more_nodes: MoreNodes | None = None


class Preempted(NamedTuple):
    workload: str
    pods: int
    by: list[str]


class Block(StrEnum):
    REFUSED = "refused"
    DRAIN = "drain"
    ROLLOUT = "rollout"
    JOB_FAILS = "jobFails"
    WAITS = "waits"


class Blocked(NamedTuple):
    workload: str
    kind: Block
    pods: int
    reason: str


@dataclass
class Case:
    # The changes, each as a clause that follows "If".
    clauses: list[str]
    tallies: dict[str, Tally]
    # The workloads that the user changed.
    changed: list[str] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    preempted: list[Preempted] = field(default_factory=list)
    blocked: list[Blocked] = field(default_factory=list)
    # Why the answer for a workload is unknown, by the workload.
    unknown: dict[str, str] = field(default_factory=dict)
    # The further workloads that have a Pod left Pending if the Pods arrive in another order.
    at_risk: list[str] = field(default_factory=list)
    pending_before: list[Pending] = field(default_factory=list)
    # The nodes that would help all workloads together.
    more_nodes: MoreNodes | None = None
    # For --scale …=max: the workload, its largest number of replicas, and what stops one more.
    largest: tuple[str, int, str] | None = None
    moved: int = 0
    free_gpu_nodes: int = 0
    # For --lose-each: the label's value.
    lost: str = ""
    nodes: list[DrawnNode] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def fits(self) -> bool | None:
        if self.pending or self.preempted or self.blocked:
            return False
        return None if self.unknown else True

    def urgency(self, key: str) -> tuple[bool, float, str]:
        """Return the sort key: first the workloads that have no Pod left, and then by the share that runs."""
        tally = self.tallies.get(key, Tally())
        return tally.running > 0, tally.running / (tally.wanted or 1), key


def preempted_in(state: ClusterState, since: int) -> list[Preempted]:
    counts, causes = Counter[str](), defaultdict(set)
    for pod, how, by in state.disrupted[since:]:
        if how == Disruption.PREEMPTED and by:
            counts[group_of(pod)] += 1
            causes[group_of(pod)].add(group_of(by))
    return [Preempted(key, count, sorted(causes[key])) for key, count in counts.items()]


def stuck_drains(staying: Iterable[tuple[Pod, str]]) -> Iterator[Blocked]:
    by_workload = defaultdict(list)
    for pod, reason in staying:
        by_workload[group_of(pod)].append((pod, reason))
    for key, own in by_workload.items():
        nodes, (pod, reason) = sorted({pod.node or "" for pod, _ in own}), own[0]
        yield Blocked(
            key, Block.DRAIN, len(own), f"The drain of {some(nodes, 3)} is stuck: the Pod {pod.name} {reason}."
        )


def blocks_of(state: ClusterState, key: str, before: Tally, after: Tally, *, is_changed: bool) -> Iterator[Blocked]:
    """Yield what a workload's controller cannot finish."""
    workload, pods = state.workload(key), state.pods_of(key)
    if workload.has_failed:
        yield Blocked(key, Block.JOB_FAILS, before.wanted, "The Job fails, because it may not lose another Pod.")
    elif workload.refused > (0 if is_changed else before.missing):
        text = f"The API server refuses {counted(workload.refused, 'Pod')}. {workload.refusal}"
        yield Blocked(key, Block.REFUSED, workload.refused, text)
    elif is_changed and not after.not_simulated and (old := outdated(workload, pods)):
        yield Blocked(key, Block.ROLLOUT, len(old), f"The rollout is stuck, with {counted(len(old), 'old Pod')} left.")
    elif (
        workload.kind == "StatefulSet" and after.missing > before.missing and len(after.pending) <= len(before.pending)
    ):
        first = next((pod.name for pod in sorted(pods, key=lambda pod: pod.name) if not pod.is_ready), "")
        if first and not after.not_simulated:
            text = f"The StatefulSet creates no further Pod until {first} is ready."
            yield Blocked(key, Block.WAITS, after.missing - before.missing, text)


def free_gpu_nodes(state: ClusterState) -> int:
    """Count the usable GPU nodes on which no Pod has a GPU."""
    usable = (node for node in state.nodes.values() if node.is_usable)
    return sum(gpus_in(node.allocatable) > 0 and gpus_in(state.requested[node.name]) < 0.5 for node in usable)
