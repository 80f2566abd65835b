"""Whether real Pods are being dealt with. Pods that fit nowhere, and a deep queue that moves, are no fault."""

from typing import NamedTuple

from schedop.api.profile import KAI
from schedop.api.status import Reason
from schedop.controller.decide.backlog import Wait, WaitingPod
from schedop.controller.decide.observed import Observed
from schedop.resources.history import Record

PATIENCE_SECONDS = 60
# One workload's errors may be its own doing.
_FAILING_WORKLOADS = 2
# Pods' times have whole seconds, and come from another clock.
_LATER_SECONDS = 5


class Stall(NamedTuple):
    reason: Reason
    message: str
    began: float
    witness: WaitingPod


def watched(seen: Observed) -> Record | None:
    """The revision whose scheduler names count."""
    return seen.history.current or seen.history.goal


def why_unwatched(seen: Observed) -> str | None:
    record = watched(seen)
    if record and record.outline.scheduler == KAI:
        return "KAI gives no verdict on a Pod that has no queue or is another shard's, so its silence proves nothing"
    if seen.backlog.refusal:
        return f"the operator's RBAC is from an earlier release, so apply this one's: {seen.backlog.refusal}"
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
    return [each for each in found if each and seen.now >= each.began + PATIENCE_SECONDS]


def settled_at(seen: Observed) -> float:
    record = watched(seen)
    took_over = record.course.promoted_at + record.outline.traits.hand_over_seconds if record else 0
    return max(seen.calm_since, seen.profile.meta.created, took_over) + PATIENCE_SECONDS


def is_in_doubt(seen: Observed) -> bool:
    """It may be at the start of a stall."""
    record = watched(seen)
    found = (_silence(seen, record), _errors(seen, record)) if record and not why_unwatched(seen) else ()
    return any(each and seen.now >= each.began + _LATER_SECONDS for each in found)


def _silence(seen: Observed, record: Record) -> Stall | None:
    served = record.outline.scheduler_names
    unanswered = list(seen.backlog.pods(served, Wait.UNANSWERED))
    if not unanswered:
        return None
    text = f"has had no verdict for {PATIENCE_SECONDS} seconds"
    if skipped := _passed_over(seen, record, unanswered):
        message = f"the Pod {skipped} {text}, while later ones got theirs; does the bind extender bind?"
        return Stall(Reason.NO_VERDICT, message, skipped.since, skipped)
    oldest = min(unanswered, key=lambda pod: pod.since)
    moved = max(line.answered_at for line in seen.backlog.of(served))
    return Stall(Reason.NO_VERDICT, f"the Pod {oldest} {text}, nor has any other", max(oldest.since, moved), oldest)


def _passed_over(seen: Observed, record: Record, unanswered: list[WaitingPod]) -> WaitingPod | None:
    """A bind extender that binds nothing fills the nodes in the scheduler's mind. Later Pods then do get verdicts."""
    if record.outline.traits.binder is None or seen.led_since is None:
        return None
    lines = seen.backlog.of(record.outline.scheduler_names)
    answered = [each for line in lines for each in line.youngest_answered.items()]
    for pod in sorted(unanswered, key=lambda pod: pod.since):
        # A new leader queues the Pods that it finds in no particular order.
        queued = max(pod.since, seen.led_since) + _LATER_SECONDS
        if any(priority <= pod.priority and since > queued for priority, since in answered):
            return pod
    return None


def _errors(seen: Observed, record: Record) -> Stall | None:
    firsts: dict[str, WaitingPod] = {}
    for pod in sorted(seen.backlog.pods(record.outline.scheduler_names, Wait.ERROR), key=lambda pod: pod.since):
        firsts.setdefault(pod.workload, pod)
        if len(firsts) == _FAILING_WORKLOADS:
            text = f"Pods of several workloads have had scheduler errors for {PATIENCE_SECONDS} seconds"
            return Stall(Reason.SCHEDULER_ERRORS, f"{text}; {pod}: {pod.error}", pod.since, pod)
    return None
