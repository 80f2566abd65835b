"""A snapshot made ready for a replay: which nodes take part, which Pods stay, and which are placed anew."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.pods.workloads import controller_of
from schedop.problems.errors import InputError
from schedop.problems.text import some
from schedop.replay.state import ClusterState
from schedop.routing.selectors import Selector
from schedop.snapshot import kinds
from schedop.snapshot.contents import nodes_of, pods_of
from schedop.snapshot.mobility import held_nodes, why_it_stays
from schedop.snapshot.naming import nodes_named
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.snapshot.volumes import may_use, volume_name

_CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
_READ_KINDS = ("Node", "Pod", "PersistentVolumeClaim", "PersistentVolume", "CSINode", "Service", *_CONTROLLERS)
_SKIPPED_SHOWN = 5


class Scope(NamedTuple):
    namespaces: Sequence[str] = ()
    selector: Selector | None = None
    # Each is a node's name, or a selector.
    without_nodes: Sequence[str] = ()
    # The scheduler names that are simulated. Pods with other names stay where they are.
    scheduler_names: Collection[str] = (DEFAULT_SCHEDULER,)

    def covers(self, pod: Pod) -> bool:
        is_in_namespace = not self.namespaces or pod.namespace in self.namespaces
        return is_in_namespace and (self.selector is None or self.selector.matches(pod.labels))


class ReplayInput(NamedTuple):
    # All nodes, including those that --without-nodes takes away.
    all_nodes: dict[str, Node]
    nodes: list[Node]
    # The Pods that stay where they are, each on one of `all_nodes`.
    staying: list[Pod]
    # In the order in which they are placed.
    replayed: list[Pod]
    notes: list[str]
    # The nodes that never count as saved, each with a sentence that says why.
    held: dict[str, str]
    snapshot: Snapshot

    def runnable(self) -> list[Pod]:
        """Return the replayed Pods, except the Pending Pods that not even an empty node of any type would take."""
        types = [node.copy("", {}) for node in {node.group: node for node in self.nodes}.values()]

        def could_run(pod: Pod) -> bool:
            large = (
                node
                for node in types
                if all(size <= node.allocatable.get(name, 0) for name, size in pod.requests.items())
            )
            return any(may_use(pod, node, self.snapshot) for node in large)

        return [pod for pod in self.replayed if pod.node or could_run(pod)]

    def state(self, *, keeps_places: bool) -> ClusterState:
        """Return a cluster of these nodes and Pods. Unless it keeps their places, the replayed Pods have no node."""
        present = {node.name for node in self.nodes}
        replayed = [
            pod
            if keeps_places and pod.node in present
            else pod._replace(node=None, is_ready=False, nominated_node=None)
            for pod in self.replayed
        ]
        staying = [pod for pod in self.staying if pod.node in present]
        return ClusterState(self.snapshot, self.nodes, [*staying, *replayed], counts_pods=True)


def input_for_scope(snapshot: Snapshot, scope: Scope) -> ReplayInput:
    """Prepare a replay of the Pods in scope that can move. Those on nodes that are taken away are always in scope."""
    nodes, alive = nodes_of(snapshot), [pod for pod in pods_of(snapshot) if not pod.is_terminating]
    places = {None, *nodes}
    pods = [pod for pod in alive if pod.node in places]
    removed = _removed(nodes, scope.without_nodes)
    wanted = [pod for pod in pods if not pod.is_node_bound and (scope.covers(pod) or pod.node in removed)]
    excluded = {pod.key: reason for pod in wanted if (reason := _why_not_replayed(pod, scope))}
    replay = _staged(snapshot, nodes, pods, {pod.key for pod in wanted} - excluded.keys())
    return replay._replace(
        nodes=[node for node in replay.nodes if node.name not in removed],
        notes=[*replay.notes, *_on_absent_nodes(alive, nodes), *_not_replayed(excluded)],
        held=held_nodes(replay.nodes, pods, scope.scheduler_names),
    )


def _why_not_replayed(pod: Pod, scope: Scope) -> str | None:
    return "has a scheduling gate" if pod.spec.get("schedulingGates") else why_it_stays(pod, scope.scheduler_names)


def _not_replayed(reasons: dict[str, str]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for key, reason in reasons.items():
        by_reason[reason].append(key)
    for reason, keys in list(by_reason.items())[:_SKIPPED_SHOWN]:
        yield f"A Pod that {reason} is left as it is: {some(keys, 3)}."


def _on_absent_nodes(pods: list[Pod], nodes: dict[str, Node]) -> Iterator[str]:
    if elsewhere := [pod for pod in pods if pod.node and pod.node not in nodes]:
        absent = some(sorted({pod.node or "" for pod in elsewhere}))
        yield f"The input lacks the node {absent}, so the replay leaves out {_count(elsewhere)} there."


def _staged(snapshot: Snapshot, nodes: dict[str, Node], pods: list[Pod], keys: set[str]) -> ReplayInput:
    chosen = sorted((pod for pod in pods if pod.key in keys), key=_place_in_line)
    replayed = [_with_known_volumes(pod, snapshot) for pod in chosen]
    staying = [pod for pod in pods if pod.node and pod.key not in keys]
    notes = list(_gaps(snapshot, chosen))
    if stripped := [old for old, new in zip(chosen, replayed, strict=True) if old is not new]:
        notes.append(f"Volumes of {_count(stripped)} were ignored: they are ephemeral, unbound or not in the input.")
    return ReplayInput(nodes, list(nodes.values()), staying, replayed, notes, {}, snapshot)


def _removed(nodes: dict[str, Node], texts: Sequence[str]) -> set[str]:
    removed = {node.name for text in texts for node in nodes_named(text, nodes, "--without-nodes")}
    if len(removed) == len(nodes):
        raise InputError("--without-nodes leaves no node")
    return removed


def _place_in_line(pod: Pod) -> tuple[int, str]:
    """Return the sort key for the replay: priority, and then age. Pods of the same second keep the input's order."""
    return -pod.priority, pod.metadata.get("creationTimestamp") or ""


def _with_known_volumes(pod: Pod, snapshot: Snapshot) -> Pod:
    """Return a Pod without the volumes that are not bound to a known place."""
    unknown = set()
    for index, name in pod.claims():
        claim = snapshot.find(kinds.CLAIM, name, pod.namespace)
        if (
            "ephemeral" in pod.spec["volumes"][index]
            or not claim
            or not snapshot.find(kinds.VOLUME, volume_name(claim))
        ):
            unknown.add(index)
    if not unknown:
        return pod
    volumes = [volume for index, volume in enumerate(pod.spec["volumes"]) if index not in unknown]
    return pod._replace(spec=pod.spec | {"volumes": volumes})


def _malformed(snapshot: Snapshot) -> Iterator[str]:
    skipped = [entry for entry in snapshot.skipped if entry.kind in _READ_KINDS]
    yield from map(str, skipped[:_SKIPPED_SHOWN])
    if rest := skipped[_SKIPPED_SHOWN:]:
        yield f"{len(rest)} more malformed objects were left out."


def _gaps(snapshot: Snapshot, pods: list[Pod]) -> Iterator[str]:
    """Describe what the input lacks, where that can change the placement of these Pods."""
    yield from _malformed(snapshot)
    for kind, count in _missing_owners(snapshot, pods).items():
        yield f"The input lacks the {kind}s of {count} Pods, so default spreading is off for those Pods."
    has_claims = any(name for pod in pods for _, name in pod.claims())
    needs_classes = any(pod.spec.get("priorityClassName") and not pod.priority for pod in pods)
    for kind, matters, effect in (
        ("Service", True, "a Pod that only a Service selects is not spread by default"),
        ("Namespace", True, "an affinity or a route finds namespaces only by their names"),
        ("PersistentVolumeClaim", has_claims, "no volume holds a Pod in its zone"),
        ("PersistentVolume", has_claims, "no volume holds a Pod in its zone"),
        ("CSINode", has_claims, "a node takes any number of volumes"),
        ("PriorityClass", needs_classes, "a Pod that only names its class has the priority 0"),
    ):
        if matters and kind not in snapshot.objects:
            yield f"The input lacks the kind {kind}, so {effect}."
    if any(pod.spec.get("schedulerName") == GKE_SCHEDULER for pod in pods):
        yield "GKE's scheduler packs Pods in this cluster, unlike upstream's default config; see --baseline."
    if snapshot.fields == 1:
        yield "An earlier schedop saved the snapshot, so it does not show the Pods that were given their nodes."


def _missing_owners(snapshot: Snapshot, pods: list[Pod]) -> Counter[str]:
    missing: Counter[str] = Counter()
    for pod in pods:
        owner = controller_of(pod.metadata)
        kind, key = owner.get("kind", ""), (pod.metadata["namespace"], owner.get("name"))
        if kind in _CONTROLLERS and key not in snapshot.objects.get(kind, {}):
            missing[kind] += 1
    return missing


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
    return [*notes, old] if snapshot.fields == 1 else notes


def _count(pods: list[Pod]) -> str:
    return f"the Pod {pods[0].key}" if len(pods) == 1 else f"{len(pods)} Pods"
