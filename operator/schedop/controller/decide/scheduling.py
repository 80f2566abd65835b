"""Whether real Pods are being dealt with. Pods that fit nowhere, and a deep queue that moves, are no fault."""

from typing import NamedTuple

from schedop.api.profile import KAI
from schedop.api.status import Reason
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import PendingPod
from schedop.pods.pending import PendingState
from schedop.state.history import RevisionRecord

# One workload's errors may be its own doing.
_FAILING_WORKLOADS = 2
# Pods' times have whole seconds, and come from another clock.
_LATER_SECONDS = 5


class Stall(NamedTuple):
    reason: Reason
    message: str
    began: float
    example_pod: PendingPod


def watched(seen: Observed) -> RevisionRecord | None:
    """Return the revision whose pending Pods are watched."""
    return seen.history.current or seen.history.desired


def why_unwatched(seen: Observed) -> str | None:
    record = watched(seen)
    if record and record.info.scheduler == KAI:
        return "KAI gives no answer to a Pod without a queue or of another shard, so a missing answer proves nothing"
    if seen.pending.refusal:
        return f"the operator's RBAC is from an earlier release, so apply today's RBAC: {seen.pending.refusal}"
    return None


def stall(seen: Observed) -> Stall | None:
    found = next(iter(stalls(seen)), None)
    if found is None:
        return None
    # A new leader needs its time, and so does a new watch to see a queue move. But neither ends a stall.
    before = seen.profile.status.condition("Scheduling")
    was_stalled = before is not None and before.status == "False"
    return found if was_stalled or seen.now >= settled_at(seen) else None


def stalls(seen: Observed) -> list[Stall]:
    record = watched(seen)
    if record is None or why_unwatched(seen):
        return []
    found = _silence(seen, record), _errors(seen, record)
    return [each for each in found if each and seen.now >= each.began + seen.timings.stuck_after]


def settled_at(seen: Observed) -> float:
    record = watched(seen)
    took_over = record.state.promoted_at + record.info.traits.hand_over_seconds if record else 0
    return max(seen.watch_healthy_since, seen.profile.meta.created, took_over) + seen.timings.stuck_after


def is_in_doubt(seen: Observed) -> bool:
    """Return whether a stall may have just begun."""
    record = watched(seen)
    found = (_silence(seen, record), _errors(seen, record)) if record and not why_unwatched(seen) else ()
    return any(each and seen.now >= each.began + _LATER_SECONDS for each in found)


def _silence(seen: Observed, record: RevisionRecord) -> Stall | None:
    served = record.info.scheduler_names
    unanswered = list(seen.pending.pods(served, PendingState.UNANSWERED))
    if not unanswered:
        return None
    text = f"has had no answer for {seen.timings.stuck_after:g} seconds"
    if skipped := _passed_over(seen, record, unanswered):
        message = f"the Pod {skipped} {text}, while newer Pods got answers; does the bind extender bind?"
        return Stall(Reason.NO_VERDICT, message, skipped.since, skipped)
    oldest = min(unanswered, key=lambda pod: pod.since)
    moved = max(queue.answered_at for queue in seen.pending.of(served))
    return Stall(Reason.NO_VERDICT, f"the Pod {oldest} {text}, nor has any other", max(oldest.since, moved), oldest)


def _passed_over(seen: Observed, record: RevisionRecord, unanswered: list[PendingPod]) -> PendingPod | None:
    """Return a Pod that is unanswered although later Pods were answered.

    A bind extender that binds nothing looks like this: the scheduler believes that the nodes are filling up, and later
    Pods become Unschedulable.
    """
    if record.info.traits.binder is None or seen.led_since is None:
        return None
    queues = seen.pending.of(record.info.scheduler_names)
    answered = [each for queue in queues for each in queue.youngest_answered.items()]
    for pod in sorted(unanswered, key=lambda pod: pod.since):
        # A new leader queues the Pods that it finds in no particular order.
        queued = max(pod.since, seen.led_since) + _LATER_SECONDS
        if any(priority <= pod.priority and since > queued for priority, since in answered):
            return pod
    return None


def _errors(seen: Observed, record: RevisionRecord) -> Stall | None:
    firsts: dict[str, PendingPod] = {}
    for pod in sorted(seen.pending.pods(record.info.scheduler_names, PendingState.ERROR), key=lambda pod: pod.since):
        firsts.setdefault(pod.workload, pod)
        if len(firsts) == _FAILING_WORKLOADS:
            text = f"Pods of several workloads have had scheduler errors for {seen.timings.stuck_after:g} seconds"
            return Stall(Reason.SCHEDULER_ERRORS, f"{text}; {pod}: {pod.error}", pod.since, pod)
    return None
