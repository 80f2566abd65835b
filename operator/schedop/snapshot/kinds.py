"""The kinds that a snapshot keeps. What is kept of an object has the type that Go expects.

A scheduler that cannot decode one object waits for ever, so nothing reaches the scheduler unchecked.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from schedop.gojson.values import Object
from schedop.kubeclient.kind import Kind
from schedop.problems.errors import InputError
from schedop.problems.problem import FieldPath
from schedop.problems.text import show
from schedop.snapshot.fields import admission, devices, storage, workloads
from schedop.snapshot.fields.common import ClusterObject
from schedop.snapshot.fields.nodes import NodeObject
from schedop.snapshot.fields.pods import PodMetricsObject, PodObject
from schedop.snapshot.fields.workloads import WorkloadObject

T = TypeVar("T")
_STORAGE, _DEVICES = "storage.k8s.io/v1", "resource.k8s.io/v1"
_ADVICE = {
    "dict_type": "use a map",
    "list_type": "use a list",
    "string_type": "use a string",
    "int_type": "use a whole number",
    "bool_type": "use true or false",
}


@dataclass(frozen=True, eq=False)
class ObjectKind(Generic[T]):
    name: str
    api_version: str
    fields: type[T]
    irregular_plural: str = ""

    @cached_property
    def plural(self) -> str:
        singular = self.name.lower()
        return self.irregular_plural or singular.removesuffix("y") + {"s": "es", "y": "ies"}.get(singular[-1], "s")

    @property
    def resource(self) -> Kind:
        group, _, version = self.api_version.rpartition("/")
        return Kind(self.name, group, version, self.plural)

    def pruned(self, found: Object) -> T:
        """Return the fields of an object that a snapshot keeps, or raise InputError with the first malformed field."""
        try:
            return self._adapter.validate_python(found, strict=True)
        except ValidationError as failure:
            first = failure.errors(include_url=False)[0]
        if (without_nulls := _without_nulls(found)) != found:
            return self.pruned(without_nulls)
        advice = _ADVICE.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        problem = "is missing" if first["type"] == "missing" else f"is {show(first['input'])}; {advice}"
        raise InputError(f"{FieldPath(first['loc'])}: {problem}")

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.fields)


def _without_nulls(value: Any) -> Any:
    """Drop the fields that are null, which Go reads as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


NODE = ObjectKind("Node", "v1", NodeObject)
POD = ObjectKind("Pod", "v1", PodObject)
POD_METRICS = ObjectKind("PodMetrics", "metrics.k8s.io/v1beta1", PodMetricsObject, irregular_plural="pods")
NAMESPACE = ObjectKind("Namespace", "v1", ClusterObject)
SERVICE = ObjectKind("Service", "v1", workloads.SelectingObject)
REPLICATION_CONTROLLER = ObjectKind("ReplicationController", "v1", workloads.SelectingObject)
REPLICA_SET = ObjectKind("ReplicaSet", "apps/v1", WorkloadObject)
STATEFUL_SET = ObjectKind("StatefulSet", "apps/v1", WorkloadObject)
DEPLOYMENT = ObjectKind("Deployment", "apps/v1", WorkloadObject)
DAEMON_SET = ObjectKind("DaemonSet", "apps/v1", WorkloadObject)
JOB = ObjectKind("Job", "batch/v1", WorkloadObject)
CRON_JOB = ObjectKind("CronJob", "batch/v1", WorkloadObject)
ROLLOUT = ObjectKind("Rollout", "argoproj.io/v1alpha1", WorkloadObject)
AUTOSCALER = ObjectKind("HorizontalPodAutoscaler", "autoscaling/v2", workloads.AutoscalerObject)
BUDGET = ObjectKind("PodDisruptionBudget", "policy/v1", workloads.BudgetObject)
EVENT = ObjectKind("Event", "v1", workloads.EventObject)
PRIORITY_CLASS = ObjectKind("PriorityClass", "scheduling.k8s.io/v1", admission.PriorityClassObject)
RUNTIME_CLASS = ObjectKind("RuntimeClass", "node.k8s.io/v1", admission.RuntimeClassObject)
LIMIT_RANGE = ObjectKind("LimitRange", "v1", admission.LimitRangeObject)
QUOTA = ObjectKind("ResourceQuota", "v1", admission.QuotaObject)
CLAIM = ObjectKind("PersistentVolumeClaim", "v1", storage.ClaimObject)
VOLUME = ObjectKind("PersistentVolume", "v1", storage.VolumeObject)
STORAGE_CLASS = ObjectKind("StorageClass", _STORAGE, storage.StorageClassObject)
CSI_NODE = ObjectKind("CSINode", _STORAGE, storage.CsiNodeObject)
CSI_DRIVER = ObjectKind("CSIDriver", _STORAGE, storage.CsiDriverObject)
CAPACITY = ObjectKind("CSIStorageCapacity", _STORAGE, storage.CapacityObject)
ATTACHMENT = ObjectKind("VolumeAttachment", _STORAGE, storage.AttachmentObject)
DEVICE_CLASS = ObjectKind("DeviceClass", _DEVICES, devices.DeviceClassObject)
SLICE = ObjectKind("ResourceSlice", _DEVICES, devices.SliceObject)
DEVICE_CLAIM = ObjectKind("ResourceClaim", _DEVICES, devices.DeviceClaimObject)
DEVICE_TAINT_RULE = ObjectKind("DeviceTaintRule", _DEVICES, devices.TaintRuleObject)

WORKLOAD_KINDS = {
    kind.name: kind for kind in (REPLICA_SET, STATEFUL_SET, DEPLOYMENT, DAEMON_SET, JOB, CRON_JOB, ROLLOUT)
}
_FOR_PODS: list[ObjectKind[Any]] = [NODE, POD, NAMESPACE, SERVICE, REPLICATION_CONTROLLER, AUTOSCALER, BUDGET, EVENT]
_FOR_ADMISSION: list[ObjectKind[Any]] = [PRIORITY_CLASS, RUNTIME_CLASS, LIMIT_RANGE, QUOTA]
_FOR_VOLUMES: list[ObjectKind[Any]] = [STORAGE_CLASS, VOLUME, CLAIM, CSI_NODE, CSI_DRIVER, CAPACITY, ATTACHMENT]
_FOR_DEVICES: list[ObjectKind[Any]] = [DEVICE_CLASS, SLICE, DEVICE_CLAIM, DEVICE_TAINT_RULE]
KINDS: dict[str, ObjectKind[Any]] = {
    kind.name: kind
    for kind in (*_FOR_PODS, *WORKLOAD_KINDS.values(), *_FOR_ADMISSION, *_FOR_VOLUMES, *_FOR_DEVICES, POD_METRICS)
}
WITHOUT_NAMESPACE = {
    kind.name
    for kind in (
        *(NODE, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS),
        *(VOLUME, STORAGE_CLASS, CSI_NODE, CSI_DRIVER, ATTACHMENT),
        *(DEVICE_CLASS, SLICE, DEVICE_TAINT_RULE),
    )
}
