"""The controller of a DaemonSet."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from schedop.replay.controllers.step import NewPod, Step
from schedop.snapshot import matching
from schedop.snapshot.objects import Node, Pod
from schedop.snapshot.workloads import ON_DELETE, Workload


def node_meant_for(pod: Pod) -> str:
    terms = (matching.required_affinity(pod) or {}).get("nodeSelectorTerms", [])
    names = (name for term in terms for each in term.get("matchFields", []) for name in each.get("values", []))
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
    # A Pod does not show its DaemonSet's node affinity, so without the template the DaemonSet keeps its nodes.
    by_name = {node.name: node for node in nodes}
    wanted = [name for name, node in by_name.items() if should_run(model, node)] if workload.has_template else []
    staying = {
        name for name in by_node.keys() & by_name.keys() if not workload.has_template or _may_stay(model, by_name[name])
    }
    create = [NewPod(workload.revisions[-1], node=name) for name in wanted if name not in by_node]
    delete = [pod for name, own in by_node.items() if name not in staying for pod in own if not pod.is_terminating]
    workload = workload._replace(replicas=len({*wanted, *staying}))
    if create or delete or workload.strategy.type == ON_DELETE:
        return Step(workload, create, delete)
    return _rolled(workload, {name: by_node[name] for name in wanted})


def _rolled(workload: Workload, by_node: dict[str, list[Pod]]) -> Step:
    steps = workload.strategy.steps(workload.kind, len(by_node))
    new = {name: pod for name, own in by_node.items() for pod in own if workload.is_current(pod)}
    old = {name: pod for name, own in by_node.items() for pod in own if not workload.is_current(pod)}
    unready = [name for name, pod in old.items() if name not in new and not pod.is_ready]
    ready = [name for name, pod in old.items() if name not in new and pod.is_ready]
    starting = sum(not pod.is_ready for pod in new.values())
    if steps.surge:
        chosen = unready + ready[: max(steps.surge - starting, 0)]
        done = [pod for name, pod in old.items() if name in new and new[name].is_ready]
        return Step(workload, [NewPod(workload.revisions[-1], node=name) for name in chosen], done)
    chosen = unready + ready[: max(steps.unavailable - starting - len(unready), 0)]
    return Step(workload, delete=[old[name] for name in chosen if not old[name].is_terminating])
