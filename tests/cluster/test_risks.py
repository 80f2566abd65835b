"""A harmful setting reaches no child, and a full cluster does not take the schedulers down."""

import json

import pytest

from schedop.gojson.values import dig
from tests.support.harness import NAMESPACE, configured, eventually, only_on, steadily, weighted, workload

pytestmark = pytest.mark.full

FIT_OFF = configured(profiles=[{"plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesFit"}]}}}])


def error_codes(found):
    return [problem["code"] for problem in found["status"]["problems"] if problem["severity"] == "Error"]


def test_a_filter_goes_off_only_once_the_risk_is_accepted(cluster):
    cluster.settle("unsafe", weighted(2))
    before = cluster.children("unsafe")
    assert error_codes(cluster.settle("unsafe", FIT_OFF, "InvalidSpec")) == ["SafetyFilterOff"]
    assert cluster.children("unsafe") == before

    cluster.settle("unsafe", FIT_OFF | {"ignoreWarnings": ["SafetyFilterOff"]})
    assert cluster.place("unsafe")


def test_a_password_or_an_unchecked_certificate_reaches_no_child(cluster):
    cluster.settle("leaky", weighted(2))
    extender = {"urlPrefix": "https://me:hunter2@127.0.0.1:9", "enableHTTPS": True}
    found = cluster.settle("leaky", configured(extenders=[extender]), "InvalidSpec")
    assert sorted(error_codes(found)) == ["InsecureTLS", "SecretInConfig"]
    kinds = "deployments,replicasets,pods,configmaps,controllerrevisions"
    visible = [found["status"], cluster.items(kinds, "-n", NAMESPACE), cluster.items("events")]
    assert "hunter2" not in json.dumps(visible)


def test_a_new_profile_with_a_misspelt_affinity_gets_no_route(cluster):
    found = cluster.settle("misspelt", only_on("pool", "typo") | {"route": {}}, "InvalidSpec")
    assert error_codes(found) == ["RouteChangesPlacement"]
    assert "route" not in found["status"]  # The webhook reads the route only from the status.


def test_a_workload_with_a_priority_preempts_neither_a_scheduler_nor_the_operator(cluster):
    def own_pods():
        pods = [*cluster.owned("pods", "safe"), *cluster.items("pods", "-n", "schedop-system")]
        return {pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    def is_full():
        return any(
            dig(found, "status", "conditions", 0, "reason") == "Unschedulable" for found in cluster.items("pods")
        )

    cluster.settle("safe", weighted(2, replicas=2))
    before = own_pods()
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}}
    greedy = workload("greedy", "default-scheduler", 30, cpu="1", priorityClassName="urgent")
    with cluster.existing(urgent | {"value": 999_999_999}, greedy):
        eventually(is_full)
        steadily(lambda: own_pods() == before, 8)
        assert cluster.place("safe")
