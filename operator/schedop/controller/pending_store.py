"""Keeps every Pod that has no node and names another scheduler than the cluster's own."""

import sys

from schedop.controller.decide.pending import ANY_RESOURCE, PendingPod, PendingPods, PendingQueue
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, map_at
from schedop.kubeclient.clock import WallClock
from schedop.kubeclient.meta import condition
from schedop.pods.pending import PendingState, why_pending
from schedop.pods.workloads import workload_of
from schedop.problems.text import clipped
from schedop.state import kinds

_LONGEST_ERROR = 400


class PendingPodStore:
    kind = kinds.PENDING_POD.where("spec.schedulerName!=default-scheduler")

    def __init__(self, clock: WallClock) -> None:
        self._clock = clock
        self._queues: dict[str, PendingQueue] = {}
        self._is_listed, self.refusal = False, ""

    @property
    def view(self) -> PendingPods:
        return PendingPods(self._queues, self._is_listed, self.refusal)

    def apply(self, event_type: str, found: Object) -> None:
        if event_type != "DELETED":
            self.put(found)
            return
        name = found["spec"]["schedulerName"]
        queue = self._queues.get(name, PendingQueue())
        old = queue.pods.pop(found["metadata"]["uid"], None)
        # A Pod that is bound leaves the selection, and so looks deleted. One that really is has a timestamp.
        if old and "deletionTimestamp" not in found["metadata"]:
            _note_answer(queue, old, self._clock())
            queue.bound_at |= dict.fromkeys((ANY_RESOURCE, *_resources(found)), queue.answered_at)
        if not queue.pods:
            self._queues.pop(name, None)

    def put(self, found: Object) -> None:
        queue, uid = self._queues.setdefault(found["spec"]["schedulerName"], PendingQueue()), found["metadata"]["uid"]
        old = queue.pods.get(uid)
        new = queue.pods[uid] = pending_pod(found)
        if old:
            queue.pods[uid] = new._replace(since=old.since if old.state is new.state else self._clock())
        if old and old.state is not new.state and new.state in (PendingState.ERROR, PendingState.UNSCHEDULABLE):
            _note_answer(queue, old, self._clock())

    def keep_only(self, uids: set[str], listed_at: int) -> None:
        for name, queue in list(self._queues.items()):
            queue.pods = {uid: pod for uid, pod in queue.pods.items() if uid in uids}
            if not queue.pods:
                del self._queues[name]
        self._is_listed, self.refusal = True, ""


def pending_pod(found: Object) -> PendingPod:
    metadata, stated = found["metadata"], condition(found, "PodScheduled")
    state, created = why_pending(found).state, moment(metadata["creationTimestamp"])
    return PendingPod(
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        workload=sys.intern(workload_of(metadata) or metadata["uid"]),
        priority=found["spec"].get("priority", 0),
        created=created,
        state=state,
        since=moment(stated.get("lastTransitionTime")) or created,
        error=sys.intern(clipped(stated.get("message", ""), _LONGEST_ERROR)) if state is PendingState.ERROR else "",
    )


def _resources(found: Object) -> set[str]:
    return {name for each in found["spec"]["containers"] for name in map_at(each, "resources", "requests")}


def _note_answer(queue: PendingQueue, pod: PendingPod, now: float) -> None:
    queue.answered_at = now
    if pod.state is PendingState.UNANSWERED:
        queue.youngest_answered[pod.priority] = max(pod.since, queue.youngest_answered.get(pod.priority, 0))
