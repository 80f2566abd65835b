"""Good edits roll once, and nothing else rolls."""

import re
import time

import pytest

from schedop.gojson.values import dig
from tests.support.harness import NAMESPACE, PATIENCE, ROOT, condition, eventually, pod, steadily, weighted


def rollouts(cluster, name):
    return int(cluster.deployment(name)["metadata"]["annotations"]["deployment.kubernetes.io/revision"])


def test_the_bin_packing_example_packs_pods_that_the_default_scheduler_spreads(cluster):
    cluster.kubectl("apply", "-f", str(ROOT / "examples/bin-packing.yaml"))
    cluster.kubectl("wait", "--for=condition=Ready", "schedulerprofile/binpack", f"--timeout={PATIENCE}s")

    assert len(set(cluster.place("default-scheduler", 6, cpu=cluster.share_of_a_node(4)))) > 1
    assert len(set(cluster.place("binpack", 6, cpu=cluster.share_of_a_node(4)))) == 1
    kinds = sorted(kind for kind, _, _ in cluster.children("binpack"))
    assert kinds == ["ConfigMap", "ControllerRevision", "Deployment", "PodDisruptionBudget", "Service"]
    header, row = (line.split() for line in cluster.kubectl("get", "schedprof", "-o", "wide").splitlines())
    assert (
        " ".join(header)
        == "NAME SCHEDULER VERSION READY REASON REPLICAS SCHEDULING SERVES AGE REVISION WARNINGS MESSAGE"
    )
    assert [row[1], *row[3:8], row[10]] == ["kube-scheduler", "True", "RolledOut", "2", "True", '["binpack"]', "0"]
    assert "pasted" in cluster.kubectl("explain", "schedulerprofile.spec.config")
    eventually(lambda: "RolledOut" in cluster.kubectl("get", "events", "--field-selector=involvedObject.name=binpack"))


def test_a_new_weight_rolls_once_while_pods_are_scheduled_throughout(cluster):
    cluster.settle("weights", weighted(2, replicas=2))
    before, waits = rollouts(cluster, "weights"), []

    def place_one():
        started = time.monotonic()
        cluster.place("weights")
        waits.append(time.monotonic() - started)

    with cluster.repeating(place_one, 0.2), cluster.always_serving("weights"):
        status = cluster.settle("weights", weighted(3, replicas=2))["status"]

    assert len(waits) > 1
    assert max(waits) < 15, "the leader must free its Lease, not let it expire"
    assert rollouts(cluster, "weights") == before + 1
    assert status["current"] == status["target"]
    assert (
        "weight: 3" in cluster.get("configmap", status["current"]["configMap"], "-n", NAMESPACE)["data"]["config.yaml"]
    )


def test_the_same_meaning_and_a_restart_write_no_child(cluster):
    cluster.settle("same", {"config": {"parallelism": 8, "enableProfiling": False}, "workload": {"replicas": 1}})
    before = cluster.children("same")

    cluster.settle("same", {"workload": {"replicas": 1}, "config": {"enableProfiling": False, "parallelism": 8}})
    defaults = {
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaseDuration": "0.25m"},
        "profiles": [
            {
                "schedulerName": "same",
                "plugins": weighted(1)["config"]["profiles"][0]["plugins"],
                "pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 600}}],
            }
        ],
    }
    spelled_out = {"scheduler": "kube-scheduler", "flags": {"v": 0}, "featureGates": {"ContextualLogging": True}}
    config = defaults | {"parallelism": 8, "enableProfiling": False}
    written = cluster.settle("same", spelled_out | {"config": config, "workload": {"replicas": 1}})
    cluster.stop_operator()
    cluster.start_operator()

    steadily(lambda: cluster.children("same") == before, 3)
    assert cluster.get("schedprof", "same")["metadata"]["resourceVersion"] == written["metadata"]["resourceVersion"]


@pytest.mark.full
def test_standbys_that_delay_their_caches_still_finish_a_rollout(cluster):
    cluster.settle("delayed", {"config": {"delayCacheUntilActive": True}})
    status = cluster.settle("delayed", {"config": {"delayCacheUntilActive": True, "parallelism": 4}})["status"]
    assert status["readyReplicas"] == 2
    assert status["updatedReplicas"] == 2
    assert cluster.place("delayed")


def test_a_typo_in_the_pod_template_changes_nothing_and_a_removed_selector_leaves(cluster):
    def templated(**pod_spec):
        return weighted(2, podTemplate={"spec": pod_spec})

    linux = {"kubernetes.io/os": "linux"}
    selector = {"kubernetes.io/hostname": cluster.items("nodes")[-1]["metadata"]["name"]}
    cluster.settle("template", templated(nodeSelector=selector))
    before = cluster.children("template")
    assert cluster.deployment("template")["spec"]["template"]["spec"]["nodeSelector"] == linux | selector

    found = cluster.settle("template", templated(nodeSelecter=selector), "InvalidSpec")
    assert [problem["field"] for problem in found["status"]["problems"]] == [
        "spec.workload.podTemplate.spec.nodeSelecter"
    ]
    assert cluster.children("template") == before

    cluster.settle("template", weighted(2))
    assert cluster.deployment("template")["spec"]["template"]["spec"]["nodeSelector"] == linux


def test_drift_is_repaired_and_what_others_added_to_the_metadata_stays(cluster):
    status = cluster.settle("drift", weighted(2, replicas=2))["status"]
    ours = ["schedop-drift", "-n", NAMESPACE]
    cluster.kubectl("annotate", "deployment", *ours, "example.com/note=theirs")
    cluster.kubectl("patch", "deployment", *ours, "-p", '{"spec":{"template":{"spec":{"nodeSelector":{"no":"node"}}}}}')
    cluster.kubectl("patch", "service", *ours, "-p", '{"spec":{"selector":{"extra":"label"}}}')
    cluster.kubectl("label", "poddisruptionbudget", *ours, "schedop.io/profile-")
    cluster.kubectl("delete", "configmap", status["current"]["configMap"], "-n", NAMESPACE)

    eventually(lambda: "no" not in cluster.deployment("drift")["spec"]["template"]["spec"]["nodeSelector"])
    eventually(lambda: cluster.get("service", *ours)["spec"]["selector"] == {"schedop.io/profile": "drift"})
    eventually(lambda: len(cluster.children("drift")) == 5)
    assert cluster.deployment("drift")["metadata"]["annotations"]["example.com/note"] == "theirs"

    old_pods = {pod["metadata"]["uid"] for pod in cluster.ready_pods("drift")}
    cluster.kubectl("rollout", "restart", "deployment", *ours)
    eventually(lambda: len({pod["metadata"]["uid"] for pod in cluster.ready_pods("drift")} - old_pods) == 2)


def test_old_revisions_are_pruned_but_never_a_config_map_in_use(cluster):
    for weight in (2, 3, 4):
        cluster.settle("pruned", weighted(weight) | {"rollout": {"historyLimit": 0}})
    eventually(lambda: len(cluster.owned("controllerrevisions", "pruned")) == 2)  # The last good revision is kept too.
    eventually(lambda: len(cluster.owned("configmaps", "pruned")) == 2)
    mounted = {
        dig(replica_set, "spec", "template", "spec", "volumes", 0, "configMap", "name")
        for replica_set in cluster.owned("rs", "pruned")
    }
    assert mounted == {config_map["metadata"]["name"] for config_map in cluster.owned("configmaps", "pruned")}


def test_a_suspended_profile_reports_but_writes_no_child(cluster):
    cluster.settle("paused", weighted(2))
    before = cluster.children("paused")
    found = cluster.settle("paused", weighted(3) | {"suspend": True}, "Suspended")
    states = {condition["type"]: condition["status"] for condition in found["status"]["conditions"]}
    assert states == {"Valid": "True", "Available": "True", "Scheduling": "True", "Ready": "True"}
    cluster.settle("paused", {"suspend": True, "config": {"parallelism": 0}}, "InvalidSpec")
    assert cluster.children("paused") == before
    cluster.settle("paused", weighted(3))
    assert cluster.children("paused") != before


@pytest.mark.full
def test_without_the_right_to_its_lease_a_scheduler_is_not_available(cluster):
    def available():
        return condition(cluster.get("schedprof", "leaderless"), "Available")

    timings = {"leaseDuration": "6s", "renewDeadline": "4s", "retryPeriod": "1s"}
    cluster.settle("leaderless", {"config": {"leaderElection": timings}})
    cluster.kubectl("delete", "rolebinding", "kube-scheduler-leases", "-n", NAMESPACE)
    try:
        eventually(lambda: (available()["status"], available()["reason"]) == ("False", "NoLeader"))
        stuck = pod("leaderless")
        cluster.send("create", stuck)
    finally:
        cluster.kubectl("apply", "-f", str(ROOT / "manifests/scheduler-rbac.yaml"))
    eventually(lambda: available()["status"] == "True")
    eventually(lambda: all(cluster.nodes_of([stuck])))
    cluster.wait("leaderless")


@pytest.mark.full
def test_a_leader_that_keeps_its_lease_to_the_end_is_followed_without_an_alarm(cluster):
    """KAI's leader keeps its Lease like this on every edit."""

    def unhurried(weight):
        spec = weighted(weight, podTemplate={"spec": {"terminationGracePeriodSeconds": 1}})
        spec["config"]["leaderElection"] = {"leaseDuration": "8s", "renewDeadline": "5s", "retryPeriod": "2s"}
        return spec

    def holder():
        return cluster.get("lease", "schedop-unhurried", "-n", NAMESPACE)["spec"]["holderIdentity"]

    cluster.settle("unhurried", unhurried(2))
    [old], old_holder, reasons = cluster.ready_pods("unhurried"), holder(), set()
    if not old_holder.startswith(old["metadata"]["name"]):
        pytest.skip("private namespaces are forbidden here, so the sandbox's Pods have no host names of their own")

    def has_finished():
        found = cluster.get("schedprof", "unhurried")
        reasons.add(condition(found, "Available")["reason"])
        return (condition(found, "Ready")["observedGeneration"], condition(found, "Ready")["reason"]) == (
            2,
            "RolledOut",
        )

    cluster.apply("unhurried", unhurried(3))
    eventually(lambda: len(cluster.ready_pods("unhurried")) == 2)
    with cluster.frozen(old):
        eventually(has_finished)
        [new] = cluster.ready_pods("unhurried")
        assert holder().startswith(new["metadata"]["name"])
    assert reasons == {"Serving"}


def test_a_wait_for_a_node_is_progress_with_its_cause(cluster):
    node = cluster.items("nodes")[-1]["metadata"]["name"]
    cluster.apply("patient", weighted(2, podTemplate={"spec": {"nodeSelector": {"pool": "new"}}}))
    eventually(
        lambda: "Unschedulable: 0/" in condition(cluster.get("schedprof", "patient"), "Reconciling").get("message", "")
    )
    cluster.kubectl("label", "node", node, "pool=new")
    try:
        cluster.wait("patient")
    finally:
        cluster.kubectl("label", "node", node, "pool-")
    assert "RolloutFailed" not in cluster.kubectl("get", "events", "--field-selector=involvedObject.name=patient")


@pytest.mark.full
def test_a_missing_secret_is_traced_to_the_pods_events_and_is_read_once_it_exists(cluster):
    mount = {"name": "scheduler", "volumeMounts": [{"name": "labels", "mountPath": "/labels"}]}
    volume = {"name": "labels", "secret": {"secretName": "labels"}}
    spec = weighted(2, podTemplate={"spec": {"containers": [mount], "volumes": [volume]}})
    cluster.apply("mounting", spec | {"flags": {"allow-metric-labels-manifest": "/labels/list.yaml"}})

    def advice():
        message = condition(cluster.get("schedprof", "mounting"), "Reconciling").get("message", "")
        return re.search("`kubectl (.*)`", message)

    command = eventually(advice)[1].split()
    eventually(lambda: 'secret "labels" not found' in cluster.kubectl(*command))
    cluster.kubectl("create", "secret", "generic", "labels", "-n", NAMESPACE, '--from-literal=list.yaml="a,b": c')
    try:
        cluster.wait("mounting")
        assert cluster.place("mounting")
    finally:
        cluster.kubectl("delete", "secret", "labels", "-n", NAMESPACE)
