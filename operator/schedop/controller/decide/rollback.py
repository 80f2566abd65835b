"""Whether a new revision is to blame for a fault, so that the last good one must run again."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller.decide import scheduling
from schedop.controller.decide.failures import find_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import ANY_RESOURCE, PendingPod
from schedop.controller.decide.readiness import availability
from schedop.controller.decide.scheduling import Stall
from schedop.gojson.gotypes import moment
from schedop.proof.results import Purpose, TrialKey, TrialRequest
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import ProofOutcome

# A kubelet gives these to the containers that it finds gone after its node's restart.
_NODE_FAULTS = ("Unknown", "ContainerStatusUnknown")


class Fault(NamedTuple):
    cause: str
    # A waiting Pod that shows it.
    example_pod: PendingPod | None = None


def is_in_rollback_window(record: RevisionRecord, seen: Observed) -> bool:
    """Return whether the revision has a fallback, and is new enough to be rolled back automatically."""
    state = record.state
    is_new = not state.promoted_at or seen.now < state.promoted_at + seen.timings.rollback_window
    return bool(state.fallback) and is_new


def rollback_pair(seen: Observed) -> tuple[RevisionRecord, RevisionRecord] | None:
    """Return the revision that a fault would roll back now, and the revision that would run instead."""
    desired, fallback, target = seen.history.desired, seen.history.fallback, seen.history.target
    if not (desired and fallback and target and target.policy.auto_rollback and is_in_rollback_window(desired, seen)):
        return None
    if not (desired.state.promoted_at or seen.is_led_by(desired.id)):
        return None
    lost_names = [name for name in desired.info.scheduler_names if name not in fallback.info.scheduler_names]
    return None if seen.pending.of(lost_names) else (desired, fallback)


def fault(seen: Observed) -> Fault | None:
    way = rollback_pair(seen)
    if way is None:
        return None
    desired, fallback = way
    if availability(seen).reason is not Reason.SERVING:
        return _outage(seen, desired)
    result = seen.trials.results.get(TrialKey.of(Purpose.DIAGNOSIS, desired))
    for stall in _stalls_to_blame(seen, desired):
        if stall.reason is Reason.NO_VERDICT:
            if stall.began >= desired.state.faults_count_from:
                return Fault(stall.message, stall.example_pod)
        elif result and result.outcome is ProofOutcome.FAILED:
            return Fault(result.message, stall.example_pod)
        elif result and result.is_complete and _has_new_idle_binder(seen, desired, fallback, stall):
            return Fault(f"its bind extender has bound no Pod; {stall.message}", stall.example_pod)
    return None


def diagnoses(seen: Observed) -> Iterator[TrialRequest]:
    """Yield a trial if Pods have errors.

    A tenant can cause errors at will, so errors count only if the previous revision does better in a trial.
    """
    if way := rollback_pair(seen):
        desired, fallback = way
        if any(stall.reason is Reason.SCHEDULER_ERRORS for stall in _stalls_to_blame(seen, desired)):
            yield TrialRequest(TrialKey.of(Purpose.DIAGNOSIS, desired), desired, fallback)


def _stalls_to_blame(seen: Observed, desired: RevisionRecord) -> list[Stall]:
    """Return the stalls that are old enough to blame on this revision."""
    ripe_at = max(scheduling.settled_at(seen), desired.state.started_at + seen.timings.stuck_after)
    return scheduling.stalls(seen) if seen.now >= ripe_at else []


def _has_new_idle_binder(seen: Observed, desired: RevisionRecord, fallback: RevisionRecord, stall: Stall) -> bool:
    """Return whether the revision changed the bind extender and has bound no Pod through that extender since."""
    binder = desired.info.traits.binder
    if binder is None or binder == fallback.info.traits.binder:
        return False
    queues = seen.pending.of(desired.info.scheduler_names)
    bound = (queue.bound_at.get(resource, 0) for queue in queues for resource in binder.resources or [ANY_RESOURCE])
    return max(bound, default=0) < max(stall.began, desired.state.promoted_at) + desired.info.traits.hand_over_seconds


def _outage(seen: Observed, desired: RevisionRecord) -> Fault | None:
    stated = seen.profile.status.condition("Available")
    began = moment(stated.last_transition_time) if stated and stated.status == "False" else seen.now
    if began < desired.state.faults_count_from:
        return None
    why, lasted = availability(seen), seen.now - max(began, desired.state.promoted_at)
    if why.reason is Reason.NO_LEADER:
        # A lost node's Pods stay Ready for most of a minute, and a leader that the API server failed needs time too.
        return (
            Fault(why.message) if min(lasted, seen.now - seen.watch_healthy_since) >= seen.timings.stuck_after else None
        )
    if lasted < seen.timings.crashing_for or not _has_crashed(seen, desired):
        return None
    failure = find_failure(seen, desired.id)
    return Fault(failure.message if failure else why.message)


def _has_crashed(seen: Observed, desired: RevisionRecord) -> bool:
    """Return whether a container of the revision has exited. Exits in an outage or a node's restart do not count."""
    containers = (each for pod in seen.pods if pod.revision == desired.id and pod.is_running for each in pod.containers)
    exits = (each.last_exit for each in containers if each.last_exit and not each.is_ready)
    return any(each.at > seen.watch_healthy_since and each.reason not in _NODE_FAULTS for each in exits)
