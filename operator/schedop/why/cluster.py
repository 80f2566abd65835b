"""The cluster as its scheduler sees it now, with terminating Pods and unbound claims."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.requests import Amounts
from schedop.replay.replay_input import BOUND, namespaces_of, nodes_of, pods_of
from schedop.snapshot.fields.storage import OLD_CLASS
from schedop.snapshot.kinds import SCHEMAS
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot

CLAIM, VOLUME, DEVICE_CLAIM = "PersistentVolumeClaim", "PersistentVolume", "ResourceClaim"
DEVICE_KINDS = (DEVICE_CLAIM, "ResourceSlice", "DeviceClass")


class Cluster:
    def __init__(self, snapshot: Snapshot, without: str = "") -> None:
        """Describe the cluster. The Pod `without` is taken off its node, since the question is about that Pod."""
        self.snapshot, self.nodes, self.pods = snapshot, nodes_of(snapshot), pods_of(snapshot)
        self.bound = [pod for pod in self.pods if pod.node in self.nodes and pod.key != without]
        self.pods_on: dict[str | None, list[Pod]] = defaultdict(list)
        for pod in self.bound:
            self.pods_on[pod.node].append(pod)
        self.nominated = [pod for pod in self.pods if nominated_node(pod) in self.nodes]
        self._namespaces = namespaces_of(snapshot, self.pods)
        self.namespace_labels: dict[str, Mapping[str, str]] = {
            each["metadata"]["name"]: map_at(each, "metadata", "labels") for each in self._namespaces
        }

    @cached_property
    def requested(self) -> dict[str | None, Amounts]:
        """Return what the Pods on each node request together."""
        totals: dict[str | None, Amounts] = defaultdict(lambda: defaultdict(float))
        for pod in self.bound:
            for resource, size in (pod.requests | {"pods": 1}).items():
                totals[pod.node][resource] += size
        return totals

    def node_of(self, pod: Pod) -> Node:
        return self.nodes[pod.node or ""]

    def shows_all(self, kind: str, namespace: str = "") -> bool:
        """Return whether an object that the input lacks can be taken not to exist."""
        if any(each.kind == kind for each in self.snapshot.skipped) or kind not in self.snapshot.objects:
            return False
        return self.snapshot.is_whole or not namespace or namespace in self._dumped_namespaces[kind]

    @cached_property
    def _dumped_namespaces(self) -> dict[str, set[str]]:
        return {kind: {namespace for namespace, _ in objects} for kind, objects in self.snapshot.objects.items()}

    def missing_for_claim(self, namespace: str, name: str) -> str | None:
        """Return what the input lacks for the scheduler to judge a volume claim, or None."""
        claim = self.snapshot.find(CLAIM, name, namespace)
        if claim is None:
            return None if self.shows_all(CLAIM, namespace) else f"the claim {name}"
        if volume := dig(claim, "spec", "volumeName"):
            is_known = self.snapshot.find(VOLUME, volume) or self.shows_all(VOLUME)
            return None if is_known else f"the volume {volume}"
        if self.snapshot.is_old:
            return f"the storage class of the claim {name}"
        wanted = class_of(claim)
        is_known = not wanted or self.snapshot.find("StorageClass", wanted) or self.shows_all("StorageClass")
        return None if is_known else f"the StorageClass {wanted}"

    @property
    def shows_devices(self) -> bool:
        return all(map(self.shows_all, DEVICE_KINDS))

    def body(self, pod: Pod, name: str, scheduler_name: str, node: str | None = None) -> Object:
        """Return a Pod for the scheduler. Claims that the input cannot settle are left out of a waiting Pod.

        The copy has another name, so the claims that were made for the Pod are named directly.
        """
        body, claims = pod.as_object(name, name, scheduler_name, node), dict(claims_of(pod))
        volumes = []
        for index, volume in enumerate(list_at(pod.spec, "volumes")):
            if index not in claims:
                volumes.append(volume)
            elif node or not self.missing_for_claim(pod.namespace, claims[index]):
                volumes.append({"name": volume.get("name"), "persistentVolumeClaim": {"claimName": claims[index]}})
        body["spec"]["volumes"] = volumes
        if not node and self.shows_devices:
            named = device_claims_of(pod).items()
            body["spec"]["resourceClaims"] = [{"name": key, "resourceClaimName": claim} for key, claim in named]
        return body

    def lists(self) -> dict[str, list[Object]]:
        """Return all that the scheduler lists, by plural. The uid of a bound Pod is its index in `bound`."""
        lists = {schema.kind.plural: self.snapshot.of(kind) for kind, schema in SCHEMAS.items()}
        return lists | {
            "nodes": [node.body for node in self.nodes.values()],
            "pods": [self.body(pod, str(index), "none", pod.node) for index, pod in enumerate(self.bound)],
            "namespaces": self._namespaces,
            "persistentvolumeclaims": list(map(_with_binding, lists["persistentvolumeclaims"])),
            "storageclasses": [{"volumeBindingMode": "Immediate"} | each for each in lists["storageclasses"]],
        }


def _with_binding(claim: Object) -> Object:
    is_bound = dig(claim, "spec", "volumeName") and dig(claim, "status", "phase") in (None, "Bound")
    return claim | {"metadata": claim["metadata"] | BOUND} if is_bound else claim


def class_of(claim_or_volume: Object) -> str:
    old = dig(claim_or_volume, "metadata", "annotations", OLD_CLASS)
    return str(old or dig(claim_or_volume, "spec", "storageClassName") or "")


def claims_of(pod: Pod) -> Iterator[tuple[int, str]]:
    """Yield the index of each volume that has a claim, with the claim's name."""
    for index, volume in enumerate(list_at(pod.spec, "volumes")):
        if name := dig(volume, "persistentVolumeClaim", "claimName"):
            yield index, name
        elif volume.get("ephemeral") is not None:
            yield index, f"{pod.metadata['name']}-{volume.get('name')}"


def device_claims_of(pod: Pod) -> dict[str, str]:
    """Return the name of each ResourceClaim, by the Pod's own name for that claim."""
    statuses = list_at(pod.written, "status", "resourceClaimStatuses")
    generated = {each.get("name"): each.get("resourceClaimName") for each in statuses}
    named = {}
    for each in list_at(pod.spec, "resourceClaims"):
        key = each.get("name") or ""
        named[key] = each.get("resourceClaimName") or generated.get(key) or f"{pod.metadata['name']}-{key}"
    return named


def nominated_node(pod: Pod) -> str | None:
    """Return the node on which the scheduler is making room for a waiting Pod."""
    return None if pod.node else dig(pod.written, "status", "nominatedNodeName") or None


def recorded_message(pod: Pod) -> str | None:
    """Return what the cluster's scheduler last wrote about a Pod that it did not bind."""
    for each in list_at(pod.written, "status", "conditions"):
        if each.get("type") == "PodScheduled" and each.get("reason") != "SchedulingGated" and not pod.node:
            return str(each.get("message") or each.get("reason") or "")
    return None
