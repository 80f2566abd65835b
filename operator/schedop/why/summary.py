"""The cause of a Pod's waiting, in a sentence or two."""

from collections.abc import Collection, Iterator

from schedop.pods.requests import Amounts
from schedop.problems.text import counted, some
from schedop.snapshot.objects import Node, is_gpu
from schedop.snapshot.quantities import quantity
from schedop.why.refusals import Refusal, Verdict
from schedop.why.remedies import ADD_NODES, Advice, Distance, Step
from schedop.why.room import empty_room, is_large_enough
from schedop.why.subject import Subject

_MOST_CAUSES = 2
_FIT = "NodeResourcesFit"


def summary_of(subject: Subject, verdict: Verdict, gone: Collection[str] = ()) -> str:
    """Say why the nodes that a Pod was meant for refuse the Pod. Nodes that are `gone` are left out."""
    refusals = [refusal for refusal in verdict.refusals if not set(refusal.nodes) <= set(gone)]
    if not refusals or (refusals[0] is not verdict.refusals[0] and refusals[0].distance >= Distance.KEPT_FOR_OTHERS):
        pools = sorted({subject.cluster.nodes[name].pool for name in verdict.refusals[0].nodes} - {""})
        return "No node that the Pod may use is left" + (f" in the pool {some(pools, 3)}." if pools else ".")
    meant_for = [refusal for refusal in refusals if refusal.distance < Distance.UNWELL]
    if meant_for and (everywhere := _refusing_everywhere(meant_for)):
        return everywhere
    by_topic: dict[str, str] = {}
    for topic, sentence in _sentences(subject, meant_for or refusals[:1]):
        by_topic.setdefault(topic, sentence)
    return " ".join(list(by_topic.values())[:_MOST_CAUSES])


def _refusing_everywhere(refusals: list[Refusal]) -> str:
    """Return an obstacle other than room that all of these nodes have, since more room would not help."""
    common = (
        cause for plugin, cause in refusals[0].causes if plugin != _FIT and all(plugin in r.plugins for r in refusals)
    )
    return next((obstacle.text for obstacle in common), "")


def _sentences(subject: Subject, refusals: list[Refusal]) -> Iterator[tuple[str, str]]:
    """Yield the causes by their topics. A lack of room does not matter on a node that was never meant for the Pod."""
    for refusal in [refusals[0], *(other for other in refusals[1:] if len(other.plugins) == 1)]:
        for plugin, obstacle in next(iter(refusal.obstacles.values())):
            is_about_room = obstacle.distance == Distance.NO_ROOM and ADD_NODES in obstacle.remedies
            if refusal.distance >= Distance.UNWELL and is_about_room:
                continue
            is_plain = not (obstacle.is_a_slip or obstacle.is_a_fault)
            is_about_a_request = is_plain and plugin == _FIT and obstacle.topic in subject.pod.requests
            yield (_FIT, _lack_of_room(subject, refusal) or obstacle.text) if is_about_a_request else obstacle[:2]


def _lack_of_room(subject: Subject, refusal: Refusal) -> str:
    state, asked = subject.cluster, subject.pod.requests
    nodes = [state.nodes[name] for name in refusal.nodes]
    if large := [node for node in nodes if is_large_enough(state, node, subject.pod)]:
        return _too_full(_no_node_of(subject, large), asked, list(map(state.free_on, large)))
    for name, size in asked.items():
        most = max(empty_room(state, node).get(name, 0) for node in nodes)
        if most < size:
            where = _no_node_of(subject, nodes)
            return f"{where} is large enough for {_asked(name, size)}: an empty node has {quantity(name, most)}."
    return ""


def _too_full(where: str, asked: Amounts, free: list[Amounts]) -> str:
    for name, size in asked.items():
        if size and (most := max(room.get(name, 0) for room in free)) < size:
            total = sum(max(room.get(name, 0), 0) for room in free)
            scattered = f", of {quantity(name, total)} free in all" if is_gpu(name) and total >= size else ""
            return f"{where} has {_asked(name, size)} left; the most is {quantity(name, max(most, 0))}{scattered}."
    lacking = [{name for name, size in asked.items() if room.get(name, 0) < size} for room in free]
    short = [_asked(name, asked[name]) for name in sorted(set().union(*lacking))]
    return f"{where} has {' and '.join(short)} left together." if all(lacking) else ""


def _asked(resource: str, size: float) -> str:
    return f"{resource}={quantity(resource, size)}"


def if_no_node_is_large_enough(subject: Subject, verdict: Verdict) -> Advice | None:
    """Return the advice for a Pod that is larger than every node which the Pod was meant for."""
    state, pod = subject.cluster, subject.pod
    refusals = [refusal for refusal in verdict.refusals if refusal.distance < Distance.KEPT_FOR_OTHERS]
    nodes = [state.nodes[name] for refusal in refusals for name in refusal.nodes]
    has_a_better_cause = any(
        obstacle.is_a_fault or obstacle.is_a_slip for refusal in refusals for obstacle in refusal.closest
    )
    if not nodes or has_a_better_cause or any(is_large_enough(state, node, pod) for node in nodes):
        return None
    return _larger_nodes(subject, nodes)


def _larger_nodes(subject: Subject, nodes: list[Node]) -> Advice:
    pod, rooms = subject.pod, [empty_room(subject.cluster, node) for node in nodes]
    short = [name for name, size in pod.requests.items() if any(room.get(name, 0) < size for room in rooms)]
    needs = " and ".join(_asked(name, pod.requests[name]) for name in short)
    text = f"{_no_node_of(subject, nodes)} can ever fit the Pod, so more such nodes do not help."
    return Advice(f"{text} Add larger nodes, which have {needs} left beside their DaemonSets' Pods.", step=Step.ROOM)


def _no_node_of(subject: Subject, nodes: list[Node]) -> str:
    pools = sorted({node.pool for node in nodes})
    usable = [node for node in subject.cluster.nodes.values() if node.pool in pools and node.is_usable]
    of_pools = f" of the {'pools' if pools[1:] else 'pool'} {some(pools, 3)}" if all(pools) else ""
    if len(usable) <= len(nodes):
        return f"No node{of_pools}"
    if len(nodes) == 1:
        return f"No node{of_pools} that the Pod may use"
    return f"Of the {counted(len(nodes), 'node')}{of_pools} that the Pod may use, none"
