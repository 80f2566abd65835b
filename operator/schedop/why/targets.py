"""Which Pods a user asks about, and the workloads whose Pods were never created."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from schedop.gojson.values import Object, dig, list_at
from schedop.pods.workloads import controller_of, workload_of
from schedop.problems.errors import InputError
from schedop.problems.problem import nearest
from schedop.problems.text import show
from schedop.snapshot.kinds import FAILED_CREATE
from schedop.snapshot.snapshot import Snapshot

_SHORT_NAMES = {"Pod": "po", "Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds", "Job": "job"}
_KINDS = {word: kind for kind, short in _SHORT_NAMES.items() for word in (kind.lower(), f"{kind.lower()}s", short)}


class Target(NamedTuple):
    """A Pod, a workload, or with no kind all Pending Pods. With no namespace, all namespaces are meant."""

    namespace: str | None = None
    kind: str = ""
    name: str = ""

    @property
    def pod_key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.kind == "Pod" else ""

    def covers(self, namespace: str, workload: str | None) -> bool:
        return workload == "/".join(map(str, self)) if self.kind else self.namespace in (None, namespace)


class Refused(NamedTuple):
    """A workload whose controller cannot create its Pods."""

    workload: str
    message: str


def target_of(written: str | None, namespace: str | None, snapshot: Snapshot) -> Target:
    """Read a name. `job/x` is a workload only if there is no Pod x in a namespace that is called job."""
    if written is None:
        return Target(namespace)
    *front, name = written.split("/")
    kind = _KINDS.get(front[-1].lower().partition(".")[0]) if front else None
    if kind and (namespace or front[1:] or snapshot.find("Pod", name, front[0]) is None):
        target = Target(namespace or (front[0] if front[1:] else "default"), kind, name)
    else:
        target = Target(namespace or (front[0] if front else "default"), "Pod", name)
    _check_exists(target, snapshot)
    return target


def _check_exists(target: Target, snapshot: Snapshot) -> None:
    key, found = f"{target.namespace}/{target.name}", snapshot.find(target.kind, target.name, target.namespace or "")
    if found and (phase := dig(found, "status", "phase")) in ("Succeeded", "Failed"):
        raise InputError(f"the Pod {show(key)} has ended, with the phase {phase}")
    workloads = {workload_of(each["metadata"]) for each in snapshot.of("Pod")} | {w for w, _ in refused(snapshot)}
    if found or "/".join(map(str, target)) in workloads:
        return
    for skipped in snapshot.skipped:
        if (skipped.kind, skipped.name) == (target.kind, key):
            raise InputError(f"cannot tell, because the {skipped}")
    likely = nearest(key, ["/".join(each) for each in snapshot.objects.get(target.kind, ())])
    for kind in _SHORT_NAMES:
        if f"{target.namespace}/{kind}/{target.name}" in workloads:
            likely = f"-n {target.namespace} {kind.lower()}/{target.name}"
    raise InputError(f"there is no {target.kind} {show(key)}" + (f"; did you mean {likely}?" if likely else ""))


def refused(snapshot: Snapshot) -> list[Refused]:
    """Return the workloads that lack Pods because the API server refuses them, as for a quota or a policy."""
    return [Refused(*each) for each in sorted(dict([*_from_events(snapshot), *_from_conditions(snapshot)]).items())]


def _from_conditions(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    for each in snapshot.of("ReplicaSet"):
        for condition in list_at(each, "status", "conditions"):
            if (condition.get("reason"), condition.get("status")) == (FAILED_CREATE, "True"):
                metadata = each["metadata"]
                owner = controller_of(metadata) or {"kind": "ReplicaSet", "name": metadata["name"]}
                yield f"{metadata['namespace']}/{owner['kind']}/{owner['name']}", condition.get("message") or ""


def _from_events(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Yield the latest refusal of each other kind of workload. An Event outlives its cause, so Pods must be missing."""
    events = sorted(snapshot.of("Event"), key=lambda each: each.get("lastTimestamp") or "")
    active = (each for each in snapshot.of("Pod") if dig(each, "status", "phase") not in ("Succeeded", "Failed"))
    pods = Counter(workload_of(each["metadata"]) for each in active) if events else Counter()
    for event in events:
        namespace, kind, name = (
            event["metadata"]["namespace"],
            *(str(dig(event, "involvedObject", key)) for key in ("kind", "name")),
        )
        workload = snapshot.find(kind, name, namespace) if kind in ("StatefulSet", "DaemonSet", "Job") else None
        if workload and pods[f"{namespace}/{kind}/{name}"] < _wanted_pods(kind, workload):
            yield f"{namespace}/{kind}/{name}", event.get("message") or ""


def _wanted_pods(kind: str, workload: Object) -> int:
    if kind != "Job":
        return int(dig(workload, "spec", "replicas") or dig(workload, "status", "desiredNumberScheduled") or 0)
    if any(each.get("status") == "True" for each in list_at(workload, "status", "conditions")):
        return 0  # Every condition of a Job means that it has ended or is suspended.
    at_once, left = dig(workload, "spec", "parallelism") or 1, dig(workload, "spec", "completions")
    return int(at_once if left is None else min(at_once, left - (dig(workload, "status", "succeeded") or 0)))
