"""Notes a change of the route in the profile's history."""

from schedop.api.route import Route
from schedop.controller.decide.observed import Observed
from schedop.gojson.values import Object
from schedop.state.edits import route_summary
from schedop.state.history import History, RevisionRecord
from schedop.state.route_log import MOST_ROUTE_CHANGES, RouteChange, RouteLog


def with_route_change(seen: Observed, history: History, wanted: RevisionRecord | None, route: Route | None) -> History:
    """Store the route log on the target, with a new entry if the accepted spec has another route than before."""
    before, target, log = seen.history.target, history.target, history.route_log
    if wanted is None or before is None or target is None:
        return history
    in_force = seen.profile.status.route
    previous = log.route if log else _complete(in_force)
    if (present := _complete(route)) != previous:
        change = RouteChange(
            at=int(seen.now),
            generation=seen.profile.meta.generation,
            manager=seen.profile.manager,
            change=route_summary(previous, present),
            revision=target.id,
            is_alone=(before.id, before.replicas, before.policy) == (target.id, target.replicas, target.policy),
        )
        changes = (*(log.changes if log else ()), change)[-MOST_ROUTE_CHANGES:]
        log = RouteLog(changes=changes, route=present, previous=previous)
    return history if log == target.route_log else history.having(target._replace(route_log=log))


def _complete(route: Route | None) -> Object | None:
    """Return a route with its `percent` spelled out, so that a change from the default shows both numbers."""
    return None if route is None else route.as_written() | {"percent": route.percent}
