"""Nodes and Pods for a replay, with the defaults that an API server would have given a hand-written one."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.requests import Amounts, amounts, requests_of
from schedop.pods.workloads import controller_of, workload_of
from schedop.snapshot.fields.pods import CONFIG_SOURCE, MIRROR

ZONE, HOST, INSTANCE_TYPE = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "node.kubernetes.io/instance-type"
_OLD_LABELS = {ZONE: "failure-domain.beta.kubernetes.io/zone", INSTANCE_TYPE: "beta.kubernetes.io/instance-type"}
CORDON_TAINT = "node.kubernetes.io/unschedulable"
# These taints describe a node's present state, and not its pool.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOf",
    "karpenter.sh/disrupt",
)
_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "nodepool",
    "pool",
)
ON_DEMAND, SPOT = "on-demand", "spot"
_SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}
_USUAL_POD_LIMIT = "110"
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def is_gpu(resource: str) -> bool:
    return resource.endswith(("/gpu", "/i915"))


def gpus_in(sizes: Amounts) -> float:
    return sum(size for resource, size in sizes.items() if is_gpu(resource))


class Node(NamedTuple):
    name: str
    labels: Mapping[str, str]
    allocatable: Amounts
    body: Object

    @classmethod
    def of(cls, found: Object) -> Self:
        status = found["status"]
        room = {"pods": _USUAL_POD_LIMIT} | (status.get("allocatable") or status.get("capacity") or {})
        body = found | {
            "status": {"allocatable": room, **{key: status.get(key) for key in ("images", "declaredFeatures")}}
        }
        return cls(found["metadata"]["name"], map_at(found, "metadata", "labels"), amounts(room), body)

    @property
    def taints(self) -> list[Object]:
        return list_at(self.body, "spec", "taints")

    @property
    def is_cordoned(self) -> bool:
        return bool(dig(self.body, "spec", "unschedulable"))

    def copy(self, name: str, labels: Mapping[str, str]) -> "Node":
        """Return a new node of the same type, with these labels added."""
        taints = [each for each in self.taints if not each["key"].startswith(_PASSING_TAINTS)]
        metadata = {"name": name, "labels": {**self.labels, HOST: name, **labels}}
        return Node.of(self.body | {"metadata": metadata, "spec": {"taints": taints}})

    def with_cordon(self, is_cordoned: bool) -> "Node":
        taints = [each for each in self.taints if each["key"] != CORDON_TAINT]
        taints += [{"key": CORDON_TAINT, "effect": "NoSchedule"}] if is_cordoned else []
        return self._replace(body=self.body | {"spec": {"unschedulable": is_cordoned, "taints": taints}})

    @property
    def zone(self) -> str:
        return self._label(ZONE)

    @property
    def instance_type(self) -> str:
        return self._label(INSTANCE_TYPE)

    @property
    def pool(self) -> str:
        """Return the node's pool by the usual labels, or else its instance type."""
        return next((self.labels[key] for key in _POOL_LABELS if self.labels.get(key)), self.instance_type)

    @property
    def capacity_type(self) -> str:
        return SPOT if any(self.labels.get(key) == value for key, value in _SPOT_LABELS.items()) else ON_DEMAND

    @property
    def cores(self) -> float:
        return self.allocatable.get("cpu", 0)

    def _label(self, key: str) -> str:
        return self.labels.get(key) or self.labels.get(_OLD_LABELS[key], "")


class Pod(NamedTuple):
    # As namespace/name.
    key: str
    # Where it is now, if anywhere.
    node: str | None
    workload: str | None
    scheduler_name: str
    priority: int
    requests: Amounts
    # A DaemonSet's or a static one. It goes with its node, and so does not make it used.
    is_node_bound: bool
    metadata: Object
    # With the API server's defaults.
    spec: Object
    # As in the snapshot.
    written: Object
    # Whether the Pod's creator chose its node, so that no scheduler did.
    is_pinned: bool

    @classmethod
    def of(cls, found: Object, priorities: Mapping[str, int]) -> Self:
        metadata, spec = found["metadata"], _defaulted(found["spec"])
        if spec.get("priority") is None:
            rank = spec.get("priorityClassName") or ""
            spec["priority"] = priorities.get(rank, _SYSTEM_PRIORITIES.get(rank, 0))
        named = spec.get("schedulerName", "")
        return cls(
            key=f"{metadata['namespace']}/{metadata['name']}",
            node=spec.get("nodeName") or None,
            workload=workload_of(metadata),
            scheduler_name=DEFAULT_SCHEDULER if named in (None, "", GKE_SCHEDULER) else named,
            priority=spec["priority"],
            requests=requests_of(spec),
            is_node_bound=_is_static(found) or controller_of(metadata).get("kind") == "DaemonSet",
            metadata=metadata,
            spec=spec,
            written=found,
            is_pinned=bool(spec.get("nodeName") and metadata.get("managedFields")),
        )

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def labels(self) -> Mapping[str, str]:
        return map_at(self.metadata, "labels")

    @property
    def is_static(self) -> bool:
        return _is_static(self.written)

    @property
    def is_terminating(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    def as_object(self, name: str, uid: str, scheduler_name: str, node: str | None = None) -> Object:
        """Return the Pod for the simulated scheduler, under a name of ours.

        A Pod's name does not affect its placement.
        """
        metadata = {key: self.metadata.get(key) for key in ("namespace", "labels", "ownerReferences")}
        held_by_nothing = dict.fromkeys(("schedulingGates", "resourceClaims", "workloadRef", "schedulingGroup"))
        spec = self.spec | held_by_nothing | {"schedulerName": scheduler_name, "nodeName": node}
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata | {"name": name, "uid": uid}, "spec": spec}
        # While a Pod is resized, the scheduler also counts what its status says.
        resizing = {key: dig(self.written, "status", key) for key in ("containerStatuses", "conditions")}
        return body | {"status": resizing} if node and resizing["containerStatuses"] else body


def _is_static(pod: Object) -> bool:
    """Return whether a kubelet runs the Pod from a file. A dump may lack the annotations, but the name ends alike."""
    metadata, node = pod["metadata"], pod["spec"].get("nodeName")
    annotations, owner = map_at(metadata, "annotations"), controller_of(metadata)
    if MIRROR in annotations or annotations.get(CONFIG_SOURCE) in ("file", "http") or owner.get("kind") == "Node":
        return True
    return bool(node) and not owner and metadata["namespace"] == "kube-system" and metadata["name"].endswith(f"-{node}")


def _defaulted(spec: Object) -> Object:
    def container(written: Object) -> Object:
        requests = map_at(written, "resources", "limits") | map_at(written, "resources", "requests")
        ports = list_at(written, "ports")
        if spec.get("hostNetwork"):
            ports = [port | {"hostPort": port.get("hostPort") or port.get("containerPort")} for port in ports]
        return written | {
            "resources": {"requests": requests},
            "ports": [port for port in ports if port.get("hostPort")],
        }

    return spec | {kind: [container(each) for each in list_at(spec, kind)] for kind in ("containers", "initContainers")}
