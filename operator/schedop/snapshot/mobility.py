"""Which Pods can move and which nodes can go. Every command decides that here."""

from collections.abc import Collection, Iterable

from schedop.routing.rules import claims_a_device
from schedop.snapshot.fields.nodes import NO_SCALE_DOWN
from schedop.snapshot.fields.pods import DO_NOT_DISRUPT, DO_NOT_EVICT, SAFE_TO_EVICT, SAFE_VOLUMES, Volume
from schedop.snapshot.objects import Node, Pod

_CONTROL_PLANE_LABELS = tuple(
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")
)
# Installers run these static Pods on every node, so they go with their node as a DaemonSet's Pod does.
_ON_EVERY_NODE = ("kube-proxy-", "nginx-proxy-", "haproxy-")
_FORBIDDING = {SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "true", DO_NOT_EVICT: "true"}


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
    annotations = node.body["metadata"].get("annotations", {})
    if is_control_plane(node):
        return "It is a control-plane node."
    if is_virtual(node):
        return "It is a Fargate node or another virtual node."
    if name := next((each for each in (NO_SCALE_DOWN, DO_NOT_DISRUPT) if annotations.get(each) == "true"), None):
        return f"It has the annotation {name}."
    return None


def held_nodes(nodes: Iterable[Node], pods: Iterable[Pod], scheduler_names: Collection[str]) -> dict[str, str]:
    """Return the nodes that never count as saved, each with a sentence that says why."""
    held: dict[str, str] = {}
    for pod in pods:
        if pod.node and not goes_with_its_node(pod) and (reason := why_it_stays(pod, scheduler_names)):
            held.setdefault(pod.node, f"The Pod {pod.key} {reason}.")
    return {node.name: text for node in nodes if (text := why_it_is_no_worker(node) or held.get(node.name))}


def why_no_autoscaler_evicts(pod: Pod) -> str | None:
    """Return why a node autoscaler leaves a Pod alone, as the end of a sentence."""
    annotations = pod.metadata.get("annotations", {})
    if name := next((key for key, value in _FORBIDDING.items() if annotations.get(key) == value), None):
        return f"has the annotation {name}: {annotations[name]}"
    if not pod.workload:
        return "has no controller that would create it again"
    expendable = annotations.get(SAFE_VOLUMES, "").split(",")
    local = [
        each.get("name")
        for each in pod.spec.get("volumes", [])
        if _is_local(each) and each.get("name") not in expendable
    ]
    if local and annotations.get(SAFE_TO_EVICT) != "true":
        return f"keeps data on its node, in the volume {local[0]}"
    return None


def _is_local(volume: Volume) -> bool:
    return "hostPath" in volume or ("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory")
