"""Node selectors and node affinity."""

import re
from collections.abc import Iterator

from schedop.gojson.values import dig, list_at, map_at
from schedop.problems.text import some
from schedop.snapshot import kinds, matching
from schedop.snapshot.fields.common import Requirement
from schedop.snapshot.fields.pods import REQUIRED
from schedop.snapshot.objects import HOST, POOL_LABELS, SPOT, Node
from schedop.why.remedies import ADD_NODES, Distance, Edit, Obstacle, Remedy, Step
from schedop.why.slips import meant_label
from schedop.why.subject import Subject

_AFFINITY = ("affinity", "nodeAffinity", REQUIRED)
_ELSEWHERE = "The Pod may then run on nodes that it did not ask for."
_VERSION = re.compile("[-_.]?v?[0-9][-.0-9]*$")
_PLATFORM_KEYS = ("kubernetes.io/arch", "kubernetes.io/os")


def labels(subject: Subject, node: Node) -> Iterator[Obstacle]:
    return (label._replace(distance=Distance.OTHER_KIND_OF_NODE) for label in _unmet_labels(subject, node))


def _unmet_labels(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for key, value in map_at(subject.pod.spec, "nodeSelector").items():
        if node.labels.get(key) != value:
            yield _selector(subject, node, matching.one_of(key, value))
    if matching.unmet(matching.required_affinity(subject.pod), node):
        yield _affinity(subject, node)
    added = dig(subject.profile.args.get("NodeAffinity"), "addedAffinity", REQUIRED)
    if unmet := matching.unmet(added, node):
        needs = " and ".join(map(matching.spelled, unmet))
        yield Obstacle("added", f"The config {subject.config.name} allows only nodes with {needs}.")


def _selector(subject: Subject, node: Node, wanted: Requirement) -> Obstacle:
    key, meant, need = wanted["key"], _meant(subject, wanted), _need(subject, node, wanted)
    if origin := _who_added(subject, key):
        return Obstacle(key, f"{origin} gives the Pod the node selector {need}", _new_nodes(subject, [wanted], node))
    if meant:
        changes = {key: None, meant["key"]: meant["values"][0]}
        edits = [Edit(("nodeSelector", label), value) for label, value in changes.items()]
        remedy = Remedy(f"select {matching.spelled(meant)}", edits, step=Step.SLIP)
        remedies = [remedy] if matching.holds(meant, node.labels) else []
    else:
        removal = Remedy(f"remove the node selector {key}", [Edit(("nodeSelector", key), None)], _risk([wanted], node))
        remedies = [removal._replace(cost=0.5), *_successor(wanted, node), *_new_nodes(subject, [wanted], node)]
    return Obstacle(key, f"The Pod's node selector needs {need}", remedies)


def _successor(wanted: Requirement, node: Node) -> list[Remedy]:
    """Select a value that differs only in its version, as general-v2 does from general-v1."""
    key, present = wanted["key"], node.labels.get(wanted["key"], "")
    is_related = _VERSION.sub("", present) == _VERSION.sub("", wanted["values"][0])
    remedy = Remedy(f"select {key}={present}", [Edit(("nodeSelector", key), present)], _ELSEWHERE)
    return [remedy] if is_related and key in POOL_LABELS else []


def _who_added(subject: Subject, key: str) -> str:
    """Return who added a node selector that the Pod's owner did not write, or "" if the owner did."""
    pod, state = subject.pod, subject.cluster
    name = pod.spec.get("runtimeClassName", "")
    if key in map_at(state.snapshot.find(kinds.RUNTIME_CLASS, name), "scheduling", "nodeSelector"):
        return f"The RuntimeClass {name}"
    workload = state.workload(pod.workload) if pod.workload else None
    if workload and workload.is_current(pod) and key not in workload.template["spec"].get("nodeSelector", {}):
        return "An admission plugin or a webhook"
    return ""


def _affinity(subject: Subject, node: Node) -> Obstacle:
    terms = list_at(matching.required_affinity(subject.pod), "nodeSelectorTerms")
    index = min(range(len(terms)), key=lambda position: len(matching.unmet_in_term(terms[position], node)))
    unmet, expressions = matching.unmet_in_term(terms[index], node), list_at(terms[index], "matchExpressions")
    if by_name := [requirement for requirement in unmet if requirement not in expressions]:
        return Obstacle("name", f"The Pod is only for the node with {matching.spelled(by_name[0])}.")
    text = " ".join(f"The Pod's node affinity needs {_need(subject, node, requirement)}" for requirement in unmet)
    path = (*_AFFINITY, "nodeSelectorTerms", index, "matchExpressions")
    rest = [expression for expression in expressions if expression not in unmet]
    dropped = " and ".join(map(matching.spelled, unmet))
    meant = [found for requirement in unmet if (found := _meant(subject, requirement))]
    if len(meant) == len(unmet):
        words = f"require {' and '.join(map(matching.spelled, meant))}"
        is_met = all(matching.holds(requirement, node.labels) for requirement in meant)
        return Obstacle(dropped, text, [Remedy(words, [Edit(path, rest + meant)], step=Step.SLIP)] if is_met else [])
    removal = Edit(path, rest) if rest else Edit(_AFFINITY, None)
    remedy = Remedy(f"stop requiring {dropped}", [removal], _risk(unmet, node))
    return Obstacle(dropped, text, [remedy, *_new_nodes(subject, unmet, node)])


def _risk(dropped: list[Requirement], node: Node) -> str:
    platforms = [
        node.labels.get(requirement["key"], "")
        for requirement in dropped
        if requirement["key"].endswith(_PLATFORM_KEYS)
    ]
    return f"The Pod then runs only if its images are built for {platforms[0]}." if any(platforms) else _ELSEWHERE


def _new_nodes(subject: Subject, unmet: list[Requirement], node: Node) -> list[Remedy]:
    """Return the remedy of new nodes with these labels, if no node has them and a new node could have them."""
    if any(
        _is_on_any_node(subject, requirement) or requirement["key"] == HOST or not requirement.get("values")
        for requirement in unmet
    ):
        return []
    new_labels = tuple((requirement["key"], requirement["values"][0]) for requirement in unmet)
    return [ADD_NODES._replace(labels=new_labels, cost=ADD_NODES.cost + (node.capacity_type == SPOT))]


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
    values = wanted.get("values", [])
    if wanted["operator"] != "In" or len(values) != 1 or _is_on_any_node(subject, wanted):
        return None
    label = meant_label(wanted["key"], values[0], subject.once(_label_values))
    return matching.one_of(*label) if label else None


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
