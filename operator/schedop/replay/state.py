"""The objects of a simulated cluster. Every change is noted, so that it can be sent to the scheduler or be undone."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from schedop.pods.requests import Amounts
from schedop.snapshot import kinds
from schedop.snapshot.catalog import Catalog
from schedop.snapshot.contents import namespace_labels, nodes_of, pods_of
from schedop.snapshot.events import time_of
from schedop.snapshot.fields.pods import PodSpec
from schedop.snapshot.fields.workloads import EventObject
from schedop.snapshot.kinds import ObjectKind
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.workloads import Workload

T = TypeVar("T")


class Disruption(Enum):
    EVICTED = "evicted"
    PREEMPTED = "preempted"
    LOST = "lost"


class Disrupted(NamedTuple):
    pod: Pod
    how: Disruption
    # The Pod that preempted it.
    by: Pod | None = None


@dataclasses.dataclass
class Attempt:
    """A block of changes, which is undone at its end unless it is kept."""

    is_kept: bool = False


class ClusterState:
    def __init__(
        self,
        snapshot: Snapshot,
        nodes: Iterable[Node] | None = None,
        pods: Iterable[Pod] | None = None,
        *,
        counts_pods: bool = False,
    ) -> None:
        """Start from a snapshot, or from only these nodes and Pods of the snapshot."""
        self.snapshot = dataclasses.replace(snapshot, objects={k: dict(v) for k, v in snapshot.objects.items()})
        self.nodes = nodes_of(snapshot) if nodes is None else {node.name: node for node in nodes}
        self.initial_pods = pods_of(snapshot) if pods is None else list(pods)
        # What all nodes offer together at the start.
        self.initial_room: Amounts = defaultdict(float)
        for resource, size in (entry for node in self.nodes.values() for entry in node.allocatable.items()):
            self.initial_room[resource] += size
        self.catalog = Catalog(snapshot, self.initial_pods, counts_pods=counts_pods)
        namespaces = {namespace for objects in snapshot.objects.values() for namespace, _ in objects if namespace}
        self.namespace_labels = namespace_labels(snapshot, namespaces)
        self.pods: dict[str, Pod] = {}
        # What the Pods on each node request together. The resource "pods" is their number.
        self.requested: dict[str | None, Amounts] = defaultdict(lambda: defaultdict(float))
        self.disrupted: list[Disrupted] = []
        # The workloads whose controllers have work to do.
        self.unsettled: dict[str, bool] = {}
        # What has changed since the scheduler was last told, by kind.
        self.changed: dict[ObjectKind[Any], dict[Any, None]] = defaultdict(dict)
        # The first counter has the changes that may have made room. The second has all changes of Pods that have a
        # node.
        self.room_changes = self.bound_changes = 0
        self._on_node: dict[str | None, dict[str, Pod]] = defaultdict(dict)
        self._of_workload: dict[str | None, dict[str, Pod]] = defaultdict(dict)
        self._in_namespace: dict[str, dict[str, Pod]] = defaultdict(dict)
        self._workloads: dict[str, Workload] = {}
        self._undo: list[Callable[[], object]] | None = None
        self._numbers = itertools.count(1)
        for pod in _with_shared_specs(self.initial_pods):
            self._write_pod(pod.key, pod)

    def pods_on(self, node: str | None) -> list[Pod]:
        """Return the Pods of a node, or with None the Pods that have no node."""
        return list(self._on_node[node].values())

    def pods_of(self, workload: str) -> list[Pod]:
        """Return a workload's Pods. A Pod without an owner is its own workload, as namespace/Pod/name."""
        return list(self._of_workload[workload].values())

    def pods_in(self, namespace: str) -> list[Pod]:
        return list(self._in_namespace[namespace].values())

    @property
    def bound(self) -> list[Pod]:
        return [pod for name in self.nodes for pod in self._on_node[name].values()]

    @property
    def nominated(self) -> list[Pod]:
        return [pod for pod in self._on_node[None].values() if pod.nominated_node in self.nodes]

    def node_of(self, pod: Pod) -> Node:
        return self.nodes[pod.node or ""]

    def free_on(self, node: Node) -> Amounts:
        requested = self.requested[node.name]
        return {resource: size - requested.get(resource, 0) for resource, size in node.allocatable.items()}

    def workload(self, key: str) -> Workload:
        return self._workloads.get(key) or self.catalog[key]

    @property
    def workload_keys(self) -> list[str]:
        return sorted({*self.catalog.keys, *self._workloads})

    def events_of(self, namespace: str, kind: str, name: str) -> list[EventObject]:
        """Return the Events about an object, the latest first."""
        return self._events.get((namespace, kind, name), [])

    @cached_property
    def _events(self) -> dict[tuple[str | None, ...], list[EventObject]]:
        found: dict[tuple[str | None, ...], list[EventObject]] = defaultdict(list)
        for event in sorted(self.snapshot.of(kinds.EVENT), key=time_of, reverse=True):
            about = event.get("involvedObject", {})
            found[event["metadata"]["namespace"], about.get("kind"), about.get("name")].append(event)
        return found

    def new_suffix(self) -> str:
        """Return an end for a name that no other name has. An undo does not give the suffix back."""
        return f"new{next(self._numbers)}"

    def put_pod(self, pod: Pod) -> None:
        self._change(self._write_pod, pod.key, self.pods.get(pod.key), pod)

    def remove_pod(self, pod: Pod) -> None:
        self._change(self._write_pod, pod.key, self.pods.get(pod.key), None)

    def bind(self, pod: Pod, node: str) -> Pod:
        """Put a Pod on a node. The Pod is ready at once, unless the node is down."""
        bound = pod._replace(node=node, nominated_node=None, is_ready=not self.nodes[node].is_down)
        self.put_pod(bound)
        return bound

    def put_node(self, node: Node) -> None:
        self._change(self._write_node, node.name, self.nodes.get(node.name), node)

    def remove_node(self, name: str) -> None:
        self._change(self._write_node, name, self.nodes[name], None)

    def put(self, kind: ObjectKind[T], namespace: str, name: str, found: T) -> None:
        """Add or replace an object that is not a Pod, node or workload."""
        before = self.snapshot.find(kind, name, namespace)
        self._change(partial(self._write_object, kind), (namespace, name), before, found)

    def put_workload(self, workload: Workload) -> None:
        key = workload.key
        self._change(partial(_write, self._workloads), key, self._workloads.get(key), workload)

    def mark(self, workload: str, *, is_settled: bool) -> None:
        self._change(
            partial(_write, self.unsettled), workload, self.unsettled.get(workload), None if is_settled else True
        )

    def note(self, disrupted: Disrupted) -> None:
        self.disrupted.append(disrupted)
        if self._undo is not None:
            self._undo.append(self.disrupted.pop)

    @contextmanager
    def undone(self) -> Iterator[Attempt]:
        """Undo the changes of a block at its end, unless the block keeps them."""
        outer, attempt = self._undo, Attempt()
        own: list[Callable[[], object]] = []
        self._undo = own
        try:
            yield attempt
        finally:
            self._undo = outer
            if not attempt.is_kept:
                for step in reversed(own):
                    step()
            elif outer is not None:
                outer += own

    def _change(self, write: Callable[[Any, Any], None], key: object, before: object, after: object) -> None:
        if self._undo is not None:
            self._undo.append(partial(write, key, before))
        write(key, after)

    def _write_pod(self, key: str, pod: Pod | None) -> None:
        if before := self.pods.get(key):
            self._count(before, None, -1)
            self.room_changes += bool(
                before.nominated_node or (before.node and (pod is None or pod.node != before.node))
            )
        self.bound_changes += bool((before and before.node) or (pod and pod.node))
        if pod:
            self._count(pod, pod, 1)
        _write(self.pods, key, pod)
        self.changed[kinds.POD][key] = None

    def _count(self, pod: Pod, entry: Pod | None, sign: int) -> None:
        for index in (self._on_node[pod.node], self._of_workload[group_of(pod)], self._in_namespace[pod.namespace]):
            _write(index, pod.key, entry)
        requested = self.requested[pod.node]
        requested["pods"] += sign
        for resource, size in pod.size.items():
            requested[resource] += sign * size

    def _write_node(self, name: str, node: Node | None) -> None:
        _write(self.nodes, name, node)
        self.changed[kinds.NODE][name] = None
        self.room_changes += 1

    def _write_object(self, kind: ObjectKind[Any], key: tuple[str, str], found: object) -> None:
        _write(self.snapshot.objects.setdefault(kind.name, {}), key, found)
        self.changed[kind][key] = None
        self.room_changes += 1


def likeness_of(pod: Pod) -> object:
    """Return a value that is the same for waiting Pods that fit the same nodes. It is valid while their spec lives."""
    return (id(pod.spec), pod.key) if any(pod.claims()) else id(pod.spec)


def _with_shared_specs(pods: Iterable[Pod]) -> Iterator[Pod]:
    """Let the like waiting Pods of one owner share a spec, as new Pods do. The names of volumes are often random."""
    specs: dict[str, PodSpec] = {}
    for pod in pods:
        if pod.node or not pod.workload or pod.workload_kind == "StatefulSet":
            yield pod
            continue
        volumes = [
            volume | {"name": ""} if "ephemeral" not in volume else volume for volume in pod.spec.get("volumes", [])
        ]
        text = repr((pod.namespace, pod.owner_name, pod.spec | {"volumes": volumes}))
        yield pod._replace(spec=specs.setdefault(text, pod.spec))


def group_of(pod: Pod) -> str:
    """Return a Pod's workload, or namespace/Pod/name for a Pod that no workload owns."""
    return pod.workload if pod.workload and "/Node/" not in pod.workload else f"{pod.namespace}/Pod/{pod.name}"


def _write(mapping: dict[Any, Any], key: object, value: object) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value
