"""Cordons and taints. A taint that describes a node's state is a fault of that node, and is never to be tolerated."""

from collections.abc import Iterator

from schedop.problems.text import some
from schedop.snapshot import matching
from schedop.snapshot.fields.common import Taint
from schedop.snapshot.mobility import is_control_plane, is_virtual
from schedop.snapshot.objects import CORDON_TAINT, LEAVING_TAINTS, Node, gpus_in, is_passing
from schedop.why.evidence import faults_of, is_failing
from schedop.why.remedies import APPEND, Advice, Distance, Edit, Means, Obstacle, Remedy, Step, describe
from schedop.why.subject import Subject

_FOR_THE_SYSTEM = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly")
_REPAIRS = {
    "node.kubernetes.io/disk-pressure": "Free disk space on {node}, or give the node a larger disk.",
    "node.kubernetes.io/memory-pressure": "Find the Pods on {node} that use more memory than they request.",
    "node.kubernetes.io/pid-pressure": "Find the Pods on {node} that start too many processes.",
    "node.kubernetes.io/network-unavailable": "Repair the network plugin or the routes of {node}.",
    "node.kubernetes.io/not-ready": "Repair what {node} reports, or replace the node.",
    "node.kubernetes.io/unreachable": "Check the machine and the kubelet of {node}, or replace the node.",
    "node.kubernetes.io/out-of-service": "Someone has marked {node} as shut down. Restore or replace the node.",
    "node.cloudprovider.kubernetes.io/uninitialized": "Check the cloud controller manager, which must set up {node}.",
}
_START_UP = "An agent removes that taint once the agent is ready. If {node} is not new, check that agent."


def cordon(_: Subject, node: Node) -> Iterator[Obstacle]:
    risk = "A node is cordoned on purpose, as for maintenance. Make sure that this work is over."
    remedy = Remedy(gives_up=risk, step=Step.REPAIR, means=Means.UNCORDON)
    yield Obstacle("cordon", f"{node.name} is cordoned.", [remedy], distance=Distance.UNWELL)


def taints(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for taint in matching.untolerated(node, subject.pod):
        if taint["key"] == CORDON_TAINT and node.is_cordoned:
            yield from cordon(subject, node)
        elif taint["key"].startswith(LEAVING_TAINTS):
            text = f"{node.name} is being removed, and has the taint {_spelled(taint)}."
            yield Obstacle("leaving", text, distance=Distance.UNWELL)
        else:
            yield _unwell(subject, node, taint) if is_passing(taint) else _kept_for_others(subject, node, taint)


def _spelled(taint: Taint) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


def _unwell(subject: Subject, node: Node, taint: Taint) -> Obstacle:
    reports = f", and reports {faults_of(node)}" if node.faults else ""
    advice = _REPAIRS.get(taint["key"], _START_UP).format(node=node.name)
    agents = [pod for pod in subject.cluster.pods_on(node.name) if pod.is_node_bound and is_failing(pod)]
    if agents and not node.is_down:
        advice += f" These agents on the node are not ready: {some([agent.key for agent in agents], 3)}."
    text = f"{node.name} has the taint {_spelled(taint)}{reports}."
    return Obstacle(taint["key"], text, advice=Advice(advice, [describe("node", node.name)]), distance=Distance.UNWELL)


def _kept_for_others(subject: Subject, node: Node, taint: Taint) -> Obstacle:
    name, key = _spelled(taint), taint["key"]
    toleration = {"key": key, **({"value": taint["value"]} if taint.get("value") else {"operator": "Exists"})}
    tolerate = Remedy(f"tolerate {name}", [Edit(("tolerations", APPEND), toleration | {"effect": taint["effect"]})])
    found = Obstacle(name, f"The Pod does not tolerate the taint {name}.", distance=Distance.KEPT_FOR_OTHERS)
    if is_virtual(node):
        return found
    if _asks_for_such_nodes(subject, node, taint):
        return found._replace(remedies=[tolerate._replace(step=Step.SLIP)])
    if not key.startswith(_FOR_THE_SYSTEM):
        return found._replace(remedies=[tolerate._replace(gives_up="The taint keeps those nodes for other Pods.")])
    if all(map(is_control_plane, subject.cluster.nodes.values())):
        text = "The cluster has no worker node. Join a worker, or remove the taint if this cluster is to have none."
        return found._replace(advice=Advice(text, step=Step.ROOM))
    return found


def _asks_for_such_nodes(subject: Subject, node: Node, taint: Taint) -> bool:
    """Return whether the Pod's GPUs or selectors single out nodes that all have this taint."""
    pod, nodes = subject.pod, subject.cluster.nodes.values()

    def is_wanted(other: Node) -> bool:
        return matching.has_the_labels(other, pod) and bool(gpus_in(other.allocatable) or not gpus_in(pod.requests))

    without = [other for other in nodes if taint not in other.taints and not is_control_plane(other)]
    is_for_its_gpus = bool(gpus_in(pod.requests) and gpus_in(node.allocatable))
    return not any(map(is_wanted, without)) and (bool(without) or is_for_its_gpus)
