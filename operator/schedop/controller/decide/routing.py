"""A profile's route in force, and whether Pods follow it now."""

from typing import NamedTuple

from schedop.api.status import Reason, RouteInForce
from schedop.controller.decide.decision import Decision
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.readiness import ConditionReason, not_scheduling
from schedop.state.rollout_state import Phase


class RouteStatus(NamedTuple):
    route: RouteInForce
    # None if that is unknown.
    works: bool | None
    why: ConditionReason


def routing(seen: Observed, decision: Decision, webhook: ConditionReason | None) -> RouteStatus | None:
    """Return the route in force and whether it works. `webhook` is the result of the webhook's last check."""
    route = seen.profile.status.route if decision.problems.errors or seen.unreadable else decision.route
    if route is None:
        return None
    in_force = RouteInForce.model_validate(
        route.render() | {"to": _destination(seen, route.scheduler_name) if _may_route(seen, decision) else ""}
    )
    why = _pause(seen, in_force) or webhook or _last_known(seen)
    if why.reason is Reason.ROUTED:
        share = "" if route.percent == 100 else f", for {route.percent}% of the workloads"
        return RouteStatus(
            in_force, True, ConditionReason(Reason.ROUTED, f"the selected new Pods go to {in_force.to}{share}")
        )
    return RouteStatus(in_force, None if why.reason is Reason.NOT_CHECKED else False, why)


def _may_route(seen: Observed, decision: Decision) -> bool:
    """Return whether the route leads somewhere already, or the revision that was validated with the route runs.

    An older revision may have filters that no route may lead to.
    """
    before, current = seen.profile.status.route, seen.history.current
    if before and before.to:
        return True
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
        return ConditionReason(Reason.NOT_SERVED, f"{keeping} until the latest spec is rolled out")
    if not seen.has_ready_pod:
        return ConditionReason(Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler has no ready Pod")
    if seen.lease_expires <= seen.now:
        return ConditionReason(Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler has no leader")
    if not_scheduling(seen):
        return ConditionReason(
            Reason.SCHEDULER_DOWN, f"{keeping} while this profile's scheduler does not place its Pods"
        )
    return None


def _last_known(seen: Observed) -> ConditionReason:
    """Return the webhook's state from the status, so that a restart of the operator changes no status."""
    before = seen.profile.status.condition("Routing")
    if before and before.reason in (Reason.ROUTED, Reason.NO_WEBHOOK, Reason.NOT_CHECKED):
        return ConditionReason(Reason(before.reason), before.message)
    return ConditionReason(Reason.NOT_CHECKED, "the webhook has not been tried yet")
