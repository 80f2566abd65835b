"""Pods without a node, in groups that a person can read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object
from schedop.kube.meta import condition
from schedop.problems.problem import nearest
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER
from schedop.schedulers.kube.verdicts import filter_reasons

NO_VERDICT = "NoVerdict"
_EXAMPLES = 3


@dataclass
class Group:
    reason: str
    message: str
    count: int = 0
    oldest: float = float("inf")
    newest: float = 0
    pods: list[str] = field(default_factory=list)

    def as_json(self, now: float) -> Object:
        examples = self.pods[:_EXAMPLES]
        ages = {"oldestSeconds": max(int(now - self.oldest), 0), "newestSeconds": max(int(now - self.newest), 0)}
        return {"reason": self.reason, "message": self.message, "count": self.count, **ages, "examples": examples}


class Pending:
    def __init__(self) -> None:
        self._groups: dict[str, dict[tuple[str, str], Group]] = {}

    def add(self, pod: Object) -> None:
        metadata = pod["metadata"]
        reason, message = _verdict(pod)
        # Verdicts of one kind differ in the Pod's own name, a count of nodes or a port.
        kind = re.sub("[0-9]+", "", message.replace(metadata["name"], ""))
        groups = self._groups.setdefault(pod["spec"]["schedulerName"], {})
        group, created = (
            groups.setdefault((reason, kind), Group(reason, message)),
            moment(metadata["creationTimestamp"]),
        )
        group.count, group.oldest, group.newest = (
            group.count + 1,
            min(group.oldest, created),
            max(group.newest, created),
        )
        group.pods.append(f"{metadata['namespace']}/{metadata['name']}")

    def of(self, scheduler_names: list[str]) -> list[tuple[str, Group]]:
        """The largest first."""
        groups = [(name, group) for name in scheduler_names for group in self._groups.get(name, {}).values()]
        return sorted(groups, key=lambda each: -each[1].count)

    def unserved(self, served: Mapping[str, list[str]]) -> Iterator[tuple[str, Group, str | None]]:
        """Each with the name that may have been meant. `served` has the scheduler names of each profile."""
        known = {name for names in served.values() for name in names} | {DEFAULT_SCHEDULER}
        for name, group in self.of(sorted(self._groups.keys() - known)):
            if group.reason == NO_VERDICT:
                yield name, group, next(iter(served.get(name, ())), None) or nearest(name, known)


def _verdict(pod: Object) -> tuple[str, str]:
    if gates := pod["spec"].get("schedulingGates"):
        return "SchedulingGated", f"held by the gate {', '.join(gate['name'] for gate in gates)}"
    stated = condition(pod, "PodScheduled")
    if stated.get("reason") in (None, "SchedulingGated"):  # The second outlasts its gate.
        return NO_VERDICT, "no scheduler has answered"
    return stated["reason"], filter_reasons(stated.get("message", ""))


def age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"
