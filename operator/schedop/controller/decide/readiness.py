"""How far a profile is, and whether its scheduler serves."""

from enum import StrEnum
from typing import NamedTuple

from schedop.api import names
from schedop.api.status import MAX_MESSAGE, Reason
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.dropped_names import NameUsers, why_it_waits
from schedop.controller.decide.failures import Failure, find_failure, trial_failure, waiting_edit
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.scheduling import stall
from schedop.problems.text import clipped
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import MOST_ROLLBACKS, Phase, ProofOutcome

_WAYS_OUT = (
    f"The edit stays out until this probe passes, until you give the annotation {names.RETRY_ANNOTATION} a new value, "
    "or until you set spec.rollout.proof to false"
)


class ConditionReason(NamedTuple):
    reason: Reason
    message: str


class ProfileState(StrEnum):
    """The states of a profile. A profile is in the first state that applies."""

    INVALID = "invalid"
    SUSPENDED = "suspended"
    BLOCKED = "obstructed"
    UNRECORDED = "unrecorded"
    REFUSED = "refused"
    PROVING = "proving"
    STALLED = "stalled"
    ROLLED_OUT = "rolled out"
    FAILED = "failed"
    DOWN = "down"
    ROLLING_OUT = "rolling out"


class Readiness(NamedTuple):
    state: ProfileState
    why: ConditionReason


def validity(problems: ProblemList) -> ConditionReason:
    if problems.errors:
        first = problems.first[0]
        more = f" (and {problems.errors - 1} more in status.problems)" if problems.errors > 1 else ""
        return ConditionReason(Reason.INVALID_SPEC, f"{first.field}: {first.message}{more}")
    if problems.warnings:
        counted = "1 warning" if problems.warnings == 1 else f"{problems.warnings} warnings"
        return ConditionReason(Reason.ACCEPTED, f"the spec has no error; see status.problems for {counted}")
    return ConditionReason(Reason.ACCEPTED, "the spec has no error")


def availability(seen: Observed) -> ConditionReason:
    if not seen.has_ready_pod:
        return ConditionReason(Reason.NO_READY_REPLICAS, "no scheduler Pod is ready")
    lease = seen.lease_name
    if seen.leaderless_at <= seen.now:
        return ConditionReason(
            Reason.NO_LEADER, f"no Pod renews the Lease {lease}; check the Pods' logs and their right to it"
        )
    if seen.lease_expires <= seen.now:
        return ConditionReason(Reason.SERVING, f"a Pod is ready and is about to take over the Lease {lease}")
    return ConditionReason(Reason.SERVING, f"a Pod is ready and the Lease {lease} is fresh")


def readiness(seen: Observed, decision: Decision) -> Readiness:
    if decision.problems.errors:
        return Readiness(ProfileState.INVALID, validity(decision.problems))
    if seen.profile.is_suspended:
        return Readiness(
            ProfileState.SUSPENDED,
            ConditionReason(Reason.SUSPENDED, "spec.suspend is true, so no child object is written"),
        )
    if decision.blocker:
        return Readiness(ProfileState.BLOCKED, ConditionReason(*decision.blocker))
    if seen.history.target is None:
        return Readiness(ProfileState.UNRECORDED, ConditionReason(Reason.RETRYING, "the spec is not recorded yet"))
    if seen.history.target.state.phase is not Phase.ADMITTED:
        return _held_back(seen, seen.history.target, decision.name_users)
    return _progress(seen, seen.history.target)


def not_scheduling(seen: Observed) -> ConditionReason | None:
    """Return the scheduler's confirmed fault, if any."""
    found = stall(seen)
    return ConditionReason(*found) if found else None


def _held_back(seen: Observed, target: RevisionRecord, users: NameUsers) -> Readiness:
    state = target.state
    if state.phase is Phase.ROLLED_BACK:
        return Readiness(ProfileState.REFUSED, ConditionReason(Reason.ROLLED_BACK, _rollback_message(seen, target)))
    if state.phase is Phase.PROOF_FAILED:
        text = f"{clipped(state.cause, MAX_MESSAGE - len(_WAYS_OUT) - 2).rstrip('.')}. {_WAYS_OUT}"
        return Readiness(ProfileState.REFUSED, ConditionReason(Reason.PROOF_FAILED, text))
    name_in_use = why_it_waits(seen, target, users)
    failure = waiting_edit(seen, target, name_in_use) if name_in_use else trial_failure(seen, target.id)
    if failure and (_earlier_reason(seen, target) == Reason.ROLLOUT_FAILED or not failure.is_transient):
        return Readiness(ProfileState.FAILED, ConditionReason(Reason.ROLLOUT_FAILED, failure.message))
    text = name_in_use or f"proving revision {target.id}{_aside(failure)}"
    return Readiness(ProfileState.PROVING, ConditionReason(Reason.ROLLING_OUT, text))


def _rollback_message(seen: Observed, target: RevisionRecord) -> str:
    state, to = target.state, seen.history.desired.id if seen.history.desired else "none"
    if state.stuck_pods:
        text = f"revision {target.id} was rolled back to {to}, and rolls out again if that does not help the stuck Pods"
    elif state.rollbacks >= MOST_ROLLBACKS:
        text = f"revision {target.id} was rolled back {state.rollbacks} times, so revision {to} stays"
    else:
        text = f"revision {target.id} stopped placing Pods and was rolled back to {to}"
    return f"{text}: {state.cause}"


def _aside(failure: Failure | None) -> str:
    return f"; {failure.message}" if failure else ""


def _progress(seen: Observed, target: RevisionRecord) -> Readiness:
    """Describe how far the rollout of an admitted target has come."""
    earlier, available = _earlier_reason(seen, target), availability(seen)
    is_in_place, is_serving = _is_in_place(seen, target), available.reason is Reason.SERVING
    if is_in_place and is_serving and _has_taken_over(seen, target, earlier):
        return _rolled_out(seen, target)
    failure = _rollout_failure(seen, target, earlier)
    if failure and not failure.is_transient:
        return Readiness(ProfileState.FAILED, ConditionReason(Reason.ROLLOUT_FAILED, failure.message))
    had_finished = seen.is_finished or earlier not in (None, Reason.ROLLING_OUT)
    if is_in_place and had_finished and not is_serving:
        return Readiness(ProfileState.DOWN, ConditionReason(available.reason, available.message + _aside(failure)))
    text = f"rolling out revision {target.id}{_aside(failure)}"
    return Readiness(ProfileState.ROLLING_OUT, ConditionReason(Reason.ROLLING_OUT, text))


def _is_in_place(seen: Observed, target: RevisionRecord) -> bool:
    deployment = seen.deployment
    if deployment is None or target is not seen.history.current:
        return False
    return (deployment.revision, deployment.replicas) == (target.id, target.replicas)


def _has_taken_over(seen: Observed, target: RevisionRecord, earlier: str | None) -> bool:
    """Return whether the target has led. A standby that restarts or is evicted later does not undo that."""
    had_taken_over = earlier in (Reason.ROLLED_OUT, Reason.NO_VERDICT, Reason.SCHEDULER_ERRORS)
    return had_taken_over or (seen.is_finished and seen.is_led_by(target.id))


def _rolled_out(seen: Observed, target: RevisionRecord) -> Readiness:
    if why := not_scheduling(seen):
        return Readiness(ProfileState.STALLED, why)
    text = f"revision {target.id} serves {', '.join(target.info.scheduler_names)}"
    if target.state.proof is ProofOutcome.PROVED and target.state.cause:
        text += f"; its proof left out {target.state.cause}"
    if target.state.rollbacks:
        text += "; a rollback did not help the stuck Pods, so the revision was rolled out again"
    return Readiness(ProfileState.ROLLED_OUT, ConditionReason(Reason.ROLLED_OUT, text))


def _rollout_failure(seen: Observed, target: RevisionRecord, earlier: str | None) -> Failure | None:
    """Find why the target's Pods do not start.

    A failure that was reported stays final while it lasts, since a restarted operator has not counted earlier pulls.
    """
    if earlier == Reason.ROLLOUT_FAILED:
        failure = find_failure(seen, target.id)
        return failure._replace(is_transient=False) if failure else None
    return find_failure(seen, target.id, is_patient=target is seen.history.current)


def _earlier_reason(seen: Observed, target: RevisionRecord) -> str | None:
    """Return Ready's previous reason, if that was about the same spec and target.

    This keeps the state from flapping.
    """
    status = seen.profile.status
    ready = status.condition("Ready")
    is_same_target = status.target is not None and status.target.revision == target.id
    return ready.reason if ready and is_same_target and seen.profile.is_observed else None
