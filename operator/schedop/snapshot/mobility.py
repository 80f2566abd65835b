"""Which Pods can move and which nodes can go. Every command decides that here."""

from collections.abc import Collection, Iterable

from schedop.pods.workloads import controller_of
from schedop.routing.rules import claims_a_device
from schedop.snapshot.fields.nodes import NO_SCALE_DOWN
from schedop.snapshot.fields.pods import DO_NOT_DISRUPT, DO_NOT_EVICT, SAFE_TO_EVICT, SAFE_VOLUMES, Volume
from schedop.snapshot.objects import Node, Pod

_CONTROL_PLANE_LABELS = tuple(
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")
)
# Installers run these static Pods on every node, so they go with their node as a DaemonSet's Pod does.
_ON_EVERY_NODE = ("kube-proxy-", "nginx-proxy-", "haproxy-")
# The one value of each annotation that allows an eviction. Others are a time, as in 12h, or "on-completion".
_ALLOWING = {SAFE_TO_EVICT: "true", DO_NOT_DISRUPT: "false", DO_NOT_EVICT: "false"}
# By default, the Cluster Autoscaler moves only the Pods of these owners.
_REPLICATED = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job", "CronJob", "DaemonSet")


def why_it_stays(pod: Pod, scheduler_names: Collection[str]) -> str | None:
    """Return why no replay may move a Pod, as the end of a sentence. `scheduler_names` are those that are simulated."""
    reasons = {
        "is a static Pod": pod.is_static,
        "belongs to a DaemonSet": pod.is_node_bound,
        "was given its node by its creator": pod.is_pinned,
        f"names the scheduler {pod.scheduler_name}, which is not simulated": pod.scheduler_name not in scheduler_names,
        "has a device claim": claims_a_device(pod.spec) or "extendedResourceClaimStatus" in pod.status,
    }
    return next((text for text, applies in reasons.items() if applies), None)


def goes_with_its_node(pod: Pod) -> bool:
    return pod.is_node_bound and (not pod.is_static or pod.name.startswith(_ON_EVERY_NODE))


def is_control_plane(node: Node) -> bool:
    return any(label in node.labels for label in _CONTROL_PLANE_LABELS)


def is_virtual(node: Node) -> bool:
    return (
        node.labels.get("eks.amazonaws.com/compute-type") == "fargate" or node.labels.get("type") == "virtual-kubelet"
    )


def why_it_is_no_worker(node: Node) -> str | None:
    """Return why a node is never removed, whatever runs on it."""
    if is_control_plane(node):
        return "It is a control-plane node."
    if is_virtual(node):
        return "It is a Fargate node or another virtual node."
    if name := annotation_that_keeps(node):
        return f"It has the annotation {name}."
    return None


def annotation_that_keeps(node: Node) -> str:
    annotations = node.body["metadata"].get("annotations", {})
    return next((key for key in NO_SCALE_DOWN if annotations.get(key, "false") != "false"), "")


def held_nodes(nodes: Iterable[Node], pods: Iterable[Pod], scheduler_names: Collection[str]) -> dict[str, str]:
    """Return the nodes that never count as saved, each with a sentence that says why."""
    held: dict[str, str] = {}
    for pod in pods:
        if pod.node and not goes_with_its_node(pod) and (reason := why_it_stays(pod, scheduler_names)):
            held.setdefault(pod.node, f"The Pod {pod.key} {reason}.")
    return {node.name: text for node in nodes if (text := why_it_is_no_worker(node) or held.get(node.name))}


def annotation_against_eviction(pod: Pod) -> str:
    """Return the annotation, with its value, by which a Pod asks not to be evicted, or ""."""
    annotations = pod.metadata.get("annotations", {})
    return next(
        (f"{key}: {annotations[key]}" for key, value in _ALLOWING.items() if annotations.get(key, value) != value), ""
    )


def is_safe_to_evict(pod: Pod) -> bool:
    return pod.metadata.get("annotations", {}).get(SAFE_TO_EVICT) == "true"


def local_volumes(pod: Pod) -> list[Volume]:
    """Return the volumes with data on the Pod's node, except those that the Pod's annotations give up."""
    expendable = [name.strip() for name in pod.metadata.get("annotations", {}).get(SAFE_VOLUMES, "").split(",")]
    volumes = [] if is_safe_to_evict(pod) else pod.spec.get("volumes", [])
    return [volume for volume in volumes if _is_local(volume) and volume.get("name") not in expendable]


def _is_local(volume: Volume) -> bool:
    return "hostPath" in volume or ("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory")


def an_autoscaler_may_evict(pod: Pod) -> bool:
    """Return whether the Cluster Autoscaler with its default settings would evict a Pod, if the budgets allow that."""
    has_a_known_owner = controller_of(pod.metadata).get("kind") in _REPLICATED
    return (has_a_known_owner or is_safe_to_evict(pod)) and not (annotation_against_eviction(pod) or local_volumes(pod))
