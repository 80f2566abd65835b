"""Compares Pod templates, and makes a template from a Pod where the input has none."""

from typing import Any

from schedop.api.names import DEFAULT_SCHEDULER, ROUTED_ANNOTATION
from schedop.gojson.gotypes import amount
from schedop.pods.workloads import REVISION_LABELS
from schedop.snapshot.fields.pods import PodTemplate
from schedop.snapshot.objects import Pod

# What the API server or a controller adds to a template, so that a manifest need not have it.
_DEFAULTS = {"protocol": "TCP", "schedulerName": DEFAULT_SCHEDULER, "operator": "Equal", "hostNetwork": False}
_ADDED_LABELS = {
    *REVISION_LABELS,
    *(prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")),
}
_QUANTITIES = ("requests", "limits", "overhead")


def is_whole(template: PodTemplate | None) -> bool:
    return bool(template and "spec" in template and template["spec"]["containers"])


def look_alike(one: PodTemplate, other: PodTemplate) -> bool:
    """Return whether two templates agree in all that a snapshot keeps. Variables and commands are not kept."""
    return bool(_comparable(one) == _comparable(other))


def _comparable(value: Any, field: str = "") -> Any:
    if isinstance(value, list):
        return list(map(_comparable, value))
    if not isinstance(value, dict):
        return value
    if field in _QUANTITIES:
        return {name: round(amount(size), 3) for name, size in value.items()}
    kept = {
        key: _comparable(child, key)
        for key, child in value.items()
        if child != _DEFAULTS.get(key) and key not in _ADDED_LABELS
    }
    return {key: child for key, child in kept.items() if child not in ({}, [], "")}


def template_like(pod: Pod) -> PodTemplate:
    spec, annotations = pod.written["spec"].copy(), pod.metadata.get("annotations", {}).copy()
    if not pod.is_pinned:
        spec.pop("nodeName", None)
    if annotations.pop(ROUTED_ANNOTATION, None):
        spec.pop("schedulerName", None)
    return {"metadata": {"labels": dict(pod.labels), "annotations": annotations}, "spec": spec}
