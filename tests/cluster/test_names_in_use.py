"""Neither an edit nor a deletion strands the Pods that name a scheduler."""

import json
import shlex

import pytest

from schedop.api import names
from tests.support.harness import condition, configured, eventually, pod, steadily, weighted, workload
from tests.support.routing import DEFAULT, routing, start_webhook

pytestmark = pytest.mark.full

ANY_POOL = {"nodeSelector": {"pool": "later"}}


def serving(name):
    return configured(profiles=[{"schedulerName": name}])


def ready_message(cluster, name):
    return condition(cluster.get("schedprof", name), "Ready")["message"]


def test_a_rename_waits_until_the_workloads_have_the_new_name(cluster):
    cluster.settle("binpack", weighted(2))
    with cluster.existing(workload("web", "binpack", 2)):
        cluster.kubectl("rollout", "status", "deployment/web")
        cluster.apply("binpack", serving("packer"))
        eventually(lambda: "in use by default/Deployment/web" in ready_message(cluster, "binpack"))
        steadily(lambda: cluster.rollout_states("binpack")[-1].phase == "Proving", 5)
        cluster.kubectl("rollout", "restart", "deployment/web")
        cluster.kubectl("rollout", "status", "deployment/web", "--timeout=60s")

        cluster.send("apply", workload("web", "packer", 2))
        cluster.kubectl("rollout", "status", "deployment/web", "--timeout=120s")
        assert cluster.wait("binpack")["status"]["current"]["schedulerNames"] == ["packer"]


def test_a_routed_pod_that_waits_for_a_node_is_bound_after_its_profile_is_pruned(cluster):
    cluster.sandbox.install_webhook("routing")
    start_webhook(cluster)
    try:
        cluster.settle("pruned", weighted(2) | {"route": {}})
        eventually(lambda: routing(cluster, "pruned") == "Routed")
        waiting = pod(DEFAULT, **ANY_POOL)
        created = json.loads(cluster.send("create", waiting, flags=["-o", "json"]))
        assert created["metadata"]["annotations"] == {names.ROUTED_ANNOTATION: "pruned"}

        cluster.delete("pruned", "--cascade=foreground")
        steadily(lambda: cluster.ready_pods("pruned"), 6)
        printed = cluster.schedop("status").stdout
        assert "pruned: deleted; its scheduler runs on as pruned while its name is in use" in printed
        assert f"default/Pod/{waiting['metadata']['name']}" in printed

        cluster.kubectl("label", "node", "worker-1", "pool=later")
        eventually(lambda: cluster.nodes_of([waiting]) == ["worker-1"])
        eventually(lambda: not cluster.children("pruned") and not cluster.owned("pods", "pruned"))
    finally:
        cluster.kubectl("label", "node", "worker-1", "pool-")
        cluster.sandbox.stop("webhook", grace=10)
        cluster.send("delete", *cluster.sandbox.webhook_objects("routing"))


def test_the_command_that_status_prints_ends_a_deleted_profiles_scheduler(cluster):
    cluster.settle("ended", weighted(2))
    with cluster.existing(workload("nightly", "ended", kind="CronJob")):
        cluster.delete("ended")
        [deleted] = json.loads(cluster.schedop("status", "ended", "-o", "json").stdout)["deleted"]
        assert [workload["workload"] for workload in deleted["workloads"]] == ["default/CronJob/nightly"]
        cluster.kubectl(*shlex.split(deleted["command"])[1:])
        eventually(lambda: not cluster.children("ended"))


def test_status_says_since_when_it_is_stale_without_an_operator(cluster):
    cluster.settle("stale", weighted(2) | {"route": {}})
    assert cluster.schedop("status").returncode == 0
    cluster.stop_operator()

    done = cluster.schedop("status")
    renewed = cluster.get("lease", "schedop", "-n", names.OPERATOR_NAMESPACE)["spec"]["renewTime"]
    assert done.returncode == 1
    assert done.stdout.startswith(f"stale: unknown; the status is stale since {renewed[:19]}Z")
    assert "Routing    unknown" in done.stdout

    cluster.kubectl("delete", "lease", "schedop", "-n", names.OPERATOR_NAMESPACE)
    [profile] = json.loads(cluster.schedop("status", "-o", "json").stdout)["profiles"]
    assert profile["ready"] is False
    assert profile["staleSince"]
