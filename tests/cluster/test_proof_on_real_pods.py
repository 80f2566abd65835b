"""An edit fails its proof if a real Pod could not come back, and a harmless edit passes however full the nodes are."""

import pytest

from schedop.pods.requests import requests_of
from tests.support import shop
from tests.support.harness import condition
from tests.support.offline import table
from tests.support.shop import HOST, LICENCE, ZONE, spec


def only(key, operator, value):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return spec(NodeAffinity={"addedAffinity": required})


def spread(key, when):
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when}
    return spec(PodTopologySpread={"defaultingType": "List", "defaultConstraints": [constraint]})


def scoring(**strategy):
    return spec(NodeResourcesFit={"ignoredResources": [LICENCE], "scoringStrategy": strategy})


# Each edit with the workloads that it can stop, and the field to blame.
HARMFUL = {
    "a hard spread": (spread(HOST, "DoNotSchedule"), ["web", "cache"], "defaultConstraints"),
    "a resource is no longer ignored": (spec(NodeResourcesFit=None), ["licensed"], "ignoredResources"),
    "the zone of a volume": (only(ZONE, "NotIn", "c"), ["db"], "addedAffinity"),
    "too little room": (only(HOST, "NotIn", "n7"), ["cache"], "addedAffinity"),
    "too few nodes for an anti-affinity": (only(HOST, "NotIn", "n4"), ["quorum"], "addedAffinity"),
    "the node of a device": (only(HOST, "NotIn", "n5"), ["trainer"], "addedAffinity"),
}
REFUSALS = {
    "a label": (lambda pod: pod["metadata"].get("labels", {}).get("app") == "db", "db"),
    "a size": (lambda pod: requests_of(pod["spec"]).get("cpu", 0) > 1.5, "batch"),
}
_SSD = {"weight": 100, "preference": {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}}
_SHAPE = [{"utilization": 0, "score": 0}, {"utilization": 80, "score": 10}, {"utilization": 100, "score": 0}]
HARMLESS = [
    scoring(type="MostAllocated"),
    scoring(type="RequestedToCapacityRatio", requestedToCapacityRatio={"shape": _SHAPE}),
    spread(ZONE, "ScheduleAnyway"),
    spec(NodeAffinity={"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [_SSD]}}),
    only("kubernetes.io/os", "In", "linux"),
]
RETIRE_A_NODE = only(HOST, "NotIn", "n6")


@pytest.fixture(scope="module", params=[34, pytest.param(29, marks=pytest.mark.full)])
def cluster(request):
    with shop.shop_cluster(request.param) as cluster:
        yield cluster
        cluster.clean_up()


def failure_of(cluster, edit):
    message = condition(cluster.settle("shop", edit, "ProofFailed"), "Stalled")["message"]
    field, _, rest = message.partition(": on trial, ")
    return field, rest


@pytest.mark.parametrize(("edit", "workloads", "field"), **table(HARMFUL))
def test_a_harmful_edit_fails_with_its_workload_and_its_field(cluster, edit, workloads, field):
    if "trainer" in workloads and cluster.sandbox.minor < 34:
        cluster.settle("shop", edit)  # That release has no device claims, so no Pod needs the node.
        cluster.settle("shop", spec())
        return
    blamed, rest = failure_of(cluster, edit)
    assert field in blamed
    assert any(f"of the ReplicationController {workload}:" in rest for workload in workloads), rest


@pytest.mark.parametrize(("refuses", "workload"), **table(REFUSALS))
def test_an_extender_that_refuses_some_pods_fails(cluster, extender, refuses, workload):
    extender.refuses["picky"] = refuses
    blamed, rest = failure_of(cluster, spec([extender.entry("picky")]))
    assert blamed.startswith("spec.config.extenders")
    assert f"of the ReplicationController {workload}:" in rest
    real = [found["metadata"] for found in cluster.items("pods")]
    for key in ("name", "uid"):
        assert {metadata[key] for metadata in real}.isdisjoint(pod["metadata"][key] for pod in extender.pods)


@pytest.mark.full
def test_harmless_edits_pass_on_a_roomy_a_full_and_an_overcommitted_cluster(cluster, extender):
    def left_out_by_each():
        for edit in (*HARMLESS, spec([extender.entry("ok")])):
            cluster.settle("shop", edit)
            state = cluster.rollout_states("shop")[-1]
            assert state.proof == "Proved"
            yield state.cause

    assert set(left_out_by_each()) == {""}
    cluster.settle("shop", RETIRE_A_NODE)
    cluster.settle("shop", spec())

    shop.fill(cluster)
    assert "Insufficient cpu" in failure_of(cluster, RETIRE_A_NODE)[1]
    assert set(left_out_by_each()) == {""}

    shop.overcommit(cluster)
    assert "that the running revision could not place either" in list(left_out_by_each())[-1]
