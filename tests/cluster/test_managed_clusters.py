"""What a cluster with a node autoscaler and many kinds of workloads needs of the operator."""

import json

import pytest

from tests.support.harness import NAMESPACE, eventually, pod, unpullable, weighted

pytestmark = pytest.mark.full


def workload(kind, scheduler, name, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(scheduler)["spec"]}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    api_version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec | {"template": template}}


def test_status_lists_the_workloads_that_name_the_scheduler(cluster):
    def named_by():
        [found] = json.loads(cluster.schedop("status", "named", "-o", "json").stdout)["profiles"]
        return {workload["workload"]: workload["pods"] for workload in found["workloads"]}

    cluster.settle("named", weighted(2))
    workloads = [
        workload("Deployment", "named", "idle", replicas=0),
        workload("StatefulSet", "named", "db", replicas=2),
        workload("DaemonSet", "named", "agent"),
        workload("Job", "named", "once"),
        workload("Deployment", "default-scheduler", "other"),
    ]
    expected = {"Deployment/idle": 0, "StatefulSet/db": 2, "DaemonSet/agent": 3, "Job/once": 1}
    with cluster.existing(*workloads):
        eventually(lambda: named_by() == {f"default/{name}": pods for name, pods in expected.items()})
        assert "4 workloads, whose Pods would stay Pending" in cluster.schedop("status", "named").stdout


def test_a_new_profile_gets_its_budget_only_once_a_pod_is_ready(cluster):
    cluster.apply("young", unpullable(replicas=2))
    eventually(lambda: len(cluster.owned("pods", "young")) == 2)
    assert cluster.owned("poddisruptionbudgets", "young") == []

    cluster.settle("young", weighted(2, replicas=2))
    eventually(lambda: cluster.owned("poddisruptionbudgets", "young"))


def test_a_trial_pod_may_be_evicted_by_an_autoscaler(cluster):
    cluster.settle("tried", weighted(2))
    cluster.apply("tried", unpullable())
    trials = eventually(lambda: cluster.items("pods", "-n", NAMESPACE, "-l", "schedop.io/trial=tried"))
    assert {trial["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] for trial in trials} == {
        "true"
    }
