"""A snapshot's nodes, Pods and namespaces, ready for use."""

from collections.abc import Iterable

from schedop.pods.phase import has_ended
from schedop.pods.requests import amounts
from schedop.pods.workloads import controller_of
from schedop.problems.errors import InputError
from schedop.snapshot import kinds
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.snapshot import Snapshot

DUMP_ADVICE = "make a snapshot with `schedop snapshot`"


def nodes_of(snapshot: Snapshot) -> dict[str, Node]:
    if not snapshot.of(kinds.NODE):
        cause = next((str(skipped) for skipped in snapshot.skipped if skipped.kind == "Node"), DUMP_ADVICE)
        raise InputError(f"there is no Node; {cause}")
    return {node.name: node for node in sorted(map(Node.of, snapshot.of(kinds.NODE)), key=lambda node: node.name)}


def pods_of(snapshot: Snapshot) -> list[Pod]:
    """Return the snapshot's Pods, except those that have ended."""
    priorities = {
        priority_class["metadata"]["name"]: priority_class["value"]
        for priority_class in snapshot.of(kinds.PRIORITY_CLASS)
    }
    running = (pod for pod in snapshot.of(kinds.POD) if not has_ended(pod))
    pods = (Pod.of(raw, priorities) for raw in running)
    return [pod._replace(is_pinned=True) if _owner_names_a_node(snapshot, pod) else pod for pod in pods]


def with_use(snapshot: Snapshot, pods: Iterable[Pod]) -> list[Pod]:
    """Return the Pods, each with its use if the metrics API has given that use."""
    measured = []
    for pod in pods:
        found = snapshot.find(kinds.POD_METRICS, pod.name, pod.namespace)
        usages = [amounts(container.get("usage", {})) for container in found.get("containers", [])] if found else []
        use = {name: sum(usage.get(name, 0) for usage in usages) for name in ("cpu", "memory")}
        measured.append(pod._replace(use=use) if use["memory"] else pod)
    return measured


def _owner_names_a_node(snapshot: Snapshot, pod: Pod) -> bool:
    owner = controller_of(pod.metadata)
    kind = kinds.WORKLOAD_KINDS.get(owner.get("kind", ""))
    found = snapshot.find(kind, owner["name"], pod.namespace) if kind else None
    return bool(found and found.get("spec", {}).get("template", {}).get("spec", {}).get("nodeName"))


def namespace_labels(snapshot: Snapshot, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return the labels of the snapshot's namespaces, and of these further namespaces."""
    known = {
        namespace["metadata"]["name"]: namespace["metadata"].get("labels", {})
        for namespace in snapshot.of(kinds.NAMESPACE)
    }
    return {name: {"kubernetes.io/metadata.name": name} | known.get(name, {}) for name in sorted({*known, *names})}
