"""Which route takes a Pod. The webhook, the operator and the commands all decide here."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from schedop.api import names
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.route import Route
from schedop.gojson.values import list_at, map_at
from schedop.pods.outline import GANG_LABELS
from schedop.pods.workloads import controller_of, workload_of
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, warning
from schedop.routing.selectors import Labels, Selector

ROUTE = SPEC / "route"
SYSTEM_PREFIXES = ("kube-", "openshift", "gke-")
OWN_NAMESPACES = (names.OPERATOR_NAMESPACE, names.SCHEDULER_NAMESPACE, names.TEST_POD_NAMESPACE)
# The API server reserves this prefix for its own priority classes.
SYSTEM_CLASS_PREFIX = "system-"
# AKS puts this label on its own namespaces.
AKS_LABEL, AKS_VALUE = "kubernetes.azure.com/managedby", "aks"
# Each scheduler allocates devices from its own cache, so two schedulers can give one device to two Pods.
DEVICE_CLAIM_FIELD, _DEVICE_CLASS_PREFIX = "resourceClaims", "deviceclass.resource.kubernetes.io/"
# Kubernetes wants one scheduler for all Pods of a native Pod group.
POD_GROUP_FIELDS = ("workloadRef", "schedulingGroup")
# Labels that tie together the Pods of several owners. The widest group is first.
_GROUP_LABELS = (
    "jobset.sigs.k8s.io/jobset-name",
    "leaderworkerset.sigs.k8s.io/name",
    *sorted(GANG_LABELS),
    "kueue.x-k8s.io/pod-group-name",
    "spark-app-selector",
)
# A CronJob names each Job after the minutes since 1970.
_SCHEDULED_JOB = re.compile(r"(/Job/.+)-[0-9]{8}$")


class RoutablePod(NamedTuple):
    """What routing reads of a Pod."""

    namespace: str
    labels: Labels
    # From 0 to 99, and the same for all Pods of a workload.
    bucket: int
    # Why no route may take the Pod, or None.
    exemption: str | None

    @classmethod
    def of(cls, metadata: Mapping[str, Any], spec: Mapping[str, Any], device_resources: Collection[str] = ()) -> Self:
        """Describe a Pod for routing. `metadata` must have the namespace. DeviceClasses back the `device_resources`."""
        bucket = int.from_bytes(hashlib.sha256(_group_of(metadata).encode(errors="replace")).digest()[:8]) % 100
        return cls(
            metadata["namespace"], map_at(metadata, "labels"), bucket, _exemption(metadata, spec, device_resources)
        )

    @classmethod
    def like(cls, metadata: Mapping[str, Any], spec: Mapping[str, Any], device_resources: Collection[str] = ()) -> Self:
        """Describe the next Pod that a running Pod's workload would create."""
        return cls.of(metadata, {**spec, "nodeName": None}, device_resources)


def _group_of(metadata: Mapping[str, Any]) -> str:
    """Return a name that is the same for all the Pods that must get one scheduler."""
    namespace, labels = metadata["namespace"], map_at(metadata, "labels")
    if label := next((key for key in _GROUP_LABELS if labels.get(key)), None):
        return f"{namespace}/{label}/{labels[label]}"
    alone = f"{namespace}/Pod/{metadata.get('generateName') or metadata.get('name')}"
    return _SCHEDULED_JOB.sub(r"\1", workload_of(metadata) or alone)


def backed_resource(device_class: Mapping[str, Any]) -> str:
    """Return the extended resource, such as nvidia.com/gpu, that a DeviceClass backs, or an empty text."""
    return str(map_at(device_class, "spec").get("extendedResourceName") or "")


def claims_a_device(spec: Mapping[str, Any], device_resources: Collection[str] = ()) -> bool:
    containers = [*list_at(spec, "containers"), *list_at(spec, "initContainers")]
    asked = (
        name
        for container in containers
        for part in ("requests", "limits")
        for name in map_at(container, "resources", part)
    )
    return bool(spec.get(DEVICE_CLAIM_FIELD)) or any(
        name.startswith(_DEVICE_CLASS_PREFIX) or name in device_resources for name in asked
    )


def _exemption(metadata: Mapping[str, Any], spec: Mapping[str, Any], device_resources: Collection[str]) -> str | None:
    namespace = metadata["namespace"]
    exemptions = {
        "it names a scheduler": (spec.get("schedulerName") or DEFAULT_SCHEDULER) not in names.DEFAULT_SCHEDULERS,
        "it names a node": spec.get("nodeName"),
        "it belongs to a DaemonSet or a node": controller_of(metadata).get("kind") in ("DaemonSet", "Node"),
        "its namespace is the system's": namespace.startswith(SYSTEM_PREFIXES) or namespace in OWN_NAMESPACES,
        "it has a system priority class": (spec.get("priorityClassName") or "").startswith(SYSTEM_CLASS_PREFIX),
        "it has a device claim": claims_a_device(spec, device_resources),
        "it belongs to a native Pod group": any(spec.get(field) is not None for field in POD_GROUP_FIELDS),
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

    def is_within(self, other: "RouteRule") -> bool:
        """Return whether the other rule is sure to take every Pod that this rule takes."""
        is_narrower = self.namespaces.is_within(other.namespaces) and self.pods.is_within(other.pods)
        return self.percent == 0 or (self.percent <= other.percent and is_narrower)

    def overlaps(self, other: "RouteRule") -> bool:
        are_in_use = self.profile != other.profile and self.percent > 0 and other.percent > 0
        return are_in_use and self.namespaces.meets(other.namespaces) and self.pods.meets(other.pods)


class Routes:
    """Finds a Pod's route.

    Each rule is indexed by one label that it needs, so that a Pod is compared with few rules.
    """

    def __init__(self, rules: Iterable[RouteRule]) -> None:
        self._filed: dict[tuple[str, str] | None, list[RouteRule]] = {}
        for rule in rules:
            needed = rule.pods.needed_labels() or rule.namespaces.needed_labels()
            for label in needed if needed else (None,):
                self._filed.setdefault(label, []).append(rule)

    def match(self, pod: RoutablePod, namespace: Labels) -> RouteRule | None:
        """Return the rule that takes the Pod. If several rules match, the profile whose name sorts first wins."""
        if pod.exemption or _opts_out(namespace) or namespace.get(AKS_LABEL) == AKS_VALUE:
            return None
        labels = None, *pod.labels.items(), *namespace.items()
        candidates = (rule for label in labels for rule in self._filed.get(label, ()))
        matches = (rule for rule in candidates if rule.takes(pod, namespace))
        return min(matches, key=lambda rule: rule.profile, default=None)


def overlap_warnings(rule: RouteRule, others: Iterable[RouteRule], ignored: Sequence[str]) -> list[Problem]:
    rivals = (
        []
        if Code.ROUTE_OVERLAP in ignored
        else sorted(route_rule.profile for route_rule in others if rule.overlaps(route_rule))
    )
    if not rivals:
        return []
    more, winner = f" and {len(rivals) - 1} more" if rivals[1:] else "", min(rule.profile, rivals[0])
    text = f"can select the same Pods as the route of {rivals[0]}{more}; {winner} gets those, as its name sorts first"
    return [warning(Code.ROUTE_OVERLAP, ROUTE, text)]
