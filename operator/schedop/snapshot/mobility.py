"""Which Pods can move and which nodes can go. Every command decides that here."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.workloads import controller_of
from schedop.routing.rules import claims_a_device
from schedop.snapshot.fields import pods as shapes
from schedop.snapshot.matching import selects
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot

_CONTROL_PLANE_LABELS = tuple(
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")
)
# Installers run these static Pods on every node, so they go with their node as a DaemonSet's Pod does.
_ON_EVERY_NODE = ("kube-proxy-", "nginx-proxy-", "haproxy-")
_FORBIDDING = {shapes.SAFE_TO_EVICT: "false", shapes.DO_NOT_DISRUPT: "true", shapes.DO_NOT_EVICT: "true"}


def why_it_stays(pod: Pod, scheduler_names: Collection[str]) -> str | None:
    """Return why no replay may move a Pod, as the end of a sentence. `scheduler_names` are those that are simulated."""
    has_a_claim = claims_a_device(pod.spec) or dig(pod.written, "status", "extendedResourceClaimStatus")
    reasons = {
        "is a static Pod": pod.is_static,
        "belongs to a DaemonSet": pod.is_node_bound,
        "was given its node by its creator": pod.is_pinned,
        f"names the scheduler {pod.scheduler_name}, which is not simulated": pod.scheduler_name not in scheduler_names,
        "has a device claim": has_a_claim,
    }
    return next((text for text, applies in reasons.items() if applies), None)


def goes_with_its_node(pod: Pod) -> bool:
    return pod.is_node_bound and (not pod.is_static or pod.metadata["name"].startswith(_ON_EVERY_NODE))


def why_it_is_no_worker(node: Node) -> str | None:
    """Return why a node is never removed, whatever runs on it."""
    annotations = map_at(node.body, "metadata", "annotations")
    if any(label in node.labels for label in _CONTROL_PLANE_LABELS):
        return "It is a control-plane node."
    if node.labels.get("eks.amazonaws.com/compute-type") == "fargate" or node.labels.get("type") == "virtual-kubelet":
        return "It is a Fargate node or another virtual node."
    if name := next(
        (each for each in (shapes.NO_SCALE_DOWN, shapes.DO_NOT_DISRUPT) if annotations.get(each) == "true"), None
    ):
        return f"It has the annotation {name}."
    return None


def held_nodes(nodes: Iterable[Node], pods: Iterable[Pod], scheduler_names: Collection[str]) -> dict[str, str]:
    """Return the nodes that never count as saved, each with a sentence that says why."""
    held: dict[str, str] = {}
    for pod in pods:
        if pod.node and not goes_with_its_node(pod) and (reason := why_it_stays(pod, scheduler_names)):
            held.setdefault(pod.node, f"The Pod {pod.key} {reason}.")
    return {node.name: text for node in nodes if (text := why_it_is_no_worker(node) or held.get(node.name))}


def eviction_blocks(snapshot: Snapshot, pods: Collection[Pod]) -> dict[str, str]:
    """Return the Pods that would block a drain, by their keys. Each reason is the end of a sentence."""
    blocks = dict(_blocks_by_budgets(snapshot, pods))
    return blocks | {pod.key: reason for pod in pods if (reason := _own_block(pod))}


def _own_block(pod: Pod) -> str | None:
    annotations = map_at(pod.metadata, "annotations")
    if name := next((key for key, value in _FORBIDDING.items() if annotations.get(key) == value), None):
        return f"has the annotation {name}: {annotations[name]}"
    if not controller_of(pod.metadata):
        return "has no controller that would create it again"
    expendable = (annotations.get(shapes.SAFE_VOLUMES) or "").split(",")
    local = [
        each.get("name")
        for each in list_at(pod.spec, "volumes")
        if _is_local(each) and each.get("name") not in expendable
    ]
    return (
        f"keeps data on its node, in the volume {local[0]}"
        if local and annotations.get(shapes.SAFE_TO_EVICT) != "true"
        else None
    )


def _is_local(volume: Object) -> bool:
    scratch = volume.get("emptyDir")
    return volume.get("hostPath") is not None or (scratch is not None and scratch.get("medium") != "Memory")


def _blocks_by_budgets(snapshot: Snapshot, pods: Collection[Pod]) -> Iterator[tuple[str, str]]:
    by_label: dict[tuple[str, ...], list[Pod]] = defaultdict(list)
    for pod in pods:
        for label in [(), *pod.labels.items()]:
            by_label[pod.namespace, *label].append(pod)
    covered: set[str] = set()
    for budget in snapshot.of("PodDisruptionBudget"):
        metadata, selector = budget["metadata"], dig(budget, "spec", "selector")
        label = next(iter(map_at(selector, "matchLabels").items()), ())
        selected = [pod for pod in by_label[metadata["namespace"], *label] if selects(selector, pod.labels)]
        for pod in selected:
            if pod.key in covered:
                yield pod.key, "has two PodDisruptionBudgets, so the API server refuses to evict it"
            elif _allowed_disruptions(budget, len(selected)) <= 0:
                yield pod.key, f"has the PodDisruptionBudget {metadata['name']}, which allows no eviction"
            covered.add(pod.key)


def _allowed_disruptions(budget: Object, pods: int) -> int:
    if (allowed := dig(budget, "status", "disruptionsAllowed")) is not None:
        return int(allowed)
    if (unavailable := dig(budget, "spec", "maxUnavailable")) is not None:
        return math.ceil(scaled(unavailable, pods))
    return pods - math.ceil(scaled(dig(budget, "spec", "minAvailable") or 0, pods))


def scaled(number_or_percentage: int | str, total: int) -> float:
    return (
        number_or_percentage if isinstance(number_or_percentage, int) else int(number_or_percentage[:-1]) * total / 100
    )
