"""What Kubernetes' own admission plugins add to a new Pod."""

from collections.abc import Iterator, Mapping
from typing import Any

from schedop.snapshot import kinds
from schedop.snapshot.fields.admission import Limit
from schedop.snapshot.fields.pods import Container, PodSpec
from schedop.snapshot.objects import SYSTEM_PRIORITIES
from schedop.snapshot.snapshot import Snapshot

_LABEL_KEYS = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}


def with_defaults(snapshot: Snapshot, namespace: str, spec: PodSpec) -> PodSpec:
    limits = [limit for limit in limits_in(snapshot, namespace) if limit.get("type") == "Container"]
    spec = spec | {
        "containers": [_with_limits(container, limits) for container in spec["containers"]],
        "initContainers": [_with_limits(container, limits) for container in spec.get("initContainers", [])],
    }
    return _with_priority(snapshot, _with_runtime_class(snapshot, _with_own_requests(spec)))


def limits_in(snapshot: Snapshot, namespace: str) -> Iterator[Limit]:
    for limit_range in snapshot.in_namespace(kinds.LIMIT_RANGE, namespace):
        yield from limit_range.get("spec", {}).get("limits", [])


def containers_of(spec: PodSpec) -> list[Container]:
    return [*spec["containers"], *spec.get("initContainers", [])]


def _with_limits(container: Container, ranges: list[Limit]) -> Container:
    """Fill in a container's resources. Its own limit comes before a LimitRange's default request."""
    resources = container.get("resources", {})
    limits = resources.get("limits", {})
    requests = limits | resources.get("requests", {})
    for limit in ranges:
        default = limit.get("max", {}) | limit.get("default", {})
        limits = default | limits
        requests = limit.get("min", {}) | default | limit.get("defaultRequest", {}) | requests
    return container | {"resources": resources | {"requests": requests, "limits": limits}}


def _with_own_requests(spec: PodSpec) -> PodSpec:
    """Let a Pod request its own limit of each resource that no container requests."""
    if "resources" not in spec:
        return spec
    own, asked = (
        spec["resources"],
        {name for container in containers_of(spec) for name in container["resources"]["requests"]},
    )
    implied = {name: size for name, size in own.get("limits", {}).items() if name not in asked}
    return spec | {"resources": own | {"requests": implied | own.get("requests", {})}}


def _with_runtime_class(snapshot: Snapshot, spec: PodSpec) -> PodSpec:
    found = snapshot.find(kinds.RUNTIME_CLASS, spec.get("runtimeClassName", ""))
    if found is None:
        return spec
    scheduling, own = found.get("scheduling", {}), spec.get("tolerations", [])
    return spec | {
        "overhead": found.get("overhead", {}).get("podFixed", {}),
        "nodeSelector": scheduling.get("nodeSelector", {}) | spec.get("nodeSelector", {}),
        "tolerations": own + [toleration for toleration in scheduling.get("tolerations", []) if toleration not in own],
    }


def _with_priority(snapshot: Snapshot, spec: PodSpec) -> PodSpec:
    name = spec.get("priorityClassName", "")
    if name:
        found = snapshot.find(kinds.PRIORITY_CLASS, name)
    else:
        usual = (
            priority_class
            for priority_class in snapshot.of(kinds.PRIORITY_CLASS)
            if priority_class.get("globalDefault")
        )
        found = min(usual, key=lambda priority_class: priority_class["value"], default=None)
    if found is None:
        return spec | {"priority": spec.get("priority", SYSTEM_PRIORITIES.get(name, 0))}
    policy = found.get("preemptionPolicy") or spec.get("preemptionPolicy", "PreemptLowerPriority")
    return spec | {
        "priorityClassName": found["metadata"]["name"],
        "priority": found["value"],
        "preemptionPolicy": policy,
    }


def with_label_keys(part: Any, labels: Mapping[str, str]) -> Any:
    """Write each `matchLabelKeys` into its selector, in place of what an earlier Pod's labels put there."""
    if isinstance(part, list):
        return [with_label_keys(entry, labels) for entry in part]
    if not isinstance(part, dict):
        return part
    operators = {key: operator for field, operator in _LABEL_KEYS.items() for key in part.get(field, ())}
    if not operators or "labelSelector" not in part:
        return {key: with_label_keys(value, labels) for key, value in part.items()}
    own = [
        expression
        for expression in part["labelSelector"].get("matchExpressions", [])
        if expression["key"] not in operators
    ]
    added = [{"key": key, "operator": how, "values": [labels[key]]} for key, how in operators.items() if key in labels]
    return part | {"labelSelector": part["labelSelector"] | {"matchExpressions": own + added}}
