"""Keeps the backlog: every Pod without a node that names another scheduler than the cluster's own."""

import sys
import time

from schedop.controller.decide.backlog import ANY_RESOURCE, Backlog, Line, Wait, WaitingPod
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, list_at, map_at
from schedop.kube.meta import condition
from schedop.problems.text import clipped
from schedop.resources import kinds
from schedop.resources.workloads import workload_of

_GANG_LABELS = {"scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io"}
_HOLDING_FIELDS = ("resourceClaims", "workloadRef", "schedulingGroup")
_VERDICTS = {"SchedulerError": Wait.ERROR, "Unschedulable": Wait.UNSCHEDULABLE}
_LONGEST_ERROR = 400


class WaitingPods:
    kind = kinds.WAITING_POD.where("spec.schedulerName!=default-scheduler")

    def __init__(self) -> None:
        self._lines: dict[str, Line] = {}
        self._is_listed, self.refusal = False, ""

    @property
    def backlog(self) -> Backlog:
        return Backlog(self._lines, self._is_listed, self.refusal)

    def apply(self, event_type: str, found: Object) -> None:
        if event_type != "DELETED":
            self.put(found)
            return
        name = found["spec"]["schedulerName"]
        line = self._lines.get(name, Line())
        old = line.pods.pop(found["metadata"]["uid"], None)
        # A Pod that is bound leaves the selection, and so looks deleted. One that really is has a timestamp.
        if old and "deletionTimestamp" not in found["metadata"]:
            _note_verdict(line, old)
            line.bound_at |= dict.fromkeys((ANY_RESOURCE, *_resources(found)), line.answered_at)
        if not line.pods:
            self._lines.pop(name, None)

    def put(self, found: Object) -> None:
        line, uid = self._lines.setdefault(found["spec"]["schedulerName"], Line()), found["metadata"]["uid"]
        old = line.pods.get(uid)
        new = line.pods[uid] = waiting_pod(found)
        if old:
            line.pods[uid] = new._replace(since=old.since if old.state is new.state else time.time())
        if old and old.state is not new.state and new.state in (Wait.ERROR, Wait.UNSCHEDULABLE):
            _note_verdict(line, old)

    def keep_only(self, uids: set[str], listed_at: int) -> None:
        for name, line in list(self._lines.items()):
            line.pods = {uid: pod for uid, pod in line.pods.items() if uid in uids}
            if not line.pods:
                del self._lines[name]
        self._is_listed, self.refusal = True, ""


def waiting_pod(found: Object) -> WaitingPod:
    metadata, stated = found["metadata"], condition(found, "PodScheduled")
    state, created = _state(found, stated.get("reason", "")), moment(metadata["creationTimestamp"])
    return WaitingPod(
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        workload=sys.intern(workload_of(metadata) or metadata["uid"]),
        priority=found["spec"].get("priority", 0),
        created=created,
        state=state,
        since=moment(stated.get("lastTransitionTime")) or created,
        error=sys.intern(clipped(stated.get("message", ""), _LONGEST_ERROR)) if state is Wait.ERROR else "",
    )


def _state(found: Object, reason: str) -> Wait:
    metadata, spec = found["metadata"], found["spec"]
    if spec.get("schedulingGates") or "deletionTimestamp" in metadata:
        return Wait.HELD
    if reason in _VERDICTS:
        return _VERDICTS[reason]
    has_claim = any("persistentVolumeClaim" in each or "ephemeral" in each for each in list_at(spec, "volumes"))
    is_in_gang = not _GANG_LABELS.isdisjoint(map_at(metadata, "labels"))
    return Wait.HELD if has_claim or is_in_gang or any(map(spec.get, _HOLDING_FIELDS)) else Wait.UNANSWERED


def _resources(found: Object) -> set[str]:
    return {name for each in found["spec"]["containers"] for name in map_at(each, "resources", "requests")}


def _note_verdict(line: Line, pod: WaitingPod) -> None:
    line.answered_at = time.time()
    if pod.state is Wait.UNANSWERED:
        line.youngest_answered[pod.priority] = max(pod.since, line.youngest_answered.get(pod.priority, 0))
