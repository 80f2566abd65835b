"""The objects of a simulated cluster as the scheduler gets them."""

from typing import Any

from schedop.gojson.values import Object
from schedop.pods.requests import amounts
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.fields.pods import Volume
from schedop.snapshot.fields.storage import BIND_COMPLETED, ClaimObject
from schedop.snapshot.kinds import KINDS, ObjectKind
from schedop.snapshot.objects import Pod
from schedop.snapshot.quantities import quantity
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.volumes import missing_for_claim, volume_name

# The filter extender only sees Pods that have this resource. It is set as a limit, so that it takes no room.
QUESTION = "schedop.io/question"
DEVICE_KINDS: tuple[ObjectKind[Any], ...] = (kinds.DEVICE_CLAIM, kinds.SLICE, kinds.DEVICE_CLASS)
_LEFT_OUT = ("schedulingGates", "resourceClaims", "workloadRef", "schedulingGroup")
# Preemption spares older Pods, and a Pod that is being resized also takes what its status says.
_READ_OF_STATUS = (
    "startTime",
    "containerStatuses",
    "initContainerStatuses",
    "resources",
    "allocatedResources",
    "conditions",
)
_NEVER_READ = ("Pod", "PodMetrics", "Node", "Deployment", "DaemonSet", "Job", "CronJob", "Rollout", "Event")
_SOME_TIME = "2000-01-01T00:00:00Z"


def shows_devices(snapshot: Snapshot) -> bool:
    return all(map(snapshot.shows_all, DEVICE_KINDS))


def pod_body(snapshot: Snapshot, pod: Pod, name: str, scheduler_name: str) -> Object:
    """Return a Pod under a name of ours, which does not affect its placement."""
    metadata: Object = {"name": name, "uid": name, "namespace": pod.namespace, "labels": pod.labels}
    metadata["ownerReferences"] = pod.metadata.get("ownerReferences")
    spec: Object = {**pod.spec, "schedulerName": scheduler_name, "nodeName": pod.node}
    for field in _LEFT_OUT:
        spec.pop(field, None)
    if pod.use:
        own = amounts(pod.spec.get("overhead", {}))
        beyond = {name: size - pod.requests.get(name, 0) + own.get(name, 0) for name, size in pod.size.items()}
        spec["overhead"] = {name: quantity(name, size) for name, size in beyond.items() if size}
    if "volumes" in spec:
        spec["volumes"] = _volumes(snapshot, pod)
    if not pod.node:
        return {"metadata": metadata, "spec": spec}
    if pod.is_terminating:
        metadata["deletionTimestamp"] = _SOME_TIME
    status = {field: value for field, value in pod.status.items() if field in _READ_OF_STATUS}
    return {"metadata": metadata, "spec": spec, "status": status}


def question_body(snapshot: Snapshot, pod: Pod, name: str, scheduler_name: str) -> Object:
    """Return a copy of a Pod that the filter extender will see. The copy names the Pod's device claims directly."""
    body = pod_body(snapshot, pod._replace(node=None), name, scheduler_name)
    first, *others = body["spec"]["containers"] or [{"resources": {}}]
    body["spec"]["containers"] = [first | {"resources": first["resources"] | {"limits": {QUESTION: "1"}}}, *others]
    if pod.spec.get("resourceClaims") and shows_devices(snapshot):
        claims = pod.device_claims().items()
        body["spec"]["resourceClaims"] = [{"name": key, "resourceClaimName": claim} for key, claim in claims]
    return body


def _volumes(snapshot: Snapshot, pod: Pod) -> list[Volume]:
    """Name each claim directly, and leave a claim that the input cannot settle out of a waiting Pod."""
    claims, volumes = dict(pod.claims()), []
    for index, volume in enumerate(pod.spec["volumes"]):
        if index not in claims:
            volumes.append(volume)
        elif pod.node or not missing_for_claim(snapshot, pod.namespace, claims[index]):
            volumes.append({"name": volume.get("name", ""), "persistentVolumeClaim": {"claimName": claims[index]}})
    return volumes


def object_body(kind: ObjectKind[Any], found: Any, version: int = 1) -> Any:
    """Return an object that is not a Pod or node. The scheduler ignores a claim's change unless the version grows."""
    found = found | {"metadata": found["metadata"] | {"resourceVersion": str(version)}}
    if kind is kinds.CLAIM:
        return _with_binding(found)
    if kind is kinds.STORAGE_CLASS:
        return {"volumeBindingMode": "Immediate"} | found
    if kind in (kinds.REPLICA_SET, kinds.STATEFUL_SET):
        return {
            "metadata": found["metadata"] | {"creationTimestamp": None},
            "spec": {"selector": found.get("spec", {}).get("selector")},
        }
    return found


def _with_binding(claim: ClaimObject) -> ClaimObject:
    """Mark a bound claim, which the scheduler would otherwise take for a claim that is still being bound."""
    is_bound = volume_name(claim) and claim.get("status", {}).get("phase", "Bound") == "Bound"
    return claim | {"metadata": claim["metadata"] | {"annotations": {BIND_COMPLETED: "yes"}}} if is_bound else claim


def lists_without_pods(state: ClusterState) -> dict[str, list[Any]]:
    """Return what the scheduler lists, by plural."""
    read = (kind for kind in KINDS.values() if kind.name not in _NEVER_READ)
    lists = {kind.plural: [object_body(kind, item) for item in state.snapshot.of(kind)] for kind in read}
    namespaces = [{"metadata": {"name": name, "labels": labels}} for name, labels in state.namespace_labels.items()]
    return lists | {"nodes": [node.body for node in state.nodes.values()], "namespaces": namespaces, "pods": []}
