"""Bursts of edits, refusals by the server, and specs that are huge or deep."""

import bisect
import json
from contextlib import contextmanager

import pytest

from schedop.resources.limits import size_problems
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from tests.support.clusters import paused
from tests.support.harness import (
    NAMESPACE,
    condition,
    eventually,
    megabyte_of_mistakes,
    profile,
    unproved,
    unpullable,
    weighted,
)
from tests.support.state import come_to_rest

pytestmark = pytest.mark.full


def test_a_profile_deleted_and_recreated_at_once_takes_its_scheduler_over(cluster):
    cluster.settle("reborn", weighted(2))
    cluster.send("replace", profile("reborn", weighted(3)), flags=["--force"])
    cluster.apply("reborn", weighted(3))

    cluster.wait("reborn")
    assert [state.proof for state in cluster.rollout_states("reborn")] == ["Skipped", "Proved"]
    assert cluster.place("reborn")


def test_of_fifty_edits_in_a_burst_the_last_wins_and_most_never_roll(cluster, proxy):
    cluster.settle("burst", weighted(1))
    proxy.writes.clear()

    with cluster.always_serving("burst"):
        edits = [profile("burst", weighted(weight)) for weight in range(2, 52)]
        cluster.send("apply", *edits, flags=["--server-side", "--force-conflicts", "--validate=false"])
        found = cluster.settle("burst", weighted(51))

    assert found["metadata"]["generation"] == 51
    assert (
        "weight: 51"
        in cluster.get("configmap", found["status"]["current"]["configMap"], "-n", NAMESPACE)["data"]["config.yaml"]
    )
    assert sum(call.method == "POST" and call.path.endswith("/controllerrevisions") for call in proxy.writes) < 15


def test_rollouts_that_never_finish_do_not_pile_up(cluster):
    for number in range(1, 8):
        cluster.settle("hopeless", unpullable(number) | {"config": {"parallelism": number}}, "RolloutFailed")
    eventually(
        lambda: len(cluster.owned("replicasets", "hopeless")) <= 4 >= len(cluster.owned("configmaps", "hopeless"))
    )


@pytest.mark.parametrize("has_good_pod", [True, False])
def test_edits_do_not_pile_up_while_the_deployment_controller_lags(cluster, has_good_pod):
    name = f"hasty-{has_good_pod}".lower()
    cluster.settle(name, *([weighted(1)] if has_good_pod else [unpullable(), "RolloutFailed"]))

    with paused(cluster.sandbox.processes["kube-controller-manager"].pid):
        for weight in range(2, 10):
            cluster.settle(name, unproved(weighted(weight)), "RollingOut")
        # The ReplicaSet that has Pods stays, and so do the latest three.
        assert len(cluster.active_revisions(name)) == 4
        assert len(cluster.owned("configmaps", name)) == 4

    cluster.wait(name)
    eventually(lambda: len(cluster.active_revisions(name)) == 1)
    assert cluster.place(name)


def test_a_revision_that_cannot_be_read_is_reported_and_the_scheduler_runs_on(cluster):
    cluster.settle("garbled", weighted(2))
    ours = ["controllerrevisions", "-n", NAMESPACE, "-l", "schedop.io/profile=garbled"]
    cluster.kubectl("annotate", *ours, "--overwrite", "schedop.io/state=nonsense")

    found = cluster.wait("garbled", "ResourceConflict")
    assert "cannot be read" in condition(found, "Stalled")["message"]
    assert condition(found, "Available")["status"] == "True"
    generation = cluster.deployment("garbled")["metadata"]["generation"]
    cluster.kubectl("delete", *ours)
    cluster.wait("garbled")
    assert cluster.deployment("garbled")["metadata"]["generation"] == generation

    [metadata] = [revision["metadata"] for revision in cluster.owned("controllerrevisions", "garbled")]
    spent = {key: metadata[key] for key in ("namespace", "labels")} | {"name": "schedop-garbled-0000000000"}
    cluster.send(
        "create", {"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": spent, "revision": 0, "data": {}}
    )
    cluster.kubectl("delete", "service", "schedop-garbled", "-n", NAMESPACE)
    eventually(
        lambda: cluster.owned("services", "garbled") and len(cluster.owned("controllerrevisions", "garbled")) == 1
    )


@pytest.mark.parametrize("harm", ["scale", "delete"])
def test_good_pods_removed_by_hand_during_a_failed_rollout_come_back(cluster, harm):
    good = cluster.settle(harm, weighted(2))["status"]["current"]["revision"]
    [old] = cluster.ready_pods(harm)
    cluster.settle(harm, unpullable(), "RolloutFailed")

    cluster.stop_operator()
    if harm == "scale":
        cluster.kubectl("scale", "deployment/schedop-scale", "-n", NAMESPACE, "--replicas=0")
    else:
        cluster.kubectl("delete", "replicasets", "-n", NAMESPACE, "-l", f"schedop.io/revision={good}")
    eventually(lambda: not cluster.get("pod", old["metadata"]["name"], "-n", NAMESPACE))
    cluster.start_operator()

    eventually(lambda: cluster.ready_pods(harm, good))
    cluster.wait(harm, "RolloutFailed")
    assert cluster.place(harm)
    cluster.stop_operator()  # The next test needs an operator behind the proxy again.


def test_a_quota_is_quoted_and_holds_up_no_other_profile(cluster):
    cluster.settle("within", weighted(2))
    cluster.kubectl("create", "quota", "few", "-n", NAMESPACE, "--hard=services=1")
    eventually(lambda: cluster.get("quota", "few", "-n", NAMESPACE).get("status", {}).get("used") == {"services": "1"})

    assert (
        "exceeded quota: few" in condition(cluster.settle("beyond", weighted(2), "ApplyFailed"), "Stalled")["message"]
    )
    cluster.settle("within", weighted(3))
    cluster.kubectl("delete", "quota", "few", "-n", NAMESPACE)
    cluster.wait("beyond")


@pytest.mark.parametrize("proof", [True, False])
def test_a_rollout_without_room_says_so_and_a_scale_down_lets_it_finish(cluster, proof):
    rollout = {"rollout": {"proof": proof}}
    eventually(lambda: not cluster.items("pods", "-n", NAMESPACE))
    cluster.settle("tight", weighted(2, replicas=2))
    cluster.kubectl("create", "quota", "pods", "-n", NAMESPACE, "--hard=pods=2")
    eventually(lambda: cluster.get("quota", "pods", "-n", NAMESPACE).get("status", {}).get("used") == {"pods": "2"})
    try:
        with cluster.always_serving("tight"):
            found = cluster.settle("tight", weighted(3, replicas=2) | rollout, "RolloutFailed")
            assert "exceeded quota" in condition(found, "Stalled")["message"]
            cluster.settle("tight", weighted(3, replicas=1) | rollout)
    finally:
        cluster.kubectl("delete", "quota", "pods", "-n", NAMESPACE)


@contextmanager
def policy_on_deployments(cluster, expression, message):
    """Apply a policy that also refuses the name `probe`, so that a dry run shows when the policy is in force."""
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["deployments"],
    }
    checks = [{"expression": "object.metadata.name != 'probe'"}, {"expression": expression, "message": message}]
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "strict"}}
    policy = {
        "kind": "ValidatingAdmissionPolicy",
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": checks},
    }
    binding = {
        "kind": "ValidatingAdmissionPolicyBinding",
        "spec": {"policyName": "strict", "validationActions": ["Deny"]},
    }
    cluster.send("create", header | policy, header | binding)
    try:
        eventually(lambda: cluster.attempt("create", "deployment", "probe", "--image=a", "--dry-run=server").returncode)
        yield
    finally:
        cluster.send("delete", header | policy, header | binding)


def test_an_admission_policy_is_quoted_and_changes_nothing(cluster):
    expression = "!has(object.spec.template.spec.tolerations)"
    with policy_on_deployments(cluster, expression, "no tolerations here"):
        cluster.settle("policed", weighted(2))
        before = cluster.children("policed")

        tolerant = weighted(2, podTemplate={"spec": {"tolerations": [{"operator": "Exists"}]}})
        found = cluster.settle("policed", tolerant, "ApplyFailed")
        assert "no tolerations here" in condition(found, "Stalled")["message"]
        assert cluster.children("policed") == before
    cluster.wait("policed")


def test_an_edit_that_complies_with_a_new_policy_needs_no_step_back_to_what_does_not(cluster):
    cluster.settle("complying", weighted(2, replicas=2))
    cluster.settle("complying", unpullable(1, 2), "RolloutFailed")
    expression = "object.spec.replicas >= 2 && has(object.spec.template.spec.tolerations)"
    with policy_on_deployments(cluster, expression, "two tolerant replicas"), cluster.always_serving("complying"):
        cluster.settle("complying", weighted(2, 2, podTemplate={"spec": {"tolerations": [{"operator": "Exists"}]}}))


def test_a_refused_pod_template_is_accepted_once_the_cluster_relents(cluster):
    def set_level(level):
        labels = [f"pod-security.kubernetes.io/{mode}={level}" for mode in ("enforce", "warn")]
        cluster.kubectl("label", "--overwrite", "namespace", NAMESPACE, *labels)

    spec = weighted(2, podTemplate={"spec": {"securityContext": {"runAsNonRoot": False}}})
    assert cluster.settle("relented", spec, "InvalidSpec")["status"]["problems"][0]["code"] == "RejectedWorkload"
    try:
        set_level("baseline")
        cluster.wait("relented")
    finally:
        set_level("restricted")


def test_long_near_misses_are_refused_and_the_operator_keeps_its_lease(cluster):
    operator = cluster.sandbox.processes["operator"]
    cluster.settle("digits", {"workload": {"resources": {"limits": {"cpu": "1" * 20_000 + "x"}}}}, "InvalidSpec")
    extender = {"urlPrefix": "http://" + "a" * 60_000 + " ", "filterVerb": "filter"}
    cluster.settle("letters", {"config": {"extenders": [extender]}}, "InvalidSpec")
    assert operator.poll() is None


def test_the_largest_spec_that_is_valid_is_stored_and_a_larger_one_is_refused(cluster):
    def sized(name, length):
        spec = weighted(2)
        spec["config"]["extenders"] = [{"urlPrefix": "http://" + "x" * length}]
        return profile(name, spec)

    def is_too_large(length):
        return bool(
            size_problems(Revision.render(validate_spec("largest", sized("largest", length)["spec"], Release(1, 34))))
        )

    limit = bisect.bisect(range(800_000), False, lo=740_000, key=is_too_large)
    assert 740_000 < limit < 800_000
    cluster.send("create", sized("largest", limit - 1), sized("too-big", limit))
    cluster.wait("largest")
    [problem] = cluster.wait("too-big", "InvalidSpec")["status"]["problems"]
    assert problem["code"] == "TooLarge"
    assert problem["field"] == "spec.config"


def test_a_megabyte_of_mistakes_gets_a_bounded_status_beside_a_working_profile(cluster, proxy):
    mistakes = megabyte_of_mistakes()
    assert len(json.dumps(mistakes)) > 2**20
    cluster.send("create", profile("huge", mistakes), profile("small", weighted(2)))

    cluster.wait("small")
    status = cluster.wait("huge", "InvalidSpec")["status"]
    assert status["errorCount"] == 35_000
    assert len(status["problems"]) == 50
    assert len(json.dumps(status)) < 20_000
    come_to_rest(proxy)


def test_a_spec_as_deep_as_the_server_allows_is_refused_and_harms_nothing(cluster):
    deep = json.dumps(profile("deep", {"config": {"a": "HERE"}})).replace('"HERE"', "[" * 9990 + "]" * 9990)
    cluster.kubectl("create", "--raw=/apis/schedop.io/v1alpha1/schedulerprofiles", "-f", "-", stdin=deep)
    try:
        eventually(
            lambda: cluster.kubectl("get", "schedprof", "deep", "-o=jsonpath={.status.problems[0].code}") == "TooDeep"
        )
        cluster.stop_operator()
        cluster.start_operator()
        cluster.settle("shallow", weighted(2))
    finally:
        cluster.kubectl("delete", "schedprof", "deep", "--wait=false")
        cluster.stop_operator()


def test_a_token_in_the_config_appears_in_no_status_event_or_log(cluster):
    token = "s3cr3t-t0k3n"
    args = {"metricProvider": {"type": "Prometheus", "address": f"user:{token}@host", "token": token}, "token": token}
    plugins = {"score": {"enabled": [{"name": "TargetLoadPacking"}]}}
    config = {"profiles": [{"plugins": plugins, "pluginConfig": [{"name": "TargetLoadPacking", "args": args}]}]}
    config["extenders"] = [{"urlPrefix": f"host/path?token={token}", "filterVerb": "filter"}]
    status = cluster.settle("secretive", {"scheduler": "scheduler-plugins", "config": config}, "InvalidSpec")["status"]
    events = eventually(lambda: cluster.items("events", "--field-selector=involvedObject.name=secretive"))

    assert "SecretInConfig" in {problem["code"] for problem in status["problems"]}
    assert token not in json.dumps([status, events]) + cluster.sandbox.log("operator").read_text()
