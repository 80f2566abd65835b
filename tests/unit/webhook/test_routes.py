"""Which route takes a Pod, and when the webhook holds back."""

import pytest

from schedop.api.route import Route
from schedop.routing.rules import RoutablePod, RouteRule, Routes, overlap_warnings
from schedop.webhook.router import FallbackReason, destination, fallback_reason
from tests.support.harness import profile
from tests.support.observed import NOW, led_by
from tests.support.offline import findings, load, table, validate_saved


def rule(text="{}", name="p"):
    return RouteRule.of(name, Route.model_validate(load(text)))


def pod_of(kind, name, **labels):
    owner = {"kind": kind, "name": name, "controller": True}
    return RoutablePod.of({"namespace": "team", "labels": labels, "ownerReferences": [owner]}, {})


def test_a_workload_keeps_its_lot_across_replica_sets_and_scheduled_jobs():
    sets = [pod_of("ReplicaSet", f"web-{suffix}", **{"pod-template-hash": suffix}) for suffix in ("abc", "def", "ghi")]
    jobs = [pod_of("Job", f"backup-{minute}") for minute in (29000000, 29000060, 29000120)]
    assert len({routable.bucket for routable in sets}) == len({job.bucket for job in jobs}) == 1


def test_raising_the_share_only_adds_workloads():
    pods = {number: pod_of("StatefulSet", f"db{number}") for number in range(1000)}
    shares = [
        {number for number, pod in pods.items() if Routes([rule(f"percent: {percent}")]).match(pod, {})}
        for percent in (0, 10, 50, 100)
    ]
    assert [round(len(share), -2) for share in shares] == [0, 100, 500, 1000]
    assert len(shares[0]) == 0
    assert len(shares[3]) == 1000
    assert shares[1] < shares[2]


def test_the_name_that_sorts_first_wins_among_those_that_select():
    rules = [rule(name="c"), rule(name="b"), rule("podSelector: {matchLabels: {gpu: x}}", "a")]
    assert Routes(rules).match(pod_of("Job", "j"), {}).profile == "b"
    assert Routes(rules).match(pod_of("Job", "j", gpu="x"), {}).profile == "a"


def requiring(operator, values="[]"):
    return f"podSelector: {{matchExpressions: [{{key: a, operator: {operator}, values: {values}}}]}}"


OVERLAPS = {
    "both take all": ("{}", "{}", True),
    "one takes none": ("{}", "percent: 0", False),
    "two values of a label": (requiring("In", "[x]"), requiring("In", "[z]"), False),
    "a shared value": (requiring("In", "[x, z]"), requiring("In", "[z]"), True),
    "one leaves out the other's": (requiring("In", "[x]"), requiring("NotIn", "[x]"), False),
    "with and without": (requiring("Exists"), requiring("DoesNotExist"), False),
    "different labels": (requiring("Exists"), "namespaceSelector: {matchLabels: {b: c}}", True),
}


@pytest.mark.parametrize(("one", "other", "overlap"), **table(OVERLAPS))
def test_overlaps(one, other, overlap):
    both = rule(one, "a"), rule(other, "b")
    assert [len(overlap_warnings(route_rule, both, [])) for route_rule in both] == [overlap] * 2


TWO_NAMES = "config: {profiles: [{schedulerName: a}, {schedulerName: b}]}"
EXTENDER = "config: {extenders: [{urlPrefix: 'http://x.svc', filterVerb: f, ignorable: false}]}"
SPECS = {
    "all": ("{route: {}}", set()),
    "over 100": ("route: {percent: 101}", {"Error OutOfRange route.percent"}),
    "KAI": ("{scheduler: kai, version: v0.17.0, route: {}}", {"Error Conflict route"}),
    "several names, none chosen": (f"{{{TWO_NAMES}, route: {{}}}}", {"Error Required route.schedulerName"}),
    "one chosen": (f"{{{TWO_NAMES}, route: {{schedulerName: b}}}}", set()),
    "one that is not served": ("route: {schedulerName: b}", {"Error InvalidValue route.schedulerName"}),
    "an operator": (
        f"route: {{{requiring('Equals')}}}",
        {"Error InvalidValue route.podSelector.matchExpressions[0].operator"},
    ),
    "a filter extender": (f"{{{EXTENDER}, route: {{}}}}", {"Error RouteChangesPlacement route"}),
}


@pytest.mark.parametrize(("spec", "expected"), **table(SPECS))
def test_the_rules_of_a_route(spec, expected):
    assert findings(validate_saved(load(spec) | {"ignoreWarnings": ["HiddenFromAutoscalers"]})) == expected


def stored(spec=None, to="p", metadata=None, **conditions):
    listed = [{"type": kind, "status": str(holds)} for kind, holds in ({"Available": True} | conditions).items()]
    found = profile("p", {"route": {}} if spec is None else spec, uid="1", resourceVersion="1", generation=2)
    found["metadata"] |= {"creationTimestamp": "2026-01-01T00:00:00Z"} | (metadata or {})
    return found | {"status": {"observedGeneration": 1, "route": {"to": to}, "conditions": listed}}


DOUBTS = {
    "none": (stored(), 14, None),
    "an invalid edit leaves the route in force": (stored(Valid=False), 1, None),
    "the Lease is overdue": (stored(), 15, FallbackReason.LEASE_OVERDUE),
    "unavailable": (stored(Available=False), 1, FallbackReason.UNAVAILABLE),
    "not scheduling": (stored(Scheduling=False), 1, FallbackReason.NOT_SCHEDULING),
    "the name is about to go": (stored(to=""), 1, FallbackReason.NOT_SERVED),
    "being deleted": (stored(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), 1, FallbackReason.WITHDRAWN),
    "removed while no operator runs": (stored({}), 1, FallbackReason.WITHDRAWN),
}


@pytest.mark.parametrize(("found", "renewed_ago", "doubt"), **table(DOUBTS))
def test_doubts(found, renewed_ago, doubt):
    assert fallback_reason(destination(found), led_by("a", renewed_ago)["schedop-p"], NOW) is doubt
