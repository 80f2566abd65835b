"""Compares selectors and tolerations with objects.

This only names a culprit or proposes a step. Whether a Pod fits a node is always the real scheduler's answer.
"""

import operator
import re
from collections.abc import Mapping

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.snapshot.fields.pods import REQUIRED
from schedop.snapshot.objects import Node, Pod

_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def holds(requirement: Object, labels: Mapping[str, str]) -> bool:
    value, values, how = labels.get(requirement["key"]), list_at(requirement, "values"), requirement["operator"]
    if how in _COMPARISONS:
        numbers = [int(each) for each in (value or "", *values) if is_whole_number(each)]
        return len(numbers) == 2 and bool(_COMPARISONS[how](*numbers))
    outcomes = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return outcomes.get(how, value is None)


def is_whole_number(text: str) -> bool:
    return re.fullmatch("[+-]?[0-9]{1,18}", text) is not None


def requirements_of(selector: Object) -> list[Object]:
    exact = [
        {"key": key, "operator": "In", "values": [value]} for key, value in map_at(selector, "matchLabels").items()
    ]
    return [*exact, *list_at(selector, "matchExpressions")]


def selects(selector: Object | None, labels: Mapping[str, str]) -> bool:
    """Return whether a label selector matches. A missing selector matches nothing, and an empty one everything."""
    return selector is not None and all(holds(each, labels) for each in requirements_of(selector))


def unmet_in_term(term: Object, node: Node) -> list[Object]:
    by_label = [each for each in list_at(term, "matchExpressions") if not holds(each, node.labels)]
    return by_label + [each for each in list_at(term, "matchFields") if not holds(each, {"metadata.name": node.name})]


def unmet(node_selector: Object | None, node: Node) -> list[Object]:
    """Return what a node lacks for the term of a node selector that the node comes closest to."""
    return min((unmet_in_term(term, node) for term in list_at(node_selector, "nodeSelectorTerms")), key=len, default=[])


def required_affinity(pod: Pod) -> Object | None:
    found: Object | None = dig(pod.spec, "affinity", "nodeAffinity", REQUIRED)
    return found


def has_the_labels(node: Node, pod: Pod) -> bool:
    return map_at(pod.spec, "nodeSelector").items() <= node.labels.items() and not unmet(required_affinity(pod), node)


def untolerated(node: Node, pod: Pod) -> list[Object]:
    """Return the taints that keep a Pod off a node."""
    tolerations = list_at(pod.spec, "tolerations")
    hard = (each for each in node.taints if each["effect"] != "PreferNoSchedule")
    return [taint for taint in hard if not any(_tolerates(each, taint) for each in tolerations)]


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(field) and toleration[field] != taint[field] for field in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def spelled(requirement: Object) -> str:
    """Write a requirement as kubectl's label selectors do."""
    key, values, how = requirement["key"], list_at(requirement, "values"), requirement["operator"]
    if how in ("Exists", "DoesNotExist"):
        return str(key) if how == "Exists" else f"!{key}"
    sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(how, " ")
    return f"{key}{sign}{values[0]}" if len(values) == 1 else f"{key} {how.lower()} ({', '.join(values)})"
