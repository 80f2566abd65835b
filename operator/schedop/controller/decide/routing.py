"""A profile's route in force, and whether Pods follow it now."""

from typing import NamedTuple

from schedop.api.status import Finding, Reason, RouteInForce
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import ConditionReason, not_scheduling
from schedop.controller.decide.route_proof import is_route_unproved
from schedop.state.rollout_state import Phase

_NOT_TRIED = ConditionReason(Reason.NOT_CHECKED, "the webhook has not been tried yet")


class RouteStatus(NamedTuple):
    route: RouteInForce
    # None if that is unknown.
    works: bool | None
    why: ConditionReason
    # The result of the webhook's last check, which may be from before the operator's start.
    webhook: Finding | None


def routing(seen: Observed, decision: Decision, webhook: ConditionReason | None) -> RouteStatus | None:
    """Return the route in force and whether it works. `webhook` is the result of the webhook's last check."""
    in_force = _route_in_force(seen, decision)
    if in_force is None:
        return None
    checked = Finding(reason=str(webhook.reason), message=webhook.message) if webhook else seen.profile.earlier.webhook
    why = _pause(seen, in_force) or (
        ConditionReason(Reason(checked.reason), checked.message) if checked else _NOT_TRIED
    )
    if why.reason is not Reason.ROUTED:
        return RouteStatus(in_force, None if why.reason is Reason.NOT_CHECKED else False, why, checked)
    share = "" if in_force.percent == 100 else f", for {in_force.percent}% of the workloads"
    routed = ConditionReason(Reason.ROUTED, f"the selected new Pods go to {in_force.to}{share}")
    return RouteStatus(in_force, True, routed, checked)


def _route_in_force(seen: Observed, decision: Decision) -> RouteInForce | None:
    """Return the spec's route, or the previous route while the spec is invalid or its route is not proved."""
    before, is_unproved = seen.profile.status.route, is_route_unproved(seen, decision)
    is_started = before is not None and bool(before.to)
    keeps_the_previous_route = decision.problems.errors or seen.unreadable or (is_unproved and is_started)
    route = before if keeps_the_previous_route else decision.route
    if route is None:
        return None
    may_route = is_started or (_runs_the_spec(seen, decision) and not is_unproved)
    to = _destination(seen, route.scheduler_name) if may_route else ""
    return RouteInForce.model_validate(route.render() | {"to": to})


def _runs_the_spec(seen: Observed, decision: Decision) -> bool:
    """Return whether the revision that was validated with the route runs. An older revision may have other filters."""
    current = seen.history.current
    return current is not None and decision.wanted is not None and decision.wanted.id == current.id


def _destination(seen: Observed, named: str) -> str:
    """Return the scheduler name to route to.

    Both the old and the new revision must serve the name, from the start of the proof to the end of the rollout.
    """
    current, desired = seen.history.current, seen.history.desired
    if current is None or desired is None:
        return ""
    served = [name for name in current.info.scheduler_names if name in desired.info.scheduler_names]
    if (target := seen.history.target) and target.state.phase is Phase.PROVING:
        served = [name for name in served if name in target.info.scheduler_names]
    if named:
        return named if named in served else ""
    return served[0] if served and len(desired.info.scheduler_names) == 1 else ""


def _pause(seen: Observed, route: RouteInForce) -> ConditionReason | None:
    keeping = "Pods keep the default scheduler"
    if not route.to:
        return ConditionReason(
            Reason.NOT_SERVED, f"{keeping} until the latest spec is rolled out and its route is proved"
        )
    if not seen.has_ready_pod:
        return ConditionReason(Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler has no ready Pod")
    if seen.lease_expires <= seen.now:
        return ConditionReason(Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler has no leader")
    if not_scheduling(seen):
        return ConditionReason(
            Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler does not place its Pods"
        )
    return None
