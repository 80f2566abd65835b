"""The rules of `spec.route`."""

from collections.abc import Iterator, Sequence

from schedop.api import names
from schedop.api.profile import KAI
from schedop.api.route import Route
from schedop.gojson.values import dig, is_larger, list_at
from schedop.problems.codes import Code
from schedop.problems.problem import Problem, error, in_range, one_of, warning
from schedop.routing.rules import ROUTE
from schedop.routing.selectors import Selector, selector_problems
from schedop.schedulers.base import ValidationRequest

# The status holds a copy, and the webhook reads it for every new Pod.
_LARGEST = 20_000


def route_problems(request: ValidationRequest, served: Sequence[str], *, runs_gangs: bool) -> Iterator[Problem]:
    route = request.spec.route
    if route is None:
        return
    if request.spec.scheduler == KAI:
        yield error(Code.CONFLICT, ROUTE, "cannot be used with KAI, whose Pods must also name a queue")
        return
    if is_larger(route.render(), _LARGEST):
        yield error(Code.TOO_LARGE, ROUTE, f"has more than {_LARGEST:,} bytes; select by one label that they share")
        return
    yield from selector_problems(route.namespace_selector, ROUTE / "namespaceSelector")
    yield from selector_problems(route.pod_selector, ROUTE / "podSelector")
    yield from in_range(ROUTE / "percent", route.percent, 0, 100)
    if route.scheduler_name or len(served) > 1:
        yield from one_of(ROUTE / "schedulerName", route.scheduler_name, served)
    if runs_gangs:
        text = "can fall back to the default scheduler, which knows nothing of this profile's gangs"
        yield warning(Code.ROUTE_SPLITS_GANGS, ROUTE, f"{text}; let a gang's Pods name the scheduler instead")
    if _catches_all(route) and _has_outside_extender(request):
        text = (
            f'takes the extender\'s own Pods too; give them or their namespace the label {names.ROUTE_LABEL}: "false"'
        )
        yield warning(Code.EXTENDER_BLOCKS_ITSELF, ROUTE, text)


def _catches_all(route: Route) -> bool:
    return all(Selector.of(each).matches({}) for each in (route.namespace_selector, route.pod_selector))


def _has_outside_extender(request: ValidationRequest) -> bool:
    addresses = [str(dig(each, "urlPrefix")) for each in list_at(request.spec.config, "extenders")]
    return not all(request.has_sidecar and ("//localhost" in each or "//127." in each) for each in addresses)
