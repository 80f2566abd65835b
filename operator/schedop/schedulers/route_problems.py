"""The rules of `spec.route`."""

from collections.abc import Iterator

from schedop.api.profile import KAI
from schedop.gojson.values import is_larger
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, in_range, one_of, warning
from schedop.routing.rules import ROUTE
from schedop.routing.selectors import selector_problems
from schedop.schedulers.base import Runtime, ValidationRequest, served_names

# A route's size is limited, because the status holds a copy and the webhook reads the route for every new Pod.
_LARGEST = 20_000


def route_problems(request: ValidationRequest, runtime: Runtime) -> Iterator[Problem]:
    route, served = request.spec.route, served_names(runtime.unique_names)
    if route is None:
        return
    if request.spec.scheduler == KAI:
        yield error(Code.CONFLICT, ROUTE, "cannot be used with KAI, whose Pods must also name a queue")
        return
    if is_larger(route.render(), _LARGEST):
        yield error(
            Code.TOO_LARGE,
            ROUTE,
            f"has more than {_LARGEST:,} bytes; select the Pods or namespaces by one label that they share",
        )
        return
    yield from selector_problems(route.namespace_selector, ROUTE / "namespaceSelector")
    yield from selector_problems(route.pod_selector, ROUTE / "podSelector")
    yield from in_range(ROUTE / "percent", route.percent, 0, 100)
    if route.scheduler_name or len(served) > 1:
        yield from one_of(ROUTE / "schedulerName", route.scheduler_name, served)
    if changes := runtime.routed_placement_changes:
        field, what = changes[0]
        text = f"leads to a profile that does more than score: {field} {what}; let the Pods name the scheduler instead"
        yield warning(Code.ROUTE_CHANGES_PLACEMENT, ROUTE, text)
