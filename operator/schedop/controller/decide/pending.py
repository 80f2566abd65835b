"""The Pods that wait for a node, with only what decisions need of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from schedop.pods.pending import PendingState

# Stands for any Pod, where resources name the Pods that ask for them.
ANY_RESOURCE = ""


class PendingPod(NamedTuple):
    namespace: str
    name: str
    workload: str
    priority: int
    created: float
    state: PendingState
    # Since when it has been in that state.
    since: float
    error: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(slots=True)
class PendingQueue:
    """The pending Pods of one scheduler name, and what the scheduler has done since no Pod last waited."""

    # By UID.
    pods: dict[str, PendingPod] = field(default_factory=dict)
    answered_at: float = 0
    # By resource.
    bound_at: dict[str, float] = field(default_factory=dict)
    # For each priority: when the youngest Pod that got an answer had begun to wait.
    youngest_answered: dict[int, float] = field(default_factory=dict)


class PendingPods(NamedTuple):
    # By scheduler name.
    queues: Mapping[str, PendingQueue] = {}
    is_listed: bool = True
    # Why the operator may not watch.
    refusal: str = ""

    def pods(self, scheduler_names: list[str], state: PendingState | None = None) -> Iterator[PendingPod]:
        for queue in self.of(scheduler_names):
            yield from (pod for pod in queue.pods.values() if state in (None, pod.state))

    def of(self, scheduler_names: list[str]) -> list[PendingQueue]:
        return [self.queues[name] for name in scheduler_names if name in self.queues]
