"""The commands that a user needs during an incident, and what the operator restores."""

import json
import re

import pytest
import yaml

from tests.support.harness import NAMESPACE, condition, eventually, only_on, pod, profile, weighted

pytestmark = pytest.mark.full

WEIGHT = "spec.config.profiles[0].plugins.score.enabled[0].weight"


def test_history_rollback_and_the_diff_with_the_cluster(cluster, tmp_path):
    def rows():
        lines = cluster.schedop("history", "undo").stdout.splitlines()[1:]
        return [(cells[0], *cells[3:]) for cells in (re.split(" {3,}", line) for line in lines)]

    def diff(spec):
        (tmp_path / "new.json").write_text(json.dumps(profile("undo", spec)))
        return cluster.schedop("diff", "--live", tmp_path / "new.json")

    assert diff(weighted(2)).stdout.startswith("undo: would be created\n")
    cluster.settle("undo", weighted(2))
    assert "no earlier revision" in cluster.schedop("rollback", "undo").stderr
    cluster.settle("undo", weighted(3))
    cluster.settle("undo", only_on("pool", "typo"), "ProofFailed")
    by = "kubectl-client-side-apply"
    assert rows()[:2] == [("1", by, "Superseded", "created"), ("2", by, "Current", f"{WEIGHT}: 2 -> 3")]
    assert rows()[2][:3] == ("3", by, "ProofFailed")
    same, other = diff(weighted(3)), diff(weighted(2))
    assert same.returncode == 0
    assert other.returncode == 1
    assert "compared with revision 2, which runs" in same.stderr
    assert "  ~ undo plugin ImageLocality weight: 3 -> 2\n" in other.stdout
    assert (
        "would not roll the scheduler, because this config has failed its proof" in diff(only_on("pool", "typo")).stdout
    )

    assert yaml.safe_load(cluster.schedop("rollback", "undo", "--print").stdout) == profile("undo", weighted(3))
    assert cluster.schedop("rollback", "undo", "--to", 9).stderr.endswith("the stored revisions are 1, 2, 3\n")
    assert cluster.schedop("rollback", "undo", "--to", 1).returncode == 0
    assert cluster.wait("undo")["spec"] == weighted(2)
    assert rows()[-1][:3] == ("4", "schedop-rollback", "Current")

    # The next apply removes what only the restored spec had.
    limited = {"workload": {"replicas": 1}, "rollout": {"historyLimit": 2}}
    assert cluster.settle("undo", limited)["spec"] == limited
    eventually(lambda: [row[0] for row in rows()] == ["4", "5"])

    cluster.annotate("undo", "argocd.argoproj.io/tracking-id", "app:schedop.io/SchedulerProfile:/undo")
    refused = cluster.schedop("rollback", "undo")
    assert refused.returncode == 2
    assert "Argo CD owns undo" in refused.stderr
    assert "belongs in git" in refused.stderr


def test_the_last_good_revision_is_restored_and_each_repair_is_told(cluster, proxy):
    good = cluster.settle("restored", weighted(2))["status"]["current"]
    cluster.settle("restored", {"config": {"parallelism": 0}}, "InvalidSpec")
    [before], ours = cluster.owned("controllerrevisions", "restored"), ["schedop-restored", "-n", NAMESPACE]
    cluster.kubectl("annotate", "deployment", *ours, "example.com/note=nothing to undo")

    cluster.kubectl("delete", "controllerrevision", before["metadata"]["name"], "-n", NAMESPACE)
    [after] = eventually(lambda: cluster.owned("controllerrevisions", "restored"))
    assert after["data"] == before["data"]
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert cluster.get("schedprof", "restored")["status"]["current"] == good

    cluster.kubectl("scale", "deployment", *ours, "--replicas=2")
    eventually(lambda: len(cluster.events("restored", "ChildRestored")) == 2)
    assert sorted(event.partition(";")[0] for event in cluster.events("restored", "ChildRestored")) == [
        f"restored ControllerRevision {before['metadata']['name']}, which someone had deleted",
        "restored Deployment schedop-restored, which someone had changed",
    ]

    cluster.stop_operator()
    cluster.kubectl("delete", "controllerrevision", before["metadata"]["name"], "-n", NAMESPACE)
    cluster.apply("restored", only_on("pool", "typo"))
    cluster.start_operator(server=proxy.url)
    assert cluster.wait("restored", "ProofFailed")["status"]["current"] == good
    assert before["data"] in [revision["data"] for revision in cluster.owned("controllerrevisions", "restored")]
    assert cluster.place("restored")


def test_status_groups_pending_pods_and_finds_those_that_nobody_serves(cluster):
    spec = {"config": {"profiles": [{"schedulerName": "batch"}]}, "workload": {"replicas": 1}}
    cluster.settle("workloads", spec)
    large = [pod("batch", cpu="99") for _ in range(5)]
    cluster.send("create", pod("bach"), pod("batch", schedulingGates=[{"name": "quota"}]), *large)
    eventually(lambda: all(condition(cluster.get("pod", made["metadata"]["name"]), "PodScheduled") for made in large))

    shown = cluster.schedop("status", "batch").stdout
    for line in (
        r"workloads: Ready \(RolledOut\)",
        r"  Pending    6 Pods",
        r" +5 Unschedulable, \d+s( to \d+s)? old: 0/3 nodes are available: 3 Insufficient cpu\..*",
        r" +default/pod-\d+, default/pod-\d+, default/pod-\d+ and 2 more",
        r"  bach: 1 Pod, \d+s old; did you mean batch\?",
    ):
        assert re.search(f"(?m)^{line}$", shown), shown
    found = json.loads(cluster.schedop("status", "-o", "json").stdout)
    groups = found["profiles"][0]["pending"]["groups"]
    assert [(group["reason"], group["count"]) for group in groups] == [("Unschedulable", 5), ("SchedulingGated", 1)]
    assert [(group["schedulerName"], group["likelyName"]) for group in found["unserved"]] == [("bach", "batch")]
    assert cluster.schedop("status", "bach").returncode == 1
    assert '["batch"]' in cluster.kubectl("get", "schedprof")

    cluster.settle("workloads", spec | {"suspend": True}, "Suspended")
    cluster.kubectl("scale", "deployment", "schedop-workloads", "-n", NAMESPACE, "--replicas=0")
    eventually(lambda: "Runs       nothing: no Pod is ready" in cluster.schedop("status", "workloads").stdout)


def test_a_change_of_the_route_is_listed_and_undone_without_a_rollout(cluster):
    def rollback():
        said = cluster.schedop("rollback", "routed").stdout
        return said, cluster.wait("routed")["spec"]

    cluster.settle("routed", weighted(2) | {"route": {"percent": 10}})
    cluster.settle("routed", weighted(3) | {"route": {"percent": 10}})
    cluster.settle("routed", weighted(3) | {"route": {"percent": 100}})
    deployment = cluster.deployment("routed")["spec"]
    last = cluster.schedop("history", "routed").stdout.splitlines()[-1]
    assert last.split()[3:] == ["kubectl-client-side-apply", "RouteChanged", "spec.route.percent:", "10", "->", "100"]

    assert rollback() == (
        "routed has its previous route again; no Pod is rolled.\n",
        weighted(3) | {"route": {"percent": 10}},
    )
    assert cluster.deployment("routed")["spec"] == deployment
    cluster.settle("routed", weighted(4) | {"route": {"percent": 10}})
    assert rollback()[1] == weighted(3) | {"route": {"percent": 10}}
    cluster.delete("routed")
