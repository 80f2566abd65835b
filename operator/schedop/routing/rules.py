"""Which route takes a Pod. The webhook, the operator and the commands all decide here."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from schedop.api import names
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.route import Route
from schedop.gojson.values import Object, map_at
from schedop.pods.workloads import controller_of, workload_of
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, warning
from schedop.routing.selectors import Labels, Selector

ROUTE = SPEC / "route"
SYSTEM_PREFIXES = ("kube-", "openshift", "gke-")
OWN_NAMESPACES = (names.OPERATOR_NAMESPACE, names.SCHEDULER_NAMESPACE, names.PROBE_NAMESPACE)
# The API server reserves it for its own priority classes.
SYSTEM_CLASS_PREFIX = "system-"
# A CronJob names each Job after the minutes since 1970.
_SCHEDULED_JOB = re.compile(r"(/Job/.+)-[0-9]{8}$")


class RoutablePod(NamedTuple):
    """What routing reads of a Pod."""

    namespace: str
    labels: Labels
    # From 0 to 99, and the same for all Pods of a workload.
    bucket: int
    # Why no route may take it.
    exemption: str | None

    @classmethod
    def of(cls, metadata: Object, spec: Object) -> Self:
        """Describe a Pod for routing. `metadata` must have the namespace."""
        alone = f"{metadata['namespace']}/Pod/{metadata.get('generateName') or metadata.get('name')}"
        workload = _SCHEDULED_JOB.sub(r"\1", workload_of(metadata) or alone)
        bucket = int.from_bytes(hashlib.sha256(workload.encode(errors="replace")).digest()[:8]) % 100
        return cls(metadata["namespace"], map_at(metadata, "labels"), bucket, _exemption(metadata, spec))

    @classmethod
    def like(cls, metadata: Object, spec: Object) -> Self:
        """Describe the next Pod that a running Pod's workload would create."""
        return cls.of(metadata, spec | {"nodeName": None})


def _exemption(metadata: Object, spec: Object) -> str | None:
    namespace = metadata["namespace"]
    exemptions = {
        "it names a scheduler": (spec.get("schedulerName") or DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER,
        "it names a node": spec.get("nodeName"),
        "it belongs to a DaemonSet or a node": controller_of(metadata).get("kind") in ("DaemonSet", "Node"),
        "its namespace is the system's": namespace.startswith(SYSTEM_PREFIXES) or namespace in OWN_NAMESPACES,
        "it has a system priority class": (spec.get("priorityClassName") or "").startswith(SYSTEM_CLASS_PREFIX),
        "it opts out by label": _opts_out(map_at(metadata, "labels")),
    }
    return next((text for text, applies in exemptions.items() if applies), None)


def _opts_out(labels: Labels) -> bool:
    return labels.get(names.ROUTE_LABEL) == "false"


class RouteRule(NamedTuple):
    profile: str
    namespaces: Selector
    pods: Selector
    percent: int

    @classmethod
    def of(cls, profile: str, route: Route) -> Self:
        return cls(profile, Selector.of(route.namespace_selector), Selector.of(route.pod_selector), route.percent)

    def takes(self, pod: RoutablePod, namespace: Labels) -> bool:
        return pod.bucket < self.percent and self.pods.matches(pod.labels) and self.namespaces.matches(namespace)

    def overlaps(self, other: "RouteRule") -> bool:
        are_in_use = self.profile != other.profile and self.percent > 0 and other.percent > 0
        return are_in_use and self.namespaces.meets(other.namespaces) and self.pods.meets(other.pods)


class Routes:
    """Each rule is filed under one label that it needs, so that a Pod meets only those that could take it."""

    def __init__(self, rules: Iterable[RouteRule]) -> None:
        self._filed: dict[tuple[str, str] | None, list[RouteRule]] = {}
        for rule in rules:
            needed = rule.pods.needed_labels() or rule.namespaces.needed_labels()
            for label in needed if needed else (None,):
                self._filed.setdefault(label, []).append(rule)

    def match(self, pod: RoutablePod, namespace: Labels) -> RouteRule | None:
        """Return the rule that takes the Pod. If several rules match, the profile whose name sorts first wins."""
        if pod.exemption or _opts_out(namespace):
            return None
        labels = None, *pod.labels.items(), *namespace.items()
        candidates = (rule for label in labels for rule in self._filed.get(label, ()))
        matches = (rule for rule in candidates if rule.takes(pod, namespace))
        return min(matches, key=lambda rule: rule.profile, default=None)


def overlap_warnings(rule: RouteRule, others: Iterable[RouteRule], ignored: Sequence[str]) -> list[Problem]:
    rivals = [] if Code.ROUTE_OVERLAP in ignored else sorted(each.profile for each in others if rule.overlaps(each))
    if not rivals:
        return []
    more, winner = f" and {len(rivals) - 1} more" if rivals[1:] else "", min(rule.profile, rivals[0])
    text = f"can select the same Pods as the route of {rivals[0]}{more}; {winner} gets those, as its name sorts first"
    return [warning(Code.ROUTE_OVERLAP, ROUTE, text)]
