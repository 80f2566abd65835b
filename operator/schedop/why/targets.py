"""Which Pods a user asks about, and the workloads whose Pods were never created."""

from typing import NamedTuple

from schedop.pods.phase import has_ended
from schedop.pods.workloads import workload_of
from schedop.problems.errors import InputError
from schedop.problems.problem import nearest
from schedop.problems.text import show
from schedop.snapshot import kinds
from schedop.snapshot.refusals import refusals_in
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


def namespaces_in(written: str | None, namespace: str | None, usual: str) -> list[str]:
    """Return the namespaces that a name can mean, the likeliest first. `usual` is the context's namespace."""
    *front, _ = (written or "").split("/")
    if namespace or not front:
        return [namespace or usual]
    is_a_kind = front[-1].lower().partition(".")[0] in _KINDS
    return [usual, front[0]] if is_a_kind and not front[1:] else [front[0]]


def target_of(written: str | None, namespace: str | None, snapshot: Snapshot) -> Target:
    """Read a name. `job/x` is a workload only if there is no Pod x in a namespace that is called job."""
    if written is None:
        return Target(namespace)
    *front, name = written.split("/")
    kind = _KINDS.get(front[-1].lower().partition(".")[0]) if front else None
    if kind and (namespace or front[1:] or snapshot.find(kinds.POD, name, front[0]) is None):
        target = Target(namespace or (front[0] if front[1:] else snapshot.default_namespace), kind, name)
    else:
        target = Target(namespace or (front[0] if front else snapshot.default_namespace), "Pod", name)
    _check_exists(target, snapshot)
    return target


def _check_exists(target: Target, snapshot: Snapshot) -> None:
    key, found = (
        f"{target.namespace}/{target.name}",
        snapshot.find(kinds.KINDS[target.kind], target.name, target.namespace or ""),
    )
    if found and has_ended(found):
        raise InputError(f"the Pod {show(key)} has ended, with the phase {found['status']['phase']}")
    workloads = {workload_of(pod["metadata"]) for pod in snapshot.of(kinds.POD)} | refusals_in(snapshot).keys()
    if found or "/".join(map(str, target)) in workloads:
        return
    for skipped in snapshot.skipped:
        if (skipped.kind, skipped.name) == (target.kind, key):
            raise InputError(f"cannot tell, because the {skipped}")
    likely = nearest(key, ["/".join(key) for key in snapshot.objects.get(target.kind, ())])
    for kind in _SHORT_NAMES:
        if f"{target.namespace}/{kind}/{target.name}" in workloads:
            likely = f"-n {target.namespace} {kind.lower()}/{target.name}"
    raise InputError(f"there is no {target.kind} {show(key)}" + (f"; did you mean {likely}?" if likely else ""))


def refused(snapshot: Snapshot) -> list[Refused]:
    """Return the workloads that lack Pods because the API server refuses them, as for a quota or a policy."""
    return [Refused(*entry) for entry in refusals_in(snapshot).items()]
