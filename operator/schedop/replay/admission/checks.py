"""Why the API server refuses a Pod, whatever else runs in its namespace."""

from collections.abc import Iterator

from schedop.pods.requests import Amounts, amounts, requests_of
from schedop.replay.admission.defaults import containers_of, limits_in
from schedop.snapshot import kinds
from schedop.snapshot.fields.admission import Limit
from schedop.snapshot.fields.pods import PodSpec
from schedop.snapshot.objects import SYSTEM_PRIORITIES, Pod
from schedop.snapshot.quantities import quantity
from schedop.snapshot.snapshot import Snapshot


def why_invalid(snapshot: Snapshot, pod: Pod) -> str:
    """Return a sentence, or "" for a Pod that passes."""
    spec, ranges = pod.written["spec"], list(limits_in(snapshot, pod.namespace))
    return next(_missing_classes(snapshot, spec), "") or next(_bad_resources(spec, ranges), "")


def _missing_classes(snapshot: Snapshot, spec: PodSpec) -> Iterator[str]:
    name = spec.get("priorityClassName")
    is_absent = name and name not in SYSTEM_PRIORITIES and snapshot.find(kinds.PRIORITY_CLASS, name) is None
    if is_absent and snapshot.shows_all(kinds.PRIORITY_CLASS):
        yield f"The PriorityClass {name} does not exist."
    name = spec.get("runtimeClassName")
    if name and snapshot.find(kinds.RUNTIME_CLASS, name) is None and snapshot.shows_all(kinds.RUNTIME_CLASS):
        yield f"The RuntimeClass {name} does not exist."


def _bad_resources(spec: PodSpec, ranges: list[Limit]) -> Iterator[str]:
    for container in containers_of(spec):
        resources, who = container.get("resources", {}), f"The container {container.get('name')}"
        requests, limits = amounts(resources.get("requests", {})), amounts(resources.get("limits", {}))
        for resource, size in requests.items():
            if size > limits.get(resource, size):
                asked, limit = quantity(resource, size), quantity(resource, limits[resource])
                yield f"{who} requests {resource}={asked}, which is above its limit of {limit}."
        for range_item in ranges:
            yield from _outside(range_item, who, requests, limits) if range_item.get("type") == "Container" else ()
    alone = spec | {"overhead": {}}
    for range_item in ranges:
        if range_item.get("type") == "Pod":
            yield from _outside(range_item, "The Pod", requests_of(alone), requests_of(alone, "limits"))


def _outside(limit: Limit, who: str, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for resource, least in amounts(limit.get("min", {})).items():
        if requests.get(resource, 0) < least:
            yield f"{who} must request {resource}={quantity(resource, least)} or more, by a LimitRange."
    for resource, most in amounts(limit.get("max", {})).items():
        if resource not in limits or limits[resource] > most:
            yield f"{who} must have a limit of {resource}={quantity(resource, most)} or less, by a LimitRange."
    for resource, ratio in amounts(limit.get("maxLimitRequestRatio", {})).items():
        if not limits.get(resource) or limits[resource] > ratio * requests.get(resource, 0):
            yield f"{who} must have a {resource} limit of at most {ratio:g} times its request, by a LimitRange."
