"""A snapshot made ready for a replay: which nodes take part, which Pods stay, and which are placed anew."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.pods.workloads import controller_of
from schedop.problems.errors import InputError
from schedop.problems.text import show, some
from schedop.routing.rules import RoutablePod, RouteRule, Routes
from schedop.routing.selectors import Labels, Selector
from schedop.snapshot.fields.storage import BIND_COMPLETED
from schedop.snapshot.kinds import SCHEMAS
from schedop.snapshot.mobility import held_nodes, why_it_stays
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot

_CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
# Without this, the scheduler takes a claim for one that is still being bound.
BOUND = {"annotations": {BIND_COMPLETED: "yes"}}
# What the scheduler gets beside nodes, Pods, namespaces and claims.
_OTHER_KINDS = (*_CONTROLLERS, "Service", "PersistentVolume", "CSINode")
_SKIPPED_SHOWN = 5


class Scope(NamedTuple):
    namespaces: Sequence[str] = ()
    selector: Selector | None = None
    # Each is a node's name, or a selector.
    without_nodes: Sequence[str] = ()
    # The scheduler names that are simulated. Pods with other names stay where they are.
    scheduler_names: Collection[str] = (DEFAULT_SCHEDULER,)

    def covers(self, pod: Pod) -> bool:
        is_in_namespace = not self.namespaces or pod.metadata["namespace"] in self.namespaces
        return is_in_namespace and (self.selector is None or self.selector.matches(pod.metadata.get("labels") or {}))


class ReplayInput(NamedTuple):
    # With those that were taken away.
    all_nodes: dict[str, Node]
    nodes: list[Node]
    # Each is on one of `all_nodes`.
    staying: list[Pod]
    # In the order in which they are placed.
    replayed: list[Pod]
    # The other kinds, by their plurals.
    others: dict[str, list[Object]]
    notes: list[str]
    namespace_labels: dict[str, Labels]
    # The nodes that never count as saved, each with a sentence that says why.
    held: dict[str, str]
    snapshot: Snapshot

    def route_of(self, pod: Pod, rules: Iterable[RouteRule]) -> RouteRule | None:
        """Return the rule that would take a new Pod like this Pod."""
        applicant = RoutablePod.like(pod.metadata, pod.spec)
        return Routes(rules).match(applicant, self.namespace_labels[applicant.namespace])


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
    volumes = snapshot.objects.get("PersistentVolume", {})
    claims = {
        key: claim | {"metadata": claim["metadata"] | BOUND}
        for key, claim in snapshot.objects.get("PersistentVolumeClaim", {}).items()
        if ("", dig(claim, "spec", "volumeName")) in volumes
    }
    chosen = sorted((pod for pod in pods if pod.key in keys), key=_place_in_line)
    replayed = [_with_known_volumes(pod, claims) for pod in chosen]
    staying = [_with_known_volumes(pod, claims) for pod in pods if pod.node and pod.key not in keys]
    others = {SCHEMAS[kind].kind.plural: snapshot.of(kind) for kind in _OTHER_KINDS}
    others |= {"persistentvolumeclaims": list(claims.values()), "namespaces": namespaces_of(snapshot, pods)}
    labels: dict[str, Labels] = {n["metadata"]["name"]: map_at(n, "metadata", "labels") for n in others["namespaces"]}
    notes = list(_gaps(snapshot, chosen))
    if stripped := [old for old, new in zip(chosen, replayed, strict=True) if old is not new]:
        notes.append(f"Volumes of {_count(stripped)} were ignored: they are ephemeral, unbound or not in the input.")
    return ReplayInput(nodes, list(nodes.values()), staying, replayed, others, notes, labels, {}, snapshot)


def pods_of(snapshot: Snapshot) -> list[Pod]:
    """Return the snapshot's Pods, except those that have ended."""
    priorities = {each["metadata"]["name"]: each["value"] for each in snapshot.of("PriorityClass")}
    running = (each for each in snapshot.of("Pod") if dig(each, "status", "phase") not in ("Succeeded", "Failed"))
    pods = (Pod.of(each, priorities) for each in running)
    return [pod._replace(is_pinned=True) if _owner_names_a_node(snapshot, pod) else pod for pod in pods]


def _owner_names_a_node(snapshot: Snapshot, pod: Pod) -> bool:
    owner = controller_of(pod.metadata)
    found = snapshot.find(owner.get("kind", ""), owner.get("name", ""), pod.namespace)
    return bool(dig(found, "spec", "template", "spec", "nodeName"))


def nodes_of(snapshot: Snapshot) -> dict[str, Node]:
    if not snapshot.of("Node"):
        advice = "a dump needs at least `kubectl get nodes,pods,replicasets -A -o json`"
        cause = next((str(each) for each in snapshot.skipped if each.kind == "Node"), advice)
        raise InputError(f"there is no Node; {cause}")
    return {node.name: node for node in sorted(map(Node.of, snapshot.of("Node")), key=lambda node: node.name)}


def _removed(nodes: dict[str, Node], texts: Sequence[str]) -> set[str]:
    removed = set()
    for text in texts:
        selector = None if text in nodes else Selector.parse(text)
        chosen = {name for name, node in nodes.items() if selector.matches(node.labels)} if selector else {text}
        if not chosen:
            raise InputError(f"--without-nodes {show(text)} matches no node")
        removed |= chosen
    if len(removed) == len(nodes):
        raise InputError("--without-nodes leaves no node")
    return removed


def _place_in_line(pod: Pod) -> tuple[int, str]:
    """Return the sort key for the replay: priority, and then age. Pods of the same second keep the input's order."""
    return -pod.priority, pod.metadata.get("creationTimestamp") or ""


def _with_known_volumes(pod: Pod, claims: dict[tuple[str, str], Object]) -> Pod:
    def is_known(volume: Object) -> bool:
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        return volume.get("ephemeral") is None and (claim is None or (pod.metadata["namespace"], claim) in claims)

    volumes = list_at(pod.spec, "volumes")
    return (
        pod if all(map(is_known, volumes)) else pod._replace(spec=pod.spec | {"volumes": [*filter(is_known, volumes)]})
    )


def namespaces_of(snapshot: Snapshot, pods: list[Pod]) -> list[Object]:
    known = snapshot.objects.get("Namespace", {})
    missing = sorted({pod.metadata["namespace"] for pod in pods} - {name for _, name in known})
    return [
        *known.values(),
        *({"metadata": {"name": n, "labels": {"kubernetes.io/metadata.name": n}}} for n in missing),
    ]


def _malformed(snapshot: Snapshot) -> Iterator[str]:
    skipped = [
        each for each in snapshot.skipped if each.kind in ("Node", "Pod", "PersistentVolumeClaim", *_OTHER_KINDS)
    ]
    yield from map(str, skipped[:_SKIPPED_SHOWN])
    if rest := skipped[_SKIPPED_SHOWN:]:
        yield f"{len(rest)} more malformed objects were left out."


def _gaps(snapshot: Snapshot, pods: list[Pod]) -> Iterator[str]:
    """Describe what the input lacks, where that can change the placement of these Pods."""
    yield from _malformed(snapshot)
    for kind, count in _missing_owners(snapshot, pods).items():
        yield f"The input lacks the {kind}s of {count} Pods, so default spreading is off for those Pods."
    has_claims = any(dig(volume, "persistentVolumeClaim") for pod in pods for volume in list_at(pod.spec, "volumes"))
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
    if snapshot.is_old:
        yield "An earlier schedop saved the snapshot, so it does not show the Pods that were given their nodes."


def _missing_owners(snapshot: Snapshot, pods: list[Pod]) -> Counter[str]:
    missing: Counter[str] = Counter()
    for pod in pods:
        owner = controller_of(pod.metadata)
        kind, key = owner.get("kind", ""), (pod.metadata["namespace"], owner.get("name"))
        if kind in _CONTROLLERS and key not in snapshot.objects.get(kind, {}):
            missing[kind] += 1
    return missing


def _count(pods: list[Pod]) -> str:
    return f"the Pod {pods[0].key}" if len(pods) == 1 else f"{len(pods)} Pods"
