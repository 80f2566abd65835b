"""Faults that show only after a promotion."""

import json
import re
import time

import pytest

from tests.support.harness import NAMESPACE, STUCK_AFTER, condition, configured, eventually, pod, steadily, weighted

ROLLBACK_SECONDS = 180


@pytest.fixture(scope="module")
def operator_flags():
    return [f"--stuck-after={STUCK_AFTER}"]


def current(cluster, name):
    return cluster.get("schedprof", name)["status"]["current"]["revision"]


def scheduling(cluster, name):
    return condition(cluster.get("schedprof", name), "Scheduling")["reason"]


def stays(cluster, name, seconds):
    steadily(lambda: cluster.rollout_states(name)[-1].phase == "Admitted", seconds)


def test_an_extender_that_fails_later_is_rolled_back(cluster, extender):
    extender.fails["later"] = lambda found: False
    good, spec = cluster.settle("later", weighted(2)), configured(extenders=[extender.entry("later")])
    with cluster.flowing("later"):
        cluster.settle("later", spec)
        extender.fails["later"] = lambda found: True
        message = condition(cluster.wait("later", "RolledBack", ROLLBACK_SECONDS), "Stalled")["message"]
    assert re.search(r"spec.config.extenders\[0\].*code 500", message)
    eventually(lambda: current(cluster, "later") == good["status"]["current"]["revision"])
    assert cluster.events("later", "RolledBack")

    cluster.settle("later", spec | {"rollout": {"historyLimit": 5}}, "RolledBack")
    extender.fails["later"] = lambda found: False
    cluster.annotate("later", "schedop.io/retry", "1")
    cluster.wait("later")


def test_a_crash_loop_is_rolled_back(cluster):
    good = cluster.settle("crashing", weighted(2))["status"]["current"]["revision"]
    bad = cluster.settle("crashing", weighted(3))["status"]["current"]["revision"]

    def crash():
        for scheduler_pod in cluster.owned("pods", "crashing"):
            if scheduler_pod["metadata"]["labels"]["schedop.io/revision"] == bad:
                cluster.crash(scheduler_pod)

    with cluster.repeating(crash, 0.1):
        found = cluster.wait("crashing", "RolledBack", ROLLBACK_SECONDS)
        assert cluster.place("crashing")
    assert "exited with code 137" in condition(found, "Stalled")["message"]
    eventually(lambda: current(cluster, "crashing") == good)


@pytest.mark.full
def test_a_tenant_whose_pods_fail_on_both_revisions_rolls_nothing_back(cluster, extender):
    extender.fails["picky"] = lambda found: "nvidia.com/gpu" in json.dumps(found["spec"])
    spec = configured(extenders=[extender.entry("picky")])
    cluster.settle("tenant", spec)
    cluster.settle("tenant", spec | {"flags": {"v": 1}})
    cluster.send("create", *(pod("tenant", limits={"nvidia.com/gpu": 1}) for _ in range(2)))
    eventually(lambda: "diagnosis of" in "".join(log_lines(cluster, "tenant")))
    stays(cluster, "tenant", 5)
    assert scheduling(cluster, "tenant") == "Answering"
    assert cluster.events("tenant", "PodsStuck")
    assert cluster.place("tenant")


@pytest.mark.full
def test_pods_that_fit_nowhere_or_are_held_are_no_fault(cluster):
    cluster.settle("patient", weighted(2))
    cluster.settle("patient", weighted(3))
    claim = [{"name": "a", "resourceClaimName": "missing"}]
    held = pod("patient", schedulingGates=[{"name": "a"}]), pod("patient", resourceClaims=claim)
    cluster.send("create", pod("patient", cpu="99"), pod("patient", cpu="99"), *held)
    steadily(lambda: scheduling(cluster, "patient") == "Answering", STUCK_AFTER + 15)


@pytest.mark.full
def test_a_node_that_is_out_of_reach_rolls_nothing_back(cluster):
    cluster.settle("lost", weighted(2))
    cluster.settle("lost", weighted(3))
    [leader], lease = cluster.ready_pods("lost"), ("lease", "schedop-lost", "-n", NAMESPACE)
    with cluster.frozen(leader):
        time.sleep(1)
        before = cluster.get(*lease)
        cluster.send("create", pod("lost"))
        eventually(lambda: scheduling(cluster, "lost") == "NoVerdict")
        stays(cluster, "lost", 10)
        assert cluster.get(*lease) == before
    assert cluster.place("lost")


def log_lines(cluster, name):
    return [line for line in cluster.sandbox.log("operator").read_text().splitlines() if name in line]


@pytest.mark.full
def test_a_lease_is_freed_after_a_crash_whatever_it_claims(cluster):
    timings = {"leaseDuration": "5m", "renewDeadline": "10s", "retryPeriod": "1s"}
    cluster.settle("freed", configured(leaderElection=timings))
    time.sleep(1)  # A kubelet's times have whole seconds.
    cluster.crash(cluster.ready_pods("freed")[0])
    assert cluster.place("freed", within=60)
    assert cluster.events("freed", "LeaseFreed")
