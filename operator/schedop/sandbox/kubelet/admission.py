"""Rejects a Pod for which its node has no room, as a kubelet does."""

from collections import defaultdict
from typing import NamedTuple

from schedop.gojson.values import Object, map_at
from schedop.kubeclient.meta import Meta
from schedop.kubeclient.store import Store
from schedop.pods.admission import HostPort, Sizes, host_ports_of, lacking, sizes_offered_by, sizes_taken_by, total
from schedop.state import kinds


class Rejection(NamedTuple):
    reason: str
    message: str


class _Node(NamedTuple):
    meta: Meta
    group: str
    offered: Sizes


class _RunningPod(NamedTuple):
    sizes: Sizes
    host_ports: tuple[HostPort, ...]


def _node(raw: Object, before: _Node | None) -> _Node:
    return _Node(Meta.of(raw), raw["metadata"]["name"], sizes_offered_by(map_at(raw, "status", "allocatable")))


class Admission:
    def __init__(self) -> None:
        self.nodes = Store(kinds.NODE, _node)
        self._running: dict[str, dict[str, _RunningPod]] = defaultdict(dict)

    def admit(self, pod: Object) -> Rejection | None:
        """Count a Pod against its node, or return why the node rejects it. A node that does not exist takes any Pod."""
        spec = pod["spec"]
        node, running = self.nodes.named(spec["nodeName"]), self._running[spec["nodeName"]]
        new = _RunningPod(sizes_taken_by(spec), host_ports_of(spec))
        if node and (short := lacking(new.sizes, total(other.sizes for other in running.values()), node.offered)):
            return Rejection(f"OutOf{short[0]}", f"Pod was rejected: Node didn't have enough resource: {short[0]}")
        if any(
            port.clashes_with(taken)
            for port in new.host_ports
            for other in running.values()
            for taken in other.host_ports
        ):
            return Rejection(
                "NodePorts", "Pod was rejected: node(s) didn't have free ports for the requested pod ports"
            )
        running[pod["metadata"]["uid"]] = new
        return None

    def release(self, node: str, uid: str) -> None:
        self._running[node].pop(uid, None)
