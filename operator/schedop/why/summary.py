"""The cause of a Pod's waiting, in a sentence or two."""

from collections.abc import Collection

from schedop.problems.text import counted, some
from schedop.snapshot.objects import Node
from schedop.snapshot.quantities import quantity
from schedop.why.refusals import Refusal, Verdict
from schedop.why.remedies import Distance
from schedop.why.room import empty_room, is_large_enough
from schedop.why.subject import Subject

_MOST_CAUSES = 2


def summary_of(subject: Subject, verdict: Verdict, gone: Collection[str] = ()) -> str:
    """Say why the nodes that a Pod was meant for refuse the Pod. Nodes that are `gone` are no cause."""
    refusals = [each for each in verdict.refusals if not set(each.nodes) <= set(gone)]
    if not refusals or (refusals[0] is not verdict.refusals[0] and refusals[0].distance >= Distance.KEPT_FOR_OTHERS):
        pools = sorted({subject.cluster.nodes[name].pool for name in verdict.refusals[0].nodes} - {""})
        return "No node that the Pod may use is left" + (f" in the pool {some(pools, 3)}." if pools else ".")
    if everywhere := _refusing_everywhere(refusals):
        return everywhere
    closest = [each for each in refusals if each.distance - refusals[0].distance < Distance.UNWELL / 2]
    sentences: dict[str, str] = {}
    for refusal in (each for each in closest if each is closest[0] or len(each.plugins) == 1):
        for plugin, obstacle in next(iter(refusal.obstacles.values())):
            if plugin == "NodeResourcesFit" and obstacle.topic in subject.pod.requests:
                sentences.setdefault(plugin, _lack_of_room(subject, refusal) or obstacle.text)
            elif refusal.distance < Distance.UNWELL or obstacle.distance > Distance.NO_ROOM:
                sentences.setdefault(obstacle.topic, obstacle.text)
    if refusals[0].distance >= Distance.UNWELL and len(sentences) > 1 and not _is_about_devices(refusals[0]):
        sentences.pop("NodeResourcesFit", None)
    return " ".join(list(sentences.values())[:_MOST_CAUSES])


def _refusing_everywhere(refusals: list[Refusal]) -> str:
    """Return an obstacle that is no lack of room and that all of the closest nodes have, since room would not help."""
    closest = [each for each in refusals if each.distance < Distance.UNWELL]
    for plugin, obstacle in closest[0].causes if closest else ():
        if plugin != "NodeResourcesFit" and all(plugin in each.plugins for each in closest):
            return obstacle.text
    return ""


def _is_about_devices(refusal: Refusal) -> bool:
    return any(plugin == "NodeResourcesFit" and each.distance > Distance.NO_ROOM for plugin, each in refusal.causes)


def _lack_of_room(subject: Subject, refusal: Refusal) -> str:
    state, asked = subject.cluster, {name: size for name, size in subject.pod.requests.items() if size}
    nodes = [state.nodes[name] for name in refusal.nodes]
    nodes = [node for node in nodes if is_large_enough(state, node, subject.pod)] or nodes
    where = _no_node_of(subject, nodes)
    for name, size in asked.items():
        if not any(node.allocatable.get(name) for node in state.nodes.values()):
            return f"The Pod requests {name}={quantity(name, size)}, and no node offers {name}."
        if (most := max(empty_room(state, node).get(name, 0) for node in nodes)) < size:
            return (
                f"{where} is large enough for {name}={quantity(name, size)}: an empty node has {quantity(name, most)}."
            )
    free = [state.free_on(node) for node in nodes]
    for name, size in asked.items():
        if (most := max(each.get(name, 0) for each in free)) < size:
            return f"{where} has {name}={quantity(name, size)} left; the most is {quantity(name, max(most, 0))}."
    if not all(any(each.get(name, 0) < size for name, size in asked.items()) for each in free):
        return ""
    short = [
        f"{name}={quantity(name, size)}"
        for name, size in asked.items()
        if any(each.get(name, 0) < size for each in free)
    ]
    return f"{where} has {' and '.join(short)} left together."


def _no_node_of(subject: Subject, nodes: list[Node]) -> str:
    pools = sorted({node.pool for node in nodes})
    usable = [
        node for node in subject.cluster.nodes.values() if node.pool in pools and not (node.is_down or node.is_cordoned)
    ]
    of_pools = f" of the {'pools' if pools[1:] else 'pool'} {some(pools, 3)}" if all(pools) else ""
    if len(usable) <= len(nodes):
        return f"No node{of_pools}"
    return f"Of the {counted(len(nodes), 'node')}{of_pools} that the Pod may use, none"
