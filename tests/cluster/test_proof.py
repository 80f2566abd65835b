"""Good edits pass their proof, and an edit that cannot be proved waits."""

import json
import socket

import pytest
import yaml

from schedop.api.names import TRIAL_LABEL
from schedop.controlplane.processes import free_port
from schedop.gojson.values import dig
from tests.support.harness import (
    AGAINST_TEST_PODS,
    NAMESPACE,
    ROOT,
    condition,
    configured,
    eventually,
    only_on,
    pod,
    quota,
    steadily,
    weighted,
)

FPGA = "example.com/fpga"
# The sandbox does not really run the fifth edit's sidecar. That is harmless, as no Pod needs its resource.
EXAMPLES = ["bin-packing", "gpu-bin-packing", "zone-spreading", "extender-sidecar", "several-profiles"]


def is_proved(cluster, name, spec):
    cluster.settle(name, spec)
    state = cluster.rollout_states(name)[-1]
    return (state.proof, state.cause) == ("Proved", "")


def node(name, pool, **room):
    """Build a node that is tainted, so that only the Pods of a test land on it."""
    room = {"cpu": "4", "memory": "8Gi", "pods": "10"} | room
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"pool": pool}},
        "spec": {"taints": [{"key": "test", "effect": "NoSchedule"}]},
        "status": {"capacity": room, "allocatable": room},
    }


TOLERANT = {"tolerations": [{"key": "test", "operator": "Exists"}]}


@pytest.mark.full
def test_each_example_is_proved_on_an_empty_cluster_and_on_a_full_one_with_pods_that_fit_nowhere(cluster):
    def prove_all():
        for example in EXAMPLES:
            spec = yaml.safe_load((ROOT / f"examples/{example}.yaml").read_text())["spec"]
            spec["config"].setdefault("profiles", [{}])[0]["schedulerName"] = "services"
            # The scheduler's own Pods have no requests, so that they fit a full cluster.
            workload = spec.get("workload", {}) | {"replicas": 1, "resources": {"requests": {"cpu": "0"}}}
            assert is_proved(cluster, "examples", spec | {"workload": workload}), example

    first = configured(profiles=[{"schedulerName": "services"}])
    first["workload"]["resources"] = {"requests": {"cpu": "0"}}
    cluster.settle("examples", first)
    prove_all()

    assert len(set(cluster.place("services", 3, cpu="7900m", limits={"nvidia.com/gpu": 4}))) == 3
    stuck = [pod("services", cpu="1"), pod("services", nodeSelector={"no": "node"})]
    cluster.send("create", *stuck)
    for made in stuck:
        eventually(lambda name=made["metadata"]["name"]: condition(cluster.get("pod", name), "PodScheduled"))
    prove_all()
    assert not any(cluster.nodes_of(stuck))


def test_a_move_to_another_pool_and_a_new_name_pass_but_not_the_loss_of_the_only_fitting_nodes(cluster):
    with cluster.existing(node("old", "old", **{FPGA: "1"}), node("new", "new", **{FPGA: "1"}), node("plain", "plain")):
        cluster.settle("moving", only_on("pool", "old"))
        assert cluster.place("moving", limits={FPGA: 1}, **TOLERANT) == ["old"]
        assert is_proved(cluster, "moving", only_on("pool", "new"))

        message = condition(cluster.settle("moving", only_on("pool", "plain"), "ProofFailed"), "Stalled")["message"]
        assert "could not re-create the Pod default/pod-" in message
        assert cluster.place("moving", limits={FPGA: 1}, **TOLERANT) == ["new"]

        assert is_proved(cluster, "moving", configured(profiles=[{"schedulerName": "moved"}]))


@pytest.mark.full
def test_one_wrong_letter_for_a_resource_that_no_pod_has_now_is_caught_and_heals_alone(cluster, extender):
    def managing(behaviour):
        return configured(extenders=[extender.entry(behaviour, managedResources=[{"name": "nvidia.com/gpu"}])])

    cluster.settle("gpus", managing("ok"))
    message = condition(cluster.settle("gpus", managing("oks"), "ProofFailed"), "Stalled")["message"]
    assert message.startswith("spec.config.extenders[0].urlPrefix: ")
    assert "/oks/filter, code 404. The edit stays out" in message
    assert cluster.place("gpus", limits={"nvidia.com/gpu": 1})

    extender.fails["oks"] = lambda pod: False
    cluster.wait("gpus")
    assert cluster.rollout_states("gpus")[-1].proof == "Proved"


@pytest.mark.full
def test_a_pod_that_both_revisions_fail_blocks_no_edit(cluster, extender):
    extender.fails["picky"] = lambda found: False
    spec = configured(extenders=[extender.entry("picky")])
    cluster.settle("picky", spec)
    cluster.place("picky", limits={"nvidia.com/gpu": 1})
    extender.fails["picky"] = lambda found: "nvidia.com/gpu" in json.dumps(found["spec"])

    ready = condition(cluster.settle("picky", spec | {"flags": {"v": 1}}), "Ready")
    assert "left out 1 Pod that the running revision could not place either, such as default/pod-" in ready["message"]


def ready_message(cluster, name):
    return condition(cluster.get("schedprof", name), "Ready")["message"]


def test_a_policy_against_test_pods_holds_up_no_edit(cluster):
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "requests"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    has_requests = {"expression": 'object.spec.containers[0].resources.requests.cpu != "0"', "message": "ask for cpu"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [has_requests]}
    binding = {"policyName": "requests", "validationActions": ["Deny"]}

    def is_denied():
        return cluster.attempt("create", "-f", "-", "--dry-run=server", stdin=json.dumps(pod("nobody", "0"))).returncode

    cluster.settle("denied", weighted(2))
    with cluster.existing(
        kind | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        kind | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    ):
        eventually(is_denied)
        assert is_proved(cluster, "denied", weighted(3))
        cluster.settle("denied", only_on("pool", "typo"), "ProofFailed")


@pytest.mark.full
def test_an_edit_waits_while_its_trial_cannot_reach_the_proxy(cluster):
    """The policy stands in for a NetworkPolicy, which needs a Pod network."""
    kind, port = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": "cut-off"}}, free_port()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    patch = {"expression": f'[JSONPatch{{op: "replace", path: "/spec/containers/0/env/1/value", value: "{port}"}}]'}
    trials = {"matchExpressions": [{"key": TRIAL_LABEL, "operator": "Exists"}]}
    policy = {"matchConstraints": {"resourceRules": [rule], "objectSelector": trials}, "reinvocationPolicy": "Never"}
    policy["mutations"] = [{"patchType": "JSONPatch", "jsonPatch": patch}]
    marked = pod("nobody", labels={TRIAL_LABEL: "none"})
    marked["spec"]["containers"][0]["env"] = [{"name": name, "value": "a"} for name in "AB"]

    def is_in_force():
        return f'"{port}"' in cluster.send("create", marked, flags=["--dry-run=server", "-ojson"])

    cluster.settle("cut-off", weighted(2))
    with (
        socket.create_server(("127.0.0.1", port)),  # This listener never answers.
        cluster.existing(
            kind | {"kind": "MutatingAdmissionPolicy", "spec": policy},
            kind | {"kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": "cut-off"}},
        ),
    ):
        eventually(is_in_force)
        cluster.apply("cut-off", weighted(3))
        eventually(lambda: "most likely a NetworkPolicy" in ready_message(cluster, "cut-off"))
        assert "cannot reach the operator at 127.0.0.1:" in ready_message(cluster, "cut-off")
        assert cluster.place("cut-off")
    eventually(lambda: not is_in_force())
    assert is_proved(cluster, "cut-off", weighted(4))


def dead_webhook():
    """A policy engine that is down, and that fails every new Pod in the schedulers' namespace."""
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return kind | {"metadata": {"name": "policy"}, "webhooks": [hook]}


@pytest.mark.full
def test_a_failed_edit_stays_out_when_a_repeat_of_its_proof_cannot_run(cluster):
    name, blocker, logged = "webhook-down", dead_webhook(), "failed calling webhook"

    def has_tried_again():
        lines = cluster.sandbox.log("operator").read_text().splitlines()
        return any(f" {name}: " in line and logged in line for line in lines)

    good = cluster.settle(name, weighted(2))["status"]["current"]
    cluster.settle(name, only_on("pool", "typo"), "ProofFailed")
    with cluster.flowing(name), cluster.existing(blocker):
        eventually(has_tried_again)
        steadily(lambda: cluster.rollout_states(name)[-1].phase == "ProofFailed", 2)
    assert cluster.wait(name, "ProofFailed")["status"]["current"] == good
    assert cluster.place(name)


@pytest.mark.full
def test_a_failed_edit_stays_out_when_its_sampled_pod_is_deleted(cluster):
    def failures():
        lines = cluster.sandbox.log("operator").read_text().splitlines()
        return sum(" sampled: proof of " in line and line.endswith("Failed") for line in lines)

    good = cluster.settle("sampled", weighted(2))["status"]["current"]
    needy = pod("sampled", nodeName="worker-1", nodeSelector={"kubernetes.io/hostname": "worker-1"})
    with cluster.flowing("sampled"):
        with cluster.existing(needy):
            cluster.settle("sampled", only_on("kubernetes.io/hostname", "worker-1", "NotIn"), "ProofFailed")
        eventually(lambda: not cluster.get("pod", needy["metadata"]["name"]))
        before = failures()
        eventually(lambda: failures() > before)
        assert cluster.wait("sampled", "ProofFailed")["status"]["current"] == good
        cluster.annotate("sampled", "schedop.io/retry", "1")
        cluster.wait("sampled")


@pytest.mark.full
def test_an_anti_affinity_to_the_test_pods_has_no_effect(cluster):
    cluster.settle("repelled", weighted(2))
    with cluster.flowing("repelled"), cluster.existing(pod("repelled", nodeName="worker-1", **AGAINST_TEST_PODS)):
        assert is_proved(cluster, "repelled", weighted(3))
        cluster.settle("repelled", only_on("pool", "typo"), "ProofFailed")


@pytest.mark.full
def test_with_room_for_one_trial_a_harmless_edit_passes_and_a_bad_edit_fails(cluster):
    eventually(lambda: not cluster.items("pods", "-n", NAMESPACE))
    cluster.settle("cramped", weighted(2))
    fits_nowhere = pod("cramped", nodeName="worker-1", nodeSelector={"no": "node"})
    with cluster.flowing("cramped"), cluster.existing(quota(NAMESPACE, 2), fits_nowhere):
        eventually(lambda: dig(cluster.get("resourcequota", "pods", "-n", NAMESPACE), "status", "hard"))
        ready = condition(cluster.settle("cramped", only_on("kubernetes.io/os", "linux")), "Ready")
        assert (
            "left out 1 Pod that the running revision could not place either, such as default/pod-" in ready["message"]
        )
        cluster.settle("cramped", only_on("pool", "typo"), "ProofFailed")


@pytest.mark.full
def test_a_trial_that_is_refused_for_its_own_template_or_a_quota_waits_for_its_proof(cluster):
    cluster.settle("waiting", weighted(2))
    ranked = weighted(3, podTemplate={"spec": {"priorityClassName": "missing"}})
    assert "no PriorityClass" in condition(cluster.settle("waiting", ranked, "RolloutFailed"), "Stalled")["message"]
    with cluster.existing(quota(NAMESPACE, 1)):
        eventually(lambda: dig(cluster.get("resourcequota", "pods", "-n", NAMESPACE), "status", "hard"))
        assert (
            "exceeded quota" in condition(cluster.settle("waiting", weighted(3), "RolloutFailed"), "Stalled")["message"]
        )
    assert is_proved(cluster, "waiting", weighted(3))


def test_a_route_starts_only_if_the_pods_that_it_would_take_could_come_back(cluster):
    spec = only_on("kubernetes.io/hostname", "worker-1") | {"ignoreWarnings": ["RouteChangesPlacement"]}
    needy = pod("default-scheduler", labels={"team": "a"}, nodeSelector={"kubernetes.io/hostname": "worker-2"})
    with cluster.existing(needy):
        eventually(lambda: all(cluster.nodes_of([needy])))
        refused = cluster.settle("taker", spec | {"route": {}}, "ProofFailed")
        assert refused["status"]["route"]["to"] == ""
        assert f"could not re-create the Pod default/{needy['metadata']['name']}" in ready_message(cluster, "taker")
        started = cluster.settle("taker", spec | {"route": {"podSelector": {"matchLabels": {"team": "b"}}}})
        assert started["status"]["route"]["to"] == "taker"
