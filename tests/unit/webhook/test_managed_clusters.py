"""Routing beside devices, groups of Pods, GKE and AKS."""

import pytest

from schedop.api.route import Route
from schedop.install import webhook
from schedop.routing.rules import RoutablePod, RouteRule, Routes
from tests.support.offline import table

ALL = Routes([RouteRule.of("p", Route())])
SPECS = {
    "a plain Pod": ({}, True),
    "GKE's name for the default": ({"schedulerName": "gke.io/optimize-utilization-scheduler"}, True),
    "a device plugin's GPU": ({"containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}, True),
    "a device claim": ({"resourceClaims": [{"name": "gpu"}]}, False),
    "a device class as a resource": (
        {"initContainers": [{"resources": {"limits": {"deviceclass.resource.kubernetes.io/gpu": "1"}}}]},
        False,
    ),
    "a Workload's Pod": ({"workloadRef": {"name": "a"}}, False),
    "a PodGroup's Pod": ({"schedulingGroup": {"podGroupName": "a"}}, False),
}


@pytest.mark.parametrize(("spec", "is_routed"), **table(SPECS))
def test_which_pods_are_routed(spec, is_routed):
    assert bool(ALL.match(RoutablePod.of({"namespace": "team"}, spec), {})) == is_routed


def bucket(kind, name, **labels):
    owner = {"kind": kind, "name": name, "controller": True}
    return RoutablePod.of({"namespace": "team", "labels": labels, "ownerReferences": [owner]}, {}).bucket


@pytest.mark.parametrize(
    "label",
    [
        "jobset.sigs.k8s.io/jobset-name",
        "leaderworkerset.sigs.k8s.io/name",
        "scheduling.x-k8s.io/pod-group",
        "spark-app-selector",
    ],
)
def test_a_group_with_several_owners_stays_on_one_side_and_groups_still_spread(label):
    assert len({bucket("Job", f"part-{number}", **{label: "one"}) for number in range(20)}) == 1
    assert len({bucket("Job", "part", **{label: f"group-{number}"}) for number in range(20)}) > 10


def test_plain_workloads_keep_the_share_of_earlier_releases():
    assert [bucket("StatefulSet", "db"), bucket("Job", "report"), bucket("Job", "nightly-29000000")] == [10, 79, 57]


def test_aks_has_no_reason_to_edit_our_configurations_and_keeps_its_own_pods():
    for configuration in (*webhook.routing(), *webhook.admission()):
        assert configuration["metadata"]["annotations"] == {"admissions.enforcer/disabled": "true"}
    assert not ALL.match(RoutablePod.of({"namespace": "aks-istio"}, {}), {"kubernetes.azure.com/managedby": "aks"})
