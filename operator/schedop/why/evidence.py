"""What the kubelets, the controllers and the autoscalers have reported about a Pod and about what the Pod needs."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schedop.snapshot.events import reporter_of, time_of
from schedop.snapshot.objects import Node, Pod
from schedop.why.subject import Subject

_EVENTS_OF_AN_OBJECT, _FAULTS_SHOWN = 3, 2
# The Pod's own status has the same words.
_FROM_A_SCHEDULER = re.compile("[0-9]+/[0-9]+ nodes are available|no nodes available|skip schedule deleting pod")


class Report(NamedTuple):
    # As kind/name.
    about: str
    reporter: str
    reason: str
    message: str

    @property
    def quoted(self) -> str:
        return f"{self.reporter or 'An Event'} reports: {self.message.removesuffix('.')}."

    def __str__(self) -> str:
        return f"{self.reason} on {self.about}: {self.quoted}"


def waiting_reason(pod: Pod) -> str:
    reasons = (status.get("state", {}).get("waiting", {}).get("reason") for status in pod.container_statuses)
    return next(filter(None, reasons), "")


def is_failing(pod: Pod) -> bool:
    return not pod.is_ready or bool(waiting_reason(pod))


def faults_of(node: Node) -> str:
    """Return a node's bad conditions, as the end of a sentence. A silent kubelet makes all conditions unknown."""
    faults = sorted(node.faults, key=lambda condition: condition.get("type") != "Ready")
    shown = faults[: 1 if faults and faults[0].get("status") == "Unknown" else _FAULTS_SHOWN]
    return " and ".join(
        f"{condition.get('type')}={condition.get('status')} "
        f"({condition.get('message') or condition.get('reason') or 'no message'})"
        for condition in shown
    )


def reports_on_the_pod(subject: Subject) -> list[Report]:
    """Return the Pod's own Events, the latest first. An older Pod of the same name may have left Events too."""
    pod = subject.pod
    return _reports(subject, "Pod", pod.name, pod.metadata.get("creationTimestamp", "")[:19])


def reports_on_claim(subject: Subject, name: str) -> list[Report]:
    return _reports(subject, "PersistentVolumeClaim", name)


def evidence_for(subject: Subject, closest: Iterable[str]) -> list[str]:
    """Quote the Events of a Pod, of its claims and of its owners, and the faults and Events of the closest nodes."""
    return list(dict.fromkeys(map(str, _evidence(subject, closest))))


def _evidence(subject: Subject, closest: Iterable[str]) -> Iterator[Report | str]:
    pod, since = subject.pod, subject.pod.metadata.get("creationTimestamp", "")[:19]
    yield from reports_on_the_pod(subject)
    for _, name in pod.claims():
        yield from reports_on_claim(subject, name)
    if pod.workload:
        _, kind, name = pod.workload.split("/", 2)
        yield from _reports(subject, kind, name, since)
        yield from _reports(subject, "ReplicaSet", pod.owner_name, since)
    unwell = [node for node in map(subject.cluster.nodes.get, closest) if node and node.faults]
    for node in unwell[:_FAULTS_SHOWN]:
        yield f"The node {node.name} reports {faults_of(node)}."
        yield from _reports(subject, "Node", node.name)


def _reports(subject: Subject, kind: str, name: str, since: str = "") -> list[Report]:
    """Return an object's latest Event of each reason."""
    namespace = "default" if kind == "Node" else subject.pod.namespace
    latest: dict[str, Report] = {}
    for event in subject.cluster.events_of(namespace, kind, name):
        reason, message = event.get("reason", ""), event.get("message", "")
        if (time_of(event) or since) >= since and not _FROM_A_SCHEDULER.match(message):
            latest.setdefault(reason, Report(f"{kind.lower()}/{name}", reporter_of(event), reason, message))
    return list(latest.values())[:_EVENTS_OF_AN_OBJECT]
