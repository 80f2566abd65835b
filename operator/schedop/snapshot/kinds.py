"""The kinds that a snapshot keeps. All other fields are dropped, and what is kept has the type that Go expects.

A scheduler that cannot decode one object waits for ever, so nothing reaches the scheduler unchecked.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Required

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from schedop.gojson.decoding import Int32
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kubeclient.kind import Kind
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath
from schedop.problems.text import show
from schedop.snapshot.fields import devices, pods, storage, workloads
from schedop.snapshot.fields.common import LABELS, NAMED, NAMESPACED

FAILED_CREATE = "FailedCreate"
_STORAGE, _DEVICES = "storage.k8s.io", "resource.k8s.io"
_KEPT_CONDITIONS = (("PodScheduled", "False"), ("PodResizePending", "True"))
_ADVICE = {
    "dict_type": "use a map",
    "list_type": "use a list",
    "string_type": "use a string",
    "int_type": "use a whole number",
    "bool_type": "use true or false",
}


class KindSchema(NamedTuple):
    kind: Kind
    shape: Object


def _kept(name: str, group: str, shape: Object, version: str = "v1", only: str = "") -> tuple[str, KindSchema]:
    singular = name.lower()
    plural = singular.removesuffix("y") + {"s": "es", "y": "ies"}.get(singular[-1], "s")
    return name, KindSchema(Kind(name, group, version, plural, field_selector=only), shape)


SCHEMAS = dict(
    [
        _kept("Node", "", pods.NODE),
        _kept("Pod", "", pods.POD),
        _kept("Namespace", "", {"metadata!": NAMED}),
        _kept("Service", "", {"metadata!": NAMESPACED, "spec": {"selector": LABELS}}),
        _kept("ReplicationController", "", {"metadata!": NAMESPACED, "spec": {"selector": LABELS}}),
        _kept("ReplicaSet", "apps", workloads.REPLICA_SET),
        _kept("StatefulSet", "apps", workloads.STATEFUL_SET),
        _kept("Deployment", "apps", workloads.DEPLOYMENT),
        _kept("DaemonSet", "apps", workloads.DAEMON_SET),
        _kept("Job", "batch", workloads.JOB),
        _kept("HorizontalPodAutoscaler", "autoscaling", workloads.AUTOSCALER, version="v2"),
        _kept("PodDisruptionBudget", "policy", workloads.BUDGET),
        _kept("Event", "", workloads.EVENT, only=f"reason={FAILED_CREATE}"),
        _kept("PriorityClass", "scheduling.k8s.io", {"metadata!": NAMED, "value!": Int32}),
        _kept("PersistentVolumeClaim", "", storage.CLAIM),
        _kept("PersistentVolume", "", storage.VOLUME),
        _kept("StorageClass", _STORAGE, storage.STORAGE_CLASS),
        _kept("CSINode", _STORAGE, storage.CSI_NODE),
        _kept("CSIDriver", _STORAGE, storage.CSI_DRIVER),
        _kept("CSIStorageCapacity", _STORAGE, storage.CAPACITY),
        _kept("VolumeAttachment", _STORAGE, storage.ATTACHMENT),
        _kept("DeviceClass", _DEVICES, devices.DEVICE_CLASS),
        _kept("ResourceSlice", _DEVICES, devices.SLICE),
        _kept("ResourceClaim", _DEVICES, devices.CLAIM),
    ]
)


def pruned(kind: str, found: Object) -> Object:
    """Return the fields of an object that a snapshot keeps, or raise InputError with the first malformed field."""
    try:
        kept: Object = _adapter(kind).validate_python(found, strict=True)
    except ValidationError as failure:
        first = failure.errors(include_url=False)[0]
        advice = _ADVICE.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        problem = "is missing" if first["type"] == "missing" else f"is {show(first['input'])}; {advice}"
        raise InputError(f"{FieldPath(first['loc'])}: {problem}") from None
    if "namespace" in SCHEMAS[kind].shape["metadata!"]:
        kept["metadata"]["namespace"] = kept["metadata"].get("namespace") or "default"
    if kind == "Pod":
        _drop_usual_entries(kept)
    return kept


def _drop_usual_entries(pod: Object) -> None:
    """Drop the list entries that every healthy Pod has, which would double a snapshot's size."""
    requests = {each.get("name"): map_at(each, "resources", "requests") for each in pod["spec"]["containers"]}

    def is_unusual(status: Object) -> bool:
        enacted = map_at(status, "resources", "requests")
        is_resizing = bool(enacted) and enacted != requests.get(status.get("name"), enacted)
        return is_resizing or bool(dig(status, "state", "waiting"))

    _keep(pod["metadata"], "managedFields", lambda each: dig(each, "fieldsV1", "f:spec", "f:nodeName") is not None)
    status = map_at(pod, "status")
    _keep(status, "containerStatuses", is_unusual)
    _keep(status, "initContainerStatuses", is_unusual)
    _keep(status, "conditions", lambda each: (each.get("type"), each.get("status")) in _KEPT_CONDITIONS)


def _keep(holder: Object, field: str, is_wanted: Callable[[Object], bool]) -> None:
    if wanted := list(filter(is_wanted, list_at(holder, field))):
        holder[field] = wanted
    else:
        holder.pop(field, None)


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_as_type(SCHEMAS[kind].shape))


def _as_type(shape: Any) -> Any:
    if isinstance(shape, list):
        return list[_as_type(shape[0])]  # type: ignore[misc]
    if not isinstance(shape, dict):
        return shape
    if "*" in shape:
        return dict[str, _as_type(shape["*"])]  # type: ignore[misc]
    required = {key[:-1]: Required[_as_type(part)] for key, part in shape.items() if key.endswith("!")}
    optional = {key: _as_type(part) | None for key, part in shape.items() if not key.endswith("!")}
    return TypedDict("Fields", required | optional, total=False)  # type: ignore[operator]
