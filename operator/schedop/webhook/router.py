"""Answers for each new Pod from a cache of profiles, namespaces and the schedulers' Leases."""

import time
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from schedop.api import names
from schedop.controller import parsing
from schedop.controller.decide.views import Lease
from schedop.gojson.values import Object, map_at
from schedop.kube.meta import Meta
from schedop.kube.store import Store
from schedop.resources import kinds
from schedop.resources.routes import Applicant, Routes, Rule
from schedop.schedulers.selectors import Labels


class Doubt(StrEnum):
    """Why a Pod that a route selects keeps the default scheduler."""

    WITHDRAWN = "Withdrawn"
    NOT_SERVED = "NotServed"
    UNAVAILABLE = "Unavailable"
    NOT_SCHEDULING = "NotScheduling"
    LEASE_OVERDUE = "LeaseOverdue"


class Destination(NamedTuple):
    meta: Meta
    group: str
    rule: Rule | None
    scheduler_name: str
    doubt: Doubt | None


class Namespace(NamedTuple):
    meta: Meta
    group: str
    labels: Labels


def destination(found: Object, before: Destination | None = None) -> Destination:
    profile = parsing.profile(found)
    status = profile.status
    available, scheduling = status.condition("Available"), status.condition("Scheduling")
    to = status.route.to if status.route else ""
    doubts = {
        # Taking a route away must work while the operator is down.
        Doubt.WITHDRAWN: profile.meta.is_deleting or ("route" not in profile.spec and not profile.is_observed),
        Doubt.NOT_SERVED: not to,
        Doubt.UNAVAILABLE: available is None or available.status != "True",
        Doubt.NOT_SCHEDULING: scheduling is not None and scheduling.status == "False",
    }
    doubt = next((each for each, applies in doubts.items() if applies), None)
    return Destination(profile.meta, profile.meta.name, profile.rule, to, doubt)


def _namespace(found: Object, before: Namespace | None) -> Namespace:
    return Namespace(Meta.of(found), found["metadata"]["name"], map_at(found, "metadata", "labels"))


def doubt_about(destination: Destination, lease: Lease | None, now: float) -> Doubt | None:
    """A watch that hangs makes the Lease look overdue too, which errs on the safe side."""
    return destination.doubt or (Doubt.LEASE_OVERDUE if lease is None or lease.expires <= now else None)


class Router(Collector):
    def __init__(self) -> None:
        self._profiles = Store(kinds.PROFILE, destination)
        self._namespaces = Store(kinds.NAMESPACE, _namespace)
        self._leases = Store(kinds.LEASE, parsing.lease)
        self.stores: list[Store[Any]] = [self._profiles, self._namespaces, self._leases]
        self._rules: dict[str, Rule] = {}
        self._routes: Routes | None = None
        self._counts: dict[str, Counter[Doubt | None]] = {}
        self._profiles.listeners.append(self._note_profile)

    def scheduler_for(self, request: Object) -> str | None:
        """`request` is that of an AdmissionReview."""
        pod, namespace = request["object"], request["namespace"]
        if (namespace, request.get("name"), request.get("dryRun")) == (names.PROBE_NAMESPACE, names.ROUTE_CHECK, True):
            return names.ROUTE_CHECK
        rule = self._taker(Applicant.of(pod["metadata"] | {"namespace": namespace}, pod["spec"]))
        found = self._profiles.named(rule.profile) if rule else None
        if found is None:
            return None
        doubt = doubt_about(found, self._leases.named(names.child_name(found.group)), time.time())
        self._counts[found.group][doubt] += not request.get("dryRun")
        return None if doubt else found.scheduler_name

    def collect(self) -> Iterator[CounterMetricFamily]:
        routed = CounterMetricFamily("schedop_routed_pods", "Pods that were sent to a profile.", labels=["profile"])
        text = "Pods that a route selected, and that kept the default scheduler."
        fallbacks = CounterMetricFamily("schedop_route_fallbacks", text, labels=["profile", "reason"])
        for profile, counts in self._counts.items():
            routed.add_metric([profile], counts[None])
            for doubt in Doubt:
                fallbacks.add_metric([profile, doubt], counts[doubt])
        yield from (routed, fallbacks)

    def _taker(self, pod: Applicant) -> Rule | None:
        self._routes = self._routes or Routes(self._rules.values())
        namespace = self._namespaces.named(pod.namespace)
        return self._routes.taker(pod, namespace.labels) if namespace else None

    def _note_profile(self, old: Destination | None, new: Destination | None) -> None:
        changed = new or old
        if changed is None:
            return
        name, latest = changed.group, self._profiles.named(changed.group)  # A namesake may have come first.
        rule = latest.rule if latest else None
        if rule == self._rules.get(name):
            return
        self._routes = None
        if rule:
            self._rules[name] = rule
            self._counts.setdefault(name, Counter())
        else:
            del self._rules[name], self._counts[name]
