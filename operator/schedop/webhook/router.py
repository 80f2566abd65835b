"""Answers for each new Pod from a cache of profiles, namespaces, DeviceClasses and the schedulers' Leases."""

import time
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.kubeclient.meta import Meta
from schedop.kubeclient.store import Store
from schedop.routing.rules import RoutablePod, RouteRule, backed_resource
from schedop.routing.selectors import Labels
from schedop.routing.table import RouteTable
from schedop.state import kinds, parsing
from schedop.state.views import Lease


class FallbackReason(StrEnum):
    """Why a Pod that a route selects keeps the default scheduler."""

    WITHDRAWN = "Withdrawn"
    NOT_SERVED = "NotServed"
    UNAVAILABLE = "Unavailable"
    NOT_SCHEDULING = "NotScheduling"
    LEASE_OVERDUE = "LeaseOverdue"


class Destination(NamedTuple):
    meta: Meta
    group: str
    rule: RouteRule | None
    scheduler_name: str
    fallback: FallbackReason | None


class Namespace(NamedTuple):
    meta: Meta
    group: str
    labels: Labels


class DeviceClass(NamedTuple):
    meta: Meta
    # The extended resource that the class backs, or empty.
    group: str


def destination(found: Object, before: Destination | None = None) -> Destination:
    profile = parsing.profile(found)
    status = profile.status
    available, scheduling = status.condition("Available"), status.condition("Scheduling")
    to = status.route.to if status.route else ""
    fallbacks = {
        # Taking a route away must work while the operator is down.
        FallbackReason.WITHDRAWN: profile.meta.is_deleting or ("route" not in profile.spec and not profile.is_observed),
        FallbackReason.NOT_SERVED: not to,
        FallbackReason.UNAVAILABLE: available is None or available.status != "True",
        FallbackReason.NOT_SCHEDULING: scheduling is not None and scheduling.status == "False",
    }
    fallback = next((reason for reason, applies in fallbacks.items() if applies), None)
    return Destination(profile.meta, profile.meta.name, profile.rule, to, fallback)


def _namespace(found: Object, before: Namespace | None) -> Namespace:
    return Namespace(Meta.of(found), found["metadata"]["name"], map_at(found, "metadata", "labels"))


def _device_class(found: Object, before: DeviceClass | None) -> DeviceClass:
    return DeviceClass(Meta.of(found), backed_resource(found))


def fallback_reason(destination: Destination, lease: Lease | None, now: float) -> FallbackReason | None:
    """Return why a Pod must keep the default scheduler, or None.

    A hung watch makes the Lease overdue, which is safe.
    """
    return destination.fallback or (FallbackReason.LEASE_OVERDUE if lease is None or lease.expires <= now else None)


class Router(Collector):
    def __init__(self) -> None:
        self._profiles = Store(kinds.PROFILE, destination)
        self._namespaces = Store(kinds.NAMESPACE, _namespace)
        self._leases = Store(kinds.LEASE, partial(parsing.lease, clock=time.time))
        self.device_classes = Store(kinds.DEVICE_CLASS, _device_class)
        self.stores: list[Store[Any]] = [self._profiles, self._namespaces, self._leases]
        self._table = RouteTable()
        self._counts: dict[str, Counter[FallbackReason | None]] = {}
        self._profiles.listeners.append(self._note_profile)

    def scheduler_for(self, request: Object) -> str | None:
        """Return the scheduler name for the Pod in an AdmissionReview's request, or None to leave the Pod unchanged."""
        pod, namespace = request["object"], request["namespace"]
        if (namespace, request.get("name"), request.get("dryRun")) == (
            names.TEST_POD_NAMESPACE,
            names.ROUTE_CHECK,
            True,
        ):
            return names.ROUTE_CHECK
        device_resources = {device_class.group for device_class in self.device_classes.all()}
        rule = self._match(RoutablePod.of(pod["metadata"] | {"namespace": namespace}, pod["spec"], device_resources))
        found = self._profiles.named(rule.profile) if rule else None
        if found is None:
            return None
        fallback = fallback_reason(found, self._leases.named(names.child_name(found.group)), time.time())
        if not request.get("dryRun"):
            self._counts[found.group][fallback] += 1
        return None if fallback else found.scheduler_name

    def collect(self) -> Iterator[CounterMetricFamily]:
        routed = CounterMetricFamily("schedop_routed_pods", "Pods that were sent to a profile.", labels=["profile"])
        text = "Pods that a route selected, and that kept the default scheduler."
        fallbacks = CounterMetricFamily("schedop_route_fallbacks", text, labels=["profile", "reason"])
        for profile, counts in self._counts.items():
            routed.add_metric([profile], counts[None])
            for fallback in FallbackReason:
                fallbacks.add_metric([profile, fallback], counts[fallback])
        yield from (routed, fallbacks)

    def _match(self, pod: RoutablePod) -> RouteRule | None:
        namespace = self._namespaces.named(pod.namespace)
        return self._table.index.match(pod, namespace.labels) if namespace else None

    def _note_profile(self, old: Destination | None, new: Destination | None) -> None:
        changed = new or old
        if changed is None:
            return
        name, latest = changed.group, self._profiles.named(changed.group)
        self._table.set(name, latest.rule if latest else None)
        if name in self._table.rules:
            self._counts.setdefault(name, Counter())
        else:
            self._counts.pop(name, None)
