"""Affinity and anti-affinity between Pods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schedop.gojson.values import Object, list_at
from schedop.problems.text import some
from schedop.replay.state import ClusterState
from schedop.snapshot import matching
from schedop.snapshot.fields.pods import PREFERRED, REQUIRED, PodAffinityTerm
from schedop.snapshot.objects import HOST, Node, Pod
from schedop.why.remedies import ADD_NODES, APPEND, MOVE_PODS, Advice, Edit, Obstacle, Remedy, Step
from schedop.why.subject import Subject

_NEAR, _APART = "podAffinity", "podAntiAffinity"


class _Term(NamedTuple):
    written: PodAffinityTerm
    # The Pods that the term selects, by their domains.
    pods: dict[str | None, list[Pod]]

    @property
    def key(self) -> str:
        return self.written["topologyKey"]

    def pods_near(self, node: Node) -> list[Pod]:
        return self.pods.get(node.labels[self.key], []) if self.key in node.labels else []

    def __str__(self) -> str:
        return ", ".join(map(matching.spelled, matching.requirements_of(self.written.get("labelSelector") or {})))


def terms(subject: Subject, node: Node) -> Iterator[Obstacle]:
    if lonely := [term for term in subject.once(_own_affinity) if not term.pods_near(node)]:
        yield _missing_neighbour(subject, lonely)
    if clashing := [term for term in subject.once(_own_anti_affinity) if term.pods_near(node)]:
        yield _unwanted_neighbour(subject, node, clashing)
    repelling = subject.once(_others_anti_affinity)
    if others := [pod for label in node.labels.items() for pod in repelling.get(label, ())]:
        text = f"{_named(others)} has an anti-affinity to this Pod, which keeps the Pod off {node.name}."
        yield Obstacle("repelled", text, [MOVE_PODS, ADD_NODES])


def _missing_neighbour(subject: Subject, lonely: list[_Term]) -> Obstacle:
    term = lonely[0]
    domains = sorted(filter(None, term.pods))
    where = f"Such Pods run only in {some(domains)}." if domains else "No such Pod runs on a node with that label."
    text = f"The Pod must share its {term.key} with a Pod that has {term}. {where}"
    remedy = _preferred(subject, _NEAR, lonely, "The Pod may then run far from the Pods that it needs.")
    advice = None if term.pods else Advice(f"Start the Pods that have {term}, or find out why those Pods wait.")
    return Obstacle("affinity", text, [remedy], advice)


def _unwanted_neighbour(subject: Subject, node: Node, clashing: list[_Term]) -> Obstacle:
    term = clashing[0]
    text = (
        f"The Pod must not share its {term.key} with a Pod that has {term}. "
        f"{_named(term.pods_near(node))} is in the way in {node.labels[term.key]}."
    )
    risk = "One failure may then hit this Pod together with the Pods that it avoids."
    remedies = [_preferred(subject, _APART, clashing, risk)._replace(cost=1), MOVE_PODS, ADD_NODES]
    if all(clash.key != HOST for clash in clashing):
        written = [clash.written for clash in clashing]
        listed = list_at(subject.pod.spec, "affinity", _APART, REQUIRED)
        narrowed = [own_term | {"topologyKey": HOST} if own_term in written else own_term for own_term in listed]
        remedies.append(Remedy("avoid those Pods only by node", [Edit(("affinity", _APART, REQUIRED), narrowed)], risk))
    is_its_own = any(pod.workload == subject.pod.workload for pod in term.pods_near(node)) and subject.pod.workload
    more = Advice(
        f"Each {term.key} takes only one Pod. Add nodes with a new value of that label, or run fewer replicas.",
        step=Step.ROOM,
    )
    return Obstacle("anti-affinity", text, remedies, more if is_its_own and term.key != HOST else None)


def _preferred(subject: Subject, kind: str, unmet: list[_Term], risk: str) -> Remedy:
    written = [term.written for term in unmet]
    rest = [term for term in list_at(subject.pod.spec, "affinity", kind, REQUIRED) if term not in written]
    edits = [Edit(("affinity", kind, PREFERRED, APPEND), {"weight": 100, "podAffinityTerm": term}) for term in written]
    words = f"make the {'affinity' if kind == _NEAR else 'anti-affinity'} a preference"
    return Remedy(words, [*edits, Edit(("affinity", kind, REQUIRED), rest or None)], risk)


def _named(pods: Sequence[Pod]) -> str:
    more = f", like {len(pods) - 1} more," if pods[1:] else ""
    return f"The {'terminating ' if pods[0].is_terminating else ''}Pod {pods[0].key}{more}"


def _own_affinity(subject: Subject) -> list[_Term]:
    return _own_terms(subject, _NEAR)


def _own_anti_affinity(subject: Subject) -> list[_Term]:
    return _own_terms(subject, _APART)


def _own_terms(subject: Subject, kind: str) -> list[_Term]:
    cluster, found = subject.cluster, []
    for written in list_at(subject.pod.spec, "affinity", kind, REQUIRED):
        found.append(_Term(written, defaultdict(list)))
        for other in cluster.bound:
            if _selects(cluster, subject.pod, written, other):
                found[-1].pods[cluster.node_of(other).labels.get(written["topologyKey"])].append(other)
    return found


def _others_anti_affinity(subject: Subject) -> dict[tuple[str, str | None], list[Pod]]:
    """Return the Pods whose anti-affinity selects the Pod, by the label of the domain that each Pod closes."""
    cluster, found = subject.cluster, defaultdict(list)
    for other in cluster.bound:
        for term in list_at(other.spec, "affinity", _APART, REQUIRED):
            if _selects(cluster, other, term, subject.pod):
                found[term["topologyKey"], cluster.node_of(other).labels.get(term["topologyKey"])].append(other)
    return found


def _selects(cluster: ClusterState, owner: Pod, term: Object, other: Pod) -> bool:
    named, by_labels = list_at(term, "namespaces"), term.get("namespaceSelector")
    if not named and by_labels is None:
        named = [owner.namespace]
    is_in_scope = other.namespace in named or matching.selects(by_labels, cluster.namespace_labels[other.namespace])
    return is_in_scope and matching.selects(term.get("labelSelector"), other.labels)
