"""A lack of room, and resources that no node offers."""

from collections.abc import Iterator

from schedop.gojson.values import list_at
from schedop.problems.text import counted, some
from schedop.replay.limits import device_resources
from schedop.snapshot import kinds, matching
from schedop.snapshot.objects import SYSTEM_PRIORITIES, Node, Pod, gpus_in
from schedop.snapshot.quantities import quantity
from schedop.why.evidence import is_failing
from schedop.why.obstacles.requests import smaller_requests, what_it_asks, with_the_meant_unit, with_the_name
from schedop.why.remedies import ADD_NODES, MOVE_PODS, Advice, Distance, Edit, Obstacle, Remedy, Step, describe
from schedop.why.slips import meant_name
from schedop.why.subject import Subject

_FOR_NODE_AGENTS = "system-node-critical"


def requests(subject: Subject, node: Node) -> Iterator[Obstacle]:
    cluster, pod = subject.cluster, subject.pod
    more_room = [MOVE_PODS, _higher_priority(subject, node) if pod.is_node_bound else ADD_NODES]
    if (running := len(cluster.pods_on(node.name))) >= node.allocatable.get("pods", 0):
        yield Obstacle("pods", f"{node.name} has {counted(running, 'Pod')}, which is its limit.", more_room)
    ahead = [other for other in cluster.nominated if _is_ahead(other, pod, node)]
    for resource, size in pod.requests.items():
        taken = cluster.requested[node.name][resource] + sum(other.requests.get(resource, 0) for other in ahead)
        free = max(node.allocatable.get(resource, 0) - taken, 0)
        if not size or round(size * 1000) <= round(free * 1000) or _is_ignored(subject, node, resource):
            continue
        asked = what_it_asks(pod, resource)
        if not node.allocatable.get(resource):
            yield _not_offered(subject, node, resource)
        elif slip := with_the_meant_unit(pod, resource, subject.once(_largest_node).get(resource, 0)):
            meant = slip.words.removeprefix("request ")
            yield Obstacle(
                resource, f"{asked}. That is far more than any node for the Pod has; did you mean {meant}?", [slip]
            )
        else:
            text = f"{asked}. {_left(subject, node, resource, free, ahead)}"
            remedies = [*smaller_requests(pod, resource, free), *more_room]
            yield Obstacle(resource, text, remedies, _if_pods_are_ending(subject, node, resource, size - free))


def _is_ahead(other: Pod, pod: Pod, node: Node) -> bool:
    return other.nominated_node == node.name and other.key != pod.key and other.priority >= pod.priority


def _is_ignored(subject: Subject, node: Node, resource: str) -> bool:
    args = subject.profile.args.get("NodeResourcesFit")
    group = resource.partition("/")[0]
    is_from_a_claim = resource in device_resources(subject.cluster.snapshot) and not node.allocatable.get(resource)
    return (
        is_from_a_claim
        or resource in list_at(args, "ignoredResources")
        or group in list_at(args, "ignoredResourceGroups")
    )


def _largest_node(subject: Subject) -> dict[str, float]:
    """Return the most of each resource that a node offers. Only a Pod with a GPU is meant for a node with a GPU."""
    nodes = list(subject.cluster.nodes.values())
    nodes = [node for node in nodes if gpus_in(subject.pod.requests) or not gpus_in(node.allocatable)] or nodes
    return {name: max(node.allocatable.get(name, 0) for node in nodes) for name in subject.pod.requests}


def _offering(subject: Subject) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in subject.cluster.nodes.values():
        for name in (name for name, size in node.allocatable.items() if size):
            found.setdefault(name, []).append(node)
    return found


def _left(subject: Subject, node: Node, resource: str, free: float, ahead: list[Pod]) -> str:
    words = f"{node.name} has {quantity(resource, free)} of its {quantity(resource, node.allocatable[resource])} left"
    if ending := [pod.key for pod in _ending(subject, node, resource)]:
        words += f", and the terminating Pod {some(ending)} still holds room there"
    words += f", and room is kept there for {some([pod.key for pod in ahead])}" if ahead else ""
    return f"{words}."


def _ending(subject: Subject, node: Node, resource: str) -> list[Pod]:
    return [pod for pod in subject.cluster.pods_on(node.name) if pod.is_terminating and resource in pod.requests]


def _if_pods_are_ending(subject: Subject, node: Node, resource: str, lacking: float) -> Advice | None:
    ending = _ending(subject, node, resource)
    if sum(pod.requests[resource] for pod in ending) < lacking:
        return None
    text = f"Let {some([pod.key for pod in ending])} finish terminating. If that takes long, look for a finalizer."
    return Advice(text, [describe("pod", ending[0].name, ending[0].namespace)])


def _higher_priority(subject: Subject, node: Node) -> Remedy:
    """Return the lowest PriorityClass with which a DaemonSet's Pod outranks every ordinary Pod on its node."""
    ordinary = (pod.priority for pod in subject.cluster.pods_on(node.name) if not pod.is_node_bound)
    highest = max(
        [subject.pod.priority, *(priority for priority in ordinary if priority < min(SYSTEM_PRIORITIES.values()))]
    )
    classes = [
        (priority_class["value"], priority_class["metadata"]["name"])
        for priority_class in subject.cluster.snapshot.of(kinds.PRIORITY_CLASS)
        if priority_class["value"] > highest and priority_class.get("preemptionPolicy") != "Never"
        if priority_class["metadata"]["name"] not in SYSTEM_PRIORITIES
    ]
    name = min(classes)[1] if classes else _FOR_NODE_AGENTS
    edits = [Edit(("priorityClassName",), name), Edit(("priority",), None), Edit(("preemptionPolicy",), None)]
    risk = "From then on, the DaemonSet's Pod preempts other Pods on any node that is full."
    return Remedy(f"use the PriorityClass {name}", edits, risk, step=Step.ROOM)


def _not_offered(subject: Subject, node: Node, resource: str) -> Obstacle:
    pod, offering = subject.pod, subject.once(_offering)
    asked, far = (
        f"The Pod requests {resource}={quantity(resource, pod.requests[resource])}",
        Distance.OTHER_KIND_OF_NODE,
    )
    others = offering.get(resource, [])
    if others and node.instance_type and any(other.instance_type == node.instance_type for other in others):
        text = f"{asked}. {node.name} offers none, although other nodes of the type {node.instance_type} do."
        return Obstacle(resource, text, advice=_about_the_provider(subject, resource), distance=Distance.UNWELL)
    if any(matching.has_the_labels(other, pod) for other in others):
        return Obstacle(resource, f"{asked}. {node.name} has none.", distance=far)
    if not others and (meant := meant_name(resource, offering)):
        text = f"{asked}. No node offers that; did you mean {meant}?"
        return Obstacle(resource, text, [with_the_name(pod, resource, meant)], distance=far)
    text = f"{asked}, and no node {'that the Pod selects ' * bool(others)}offers {resource}."
    return Obstacle(resource, text, advice=_about_the_provider(subject, resource), distance=far)


def _about_the_provider(subject: Subject, resource: str) -> Advice:
    """Point to whatever should make a node offer a resource."""
    if "/" not in resource:
        return Advice(f"Set up nodes that offer {resource}.")
    state, vendor = subject.cluster, resource.partition("/")[0].split(".")[-2:][0]
    text = (
        f"A node offers {resource} only while a device plugin, or a controller of your cloud, reports that resource. "
        "Check that the cluster has such nodes, and that the plugin or controller runs for them."
    )
    for found in state.snapshot.of(kinds.DAEMON_SET):
        namespace, name = found["metadata"]["namespace"], found["metadata"]["name"]
        pods = state.pods_of(f"{namespace}/DaemonSet/{name}")
        failing = [pod for pod in pods if is_failing(pod)]
        if (vendor in name or "gpu" in resource) and "device" in name and (failing or not pods):
            fault = f"has the Pod {failing[0].name}, which is not ready" if failing else "runs on no node"
            return Advice(f"{text} The DaemonSet {namespace}/{name} {fault}.", [describe("daemonset", name, namespace)])
    return Advice(text)
