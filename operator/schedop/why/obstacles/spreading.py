"""Topology spread constraints."""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.gojson.values import Object, list_at
from schedop.problems.text import some
from schedop.snapshot import matching
from schedop.snapshot.objects import Node, Pod
from schedop.why.remedies import ADD_NODES, Edit, Obstacle, Remedy, Step
from schedop.why.subject import Subject

_FIELD, _REVISION = "topologySpreadConstraints", "pod-template-hash"
_UNEVEN = "The Pods may then be spread unevenly."
_DOMAINS_SHOWN = 8


class _Constraint(NamedTuple):
    # Its index in the Pod's list, or None for a default constraint of the config.
    position: int | None
    written: Object
    # The matching Pods in each domain.
    counts: dict[str, int]

    @property
    def fewest(self) -> int:
        has_enough_domains = len(self.counts) >= (self.written.get("minDomains") or 1)
        return min(self.counts.values()) if has_enough_domains else 0


def constraints(subject: Subject, node: Node) -> Iterator[Obstacle]:
    for constraint in subject.once(_hard_constraints):
        key, allowed = constraint.written["topologyKey"], constraint.written["maxSkew"]
        whose = (
            "The Pod's spread constraint"
            if constraint.position is not None
            else "The config's default spread constraint"
        )
        if key not in node.labels:
            yield Obstacle(
                f"no {key}", f"{whose} needs the label {key}, which {node.name} lacks.", [_soft(subject, constraint)]
            )
            continue
        skew = (
            constraint.counts.get(node.labels[key], 0)
            + _counts(subject.pod, constraint.written, subject.pod)
            - constraint.fewest
        )
        if skew > allowed:
            text = f"{whose} on {key} has maxSkew {allowed}, and counts these Pods: {_standing(constraint)}."
            remedies = [*_narrower(subject, constraint, skew), _soft(subject, constraint), ADD_NODES]
            yield Obstacle(key, " ".join([text, *_hints(subject, constraint)]), remedies)


def _standing(constraint: _Constraint) -> str:
    ordered = sorted(constraint.counts.items(), key=lambda entry: (entry[1], entry[0]))
    return some([f"{count} in {domain}" for domain, count in ordered], _DOMAINS_SHOWN)


def _hints(subject: Subject, constraint: _Constraint) -> Iterator[str]:
    pod, key = subject.pod, constraint.written["topologyKey"]
    usable = {node.labels.get(key) for node in subject.cluster.nodes.values() if not matching.untolerated(node, pod)}
    if closed := [
        name for name, count in constraint.counts.items() if count == constraint.fewest and name not in usable
    ]:
        yield f"The Pod can use no node in {some(closed, 3)}, which still counts."
        return
    if len(constraint.counts) < (wanted := constraint.written.get("minDomains") or 0):
        yield f"There are fewer domains than its minDomains of {wanted}, so an empty domain is assumed."
    if _counts_all_revisions(pod, constraint):
        yield f"Old Pods count too during a rollout, which `matchLabelKeys: [{_REVISION}]` prevents."


def _counts_all_revisions(pod: Pod, constraint: _Constraint) -> bool:
    is_separate = _REVISION in list_at(constraint.written, "matchLabelKeys")
    return constraint.position is not None and _REVISION in pod.labels and not is_separate


def _mixes_revisions(subject: Subject, constraint: _Constraint) -> bool:
    pod, own = subject.pod, subject.pod.labels.get(_REVISION)
    others = (other for other in subject.cluster.pods_in(pod.namespace) if _counts(pod, constraint.written, other))
    return _counts_all_revisions(pod, constraint) and any(other.labels.get(_REVISION, own) != own for other in others)


def _narrower(subject: Subject, constraint: _Constraint, skew: int) -> Iterator[Remedy]:
    """Yield the changes of one field that keep the constraint hard."""
    if constraint.position is None:
        return
    written = constraint.written

    def setting(field: str, value: object, words: str, cost: float) -> Remedy:
        edit = Edit((_FIELD, constraint.position or 0, field), value)
        return Remedy(f"{words} in the spread constraint", [edit], _UNEVEN, cost)

    if _mixes_revisions(subject, constraint):
        keys = [*list_at(written, "matchLabelKeys"), _REVISION]
        yield setting("matchLabelKeys", keys, "set matchLabelKeys", 0)._replace(gives_up="", step=Step.ROLLOUT)
    if written.get("nodeTaintsPolicy") != "Honor" and subject.once(_has_tainted_nodes):
        yield setting("nodeTaintsPolicy", "Honor", "set nodeTaintsPolicy to Honor", 0.1)
    if written.get("minDomains"):
        yield setting("minDomains", None, "remove minDomains", 0.2)
    yield setting("maxSkew", skew, f"raise maxSkew to {skew}", 1 - 1 / skew)


def _soft(subject: Subject, constraint: _Constraint) -> Remedy:
    if constraint.position is None:  # A Pod with any constraint of its own gets no default constraint.
        labels = {
            key: value for key, value in subject.pod.labels.items() if not key.endswith(("-hash", "-name", "-index"))
        }
        own = constraint.written | {"whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": labels}}
        own.pop("minDomains", None)
        return Remedy("give the Pod a soft spread constraint of its own", [Edit((_FIELD,), [own])], _UNEVEN)
    at = (_FIELD, constraint.position)
    edits = [Edit((*at, "whenUnsatisfiable"), "ScheduleAnyway"), Edit((*at, "minDomains"), None)]
    return Remedy("make the spread constraint a preference", edits, _UNEVEN, cost=1)


def _has_tainted_nodes(subject: Subject) -> bool:
    return any(matching.untolerated(node, subject.pod) for node in subject.cluster.nodes.values())


def _hard_constraints(subject: Subject) -> list[_Constraint]:
    own = list_at(subject.pod.spec, _FIELD)
    listed = own or list_at(subject.profile.args.get("PodTopologySpread"), "defaultConstraints")
    hard = {index: written for index, written in enumerate(listed) if written["whenUnsatisfiable"] == "DoNotSchedule"}
    keys = {written["topologyKey"] for written in hard.values()}
    nodes = [node for node in subject.cluster.nodes.values() if keys <= node.labels.keys()]
    return [
        _Constraint(index if own else None, written, _by_domain(subject, written, nodes))
        for index, written in hard.items()
    ]


def _by_domain(subject: Subject, constraint: Object, nodes: list[Node]) -> dict[str, int]:
    pod, counts = subject.pod, dict[str, int]()
    for node in nodes:
        is_unwanted = constraint.get("nodeAffinityPolicy") != "Ignore" and not matching.has_the_labels(node, pod)
        is_tainted = constraint.get("nodeTaintsPolicy") == "Honor" and matching.untolerated(node, pod)
        if not (is_unwanted or is_tainted):
            domain = node.labels[constraint["topologyKey"]]
            here = sum(_counts(pod, constraint, other) for other in subject.cluster.pods_on(node.name))
            counts[domain] = counts.get(domain, 0) + here
    return counts


def _counts(pod: Pod, constraint: Object, other: Pod) -> bool:
    """Return whether a Pod's constraint counts another Pod. A default constraint counts the Pods of the same owner."""
    if other.namespace != pod.namespace or other.is_terminating:
        return False
    if not pod.spec.get(_FIELD):
        return other.metadata.get("ownerReferences") == pod.metadata.get("ownerReferences")
    keys = (key for key in list_at(constraint, "matchLabelKeys") if key in pod.labels)
    is_alike = all(other.labels.get(key) == pod.labels[key] for key in keys)
    return is_alike and matching.selects(constraint.get("labelSelector"), other.labels)
