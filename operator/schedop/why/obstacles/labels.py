"""Cordons, taints and node labels."""

from collections.abc import Iterator

from schedop.gojson.values import dig, list_at, map_at
from schedop.problems.problem import nearest
from schedop.problems.text import some
from schedop.snapshot import matching
from schedop.snapshot.fields.common import Requirement
from schedop.snapshot.fields.pods import REQUIRED
from schedop.snapshot.objects import CORDON_TAINT, HOST, Node
from schedop.why.remedies import APPEND, Distance, Edit, Means, Obstacle, Remedy
from schedop.why.subject import Subject

_AFFINITY = ("affinity", "nodeAffinity", REQUIRED)
_ELSEWHERE = "The Pod may then run on nodes that it did not ask for."
# What a toleration gives up, by the start of the taint's key.
_PROTECTIVE_TAINTS = {
    ("node-role.kubernetes.io/", "CriticalAddonsOnly"): "The Pod may then run beside the cluster's own components.",
    ("node.kubernetes.io/", "node.cloudprovider."): "The Pod may then run on a node that is unwell or not ready.",
    ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/"): "The Pod may then run on a node that is being removed.",
}


def cordon(_: Subject, node: Node) -> Iterator[Obstacle]:
    toleration = {"key": CORDON_TAINT, "operator": "Exists", "effect": "NoSchedule"}
    risk = "The Pod may then run on a node that is being drained."
    tolerate = Remedy("tolerate cordons", [Edit(("tolerations", APPEND), toleration)], risk)
    remedies = [Remedy(f"uncordon {node.name}", means=Means.UNCORDON), tolerate]
    yield Obstacle("cordon", "They are cordoned.", remedies, distance=Distance.UNWELL)


def taints(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for taint in matching.untolerated(node, subject.pod):
        if taint["key"] == CORDON_TAINT and node.is_cordoned:
            yield from cordon(subject, node)
            continue
        key, value, effect = taint["key"], taint.get("value"), taint["effect"]
        name = f"{key}={value}:{effect}" if value else f"{key}:{effect}"
        toleration = {"key": key, **({"value": value} if value else {"operator": "Exists"}), "effect": effect}
        risk = next((text for starts, text in _PROTECTIVE_TAINTS.items() if key.startswith(starts)), "")
        distance = Distance.KEPT_FOR_OTHERS if taint in node.lasting_taints else Distance.UNWELL
        remedy = Remedy(f"tolerate {name}", [Edit(("tolerations", APPEND), toleration)], risk)
        yield Obstacle(name, f"The Pod does not tolerate the taint {name}.", [remedy], distance=distance)


def labels(subject: Subject, node: Node) -> Iterator[Obstacle]:
    return (each._replace(distance=Distance.OTHER_KIND_OF_NODE) for each in _unmet_labels(subject, node))


def _unmet_labels(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for key, value in map_at(subject.pod.spec, "nodeSelector").items():
        if node.labels.get(key) != value:
            yield _selector(subject, node, {"key": key, "operator": "In", "values": [value]})
    if matching.unmet(matching.required_affinity(subject.pod), node):
        yield _affinity(subject, node)
    added = dig(subject.profile.args.get("NodeAffinity"), "addedAffinity", REQUIRED)
    if unmet := matching.unmet(added, node):
        needs = " and ".join(map(matching.spelled, unmet))
        yield Obstacle("added", f"The config {subject.config.name} allows only nodes with {needs}.")


def _selector(subject: Subject, node: Node, wanted: Requirement) -> Obstacle:
    key, meant = wanted["key"], _meant(subject, wanted)
    remedies = [Remedy(f"remove the node selector {key}", [Edit(("nodeSelector", key), None)], _ELSEWHERE, 2)]
    if meant and matching.holds(meant, node.labels):
        edits = [
            Edit(("nodeSelector", each), value) for each, value in {key: None, meant["key"]: meant["values"][0]}.items()
        ]
        remedies.append(Remedy(f"select {matching.spelled(meant)}", edits))
    elif key in node.labels and key != HOST:
        edit = Edit(("nodeSelector", key), node.labels[key])
        remedies.append(Remedy(f"select {key}={node.labels[key]}", [edit], _ELSEWHERE, 1))
    if not meant and key != HOST and not _is_on_any_node(subject, wanted):
        remedies.append(Remedy(means=Means.ADD_NODE, labels=((key, wanted["values"][0]),)))
    return Obstacle(key, f"The Pod's node selector needs {_need(subject, node, wanted)}", remedies)


def _affinity(subject: Subject, node: Node) -> Obstacle:
    terms = list_at(matching.required_affinity(subject.pod), "nodeSelectorTerms")
    index = min(range(len(terms)), key=lambda each: len(matching.unmet_in_term(terms[each], node)))
    unmet, expressions = matching.unmet_in_term(terms[index], node), list_at(terms[index], "matchExpressions")
    if by_name := [each for each in unmet if each not in expressions]:
        return Obstacle("name", f"The Pod is only for the node with {matching.spelled(by_name[0])}.")
    text = " ".join(f"The Pod's node affinity needs {_need(subject, node, each)}" for each in unmet)
    path = (*_AFFINITY, "nodeSelectorTerms", index, "matchExpressions")
    rest = [each for each in expressions if each not in unmet]
    dropped = " and ".join(map(matching.spelled, unmet))
    removal = Edit(path, rest) if rest else Edit(_AFFINITY, None)
    remedies = [Remedy(f"stop requiring {dropped}", [removal], _ELSEWHERE, 2)]
    meant = [found for each in unmet if (found := _meant(subject, each)) and matching.holds(found, node.labels)]
    if len(meant) == len(unmet):
        remedies.append(Remedy(f"require {' and '.join(map(matching.spelled, meant))}", [Edit(path, rest + meant)]))
    return Obstacle(dropped, text, remedies)


def _need(subject: Subject, node: Node, wanted: Requirement) -> str:
    """Finish a sentence about a requirement, with what the nodes have instead."""
    key, need = wanted["key"], matching.spelled(wanted)
    if meant := _meant(subject, wanted):
        return f"{need}. No node has that label; did you mean {matching.spelled(meant)}?"
    if not _is_on_any_node(subject, wanted):
        values = sorted(subject.once(_label_values).get(key, ()))
        return f"{need}. No node has that" + (f"; the values are {some(values)}." if values else " label.")
    has = f"has {key}={node.labels[key]}" if key in node.labels else "does not have that label"
    return f"{need}, and {node.name} {has}."


def _meant(subject: Subject, wanted: Requirement) -> Requirement | None:
    """Return the requirement that a misspelt requirement probably meant."""
    known, values = subject.once(_label_values), list_at(wanted, "values")
    if wanted["operator"] != "In" or not values or _is_on_any_node(subject, wanted):
        return None
    key = wanted["key"] if wanted["key"] in known else nearest(wanted["key"], known)
    # Names that differ in their last character, such as zones and numbered nodes, are no misspellings of each other.
    choices = [each for each in known.get(key or "", ()) if each == values[0] or not _are_siblings(each, values[0])]
    value = nearest(values[0], sorted(choices))
    return matching.one_of(key, value) if key and value else None


def _are_siblings(one: str, other: str) -> bool:
    return one[:-1] == other[:-1] or one.rstrip("0123456789") == other.rstrip("0123456789")


def _is_on_any_node(subject: Subject, wanted: Requirement) -> bool:
    key = wanted["key"]
    if wanted["operator"] in ("NotIn", "DoesNotExist"):
        return True
    return any(matching.holds(wanted, {key: value}) for value in subject.once(_label_values).get(key, ()))


def _label_values(subject: Subject) -> dict[str, set[str]]:
    values: dict[str, set[str]] = {}
    for node in subject.cluster.nodes.values():
        for key, value in node.labels.items():
            values.setdefault(key, set()).add(value)
    return values
