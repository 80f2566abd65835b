"""A model of how claims are created and get their volumes."""

from collections.abc import Iterator

from schedop.replay.state import ClusterState
from schedop.snapshot import kinds, volumes
from schedop.snapshot.fields.common import NodeSelector
from schedop.snapshot.fields.storage import DEFAULT_CLASS, ClaimObject, ClaimSpec, VolumeObject, VolumeSpec
from schedop.snapshot.matching import one_of
from schedop.snapshot.objects import ZONE, Node, Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.workloads import Workload


def new_claims(snapshot: Snapshot, pod: Pod, workload: Workload | None) -> list[ClaimObject]:
    """Return the claims that are created with a Pod, from claim templates and for ephemeral volumes."""
    templates = workload.spec.get("volumeClaimTemplates", []) if workload else []
    specs = {
        f"{template.get('metadata', {}).get('name')}-{pod.name}": template.get("spec", {}) for template in templates
    }
    for index, name in pod.claims():
        if "ephemeral" in (volume := pod.spec["volumes"][index]):
            specs[name] = volume["ephemeral"].get("volumeClaimTemplate", {}).get("spec", {})
    return [
        {"metadata": {"name": name, "namespace": pod.namespace}, "spec": with_default_class(snapshot, spec)}
        for name, spec in specs.items()
        if snapshot.find(kinds.CLAIM, name, pod.namespace) is None
    ]


def with_default_class(snapshot: Snapshot, spec: ClaimSpec) -> ClaimSpec:
    """Give a claim without a class the newest default StorageClass."""
    classes = [storage_class["metadata"] for storage_class in snapshot.of(kinds.STORAGE_CLASS)]
    usual = [
        metadata
        for metadata in classes
        if any(metadata.get("annotations", {}).get(key) == "true" for key in DEFAULT_CLASS)
    ]
    if "storageClassName" in spec or not usual:
        return spec
    return spec | {"storageClassName": max(usual, key=lambda metadata: metadata.get("creationTimestamp", ""))["name"]}


def create_claim(state: ClusterState, claim: ClaimObject) -> None:
    """Add a claim, and bind it at once unless its class waits for a Pod."""
    namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
    state.put(kinds.CLAIM, namespace, name, claim)
    storage_class = state.snapshot.find(kinds.STORAGE_CLASS, volumes.class_of(claim))
    if not volumes.volume_name(claim) and not volumes.waits_for_a_pod(storage_class):
        _bind(state, claim, None)


def unbound_claims(snapshot: Snapshot, pod: Pod) -> Iterator[ClaimObject]:
    claims = (snapshot.find(kinds.CLAIM, name, pod.namespace) for _, name in pod.claims())
    return (claim for claim in claims if claim and not volumes.volume_name(claim))


def bind_claims(state: ClusterState, pod: Pod) -> None:
    """Give the unbound claims of a Pod that has just got its node a volume which that node can reach."""
    for claim in unbound_claims(state.snapshot, pod):
        _bind(state, claim, state.node_of(pod))


def _bind(state: ClusterState, claim: ClaimObject, node: Node | None) -> None:
    free = (offered for offered in state.snapshot.of(kinds.VOLUME) if volumes.could_serve(offered, claim))
    reachable = (offered for offered in free if node is None or not volumes.unmet_for_volume(offered, node))
    volume = min(reachable, key=volumes.capacity_of, default=None) or _provisioned(state, claim, node)
    if volume is None:
        return
    namespace, name, volume_name = claim["metadata"]["namespace"], claim["metadata"]["name"], volume["metadata"]["name"]
    spec = volume.get("spec", {}) | {"claimRef": {"namespace": namespace, "name": name}}
    state.put(kinds.VOLUME, "", volume_name, volume | {"spec": spec, "status": {"phase": "Bound"}})
    bound = claim | {"spec": claim.get("spec", {}) | {"volumeName": volume_name}, "status": {"phase": "Bound"}}
    state.put(kinds.CLAIM, namespace, name, bound)


def _provisioned(state: ClusterState, claim: ClaimObject, node: Node | None) -> VolumeObject | None:
    storage_class = state.snapshot.find(kinds.STORAGE_CLASS, volumes.class_of(claim))
    driver = volumes.provisioner_of(storage_class)
    if storage_class is None or not driver:
        return None
    name, class_name = f"pvc-{state.new_suffix()}", storage_class["metadata"]["name"]
    spec: VolumeSpec = {"storageClassName": class_name, "csi": {"driver": driver, "volumeHandle": name}}
    reach: NodeSelector = volumes.allowed_nodes(storage_class)
    if node and (keys := sorted(_topology_keys(state.snapshot, driver, class_name, node) & node.labels.keys())):
        reach = {"nodeSelectorTerms": [{"matchExpressions": [one_of(key, node.labels[key]) for key in keys]}]}
    if reach["nodeSelectorTerms"]:
        spec["nodeAffinity"] = {"required": reach}
    return {"metadata": {"name": name}, "spec": spec}


def _topology_keys(snapshot: Snapshot, driver: str, class_name: str, node: Node) -> set[str]:
    """Return the labels that tie a new volume to nodes: the driver's own, or those of a like volume, or the zone."""
    drivers = snapshot.find(kinds.CSI_NODE, node.name)
    for installed in drivers.get("spec", {}).get("drivers", []) if drivers else ():
        if installed["name"] == driver:
            return set(installed.get("topologyKeys", []))
    for volume in snapshot.of(kinds.VOLUME):
        if volumes.class_of(volume) == class_name:
            terms = volume.get("spec", {}).get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
            return {expression["key"] for term in terms for expression in term.get("matchExpressions", [])}
    return {ZONE}
