"""Holds `schedop why` and `schedop status` to what a real cluster does."""

import json
import subprocess
import sys

import pytest

from tests.support.harness import ROOT, condition, eventually, pod, quota, weighted

SAMPLES = [(34, 0, 6), *(pytest.param(minor, start, 3, marks=pytest.mark.full) for minor, start in ((29, 1), (34, 2)))]


@pytest.mark.parametrize(("minor", "start", "step"), SAMPLES)
def test_why_agrees_with_the_real_scheduler_and_its_fixes_work(minor, start, step):
    arguments = map(str, (minor, start, start + 54, step))
    command = [sys.executable, "-m", "tests.cluster.why_differential", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["fixed"] >= 0.4 * counts["stuck"] > 0


def test_a_workload_over_its_quota_and_an_odd_pod_beside_it(cluster):
    cluster.kubectl("create", "namespace", "limited")
    cluster.send("create", quota("limited", "0"))
    cluster.kubectl("create", "deployment", "api", "--image=example", "-n", "limited")
    cluster.kubectl("create", "job", "once", "--image=example", "-n", "limited")
    with cluster.existing(pod("nobody", cpu="1e102")):
        for name in ("deployment/api", "job/once"):
            eventually(lambda name=name: "quota" in cluster.schedop("why", name, "-n", "limited").stdout)
        saved = cluster.schedop("snapshot")
        assert saved.returncode == 0
        assert "was left out" in saved.stderr
    cluster.kubectl("delete", "namespace", "limited", "--wait=false")


def test_a_user_of_one_namespace_gets_what_that_namespace_shows(cluster, tmp_path):
    cluster.kubectl("create", "namespace", "team")
    cluster.kubectl("create", "role", "read", "--verb=list", "--resource=pods,events", "-n", "team")
    cluster.kubectl("create", "rolebinding", "read", "--role=read", "--user=dev", "-n", "team")
    cluster.kubectl("run", "big", "--image=example", "-n", "team", '--overrides={"spec":{"nodeSelector":{"a":"b"}}}')
    cluster.kubectl("wait", "--for=condition=PodScheduled=false", "pod/big", "-n", "team")
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "team"}, "type": "Normal"}
    event |= {"reason": "NotTriggerScaleUp", "message": "limit; token=abc", "source": {"component": "autoscaler"}}
    cluster.send("create", event | {"involvedObject": {"kind": "Pod", "name": "big", "namespace": "team"}})
    config = json.loads(cluster.kubectl("config", "view", "--raw", "-o", "json"))
    config["contexts"][0]["context"]["namespace"] = "team"
    (admin := tmp_path / "admin").write_text(json.dumps(config))
    config["users"][0]["user"]["as"] = "dev"
    (developer := tmp_path / "developer").write_text(json.dumps(config))

    whole, own = (
        cluster.schedop("why", "big", "--kubeconfig", str(kubeconfig)).stdout for kubeconfig in (admin, developer)
    )
    assert "team/big cannot be scheduled. The Pod's node selector needs a=b" in whole
    assert "didn't match Pod's node affinity/selector" in own
    assert "You may not list nodes" in own
    assert all("autoscaler reports: limit; token=[hidden]" in answer for answer in (whole, own))
    cluster.kubectl("delete", "namespace", "team", "--wait=false")


def test_status_prints_no_pod_under_another_pods_numbers(cluster):
    cluster.settle("counted", weighted(2))
    pods = [pod("counted", "99", nodeSelector={"topology.kubernetes.io/zone": "zone-a"}) for _ in range(2)]
    del pods[1]["spec"]["nodeSelector"]
    zones = [{"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["zone-a"]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": zones}]}}
    pods[1]["spec"]["affinity"] = {"nodeAffinity": required}
    pods.append(pod("counted", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "absent"}}]))
    cluster.send("create", *pods)
    eventually(lambda: all(condition(cluster.get("pod", pod["metadata"]["name"]), "PodScheduled") for pod in pods))

    printed = cluster.schedop("status", "counted").stdout
    for words in ("1 Insufficient cpu", "2 Insufficient cpu", '"absent" not found.\n', "`schedop why`"):
        assert words in printed
