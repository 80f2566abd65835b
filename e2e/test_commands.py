"""The commands that meet a cluster, and what only a cluster can say about a spec."""

import json
import subprocess
import sys

from tests.support.clusters import schedop
from tests.support.harness import ROOT, condition, eventually, pod, weighted


def test_a_policy_file_piped_through_migrate_packs_pods(cluster, tmp_path):
    policy = {"kind": "Policy", "apiVersion": "v1", "priorities": [{"name": "MostRequestedPriority", "weight": 1}]}
    (tmp_path / "policy.json").write_text(json.dumps(policy, indent="\t"))

    cluster.kubectl("apply", "-f", "-", stdin=schedop("migrate", str(tmp_path / "policy.json"), "--name", "migrated"))

    cluster.wait("migrated")
    assert len(set(cluster.place("migrated", 6, cpu=cluster.share_of_a_node(4)))) == 1


def test_status_shows_the_problems_the_leader_and_the_pending_pods(cluster):
    def status(*arguments):
        command = [sys.executable, "-m", "schedop", "status", *arguments]
        return subprocess.run(command, env={"KUBECONFIG": str(cluster.kubeconfig)}, capture_output=True, text=True)

    cluster.settle("shown", weighted(2))
    assert status().returncode == 0
    assert status().stdout.splitlines()[0] == "shown: Ready (RolledOut)"

    cluster.settle("shown", {"config": {"parallelism": 0}}, "InvalidSpec")
    huge = pod("shown", cpu="999")
    cluster.send("create", huge)
    eventually(lambda: condition(cluster.get("pod", huge["metadata"]["name"]), "PodScheduled"))
    shown = status("shown")
    assert shown.returncode == 1
    for words in (
        "spec.config.parallelism: is 0; use 1 or more",
        "1 of 1 Pods updated",
        ", renewed ",
        "1 Pod\n",
        "Insufficient cpu",
    ):
        assert words in shown.stdout
    assert status("absent").returncode == 2
    assert status("absent").stderr == 'schedop: schedulerprofiles.schedop.io "absent" not found\n'


def test_the_examples_are_accepted_and_only_the_example_with_a_caution_has_a_warning(cluster):
    files = [file for file in (ROOT / "examples").glob("*.yaml") if "\n  scheduler: " not in file.read_text()]
    for file in files:
        cluster.kubectl("apply", "-f", "-", stdin=file.read_text().replace("\nspec:\n", "\nspec:\n  suspend: true\n"))
    names = [found["metadata"]["name"] for found in cluster.items("schedprof")]
    assert len(names) == len(files)
    problems = [
        (name, problem["code"]) for name in names for problem in cluster.wait(name, "Suspended")["status"]["problems"]
    ]
    assert problems == [("zone-spread", "HiddenFromAutoscalers")]


def test_what_the_server_refuses_is_named_at_the_users_own_path(cluster):
    sidecar = {"name": "side", "image": "example"}
    at = "spec.workload.podTemplate.spec"

    def pod_spec(**fields):
        return {"podTemplate": {"spec": fields}}

    cases = [
        (pod_spec(containers=[sidecar | {"imag": "x"}]), f"{at}.containers[0].imag"),
        (pod_spec(containers=[sidecar, {"name": "scheduler", "envv": []}]), f"{at}.containers[1].envv"),
        (pod_spec(containers=[{"name": "side"}]), f"{at}.containers[0].image"),
        (pod_spec(containers=[sidecar | {"command": "sh"}]), f"{at}.containers[0].command"),
        (pod_spec(nodeSelector=["a"]), f"{at}.nodeSelector"),
        (
            pod_spec(tolerations=[{"operator": "Exists"}, {"key": "a", "operator": "Is"}]),
            f"{at}.tolerations[1].operator",
        ),
        (
            pod_spec(containers=[{"name": "scheduler", "volumeMounts": [{"name": "none", "mountPath": "/x"}]}]),
            f"{at}.containers[0].volumeMounts[0].name",
        ),
        (pod_spec(hostPID=True), f"{at}.hostPID"),
        (pod_spec(volumes=[{"name": "root", "hostPath": {"path": "/"}}]), f"{at}.volumes[0].hostPath"),
        (pod_spec(securityContext={"runAsUser": 0}), f"{at}.securityContext.runAsUser"),
        (
            pod_spec(containers=[{"name": "scheduler", "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}]),
            f"{at}.containers[0].securityContext.capabilities",
        ),
        ({"podTemplate": {"metadata": {"labels": {"a": "b c"}}}}, "spec.workload.podTemplate.metadata.labels"),
        ({"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}, "spec.workload.resources.requests"),
    ]
    for number, (workload, _) in enumerate(cases):
        cluster.apply(f"refused-{number}", {"workload": workload, "config": {"parallelism": number % 2}})
    for number, (_, field) in enumerate(cases):
        problems = cluster.wait(f"refused-{number}", "InvalidSpec")["status"]["problems"]
        assert [problem["field"] for problem in problems] == (
            [field] if number % 2 else ["spec.config.parallelism", field]
        )
        assert cluster.children(f"refused-{number}") == {}


def test_an_edit_that_moves_the_lease_is_refused(cluster):
    cluster.settle("edited", weighted(2))

    [problem] = cluster.settle("edited", {"scheduler": "kai", "version": "v0.17.0"}, "InvalidSpec")["status"][
        "problems"
    ]
    assert problem["code"] == "LeaseChange"
    assert problem["field"] == "spec.scheduler"
    assert "delete the profile, run `kubectl delete deployment schedop-edited" in problem["message"]
