"""The Pods that wait for a node, with only what decisions need of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

# Stands for any Pod, where resources name the Pods that ask for them.
ANY_RESOURCE = ""


class Wait(StrEnum):
    UNANSWERED = "unanswered"
    ERROR = "error"
    UNSCHEDULABLE = "unschedulable"
    # By a gate, a claim, a gang or its deletion. A healthy scheduler may say nothing of such a Pod for long.
    HELD = "held"


class WaitingPod(NamedTuple):
    namespace: str
    name: str
    workload: str
    priority: int
    created: float
    state: Wait
    # Since when it has been in that state.
    since: float
    error: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(slots=True)
class Line:
    """Those of one scheduler name, and what the scheduler has done since the line was last empty."""

    # By UID.
    pods: dict[str, WaitingPod] = field(default_factory=dict)
    answered_at: float = 0
    # By resource.
    bound_at: dict[str, float] = field(default_factory=dict)
    # For each priority: when the youngest Pod that got a verdict had begun to wait.
    youngest_answered: dict[int, float] = field(default_factory=dict)


class Backlog(NamedTuple):
    # By scheduler name.
    lines: Mapping[str, Line] = {}
    is_listed: bool = True
    # Why the operator may not watch.
    refusal: str = ""

    def pods(self, scheduler_names: list[str], state: Wait | None = None) -> Iterator[WaitingPod]:
        for line in self.of(scheduler_names):
            yield from (pod for pod in line.pods.values() if state in (None, pod.state))

    def of(self, scheduler_names: list[str]) -> list[Line]:
        return [self.lines[name] for name in scheduler_names if name in self.lines]
