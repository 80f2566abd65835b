"""Nodes and Pods for a replay, with the defaults that an API server would have given a hand-written one."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.requests import Amounts, amounts, requests_of
from schedop.pods.workloads import controller_of, workload_of

ZONE, HOST, INSTANCE_TYPE = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "node.kubernetes.io/instance-type"
_OLD_LABELS = {ZONE: "failure-domain.beta.kubernetes.io/zone", INSTANCE_TYPE: "beta.kubernetes.io/instance-type"}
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
        body = found | {"status": {"allocatable": room, "images": status.get("images")}}
        return cls(found["metadata"]["name"], map_at(found, "metadata", "labels"), amounts(room), body)

    @property
    def zone(self) -> str:
        return self._label(ZONE)

    @property
    def instance_type(self) -> str:
        return self._label(INSTANCE_TYPE)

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
    spec: Object

    @classmethod
    def of(cls, found: Object, priorities: Mapping[str, int]) -> Self:
        metadata, spec = found["metadata"], _defaulted(found["spec"])
        if spec.get("priority") is None:
            rank = spec.get("priorityClassName") or ""
            spec["priority"] = priorities.get(rank, _SYSTEM_PRIORITIES.get(rank, 0))
        is_static = dig(metadata, "annotations", "kubernetes.io/config.mirror") is not None
        named = spec.get("schedulerName", "")
        return cls(
            key=f"{metadata['namespace']}/{metadata['name']}",
            node=spec.get("nodeName") or None,
            workload=workload_of(metadata),
            scheduler_name=DEFAULT_SCHEDULER if named in (None, "", GKE_SCHEDULER) else named,
            priority=spec["priority"],
            requests=requests_of(spec),
            is_node_bound=is_static or controller_of(metadata).get("kind") in ("DaemonSet", "Node"),
            metadata=metadata,
            spec=spec,
        )

    def as_object(self, name: str, uid: str, scheduler_name: str, node: str | None = None) -> Object:
        """Return the Pod for the simulated scheduler, under a name of ours.

        A Pod's name does not affect its placement.
        """
        metadata = {key: self.metadata.get(key) for key in ("namespace", "labels", "ownerReferences")}
        held_by_nothing = dict.fromkeys(("schedulingGates", "resourceClaims", "workloadRef", "schedulingGroup"))
        spec = self.spec | held_by_nothing | {"schedulerName": scheduler_name, "nodeName": node}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata | {"name": name, "uid": uid}, "spec": spec}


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
