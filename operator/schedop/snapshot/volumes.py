"""What a snapshot shows about claims and their volumes."""

from schedop.gojson.gotypes import amount
from schedop.snapshot import kinds, matching
from schedop.snapshot.fields.common import NodeSelector, Requirement
from schedop.snapshot.fields.storage import OLD_CLASS, ClaimObject, StorageClassObject, VolumeObject
from schedop.snapshot.objects import HOST, ZONE, Node, Pod
from schedop.snapshot.snapshot import Snapshot

_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_OLD_TOPOLOGY = "failure-domain.beta.kubernetes.io/"
_TOPOLOGY_LABELS = (ZONE, "topology.kubernetes.io/region", f"{_OLD_TOPOLOGY}zone", f"{_OLD_TOPOLOGY}region")


def class_of(claim_or_volume: ClaimObject | VolumeObject) -> str:
    old = claim_or_volume["metadata"].get("annotations", {}).get(OLD_CLASS)
    return old or claim_or_volume.get("spec", {}).get("storageClassName", "")


def volume_name(claim: ClaimObject) -> str:
    return claim.get("spec", {}).get("volumeName", "")


def size_of(claim: ClaimObject) -> str:
    return claim.get("spec", {}).get("resources", {}).get("requests", {}).get("storage", "0")


def capacity_of(volume: VolumeObject) -> float:
    return amount(volume.get("spec", {}).get("capacity", {}).get("storage", "0"))


def provisioner_of(storage_class: StorageClassObject | None) -> str:
    """Return who makes the volumes of a class, or "" if an administrator does."""
    name = storage_class.get("provisioner", "") if storage_class else ""
    return "" if name == _NO_PROVISIONER else name


def waits_for_a_pod(storage_class: StorageClassObject | None) -> bool:
    return storage_class is not None and storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"


def allowed_nodes(storage_class: StorageClassObject) -> NodeSelector:
    topologies = (topology.get("matchLabelExpressions", []) for topology in storage_class.get("allowedTopologies", []))
    return {
        "nodeSelectorTerms": [
            {"matchExpressions": [matching.one_of(label["key"], *label["values"]) for label in labels]}
            for labels in topologies
        ]
    }


def missing_for_claim(snapshot: Snapshot, namespace: str, name: str) -> str | None:
    """Return what the input lacks for the scheduler to judge a claim, or None."""
    claim = snapshot.find(kinds.CLAIM, name, namespace)
    if claim is None:
        return None if snapshot.shows_all(kinds.CLAIM, namespace) else f"the claim {name}"
    if volume := volume_name(claim):
        is_known = snapshot.find(kinds.VOLUME, volume) or snapshot.shows_all(kinds.VOLUME)
        return None if is_known else f"the volume {volume}"
    if snapshot.fields == 1:
        return f"the storage class of the claim {name}"
    wanted = class_of(claim)
    found = snapshot.find(kinds.STORAGE_CLASS, wanted)
    has_class = not wanted or found is not None or snapshot.shows_all(kinds.STORAGE_CLASS)
    return None if has_class else f"the StorageClass {wanted}"


def could_serve(volume: VolumeObject, claim: ClaimObject) -> bool:
    """Return whether an existing volume is free, and is what a claim asks for."""
    offered, wanted = volume.get("spec", {}), claim.get("spec", {})
    return (
        volume.get("status", {}).get("phase") == "Available"
        and class_of(volume) == class_of(claim)
        and capacity_of(volume) >= amount(size_of(claim))
        and set(wanted.get("accessModes", [])) <= set(offered.get("accessModes", []))
        and matching.selects(wanted.get("selector", {}), volume["metadata"].get("labels", {}))
    )


def unmet_for_volume(volume: VolumeObject, node: Node) -> list[Requirement]:
    """Return what a node lacks for a volume, by the volume's node affinity or by its zone labels."""
    unmet = matching.unmet(volume.get("spec", {}).get("nodeAffinity", {}).get("required"), node)
    for key, zones in volume["metadata"].get("labels", {}).items():
        own = node.labels.get(key) or node.labels.get(key.replace(_OLD_TOPOLOGY, "topology.kubernetes.io/"))
        if key in _TOPOLOGY_LABELS and own and own not in zones.split("__"):
            unmet.append(matching.one_of(key, *zones.split("__")))
    return unmet


def bound_volumes(snapshot: Snapshot, pod: Pod) -> list[VolumeObject]:
    claims = (snapshot.find(kinds.CLAIM, name, pod.namespace) for _, name in pod.claims())
    return [volume for claim in claims if claim and (volume := snapshot.find(kinds.VOLUME, volume_name(claim)))]


def hosts_of(volume: VolumeObject) -> list[str]:
    """Return the host names to which each term of a volume's node affinity is limited, or none if a term is not."""
    hosts = []
    for term in volume.get("spec", {}).get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", []):
        own = [
            expression
            for expression in term.get("matchExpressions", [])
            if (expression["key"], expression["operator"]) == (HOST, "In")
        ]
        if not own:
            return []
        hosts += own[0].get("values", [])
    return hosts


def may_use(pod: Pod, node: Node, snapshot: Snapshot) -> bool:
    """Return whether a node is worth trying for a Pod, by labels, taints and volumes."""
    if node.is_cordoned or matching.untolerated(node, pod) or not matching.has_the_labels(node, pod):
        return False
    return not any(unmet_for_volume(volume, node) for volume in bound_volumes(snapshot, pod))
