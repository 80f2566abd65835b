"""The Pods that wait for a node, with only what decisions need of each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from schedop.pods.pending import PendingState

# Facts about Pods are kept by the resource that the Pods ask for. This key holds the facts about all Pods.
ANY_RESOURCE = ""


class PendingPod(NamedTuple):
    uid: str
    namespace: str
    name: str
    state: PendingState
    # Since when the Pod has been in that state.
    since: float
    priority: int = 0
    error: str = ""
    # The extended resources that the Pod asks for.
    resources: tuple[str, ...] = ()
    # The Pod may be too large to take a status, and then looks unanswered whatever its scheduler does.
    is_oversized: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(slots=True)
class PendingQueue:
    """The pending Pods of one scheduler name, and what the scheduler has answered since no Pod last waited."""

    # By UID.
    pods: dict[str, PendingPod] = field(default_factory=dict)
    answered_at: float = 0
    # For each priority: when the youngest Pod that got an answer had begun to wait.
    youngest_answered: dict[int, float] = field(default_factory=dict)


class PendingPods(NamedTuple):
    # By scheduler name.
    queues: Mapping[str, PendingQueue] = {}
    # When a Pod was last bound: by scheduler name, and then by resource.
    bound_at: Mapping[str, Mapping[str, float]] = {}
    is_listed: bool = True
    # Why the operator may not watch.
    refusal: str = ""

    def pods(self, scheduler_names: Iterable[str], state: PendingState | None = None) -> Iterator[PendingPod]:
        for queue in self.of(scheduler_names):
            yield from (pod for pod in queue.pods.values() if state in (None, pod.state))

    def of(self, scheduler_names: Iterable[str]) -> list[PendingQueue]:
        return [self.queues[name] for name in scheduler_names if name in self.queues]

    def last_bound(self, scheduler_names: Iterable[str], resource: str = ANY_RESOURCE) -> float:
        """Return when a Pod that asks for the resource was last seen to be bound, or 0."""
        return max((self.bound_at.get(name, {}).get(resource, 0) for name in scheduler_names), default=0)

    def last_answer(self, scheduler_names: list[str]) -> float:
        """Return when any Pod was last seen to get an answer or a node, or 0."""
        return max([self.last_bound(scheduler_names), *(queue.answered_at for queue in self.of(scheduler_names))])
