"""How far a profile is, and whether its scheduler serves."""

from typing import NamedTuple

from schedop.api import names
from schedop.api.status import MAX_MESSAGE, ProfileState, Reason
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.dropped_names import NameUsers, why_it_waits
from schedop.controller.decide.failures import Failure, find_failure, trial_failure, waiting_edit
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.route_proof import is_route_unproved, route_proof_key
from schedop.controller.decide.scheduling import stall
from schedop.problems.text import clipped
from schedop.proof.results import Purpose, TrialKey
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import MOST_ROLLBACKS, Phase, ProofOutcome

_WAYS_OUT = (
    f"until that Pod is placed on trial, until you give the annotation {names.RETRY_ANNOTATION} a new value, "
    "or until you set spec.rollout.proof to false"
)
_AFTER_THE_TAKE_OVER = (
    ProfileState.ROLLED_OUT,
    ProfileState.STALLED,
    ProfileState.PROVING_ROUTE,
    ProfileState.ROUTE_REFUSED,
)


class ConditionReason(NamedTuple):
    reason: Reason
    message: str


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
    progress = _progress(seen, seen.history.target)
    is_route_next = progress.state is ProfileState.ROLLED_OUT and is_route_unproved(seen, decision)
    key = route_proof_key(seen, decision) if is_route_next else None
    return _waiting_route(seen, key) if key else progress


def not_scheduling(seen: Observed) -> ConditionReason | None:
    """Return the scheduler's confirmed fault, if any."""
    found = stall(seen)
    return ConditionReason(*found) if found else None


def _held_back(seen: Observed, target: RevisionRecord, users: NameUsers) -> Readiness:
    state = target.state
    if state.phase is Phase.ROLLED_BACK:
        return Readiness(ProfileState.REFUSED, ConditionReason(Reason.ROLLED_BACK, _rollback_message(seen, target)))
    if state.phase is Phase.PROOF_FAILED:
        return Readiness(ProfileState.REFUSED, _failed_proof(state.cause, "The edit stays out"))
    name_in_use, since = why_it_waits(seen, target, users), state.accepted_at
    key = TrialKey.of(Purpose.PROOF, target)
    failure = waiting_edit(seen, since, name_in_use) if name_in_use else trial_failure(seen, key, since)
    if failure and (_earlier_state(seen, target) == ProfileState.FAILED or not failure.is_transient):
        return Readiness(ProfileState.FAILED, ConditionReason(Reason.ROLLOUT_FAILED, failure.message))
    text = name_in_use or f"proving revision {target.id}{_proof_aside(seen, failure)}"
    return Readiness(ProfileState.PROVING, ConditionReason(Reason.ROLLING_OUT, text))


def _waiting_route(seen: Observed, key: TrialKey) -> Readiness:
    result, log = seen.trials.results.get(key), seen.history.route_log
    if result and result.failed_pod:
        cause = result.message if result.outcome is ProofOutcome.FAILED else "an earlier proof of this route has failed"
        return Readiness(ProfileState.ROUTE_REFUSED, _failed_proof(f"spec.route: {cause}", "The route stays as it was"))
    failure = trial_failure(seen, key, log.changes[-1].at if log else seen.profile.meta.created)
    if failure and not failure.is_transient:
        why = ConditionReason(Reason.ROLLOUT_FAILED, f"spec.route: {failure.message}")
        return Readiness(ProfileState.ROUTE_REFUSED, why)
    why = ConditionReason(Reason.ROLLING_OUT, f"proving the route{_proof_aside(seen, failure)}")
    return Readiness(ProfileState.PROVING_ROUTE, why)


def _failed_proof(cause: str, consequence: str) -> ConditionReason:
    ending = f". {consequence} {_WAYS_OUT}"
    return ConditionReason(Reason.PROOF_FAILED, clipped(cause, MAX_MESSAGE - len(ending)).rstrip(".") + ending)


def _proof_aside(seen: Observed, failure: Failure | None) -> str:
    step = seen.trials.progress.step
    return _aside(failure) or (f"; {step}" if step else "")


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
    earlier, available = _earlier_state(seen, target), availability(seen)
    is_in_place, is_serving = _is_in_place(seen, target), available.reason is Reason.SERVING
    if is_in_place and is_serving and _has_taken_over(seen, target, earlier):
        return _rolled_out(seen, target)
    failure = _rollout_failure(seen, target, earlier)
    if failure and not failure.is_transient:
        return Readiness(ProfileState.FAILED, ConditionReason(Reason.ROLLOUT_FAILED, failure.message))
    had_finished = seen.is_finished or earlier not in ("", ProfileState.PROVING, ProfileState.ROLLING_OUT)
    if is_in_place and had_finished and not is_serving:
        return Readiness(ProfileState.DOWN, ConditionReason(available.reason, available.message + _aside(failure)))
    text = f"rolling out revision {target.id}{_aside(failure)}"
    return Readiness(ProfileState.ROLLING_OUT, ConditionReason(Reason.ROLLING_OUT, text))


def _is_in_place(seen: Observed, target: RevisionRecord) -> bool:
    deployment = seen.deployment
    if deployment is None or target is not seen.history.current:
        return False
    return (deployment.revision, deployment.replicas) == (target.id, target.replicas)


def _has_taken_over(seen: Observed, target: RevisionRecord, earlier: str) -> bool:
    """Return whether the target has led. A standby that restarts or is evicted later does not undo that."""
    return earlier in _AFTER_THE_TAKE_OVER or (seen.is_finished and seen.is_led_by(target.id))


def _rolled_out(seen: Observed, target: RevisionRecord) -> Readiness:
    if why := not_scheduling(seen):
        return Readiness(ProfileState.STALLED, why)
    text = f"revision {target.id} serves {', '.join(target.info.scheduler_names)}"
    if target.state.proof is ProofOutcome.PROVED and target.state.cause:
        text += f"; its proof left out {target.state.cause}"
    if target.state.rollbacks:
        text += "; a rollback did not help the stuck Pods, so the revision was rolled out again"
    return Readiness(ProfileState.ROLLED_OUT, ConditionReason(Reason.ROLLED_OUT, text))


def _rollout_failure(seen: Observed, target: RevisionRecord, earlier: str) -> Failure | None:
    """Find why the target's Pods do not start.

    A failure that was reported stays final while it lasts, since a restarted operator has not counted earlier pulls.
    """
    if earlier == ProfileState.FAILED:
        failure = find_failure(seen, target.id)
        return failure._replace(is_transient=False) if failure else None
    return find_failure(seen, target.id, is_patient=target is seen.history.current)


def _earlier_state(seen: Observed, target: RevisionRecord) -> str:
    """Return the state that the last reconcile found for the same spec and target. It keeps Ready from flapping."""
    stored = seen.profile.status.target
    is_same_target = stored is not None and stored.revision == target.id
    return seen.profile.earlier.progress if is_same_target and seen.profile.is_observed else ""
