"""The cause of a Pod's waiting, in a sentence or two."""

from collections.abc import Collection, Iterator

from schedop.pods.requests import Amounts
from schedop.problems.text import counted, some
from schedop.snapshot.objects import Node
from schedop.snapshot.quantities import quantity
from schedop.why.refusals import Refusal, Verdict
from schedop.why.remedies import Distance
from schedop.why.room import empty_room, is_large_enough
from schedop.why.subject import Subject

_MOST_CAUSES = 2
_FIT = "NodeResourcesFit"


def summary_of(subject: Subject, verdict: Verdict, gone: Collection[str] = ()) -> str:
    """Say why the nodes that a Pod was meant for refuse the Pod. Nodes that are `gone` are no cause."""
    refusals = [each for each in verdict.refusals if not set(each.nodes) <= set(gone)]
    if not refusals or (refusals[0] is not verdict.refusals[0] and refusals[0].distance >= Distance.KEPT_FOR_OTHERS):
        pools = sorted({subject.cluster.nodes[name].pool for name in verdict.refusals[0].nodes} - {""})
        return "No node that the Pod may use is left" + (f" in the pool {some(pools, 3)}." if pools else ".")
    meant_for = [each for each in refusals if each.distance < Distance.UNWELL]
    if meant_for and (everywhere := _refusing_everywhere(meant_for)):
        return everywhere
    by_topic: dict[str, str] = {}
    for topic, sentence in _sentences(subject, meant_for or refusals[:1]):
        by_topic.setdefault(topic, sentence)
    return " ".join(list(by_topic.values())[:_MOST_CAUSES])


def _refusing_everywhere(refusals: list[Refusal]) -> str:
    """Return an obstacle that is no lack of room and that all of these nodes have, since room would not help."""
    common = (
        each for plugin, each in refusals[0].causes if plugin != _FIT and all(plugin in r.plugins for r in refusals)
    )
    return next((each.text for each in common), "")


def _sentences(subject: Subject, refusals: list[Refusal]) -> Iterator[tuple[str, str]]:
    """Yield the causes by their topics. A lack of room does not matter on a node that was never meant for the Pod."""
    for refusal in [refusals[0], *(each for each in refusals[1:] if len(each.plugins) == 1)]:
        for plugin, obstacle in next(iter(refusal.obstacles.values())):
            if refusal.distance >= Distance.UNWELL and obstacle.distance == Distance.NO_ROOM:
                continue
            is_about_a_request = plugin == _FIT and obstacle.topic in subject.pod.requests
            yield (_FIT, _lack_of_room(subject, refusal) or obstacle.text) if is_about_a_request else obstacle[:2]


def _lack_of_room(subject: Subject, refusal: Refusal) -> str:
    state, asked = subject.cluster, subject.pod.requests
    nodes = [state.nodes[name] for name in refusal.nodes]
    if large := [node for node in nodes if is_large_enough(state, node, subject.pod)]:
        return _too_full(_no_node_of(subject, large), asked, list(map(state.free_on, large)))
    for name, size in asked.items():
        most = max(empty_room(state, node).get(name, 0) for node in nodes)
        if size and not any(node.allocatable.get(name) for node in state.nodes.values()):
            return f"The Pod requests {_asked(name, size)}, and no node offers {name}."
        if most < size:
            where = _no_node_of(subject, nodes)
            return f"{where} is large enough for {_asked(name, size)}: an empty node has {quantity(name, most)}."
    return ""


def _too_full(where: str, asked: Amounts, free: list[Amounts]) -> str:
    for name, size in asked.items():
        if size and (most := max(each.get(name, 0) for each in free)) < size:
            return f"{where} has {_asked(name, size)} left; the most is {quantity(name, max(most, 0))}."
    lacking = [{name for name, size in asked.items() if each.get(name, 0) < size} for each in free]
    short = [_asked(name, asked[name]) for name in sorted(set().union(*lacking))]
    return f"{where} has {' and '.join(short)} left together." if all(lacking) else ""


def _asked(resource: str, size: float) -> str:
    return f"{resource}={quantity(resource, size)}"


def _no_node_of(subject: Subject, nodes: list[Node]) -> str:
    pools = sorted({node.pool for node in nodes})
    usable = [node for node in subject.cluster.nodes.values() if node.pool in pools and node.is_usable]
    of_pools = f" of the {'pools' if pools[1:] else 'pool'} {some(pools, 3)}" if all(pools) else ""
    if len(usable) <= len(nodes):
        return f"No node{of_pools}"
    return f"Of the {counted(len(nodes), 'node')}{of_pools} that the Pod may use, none"
