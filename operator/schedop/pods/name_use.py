"""Decides whether an object keeps a scheduler name in use. The operator and `schedop status` both ask here."""

from typing import NamedTuple, TypedDict

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.phase import has_ended
from schedop.pods.workloads import controller_of, workload_of

_TEMPLATE = ("spec", "template")
# For each kind that creates Pods: the path of its Pod template.
TEMPLATE_PATHS = {
    "Deployment": _TEMPLATE,
    "StatefulSet": _TEMPLATE,
    "DaemonSet": _TEMPLATE,
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    "Job": _TEMPLATE,
    "ReplicaSet": _TEMPLATE,
    "ReplicationController": _TEMPLATE,
}


class NameUse(NamedTuple):
    scheduler_name: str
    # As namespace/Kind/name.
    workload: str
    # False if only a Pod shows the name.
    in_template: bool


def name_use(kind: str, found: Object) -> NameUse | None:
    """Return the scheduler name that a Pod waits for, or that a workload's next Pod would get."""
    metadata = found["metadata"]
    if "deletionTimestamp" in metadata:
        return None
    own_name = f"{metadata['namespace']}/{kind}/{metadata['name']}"
    if kind == "Pod":
        needs_scheduler = _is_waiting(found) or _may_have_a_successor(found)
        return (
            NameUse(found["spec"]["schedulerName"], workload_of(metadata) or own_name, False)
            if needs_scheduler
            else None
        )
    if _creates_no_more_pods(kind, found):
        return None
    return NameUse(
        dig(found, *TEMPLATE_PATHS[kind], "spec", "schedulerName") or names.DEFAULT_SCHEDULER, own_name, True
    )


def _is_waiting(pod: Object) -> bool:
    return not pod["spec"].get("nodeName") and not has_ended(pod)


def _may_have_a_successor(pod: Object) -> bool:
    """Return whether a controller whose template we cannot read may create another Pod with this Pod's name."""
    controller = controller_of(pod["metadata"])
    is_routed = names.ROUTED_ANNOTATION in map_at(pod, "metadata", "annotations")
    return bool(controller) and not _is_known(controller) and not is_routed and not has_ended(pod)


def _is_known(controller: Object) -> bool:
    """Return whether a controller is one of Kubernetes' own. Other projects reuse kinds such as StatefulSet and Job."""
    return controller["kind"] in TEMPLATE_PATHS and controller.get("apiVersion") in ("v1", "apps/v1", "batch/v1")


def _creates_no_more_pods(kind: str, workload: Object) -> bool:
    if kind == "Job":
        conditions = list_at(workload, "status", "conditions")
        return any(
            condition["type"] in ("Complete", "Failed") and condition["status"] == "True" for condition in conditions
        )
    if kind == "ReplicaSet":
        # A Deployment's own template counts in place of its ReplicaSets. An Argo Rollout is read from its ReplicaSets.
        controller = controller_of(workload["metadata"])
        return bool(controller) and (_is_known(controller) or not dig(workload, "spec", "replicas"))
    return False


class _Owner(TypedDict, total=False):
    apiVersion: str
    kind: str
    name: str
    controller: bool


_Annotations = TypedDict("_Annotations", {"schedop.io/routed": str}, total=False)


class _Metadata(TypedDict, total=False):
    name: str
    namespace: str
    deletionTimestamp: str
    ownerReferences: list[_Owner]
    annotations: _Annotations


class _Spec(TypedDict, total=False):
    schedulerName: str
    nodeName: str
    replicas: int
    template: "_WithSpec"
    jobTemplate: "_WithSpec"


class _WithSpec(TypedDict, total=False):
    spec: _Spec


class _Condition(TypedDict):
    type: str
    status: str


class _Status(TypedDict, total=False):
    phase: str
    conditions: list[_Condition]


class NameUseOutline(TypedDict, total=False):
    """The fields that `name_use` reads. Only these fields are parsed of an oversized object."""

    metadata: _Metadata
    spec: _Spec
    status: _Status
