"""A profile's status, derived in one place from what was seen and decided."""

from collections.abc import Iterator
from functools import partial

from schedop.api.status import MAX_MESSAGE, Condition, Reason, Status
from schedop.controller.decide.decision import ProblemList
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import (
    ConditionReason,
    ProfileState,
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


def status_for(seen: Observed, problems: ProblemList, ready: Readiness, routing: RouteStatus | None = None) -> Status:
    current, target, deployment = seen.history.current, seen.history.target, seen.deployment
    pods = deployment.pods if deployment else PodCounts()
    is_on_target = target and deployment and deployment.revision == target.id and deployment.is_observed
    routed = [_condition(seen, "Routing", routing.works, routing.why)] if routing else []
    return Status(
        observed_generation=seen.profile.meta.generation,
        conditions=[*_conditions(seen, problems, ready), *routed],
        problems=list(problems.first),
        error_count=problems.errors,
        warning_count=problems.warnings,
        replicas=pods.total,
        ready_replicas=pods.ready,
        updated_replicas=pods.updated if is_on_target else 0,
        current=current.summary() if current else None,
        target=target.summary() if target else None,
        route=routing.route if routing else None,
    )


def _conditions(seen: Observed, problems: ProblemList, ready: Readiness) -> Iterator[Condition]:
    available, why = availability(seen), ready.why
    is_serving = available.reason is Reason.SERVING
    # Flux and Helm wait for ever on a Ready that is false, and a suspension is no fault.
    is_ready = ready.state is ProfileState.ROLLED_OUT or (ready.state is ProfileState.SUSPENDED and is_serving)
    if ready.state not in (ProfileState.INVALID, ProfileState.ROLLED_OUT):  # The others can quote another program.
        why = ConditionReason(why.reason, safe(why.message, secrets_in(seen.profile.spec)))
    yield _condition(seen, "Valid", not problems.errors, validity(problems))
    yield _condition(seen, "Available", is_serving, available)
    yield _scheduling(seen)
    yield _condition(seen, "Ready", is_ready, why)
    if why.reason in _NEEDS_A_PERSON:
        yield _condition(seen, "Stalled", True, why)
    elif ready.state in (ProfileState.PROVING, ProfileState.ROLLING_OUT):
        yield _condition(seen, "Reconciling", True, why)
    elif ready.state not in (ProfileState.ROLLED_OUT, ProfileState.SUSPENDED):
        yield _condition(seen, "Reconciling", True, ConditionReason(Reason.RETRYING, why.message))


def _scheduling(seen: Observed) -> Condition:
    before, secrets = seen.profile.status.condition("Scheduling"), partial(secrets_in, seen.profile.spec)
    if cause := why_unwatched(seen):
        return _condition(seen, "Scheduling", None, ConditionReason(Reason.NOT_WATCHED, cause))
    if before and not seen.pending.is_listed:
        return before.model_copy(update={"observed_generation": seen.profile.meta.generation})
    if why := not_scheduling(seen):
        return _condition(seen, "Scheduling", False, why._replace(message=safe(why.message, secrets())))
    if cause := why_unchecked(seen):
        return _condition(seen, "Scheduling", None, ConditionReason(Reason.NOT_CHECKED, safe(cause, secrets())))
    text = "no Pod has waited too long for an answer"
    if overdue(seen):
        text = "some Pods have waited long, but no check has found a fault in the scheduler"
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
