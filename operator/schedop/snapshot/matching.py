"""Compares selectors and tolerations with objects.

This only names a culprit or proposes a step. Whether a Pod fits a node is always the real scheduler's answer.
"""

import operator
import re
from collections.abc import Mapping

from schedop.snapshot.fields.common import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement, Taint, Toleration
from schedop.snapshot.fields.pods import REQUIRED
from schedop.snapshot.objects import Node, Pod

_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def holds(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value, values, how = labels.get(requirement["key"]), requirement.get("values", []), requirement["operator"]
    if how in _COMPARISONS:
        numbers = [int(text) for text in (value or "", *values) if is_whole_number(text)]
        return len(numbers) == 2 and bool(_COMPARISONS[how](*numbers))
    outcomes = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return outcomes.get(how, value is None)


def is_whole_number(text: str) -> bool:
    return re.fullmatch("[+-]?[0-9]{1,18}", text) is not None


def one_of(key: str, *values: str) -> Requirement:
    return {"key": key, "operator": "In", "values": list(values)}


def requirements_of(selector: LabelSelector) -> list[Requirement]:
    exact = [one_of(key, value) for key, value in selector.get("matchLabels", {}).items()]
    return [*exact, *selector.get("matchExpressions", [])]


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """Return whether a label selector matches. A missing selector matches nothing, and an empty one everything."""
    if selector is None or not selector.get("matchLabels", {}).items() <= labels.items():
        return False
    return all(holds(expression, labels) for expression in selector.get("matchExpressions", []))


def unmet_in_term(term: NodeSelectorTerm, node: Node) -> list[Requirement]:
    by_label = [expression for expression in term.get("matchExpressions", []) if not holds(expression, node.labels)]
    return by_label + [field for field in term.get("matchFields", []) if not holds(field, {"metadata.name": node.name})]


def unmet(node_selector: NodeSelector | None, node: Node) -> list[Requirement]:
    """Return what a node lacks for the term of a node selector that the node comes closest to."""
    terms = (node_selector or {}).get("nodeSelectorTerms", [])
    return min((unmet_in_term(term, node) for term in terms), key=len, default=[])


def required_affinity(pod: Pod) -> NodeSelector | None:
    return pod.spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)


def has_the_labels(node: Node, pod: Pod) -> bool:
    return pod.spec.get("nodeSelector", {}).items() <= node.labels.items() and not unmet(required_affinity(pod), node)


def untolerated(node: Node, pod: Pod) -> list[Taint]:
    """Return the taints that keep a Pod off a node."""
    tolerations = pod.spec.get("tolerations", [])
    hard = (taint for taint in node.taints if taint["effect"] != "PreferNoSchedule")
    return [taint for taint in hard if not any(tolerates(toleration, taint) for toleration in tolerations)]


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.get("key", "") not in ("", taint["key"]) or toleration.get("effect", "") not in ("", taint["effect"]):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")


def spelled(requirement: Requirement) -> str:
    """Write a requirement as kubectl's label selectors do."""
    key, values, how = requirement["key"], requirement.get("values", []), requirement["operator"]
    if how in ("Exists", "DoesNotExist"):
        return key if how == "Exists" else f"!{key}"
    sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(how, " ")
    return f"{key}{sign}{values[0]}" if len(values) == 1 else f"{key} {how.lower()} ({', '.join(values)})"
