"""Keeps the Pods that have no node and name another scheduler than the cluster's own, within a budget of memory."""

import sys
from collections import Counter, defaultdict

from schedop.controller.decide.pending import ANY_RESOURCE, PendingPod, PendingPods, PendingQueue
from schedop.gojson.gotypes import moment
from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.clock import WallClock
from schedop.kubeclient.meta import condition
from schedop.kubeclient.oversized import OVERSIZED
from schedop.pods.pending import PendingState, why_pending
from schedop.problems.text import clipped
from schedop.state import kinds

BUDGET_BYTES = 20 * 2**20
# The memory that a stored Pod needs apart from its texts, in the worst case.
_BYTES_PER_POD = 900
_LONGEST_ERROR = 400
_MOST_BOUND_RESOURCES = 100


class PendingPodStore:
    """Stores pending Pods within a budget of memory.

    When the budget is used up, the largest namespace loses its newest Pods, so that no tenant can hide another tenant's
    Pods.
    """

    kind = kinds.BOUNDED_PENDING_POD.where(kinds.NOT_OF_THE_DEFAULT_SCHEDULER)

    def __init__(self, clock: WallClock, budget: int = BUDGET_BYTES) -> None:
        self._clock, self._free_bytes = clock, budget
        self._queues: dict[str, PendingQueue] = {}
        self._bound_at: dict[str, dict[str, float]] = {}
        # By namespace: the scheduler name of each Pod by UID, the oldest first, and the bytes that those Pods take.
        self._scheduler_names: dict[str, dict[str, str]] = defaultdict(dict)
        self._bytes: Counter[str] = Counter()
        self._is_listed, self.refusal = False, ""

    @property
    def view(self) -> PendingPods:
        return PendingPods(self._queues, self._bound_at, self._is_listed, self.refusal)

    def holds(self, found: Object) -> bool:
        return self._known(found) is not None

    def apply(self, event_type: str, found: Object) -> None:
        if event_type != "DELETED":
            self.put(found, is_new=event_type == "ADDED")
            return
        name, old = found["spec"]["schedulerName"], self._known(found)
        # A Pod that is bound leaves the selection, and so looks deleted. A Pod that really is deleted has a timestamp.
        is_bound = "deletionTimestamp" not in found["metadata"]
        if is_bound:
            self._note_binding(name, _extended_resources(found))
        if old and is_bound:
            self._note_answer(name, old)
        if old:
            self._remove(old.namespace, old.uid)

    def put(self, found: Object, *, is_new: bool = False) -> None:
        """Store a Pod. A change that the watch shows is timed by our own clock, like a binding."""
        name, old, new = found["spec"]["schedulerName"], self._known(found), pending_pod(found)
        if old and old.state is new.state:
            new = new._replace(since=old.since)
        elif old or is_new:
            new = new._replace(since=self._clock())
        if old and old.state is not new.state and new.state in (PendingState.ERROR, PendingState.UNSCHEDULABLE):
            self._note_answer(name, old)
        self._queues.setdefault(name, PendingQueue()).pods[new.uid] = new
        self._scheduler_names[new.namespace].setdefault(new.uid, name)
        self._charge(new.namespace, _size(name, new) - (_size(name, old) if old else 0))
        while self._free_bytes < 0:
            [(largest, _)] = self._bytes.most_common(1)
            self._remove(largest, next(reversed(self._scheduler_names[largest])))

    def keep_only(self, uids: set[str], listed_at: int) -> None:
        for namespace, held in list(self._scheduler_names.items()):
            for uid in held.keys() - uids:
                self._remove(namespace, uid)
        self._is_listed, self.refusal = True, ""

    def _known(self, found: Object) -> PendingPod | None:
        queue = self._queues.get(found["spec"]["schedulerName"])
        return queue.pods.get(found["metadata"]["uid"]) if queue else None

    def _remove(self, namespace: str, uid: str) -> None:
        name = self._scheduler_names[namespace].pop(uid)
        self._charge(namespace, -_size(name, self._queues[name].pods.pop(uid)))
        if not self._queues[name].pods:
            del self._queues[name]
        if not self._scheduler_names[namespace]:
            del self._scheduler_names[namespace], self._bytes[namespace]

    def _charge(self, namespace: str, size: int) -> None:
        self._bytes[namespace] += size
        self._free_bytes -= size

    def _note_answer(self, scheduler_name: str, pod: PendingPod) -> None:
        queue = self._queues[scheduler_name]
        queue.answered_at = self._clock()
        if pod.state is PendingState.UNANSWERED:
            queue.youngest_answered[pod.priority] = max(pod.since, queue.youngest_answered.get(pod.priority, 0))

    def _note_binding(self, scheduler_name: str, resources: tuple[str, ...]) -> None:
        """Note the time for each resource. A Pod can make up any number of resources, so only the latest are kept."""
        earlier = self._bound_at.get(scheduler_name, {})
        latest = dict.fromkeys((ANY_RESOURCE, *resources), self._clock())
        newest_first = [*latest.items(), *(entry for entry in earlier.items() if entry[0] not in latest)]
        self._bound_at[scheduler_name] = dict(newest_first[:_MOST_BOUND_RESOURCES])


def pending_pod(found: Object) -> PendingPod:
    metadata, why = found["metadata"], why_pending(found)
    return PendingPod(
        uid=metadata["uid"],
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        state=why.state,
        since=moment(condition(found, "PodScheduled").get("lastTransitionTime") or metadata["creationTimestamp"]),
        priority=found["spec"].get("priority", 0),
        error=clipped(why.message, _LONGEST_ERROR) if why.state is PendingState.ERROR else "",
        resources=_extended_resources(found),
        is_oversized=OVERSIZED in found,
    )


def _extended_resources(found: Object) -> tuple[str, ...]:
    containers = [*list_at(found, "spec", "containers"), *list_at(found, "spec", "initContainers")]
    return tuple(
        sorted({name for container in containers for name in map_at(container, "resources", "requests") if "/" in name})
    )


def _size(scheduler_name: str, pod: PendingPod) -> int:
    return _BYTES_PER_POD + sum(
        map(sys.getsizeof, (scheduler_name, pod.name, pod.error, pod.resources, *pod.resources))
    )
