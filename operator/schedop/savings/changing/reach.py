"""Which nodes are worth trying for a Pod, by labels, taints and volumes. The scheduler still makes every placement."""

from schedop.gojson.values import dig, list_at
from schedop.snapshot import matching
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot


def may_use(pod: Pod, node: Node, snapshot: Snapshot) -> bool:
    if node.is_cordoned or matching.untolerated(node, pod) or not matching.has_the_labels(node, pod):
        return False
    for volume in list_at(pod.spec, "volumes"):
        name = dig(volume, "persistentVolumeClaim", "claimName") or ""
        bound_to = dig(snapshot.find("PersistentVolumeClaim", name, pod.namespace), "spec", "volumeName") or ""
        if matching.unmet(dig(snapshot.find("PersistentVolume", bound_to), "spec", "nodeAffinity", "required"), node):
            return False
    return True


def type_of(node: Node) -> tuple[object, ...]:
    """Return what is the same for the nodes of one node group."""
    return (
        node.pool,
        node.instance_type,
        node.zone,
        node.capacity_type,
        round(node.cores),
        repr(node.copy("", {}).taints),
    )


def missing_facts(snapshot: Snapshot) -> list[str]:
    """Describe what the input lacks about evictions and rollouts."""
    effects = {
        "PodDisruptionBudget": "no budget blocks an eviction",
        "Deployment": "every rollout has the default maxSurge and maxUnavailable",
    }
    notes = [
        f"The input lacks the kind {kind}, so {text}." for kind, text in effects.items() if kind not in snapshot.objects
    ]
    old = "An earlier schedop saved the snapshot, so it does not show local volumes or annotations against eviction."
    return [*notes, old] if snapshot.is_old else notes
