"""The controller of a DaemonSet."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from schedop.replay.controllers.step import NewPod, Step
from schedop.snapshot import matching
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.workloads import ON_DELETE, Steps, Workload


def node_meant_for(pod: Pod) -> str:
    terms = (matching.required_affinity(pod) or {}).get("nodeSelectorTerms", [])
    names = (name for term in terms for field in term.get("matchFields", []) for name in field.get("values", []))
    return pod.node or next(names, "")


def should_run(model: Pod, node: Node) -> bool:
    """Return whether a node gets a Pod. `model` is a Pod of the current template that is tied to no node."""
    return matching.has_the_labels(node, model) and not matching.untolerated(node, model)


def _may_stay(model: Pod, node: Node) -> bool:
    is_evicted = any(taint["effect"] == "NoExecute" for taint in matching.untolerated(node, model))
    return matching.has_the_labels(node, model) and not is_evicted


def next_step(workload: Workload, pods: Sequence[Pod], model: Pod, nodes: Iterable[Node]) -> Step:
    by_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_node[node_meant_for(pod)].append(pod)
    wanted, staying = _nodes_for(workload, model, list(nodes), by_node.keys())
    create = [NewPod(workload.revisions[-1], node=name) for name in wanted if name not in by_node]
    delete = [pod for name, own in by_node.items() if name not in staying for pod in own if not pod.is_terminating]
    workload = workload._replace(replicas=len({*wanted, *staying}))
    if create or delete or workload.strategy.type == ON_DELETE:
        return Step(workload, create, delete)
    return _rolled(workload, {name: by_node[name] for name in wanted})


def _nodes_for(
    workload: Workload, model: Pod, nodes: list[Node], present: Collection[str]
) -> tuple[list[str], set[str]]:
    """Return the nodes that should get a Pod, and those of the present nodes that may keep their Pod."""
    if not workload.has_template:  # A Pod does not show its DaemonSet's node affinity.
        return [], {node.name for node in nodes if node.name in present}
    staying = {node.name for node in nodes if node.name in present and _may_stay(model, node)}
    return [node.name for node in nodes if should_run(model, node)], staying


def _rolled(workload: Workload, by_node: dict[str, list[Pod]]) -> Step:
    steps, old, new = workload.strategy.steps(workload.kind, len(by_node)), dict[str, Pod](), dict[str, Pod]()
    for name, own in by_node.items():
        for pod in own:
            (new if workload.is_current(pod) else old)[name] = pod
    starting = sum(not pod.is_ready for pod in new.values())
    chosen = _next_nodes({name: pod for name, pod in old.items() if name not in new}, steps, starting)
    if not steps.surge:
        return Step(workload, delete=[old[name] for name in chosen if not old[name].is_terminating])
    done = [old[name] for name in sorted(old.keys() & new.keys()) if new[name].is_ready]
    return Step(workload, [NewPod(workload.revisions[-1], node=name) for name in chosen], done)


def _next_nodes(old: dict[str, Pod], steps: Steps, starting: int) -> list[str]:
    """Return the nodes to update now. A node whose old Pod is not ready need not wait."""
    unready = [name for name, pod in old.items() if not pod.is_ready]
    allowance = (steps.surge or steps.unavailable - len(unready)) - starting
    return unready + [name for name, pod in old.items() if pod.is_ready][: max(allowance, 0)]
