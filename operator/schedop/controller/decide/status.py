"""A profile's status, derived in one place from what was seen and decided."""

from collections.abc import Iterator

from schedop.api.status import MAX_MESSAGE, Condition, Finding, OperatorState, ProfileState, Reason, Status
from schedop.controller.decide.adoption_proof import adoption_outcome
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import (
    ConditionReason,
    Readiness,
    availability,
    not_scheduling,
    validity,
)
from schedop.controller.decide.routing import RouteStatus
from schedop.controller.decide.scheduling import why_unchecked
from schedop.controller.decide.stuck_pods import overdue, why_unwatched
from schedop.gojson.gotypes import timestamp
from schedop.problems.text import clipped, safe, secrets_in
from schedop.state.views import PodCounts

_NEEDS_A_PERSON = (
    Reason.INVALID_SPEC,
    Reason.SCHEDULER_NAME_CONFLICT,
    Reason.RESOURCE_CONFLICT,
    Reason.MISSING_DEPENDENCY,
    Reason.APPLY_FAILED,
    Reason.ROLLOUT_FAILED,
    Reason.PROOF_FAILED,
    Reason.ROLLED_BACK,
    Reason.NO_VERDICT,
    Reason.SCHEDULER_ERRORS,
)


def status_for(
    seen: Observed,
    decision: Decision,
    ready: Readiness,
    routing: RouteStatus | None = None,
    guard: ConditionReason | None = None,
) -> Status:
    """Derive the status. `guard` is the result of the guard's last check, or None before the first check."""
    problems, stall = decision.problems, _stall(seen)
    current, target, deployment = seen.history.current, seen.history.target, seen.deployment
    pods = deployment.pods if deployment else PodCounts()
    is_on_target = target and deployment and deployment.revision == target.id and deployment.is_observed
    conditions = [*_conditions(seen, problems, ready, stall), *_optional_conditions(seen, decision, routing, guard)]
    return Status(
        observed_generation=seen.profile.meta.generation,
        conditions=conditions,
        problems=list(problems.first),
        error_count=problems.errors,
        warning_count=problems.warnings,
        replicas=pods.total,
        ready_replicas=pods.ready,
        updated_replicas=pods.updated if is_on_target else 0,
        current=current.summary() if current else None,
        target=target.summary() if target else None,
        route=routing.route if routing else None,
        operator_state=OperatorState(
            progress=str(ready.state),
            blocker=str(ready.why.reason) if ready.state in (ProfileState.BLOCKED, ProfileState.UNRECORDED) else "",
            down_since=_down_since(seen),
            stall=stall,
            webhook=routing.webhook if routing else None,
        ),
    )


def _down_since(seen: Observed) -> int:
    if availability(seen).reason is Reason.SERVING:
        return 0
    return seen.profile.earlier.down_since or int(seen.now)


def _stall(seen: Observed) -> Finding | None:
    known = seen.profile.earlier.stall
    if not seen.pending.is_listed and not why_unwatched(seen):
        return known
    why = not_scheduling(seen)
    if why is None:
        return None
    message = clipped(safe(why.message, secrets_in(seen.profile.spec)), MAX_MESSAGE)
    return Finding(reason=str(why.reason), message=message, since=known.since if known else int(seen.now))


def _conditions(seen: Observed, problems: ProblemList, ready: Readiness, stall: Finding | None) -> Iterator[Condition]:
    available, why = availability(seen), ready.why
    is_serving = available.reason is Reason.SERVING
    # Flux and Helm wait for ever while Ready is false, so a suspended profile that serves counts as Ready.
    is_ready = ready.state is ProfileState.ROLLED_OUT or (ready.state is ProfileState.SUSPENDED and is_serving)
    # The other messages can quote another program, so their credentials are hidden.
    if ready.state not in (ProfileState.INVALID, ProfileState.ROLLED_OUT):
        why = ConditionReason(why.reason, safe(why.message, secrets_in(seen.profile.spec)))
    yield _condition(seen, "Valid", not problems.errors, validity(problems))
    yield _condition(seen, "Available", is_serving, available)
    yield _scheduling(seen, stall)
    yield _condition(seen, "Ready", is_ready, why)
    if why.reason in _NEEDS_A_PERSON:
        yield _condition(seen, "Stalled", True, why)
    elif ready.state in (ProfileState.PROVING, ProfileState.PROVING_ROUTE, ProfileState.ROLLING_OUT):
        yield _condition(seen, "Reconciling", True, why)
    elif ready.state not in (ProfileState.ROLLED_OUT, ProfileState.SUSPENDED):
        yield _condition(seen, "Reconciling", True, ConditionReason(Reason.RETRYING, why.message))


def _optional_conditions(
    seen: Observed, decision: Decision, routing: RouteStatus | None, guard: ConditionReason | None
) -> Iterator[Condition]:
    if routing:
        yield _condition(seen, "Routing", routing.works, routing.why)
    if guard is None:
        yield from filter(None, [_unchanged(seen, "Guarded")])
    elif guard.reason is not Reason.NOT_INSTALLED:
        yield _condition(seen, "Guarded", guard.reason is Reason.GUARDED, guard)
    if seen.profile.is_for_adoption_proof and seen.profile.is_suspended:
        has_passed, why = adoption_outcome(seen, decision)
        why = why._replace(message=safe(why.message, secrets_in(seen.profile.spec)))
        yield _condition(seen, "Proved", has_passed, why)


def _unchanged(seen: Observed, kind: str) -> Condition | None:
    """Return a condition as it stands, for an operator that has just started and has nothing new to say yet."""
    before = seen.profile.status.condition(kind)
    return before and before.model_copy(update={"observed_generation": seen.profile.meta.generation})


def _scheduling(seen: Observed, stall: Finding | None) -> Condition:
    if cause := why_unwatched(seen):
        return _condition(seen, "Scheduling", None, ConditionReason(Reason.NOT_WATCHED, cause))
    if not seen.pending.is_listed and (before := _unchanged(seen, "Scheduling")):
        return before
    if stall:
        return _condition(seen, "Scheduling", False, ConditionReason(Reason(stall.reason), stall.message))
    if cause := why_unchecked(seen):
        why = ConditionReason(Reason.NOT_CHECKED, safe(cause, secrets_in(seen.profile.spec)))
        return _condition(seen, "Scheduling", None, why)
    text = "no Pod has waited too long for an answer"
    if overdue(seen):
        text = "some Pods have waited for a long time, but no check has found a fault in the scheduler"
    return _condition(seen, "Scheduling", True, ConditionReason(Reason.ANSWERING, text))


def _condition(seen: Observed, kind: str, holds: bool | None, why: ConditionReason) -> Condition:
    before, status = seen.profile.status.condition(kind), "Unknown" if holds is None else str(holds)
    since = before.last_transition_time if before and before.status == status else ""
    return Condition(
        type=kind,
        status=status,
        reason=str(why.reason),
        message=clipped(safe(why.message), MAX_MESSAGE),
        observed_generation=seen.profile.meta.generation,
        last_transition_time=since or timestamp(seen.now),
    )
