"""The operator touches only what it owns, and each scheduler name has one holder."""

import json

import pytest

from tests.support.harness import NAMESPACE, condition, eventually, profile, steadily, weighted, workload


def serving(name):
    return {"config": {"profiles": [{"schedulerName": name}]}, "workload": {"replicas": 1}}


@pytest.mark.full
def test_the_profile_that_serves_a_name_keeps_it_until_it_and_its_pods_are_gone(cluster):
    cluster.settle("older", serving("elsewhere") | {"suspend": True}, "Suspended")
    cluster.settle("holder", serving("shared"))

    found = cluster.settle("older", serving("shared"), "SchedulerNameConflict")
    assert "held by SchedulerProfile holder" in condition(found, "Stalled")["message"]
    assert cluster.children("older") == {}

    cluster.delete("holder")
    eventually(lambda: cluster.children("older"))
    # A kubelet ends a Pod's phase a moment before it removes the Pod.
    assert {found["status"]["phase"] for found in cluster.owned("pods", "holder")} <= {"Succeeded", "Failed"}
    cluster.wait("older")
    assert cluster.place("shared")


@pytest.mark.full
def test_of_two_newcomers_the_older_wins_and_the_other_follows_by_itself(cluster):
    cluster.stop_operator()
    cluster.apply("b-first", serving("contested"))
    created = cluster.get("schedprof", "b-first")["metadata"]["creationTimestamp"]
    probe = ["--dry-run=server", "-o", "jsonpath={.metadata.creationTimestamp}"]
    eventually(lambda: cluster.send("create", profile("clock", {}), flags=probe) > created)
    cluster.apply("a-second", serving("contested"))
    cluster.start_operator()

    cluster.wait("b-first")
    cluster.wait("a-second", "SchedulerNameConflict")
    cluster.delete("b-first")
    cluster.wait("a-second")


def test_someone_elses_deployment_is_reported_and_left_alone(cluster):
    theirs = ["deployment", "schedop-taken", "-n", NAMESPACE]
    cluster.kubectl("create", *theirs, "--image=registry.k8s.io/pause:3.10", "--replicas=0")
    before = cluster.deployment("taken")

    found = cluster.settle("taken", weighted(2), "ResourceConflict")

    after = cluster.deployment("taken")
    assert "schedop-schedulers/schedop-taken" in condition(found, "Stalled")["message"]
    assert after["spec"] == before["spec"]
    assert after["metadata"]["generation"] == 1
    assert "ownerReferences" not in after["metadata"]
    cluster.kubectl("delete", *theirs)
    cluster.wait("taken")


def test_a_name_may_start_with_a_digit_and_have_forty_characters(cluster):
    name = "1" + "x" * 39
    cluster.settle(name, weighted(2))
    assert cluster.place(name)


@pytest.mark.parametrize("name", ["x" * 41, "with.dot"])
def test_a_long_or_dotted_name_is_refused_at_apply_time(cluster, name):
    done = cluster.attempt("apply", "-f", "-", stdin=json.dumps(profile(name, {})))
    assert done.returncode == 1
    assert "DNS label of at most 40 characters" in done.stderr


def test_the_children_of_a_deleted_profile_are_removed_once_an_operator_runs(cluster):
    for name in ("gone-up", "gone-down"):
        cluster.apply(name, {})
    for name in ("gone-up", "gone-down"):
        cluster.wait(name)

    cluster.delete("gone-up")
    eventually(lambda: not cluster.children("gone-up") and not cluster.owned("pods", "gone-up"))
    cluster.stop_operator()
    try:
        cluster.delete("gone-down")
        assert cluster.ready_pods("gone-down")
    finally:
        cluster.start_operator()
    eventually(lambda: not cluster.children("gone-down") and not cluster.owned("pods", "gone-down"))


def test_a_profile_that_is_created_again_takes_its_scheduler_over_without_a_rollout(cluster):
    spec = weighted(2, podTemplate={"metadata": {"annotations": {"note": "<a> & \u00e9"}}})
    cluster.settle("adopter", spec)
    [before] = cluster.ready_pods("adopter")

    with cluster.existing(workload("nightly", "adopter", kind="CronJob")):
        cluster.delete("adopter", "--cascade=foreground")
        steadily(lambda: cluster.ready_pods("adopter"), 5)
        cluster.settle("adopter", spec)

    assert [found["metadata"]["uid"] for found in cluster.owned("pods", "adopter")] == [before["metadata"]["uid"]]
