"""Nodes and Pods, with the defaults that an API server would have given a hand-written one."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.pods.requests import Amounts, amounts, requests_of
from schedop.pods.workloads import controller_of, workload_of
from schedop.snapshot.fields.common import Condition, Taint
from schedop.snapshot.fields.nodes import NodeObject, NodeStatus
from schedop.snapshot.fields.pods import (
    CONFIG_SOURCE,
    MIRROR,
    Container,
    ContainerStatus,
    PodMetadata,
    PodObject,
    PodSpec,
    PodStatus,
)

ZONE, HOST, INSTANCE_TYPE = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "node.kubernetes.io/instance-type"
OLD_LABELS = {ZONE: "failure-domain.beta.kubernetes.io/zone", INSTANCE_TYPE: "beta.kubernetes.io/instance-type"}
CORDON_TAINT = "node.kubernetes.io/unschedulable"
UNREACHABLE_TAINT, NOT_READY_TAINT = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"
_DOWN_TAINTS = (UNREACHABLE_TAINT, NOT_READY_TAINT, "node.kubernetes.io/out-of-service")
# These taints describe a node's present state, and not its pool. Autoscalers and clouds set the first group on a node
# that is about to go. Many agents set a taint of the last group until they are ready, each under its own domain.
LEAVING_TAINTS = (
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOf",
    "karpenter.sh/disrupt",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
)
_PASSING_TAINTS = (*LEAVING_TAINTS, "node.kubernetes.io/", "readiness.k8s.io/")
_START_UP_TAINT = re.compile("not-?ready|uninitiali[sz]ed|unregistered|start-?up|initializing", re.IGNORECASE)
POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "nodepool",
    "pool",
)
ON_DEMAND, SPOT = "on-demand", "spot"
SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}
_USUAL_POD_LIMIT = "110"
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def is_passing(taint: Taint) -> bool:
    return taint["key"].startswith(_PASSING_TAINTS) or bool(_START_UP_TAINT.search(taint["key"]))


def is_gpu(resource: str) -> bool:
    return resource.endswith(("/gpu", "/i915"))


def gpus_in(sizes: Amounts) -> float:
    return sum(size for resource, size in sizes.items() if is_gpu(resource))


class Node(NamedTuple):
    name: str
    labels: Mapping[str, str]
    allocatable: Amounts
    body: NodeObject

    @classmethod
    def of(cls, found: NodeObject) -> Self:
        written = found["status"]
        room = {"pods": _USUAL_POD_LIMIT} | (written.get("allocatable") or written.get("capacity") or {})
        status: NodeStatus = written | {"allocatable": room, "capacity": room}
        metadata = found["metadata"]
        return cls(metadata["name"], metadata.get("labels", {}), amounts(room), found | {"status": status})

    @property
    def taints(self) -> list[Taint]:
        return self.body.get("spec", {}).get("taints", [])

    @property
    def lasting_taints(self) -> list[Taint]:
        """Return the taints that every node of the pool has."""
        return [taint for taint in self.taints if not is_passing(taint)]

    @property
    def is_cordoned(self) -> bool:
        return self.body.get("spec", {}).get("unschedulable", False)

    @property
    def faults(self) -> list[Condition]:
        return self.body["status"].get("conditions", [])

    @property
    def is_down(self) -> bool:
        return any(taint["key"] in _DOWN_TAINTS for taint in self.taints) or any(
            fault.get("type") == "Ready" for fault in self.faults
        )

    @property
    def is_usable(self) -> bool:
        return not (self.is_down or self.is_cordoned)

    def copy(self, name: str, labels: Mapping[str, str]) -> "Node":
        """Return a new, healthy node of the same type, with these labels added."""
        return Node.of(
            {
                "metadata": {"name": name, "labels": {**self.labels, HOST: name, **labels}},
                "spec": {"taints": self.lasting_taints},
                "status": self.body["status"] | {"conditions": []},
            }
        )

    def with_taints(self, taints: list[Taint]) -> "Node":
        return self._replace(body=self.body | {"spec": {"unschedulable": self.is_cordoned, "taints": taints}})

    def with_cordon(self, is_cordoned: bool) -> "Node":
        taints = [taint for taint in self.taints if taint["key"] != CORDON_TAINT]
        taints += [{"key": CORDON_TAINT, "effect": "NoSchedule"}] if is_cordoned else []
        return self._replace(body=self.body | {"spec": {"unschedulable": is_cordoned, "taints": taints}})

    @property
    def group(self) -> tuple[object, ...]:
        """Return what is the same for the nodes of one node group."""
        return (
            self.pool,
            self.instance_type,
            self.zone,
            self.capacity_type,
            round(self.cores),
            repr(self.lasting_taints),
        )

    @property
    def zone(self) -> str:
        return self._label(ZONE)

    @property
    def instance_type(self) -> str:
        return self._label(INSTANCE_TYPE)

    @property
    def pool(self) -> str:
        """Return the node's pool by the usual labels, or else its instance type."""
        return next((self.labels[key] for key in POOL_LABELS if self.labels.get(key)), self.instance_type)

    @property
    def capacity_type(self) -> str:
        return SPOT if any(self.labels.get(key) == value for key, value in SPOT_LABELS.items()) else ON_DEMAND

    @property
    def cores(self) -> float:
        return self.allocatable.get("cpu", 0)

    def _label(self, key: str) -> str:
        return self.labels.get(key) or self.labels.get(OLD_LABELS[key], "")


class Pod(NamedTuple):
    # As namespace/name.
    key: str
    # The node that the Pod is bound to, if any.
    node: str | None
    workload: str | None
    scheduler_name: str
    priority: int
    requests: Amounts
    # The Pod is static or belongs to a DaemonSet. It goes with its node, so it does not count as a use of the node.
    is_node_bound: bool
    metadata: PodMetadata
    # With the API server's defaults, and without limits.
    spec: PodSpec
    # The Pod as the snapshot has it.
    written: PodObject
    # Whether the Pod's creator chose its node, so that no scheduler did.
    is_pinned: bool
    is_ready: bool
    # The node on which the scheduler is making room for the Pod.
    nominated_node: str | None
    # What the Pod really uses, where that is known and is to count.
    use: Amounts | None = None

    @classmethod
    def of(cls, found: PodObject, priorities: Mapping[str, int]) -> Self:
        metadata, spec, status = found["metadata"], _defaulted(found["spec"]), found.get("status", {})
        if "priority" not in spec:
            rank = spec.get("priorityClassName", "")
            spec["priority"] = priorities.get(rank, SYSTEM_PRIORITIES.get(rank, 0))
        named, node = spec.get("schedulerName", ""), spec.get("nodeName") or None
        return cls(
            key=f"{metadata['namespace']}/{metadata['name']}",
            node=node,
            workload=workload_of(metadata),
            scheduler_name=DEFAULT_SCHEDULER if named in ("", GKE_SCHEDULER) else named,
            priority=spec["priority"],
            requests=requests_of(spec),
            is_node_bound=_is_static(found) or controller_of(metadata).get("kind") == "DaemonSet",
            metadata=metadata,
            spec=spec,
            written=found,
            is_pinned=bool(node and metadata.get("managedFields")),
            is_ready=bool(node) and _reports_ready(status) and "deletionTimestamp" not in metadata,
            nominated_node=None if node else status.get("nominatedNodeName") or None,
        )

    @property
    def namespace(self) -> str:
        return self.metadata["namespace"]

    @property
    def name(self) -> str:
        return self.metadata["name"]

    @property
    def size(self) -> Amounts:
        """Return the larger of each request and its known use."""
        if not self.use:
            return self.requests
        return self.requests | {name: max(used, self.requests.get(name, 0)) for name, used in self.use.items()}

    @property
    def labels(self) -> Mapping[str, str]:
        return self.metadata.get("labels", {})

    @property
    def status(self) -> PodStatus:
        return self.written.get("status", {})

    @property
    def container_statuses(self) -> list[ContainerStatus]:
        return [*self.status.get("initContainerStatuses", []), *self.status.get("containerStatuses", [])]

    @property
    def workload_kind(self) -> str:
        return self.workload.split("/")[1] if self.workload else ""

    @property
    def owner_name(self) -> str:
        return str(controller_of(self.metadata).get("name", ""))

    @property
    def is_static(self) -> bool:
        return _is_static(self.written)

    @property
    def is_terminating(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    @property
    def recorded_message(self) -> str | None:
        """Return what the cluster's scheduler last wrote about a Pod that it did not bind."""
        for condition in self.status.get("conditions", []):
            if (
                condition.get("type") == "PodScheduled"
                and condition.get("reason") != "SchedulingGated"
                and not self.node
            ):
                return condition.get("message") or condition.get("reason", "")
        return None

    def claims(self) -> Iterator[tuple[int, str]]:
        """Yield the index of each volume that has a claim, with the claim's name."""
        for index, volume in enumerate(self.spec.get("volumes", [])):
            if "persistentVolumeClaim" in volume:
                yield index, volume["persistentVolumeClaim"]["claimName"]
            elif "ephemeral" in volume:
                yield index, f"{self.name}-{volume.get('name')}"

    def device_claims(self) -> dict[str, str]:
        """Return the name of each ResourceClaim, by the Pod's own name for that claim."""
        statuses = self.status.get("resourceClaimStatuses", [])
        generated = {status.get("name"): status.get("resourceClaimName") for status in statuses}
        named = {}
        for claim in self.spec.get("resourceClaims", []):
            key = claim.get("name", "")
            named[key] = claim.get("resourceClaimName") or generated.get(key) or f"{self.name}-{key}"
        return named

    def named(self, name: str) -> "Pod":
        """Return another Pod like this Pod, which has no node yet."""
        metadata = self.metadata | {"name": name}
        written: PodObject = {"metadata": metadata, "spec": self.written["spec"]}
        return self._replace(
            key=f"{self.namespace}/{name}",
            metadata=metadata,
            written=written,
            node=None,
            is_ready=False,
            nominated_node=None,
        )


def _reports_ready(status: PodStatus) -> bool:
    is_unready = any(condition.get("type") == "Ready" for condition in status.get("conditions", []))
    return status.get("phase") != "Pending" and not is_unready


def _is_static(pod: PodObject) -> bool:
    """Return whether a kubelet runs the Pod from a file. A dump may lack the annotations, but the name ends alike."""
    metadata, node = pod["metadata"], pod["spec"].get("nodeName")
    annotations, owner = metadata.get("annotations", {}), controller_of(metadata)
    if MIRROR in annotations or annotations.get(CONFIG_SOURCE) in ("file", "http") or owner.get("kind") == "Node":
        return True
    return bool(node) and not owner and metadata["namespace"] == "kube-system" and metadata["name"].endswith(f"-{node}")


def _defaulted(spec: PodSpec) -> PodSpec:
    def container(written: Container) -> Container:
        resources, ports = written.get("resources", {}), written.get("ports", [])
        if spec.get("hostNetwork"):
            ports = [port | {"hostPort": port.get("hostPort") or port.get("containerPort", 0)} for port in ports]
        return written | {
            "resources": {"requests": resources.get("limits", {}) | resources.get("requests", {})},
            "ports": [port for port in ports if port.get("hostPort")],
        }

    return spec | {
        "containers": list(map(container, spec["containers"])),
        "initContainers": list(map(container, spec.get("initContainers", []))),
    }
