"""Whether the scheduler has stopped placing Pods. A tenant's Pod raises a suspicion; only our own Pod confirms it."""

from typing import NamedTuple

from schedop.api.status import Finding, Reason
from schedop.controller.decide import stuck_pods
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import PendingPod
from schedop.controller.decide.stuck_pods import check_result, overdue, since_last_binding
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose, TrialKey, TrialRequest
from schedop.schedulers.kube_scheduler.messages import failing_plugin, is_extenders_reply
from schedop.state.rollout_state import ProofOutcome


class Stall(NamedTuple):
    """A confirmed fault, for which the condition Scheduling is false."""

    reason: Reason
    message: str


def stall(seen: Observed) -> Stall | None:
    """Return the scheduler's confirmed fault. A known fault keeps its message, so that the status stays stable."""
    if seen.serving is None or stuck_pods.why_unwatched(seen):
        return None
    if seen.now - seen.pending.last_bound(seen.served_names) < seen.timings.stuck_after:
        return None
    found, known = (
        confirmed_silence(seen) or _confirmed_errors(seen) or _binders_fault(seen),
        seen.profile.earlier.stall,
    )
    if known is None:
        return found if seen.now >= settled_at(seen) else None
    if found and found.reason != known.reason:
        return found
    return None if not found and _has_recovered(seen, known) else Stall(Reason(known.reason), known.message)


def settled_at(seen: Observed) -> float:
    """Return when a new leader has had time to catch up, and a new watch has had time to see the queue move."""
    record = seen.serving
    took_over = (
        max(record.state.started_at, record.state.promoted_at) + record.info.traits.hand_over_seconds if record else 0
    )
    return max(seen.watch_healthy_since, seen.profile.meta.created, took_over) + seen.timings.stuck_after


def wanted_canary(seen: Observed) -> TrialRequest | None:
    """Ask for a canary if Pods get no answers, and for as long as that fault is reported."""
    pods = stuck_pods.in_silence(seen)
    if seen.serving is None or seen.profile.is_suspended or not (pods or _is_known(seen, Reason.NO_VERDICT)):
        return None
    key = TrialKey.of(Purpose.CANARY, seen.serving)
    return TrialRequest(key, seen.serving, seen.serving, suspected_at=latest_overdue_at(seen, pods))


def suspicious_errors(seen: Observed) -> list[PendingPod]:
    """Return the overdue Pods with errors, if no Pod has been bound since their errors began."""
    return since_last_binding(seen, overdue(seen, PendingState.ERROR))


def needs_diagnosis(seen: Observed) -> bool:
    return bool(suspicious_errors(seen)) or _is_known(seen, Reason.SCHEDULER_ERRORS)


def latest_overdue_at(seen: Observed, pods: list[PendingPod]) -> float:
    return max((pod.since + seen.timings.stuck_after for pod in pods), default=0)


def why_unchecked(seen: Observed) -> str | None:
    """Return why a suspicion can be neither confirmed nor ended, if that is so."""
    if seen.serving is None:
        return None
    for purpose, pods in ((Purpose.CANARY, stuck_pods.in_silence(seen)), (Purpose.DIAGNOSIS, suspicious_errors(seen))):
        cause = seen.trials.why_inconclusive(TrialKey.of(purpose, seen.serving))
        if pods and (cause or seen.profile.is_suspended):
            return f"Pods are stuck, and the scheduler could not be checked: {cause or 'the profile is suspended'}"
    return None


def confirmed_silence(seen: Observed) -> Stall | None:
    pods, canary = stuck_pods.in_silence(seen), check_result(seen, Purpose.CANARY)
    if not (pods and canary and canary.outcome is ProofOutcome.FAILED):
        return None
    if canary.started_at < max(seen.pending.last_answer(seen.served_names), seen.led_since or 0):
        return None
    text = f"the Pod {pods[0]} has had no answer for {seen.timings.stuck_after:g} seconds, nor has our canary Pod"
    return Stall(Reason.NO_VERDICT, text)


def _confirmed_errors(seen: Observed) -> Stall | None:
    """Return a fault if a made-up Pod gets an error on trial from the same plugin or extender as a stuck Pod."""
    diagnosis = check_result(seen, Purpose.DIAGNOSIS)
    if not (diagnosis and diagnosis.own_error) or diagnosis.started_at < seen.pending.last_bound(seen.served_names):
        return None
    source = failing_plugin(diagnosis.own_error)
    example = next((pod for pod in suspicious_errors(seen) if failing_plugin(pod.error) == source), None)
    return Stall(Reason.SCHEDULER_ERRORS, f"the Pod {example} is stuck, and {diagnosis.message}") if example else None


def _binders_fault(seen: Observed) -> Stall | None:
    """Return a fault if Pods are stuck in the bind extender. No Pod of ours may ask that extender to bind."""
    traits = seen.serving.info.traits if seen.serving else None
    if traits is None or traits.binder is None:
        return None
    # We cannot know what was bound before the watch began.
    known_from = 0 if seen.profile.earlier.stall else seen.watch_healthy_since
    pods = [
        pod
        for pod in since_last_binding(seen, stuck_pods.stuck(seen))
        if pod.since >= known_from and stuck_pods.may_be_binders_fault(traits.binder, pod)
    ]
    if any(extender.filters for extender in traits.extenders):
        pods = _without_one_tenants_replies(pods)
    if not pods:
        return None
    reason = Reason.SCHEDULER_ERRORS if pods[0].error else Reason.NO_VERDICT
    return Stall(reason, f"the bind extender has bound no Pod, and {stuck_pods.describe(pods[0])}")


def _without_one_tenants_replies(pods: list[PendingPod]) -> list[PendingPod]:
    """Drop errors that may be a filter's reply, unless several namespaces have them. A filter may refuse one tenant."""
    if len({pod.namespace for pod in pods}) > 1:
        return pods
    return [pod for pod in pods if not (pod.error and is_extenders_reply(pod.error))]


def _is_known(seen: Observed, reason: Reason) -> bool:
    known = seen.profile.earlier.stall
    return known is not None and known.reason == reason and not stuck_pods.why_unwatched(seen)


def _has_recovered(seen: Observed, known: Finding) -> bool:
    """Return whether a Pod was bound since the fault was confirmed, or whether the check for that fault passes."""
    is_silence = known.reason == Reason.NO_VERDICT
    moved = seen.pending.last_answer if is_silence else seen.pending.last_bound
    result = check_result(seen, Purpose.CANARY if is_silence else Purpose.DIAGNOSIS)
    if moved(seen.served_names) > known.since:
        return True
    if result is None or result.outcome is ProofOutcome.FAILED:
        return False
    # A check that can never run must not pause the route for good.
    return result.outcome is ProofOutcome.PROVED or not (result.is_transient or overdue(seen))
