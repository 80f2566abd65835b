"""How far a profile is, and whether its scheduler serves."""

from enum import StrEnum
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.failures import Failure, find_failure, trial_failure
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.scheduling import stall
from schedop.resources.course import Outcome, Phase
from schedop.resources.history import Record


class Why(NamedTuple):
    reason: Reason
    message: str


class State(StrEnum):
    """The first that applies is the profile's."""

    INVALID = "invalid"
    SUSPENDED = "suspended"
    OBSTRUCTED = "obstructed"
    UNRECORDED = "unrecorded"
    REFUSED = "refused"
    PROVING = "proving"
    STALLED = "stalled"
    ROLLED_OUT = "rolled out"
    FAILED = "failed"
    DOWN = "down"
    ROLLING_OUT = "rolling out"


class Readiness(NamedTuple):
    state: State
    why: Why


def validity(problems: ProblemList) -> Why:
    if problems.errors:
        first = problems.first[0]
        more = f" (and {problems.errors - 1} more in status.problems)" if problems.errors > 1 else ""
        return Why(Reason.INVALID_SPEC, f"{first.field}: {first.message}{more}")
    if problems.warnings:
        counted = "1 warning" if problems.warnings == 1 else f"{problems.warnings} warnings"
        return Why(Reason.ACCEPTED, f"the spec has no error; see status.problems for {counted}")
    return Why(Reason.ACCEPTED, "the spec has no error")


def availability(seen: Observed) -> Why:
    if not seen.has_ready_pod:
        return Why(Reason.NO_READY_REPLICAS, "no scheduler Pod is ready")
    lease = seen.lease_name
    if seen.leaderless_at <= seen.now:
        return Why(Reason.NO_LEADER, f"no Pod renews the Lease {lease}; check the Pods' logs and their right to it")
    if seen.lease_expires <= seen.now:
        return Why(Reason.SERVING, f"a Pod is ready and is about to take over the Lease {lease}")
    return Why(Reason.SERVING, f"a Pod is ready and the Lease {lease} is fresh")


def readiness(seen: Observed, decision: Decision) -> Readiness:
    if decision.problems.errors:
        return Readiness(State.INVALID, validity(decision.problems))
    if seen.profile.is_suspended:
        return Readiness(State.SUSPENDED, Why(Reason.SUSPENDED, "spec.suspend is true, so no child object is written"))
    if decision.obstacle:
        return Readiness(State.OBSTRUCTED, Why(*decision.obstacle))
    if seen.history.target is None:
        return Readiness(State.UNRECORDED, Why(Reason.RETRYING, "the spec is not recorded yet"))
    if seen.history.target.course.phase is not Phase.ADMITTED:
        return _held_back(seen, seen.history.target)
    return _progress(seen, seen.history.target)


def not_scheduling(seen: Observed) -> Why | None:
    """It keeps its first words, since another Pod may be the oldest at each look."""
    found, before = stall(seen), seen.profile.status.condition("Scheduling")
    if found is None:
        return None
    return Why(found.reason, before.message if before and before.reason == found.reason else found.message)


def _held_back(seen: Observed, target: Record) -> Readiness:
    course, goal = target.course, seen.history.goal
    if course.phase is Phase.ROLLED_BACK:
        text = f"revision {target.id} stopped placing Pods and was rolled back to {goal.id if goal else 'none'}"
        return Readiness(State.REFUSED, Why(Reason.ROLLED_BACK, f"{text}: {course.cause}"))
    if course.phase is Phase.PROOF_FAILED:
        return Readiness(State.REFUSED, Why(Reason.PROOF_FAILED, course.cause))
    failure = trial_failure(seen, target.id)
    if failure and (_earlier_reason(seen, target) == Reason.ROLLOUT_FAILED or not failure.may_pass):
        return Readiness(State.FAILED, Why(Reason.ROLLOUT_FAILED, failure.message))
    return Readiness(State.PROVING, Why(Reason.ROLLING_OUT, f"proving revision {target.id}{_aside(failure)}"))


def _aside(failure: Failure | None) -> str:
    return f"; {failure.message}" if failure else ""


def _progress(seen: Observed, target: Record) -> Readiness:
    earlier, available, deployment = _earlier_reason(seen, target), availability(seen), seen.deployment
    is_current = target is seen.history.current
    is_deployed = deployment is not None and (deployment.revision, deployment.replicas) == (target.id, target.replicas)
    is_in_place, is_serving = is_current and is_deployed, available.reason is Reason.SERVING

    # Once rolled out, a standby that restarts or is evicted does not take that back.
    had_taken_over = earlier in (Reason.ROLLED_OUT, Reason.NO_VERDICT, Reason.SCHEDULER_ERRORS)
    has_taken_over = had_taken_over or (seen.is_finished and seen.is_led_by(target.id))
    if is_in_place and is_serving and has_taken_over:
        if why := not_scheduling(seen):
            return Readiness(State.STALLED, why)
        text = f"revision {target.id} serves {', '.join(target.outline.scheduler_names)}"
        if target.course.proof is Outcome.PROVED and target.course.cause:
            text += f"; its proof left out {target.course.cause}"
        return Readiness(State.ROLLED_OUT, Why(Reason.ROLLED_OUT, text))

    # A failure stays one while it lasts, since a restarted operator has not counted the pulls that failed before.
    had_failed = earlier == Reason.ROLLOUT_FAILED
    failure = find_failure(seen, target.id, is_patient=is_current and not had_failed)
    if failure and (had_failed or not failure.may_pass):
        return Readiness(State.FAILED, Why(Reason.ROLLOUT_FAILED, failure.message))

    cause = _aside(failure)
    had_arrived = seen.is_finished or earlier not in (None, Reason.ROLLING_OUT)
    if is_in_place and had_arrived and not is_serving:
        return Readiness(State.DOWN, Why(available.reason, available.message + cause))
    return Readiness(State.ROLLING_OUT, Why(Reason.ROLLING_OUT, f"rolling out revision {target.id}{cause}"))


def _earlier_reason(seen: Observed, target: Record) -> str | None:
    """Ready's last reason, if it spoke of the same spec and target. It only keeps a state from flapping."""
    status = seen.profile.status
    ready = status.condition("Ready")
    is_same_target = status.target is not None and status.target.revision == target.id
    return ready.reason if ready and is_same_target and seen.profile.is_observed else None
