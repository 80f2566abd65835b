"""The next step of each controller, the budgets, and how claims get volumes."""

import random

import pytest

from schedop.replay import provisioning
from schedop.replay.budgets import Budgets
from schedop.replay.controllers import daemon_sets, deployments, replicas, stateful_sets
from schedop.replay.controllers.manager import ControllerManager, outdated
from schedop.replay.controllers.step import surplus
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.volumes import bound_volumes, unmet_for_volume
from schedop.snapshot.workloads import Steps
from tests.support.generated import HOST, lone_pod
from tests.support.offline import table
from tests.support.running import bound_claim, running, snapshot_of
from tests.support.untidy import CLUSTER_WIDE, DEDICATED, DRIVER, budget, claim_template, manifest, pool_node, template
from tests.support.what_if_cases import NO_GAP, NODES, UNREADY, agent, changed, db, owned_by, web

WEB, DB, AGENT = "default/Deployment/web", "default/StatefulSet/db", "default/DaemonSet/agent"


def state_of(*objects):
    return ClusterState(snapshot_of(*NODES, *objects))


ROLLING = {
    "surge first": ([4, 0], [4, 0], (1, 1), [4, 1]),
    "then as many old Pods go as may be unavailable": ([4, 1], [4, 0], (1, 1), [3, 1]),
    "a ready new Pod lets one more go": ([4, 1], [4, 1], (1, 1), [2, 1]),
    "stuck": ([3, 2], [3, 0], (1, 1), [3, 2]),
    "unready old Pods go first, and make no ready Pod go": ([4, 1], [2, 0], (1, 1), [3, 1]),
    "the oldest ReplicaSet goes first": ([2, 2, 1], [2, 2, 1], (1, 0), [1, 2, 1]),
    "the new ReplicaSet is too large": ([1, 6], [1, 6], (1, 0), [1, 4]),
}


@pytest.mark.parametrize(("counts", "ready", "steps", "expected"), **table(ROLLING))
def test_a_rolling_update_to_four_replicas(counts, ready, steps, expected):
    assert deployments.rolled(counts, ready, 4, Steps(*steps)) == expected


@pytest.mark.parametrize(
    ("spec", "created", "deleted"),
    [
        ({}, 1, 0),
        ({"paused": True}, 0, 0),
        ({"strategy": {"type": "Recreate"}}, 0, 3),
        ({"strategy": {"type": "Recreate"}, "paused": True}, 0, 0),
    ],
)
def test_the_first_step_of_a_rollout(spec, created, deleted):
    state = state_of(*running("Deployment", "web", "abc", **spec))
    workload = state.workload(WEB).with_template(template("web"), "next")
    step = deployments.next_step(workload, state.pods_of(WEB))
    assert len(step.create) == created
    assert len(step.delete) == deleted
    assert len(outdated(workload, state.pods_of(WEB))) == 3 * ("paused" not in spec)


def test_recreate_replaces_a_lost_pod_of_the_current_revision():
    state = state_of(*web(strategy={"type": "Recreate"}))
    assert len(deployments.next_step(state.workload(WEB), state.pods_of(WEB)[1:]).create) == 1


def test_which_pods_a_replica_set_deletes():
    pods = state_of(*changed(web(["a", "b", "b", None, "c"]), status=UNREADY)).pods_of(WEB)
    assert [found.node for found in surplus(pods, 2, pods)] == [None, "c", "b"]
    assert surplus(pods, 5, pods) == []


PARALLEL = {"podManagementPolicy": "Parallel"}
STATEFUL = {
    "the next Pod": (db("a", replicas=3), False, "db-1", ""),
    "waits for a Pod that is not ready": (db([None], replicas=3), False, "", ""),
    "all at once": (db([None], replicas=3, **PARALLEL), False, "db-1 db-2", ""),
    "the last Pod goes first": (db(replicas=1), False, "", "db-2"),
    "all surplus Pods at once": (db(replicas=1, **PARALLEL), False, "", "db-2 db-1"),
    "an update starts at the end": (db(), True, "", "db-2"),
    "an update in order waits for all Pods": (db([None, "a"]), True, "", ""),
    "an update in parallel does not": (db([None, "a"], **PARALLEL), True, "", "db-1"),
    "nothing to do": (db(), False, "", ""),
}


@pytest.mark.parametrize(("objects", "is_updated", "created", "deleted"), **table(STATEFUL))
def test_a_stateful_sets_next_step(objects, is_updated, created, deleted):
    state = state_of(*objects)
    workload = state.workload(DB).with_template(template("db"), "next") if is_updated else state.workload(DB)
    step = stateful_sets.next_step(workload, state.pods_of(DB))
    assert [" ".join(found.name for found in part) for part in (step.create, step.delete)] == [created, deleted]


def test_a_pod_below_the_partition_comes_back_as_it_was():
    state = state_of(*db([], replicas=2, updateStrategy={"rollingUpdate": {"partition": 1}}, **PARALLEL))
    step = stateful_sets.next_step(state.workload(DB).with_template(template("db"), "next"), [])
    assert [created.revision.hash for created in step.create] == ["abc", "next"]


def rolling(unavailable):
    return {"updateStrategy": {"rollingUpdate": {"maxUnavailable": unavailable}}}


EVICTING = DEDICATED | {"effect": "NoExecute"}
DAEMONS = {
    "a new node": ([*agent(), pool_node("d", 4, "z")], None, "d", ""),
    "a taint keeps the Pods that run": ([*agent(), pool_node("a", 4, "z", taints=[DEDICATED])], None, "", ""),
    "unless it evicts": ([*agent(), pool_node("a", 4, "z", taints=[EVICTING])], None, "", "a"),
    "a narrower selector": (agent(), template("agent", nodeSelector={HOST: "a"}), "", "bc"),
    "an update": (agent(**rolling(2)), template("agent"), "", "ab"),
    "an unready Pod goes first, and counts": (
        changed(agent(**rolling(2)), status=UNREADY),
        template("agent"),
        "",
        "ca",
    ),
    "a surge": (agent(updateStrategy=NO_GAP), template("agent"), "a", ""),
    "OnDelete": (agent(updateStrategy={"type": "OnDelete"}), template("agent"), "", ""),
    "without its template it keeps its nodes": ([*agent()[1:], pool_node("d", 4, "z")], None, "", ""),
}


@pytest.mark.parametrize(("objects", "pods", "created", "deleted"), **table(DAEMONS))
def test_a_daemon_sets_next_step(objects, pods, created, deleted):
    state = state_of(*objects)
    workload = state.workload(AGENT).with_template(pods, "next") if pods else state.workload(AGENT)
    model = ControllerManager(state, random.Random()).model_of(workload)
    step = daemon_sets.next_step(workload, state.pods_of(AGENT), model, state.nodes.values())
    assert ["".join(found.node for found in part) for part in (step.create, step.delete)] == [created, deleted]


def test_a_surging_daemon_set_ends_an_old_pod_once_the_new_pod_is_ready():
    state = state_of(*agent(updateStrategy=NO_GAP))
    workload, [old, *others] = state.workload(AGENT).with_template(template("agent"), "next"), state.pods_of(AGENT)
    model = ControllerManager(state, random.Random()).model_of(workload)
    for is_ready in (False, True):
        step = daemon_sets.next_step(
            workload, [old, *others, model._replace(node="a", is_ready=is_ready)], model, state.nodes.values()
        )
        assert step.delete == [old] * is_ready
        assert len(step.create) == is_ready


def on_disruption(action, kind="DisruptionTarget"):
    return {"podFailurePolicy": {"rules": [{"action": action, "onPodConditions": [{"type": kind}]}]}}


@pytest.mark.parametrize(
    ("spec", "survived"),
    [
        ({}, 6),
        ({"backoffLimit": 2}, 2),
        ({"backoffLimitPerIndex": 0}, 0),
        ({"backoffLimitPerIndex": 1}, 9),
        (on_disruption("Ignore"), 9),
        (on_disruption("Ignore", "Other"), 6),
        (on_disruption("FailJob"), 0),
    ],
)
def test_how_many_of_nine_disruptions_a_job_survives(spec, survived):
    job, alive = state_of(*running("Job", "j", "a", **spec)).workload("default/Job/j"), 0
    for _ in range(9):
        job = replicas.after_a_disruption(job)
        alive += not job.has_failed
    assert alive == survived
    assert job.replicas == (survived == 9)


def with_status(found, allowed):
    return found | {"status": {"disruptionsAllowed": allowed}}


SICK = changed(web(), status=UNREADY)
BUDGETS = {
    "no budget": (web(), ""),
    "another workload's": ([*web(), budget("other", minAvailable=9)], ""),
    "room": ([*web(), budget("web", minAvailable=2)], ""),
    "no room": ([*web(), budget("web", minAvailable="67%")], "allows no eviction"),
    "a percentage is rounded up": ([*web(), budget("web", maxUnavailable="1%")], ""),
    "missing Pods count": (
        [*running("Deployment", "web", "ab", replicas=3), budget("web", maxUnavailable=1)],
        "allows no",
    ),
    "no limit at all": ([*web(), budget("web")], "allows no eviction"),
    "the budget's status knows better": (
        [*web(), with_status(budget("web", maxUnavailable=1), 0)],
        "allows no eviction",
    ),
    "a status that agrees": ([*web(), with_status(budget("web", maxUnavailable=1), 1)], ""),
    "two budgets": (
        [*web(), budget("web", minAvailable=1), budget("c", app="web", minAvailable=1)],
        "two PodDisruptionBudgets",
    ),
    "an unready Pod where the budget is met": ([*SICK, budget("web", minAvailable=2)], ""),
    "an unready Pod where it is not": ([*SICK, budget("web", minAvailable=3)], "allows no eviction"),
    "AlwaysAllow": ([*SICK, budget("web", minAvailable=3, unhealthyPodEvictionPolicy="AlwaysAllow")], ""),
    "is only for unready Pods": (
        [*web(), budget("web", minAvailable=3, unhealthyPodEvictionPolicy="AlwaysAllow")],
        "allows no",
    ),
    "a Pod that has not started": ([*changed(web(), status={"phase": "Pending"}), budget("web", minAvailable=3)], ""),
    "a Job has no replicas": ([*running("Job", "web", "abc"), budget("web", maxUnavailable=1)], "allows no eviction"),
    "another controller may have": ([owned_by("CloneSet"), budget("web", maxUnavailable=1, selector={})], ""),
}


@pytest.mark.parametrize(("objects", "words"), **table(BUDGETS))
def test_the_eviction_of_the_last_pod(objects, words):
    state = state_of(*objects)
    reason = Budgets(state).why_refused(list(state.pods.values())[-1])
    assert bool(reason) == bool(words)
    assert words in reason


def drivers(*keys):
    return manifest(
        "CSINode",
        "a",
        spec={"drivers": [{"name": "other", "topologyKeys": ["pool"]}, {"name": DRIVER, "topologyKeys": list(keys)}]},
    )


def of_the_class(volume, **spec):
    return volume | {"spec": volume["spec"] | {"storageClassName": "zonal"} | spec}


def free_volume(place):
    volume = of_the_class(
        bound_claim(f"free-{place}", place, HOST)[0], capacity={"storage": "1Gi"}, accessModes=["ReadWriteOnce"]
    )
    return volume | {"status": {"phase": "Available"}}


AT_ONCE = manifest("StorageClass", "zonal", provisioner=DRIVER)
IN_B = [{"matchLabelExpressions": [{"key": HOST, "values": ["b"]}]}]
REACH = {
    "the zone": ([], "ad"),
    "the driver's own keys": ([drivers(HOST)], "a"),
    "a driver without a topology": ([drivers()], "abcd"),
    "like another volume of the class": ([of_the_class(bound_claim("x", "b", HOST)[0])], "a"),
    "a free volume that the node reaches": ([free_volume("b"), free_volume("a"), drivers()], "a"),
    "a class that binds at once": ([AT_ONCE], "abcd"),
    "within its topologies": ([AT_ONCE | {"allowedTopologies": IN_B}], "b"),
    "a class without a provisioner": ([AT_ONCE | {"provisioner": "kubernetes.io/no-provisioner"}], None),
}


@pytest.mark.parametrize(("objects", "expected"), **table(REACH))
def test_which_nodes_reach_the_volume_of_a_pod_on_the_first_node(objects, expected):
    pod = lone_pod("p", volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": claim_template()}}])
    state = state_of(*CLUSTER_WIDE, pool_node("d", 4, "zone-a"), *objects, pod)
    [claim] = provisioning.new_claims(state.snapshot, state.pods["default/p"], None)
    provisioning.create_claim(state, claim)
    provisioning.bind_claims(state, bound := state.bind(state.pods["default/p"], "a"))
    reach = [
        "".join(name for name, node in state.nodes.items() if not unmet_for_volume(volume, node))
        for volume in bound_volumes(state.snapshot, bound)
    ]
    assert reach == ([expected] if expected else [])
    assert provisioning.new_claims(state.snapshot, bound, None) == []


def test_the_default_storage_class():
    usual = manifest("StorageClass", "usual")
    usual["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    snapshot = snapshot_of(*CLUSTER_WIDE, usual)
    assert [
        provisioning.with_default_class(snapshot, spec)["storageClassName"] for spec in ({}, {"storageClassName": ""})
    ] == ["usual", ""]


def test_a_block_of_changes_is_undone_whole_even_with_a_kept_block_inside():
    state = state_of(*web())

    def contents():
        claims = state.snapshot.of(kinds.CLAIM)
        return (
            dict(state.pods),
            dict(state.nodes),
            state.requested["a"]["cpu"],
            claims,
            state.workload(WEB),
            dict(state.unsettled),
        )

    before = contents()
    with state.undone():
        state.remove_pod(state.pods_on("a")[0])
        with state.undone() as attempt:
            state.remove_node("a")
            state.put(kinds.CLAIM, "default", "c", bound_claim("c", "z")[1])
            ControllerManager(state, random.Random()).update(state.workload(WEB).scaled(9))
            attempt.is_kept = True
        assert all(now != earlier for now, earlier in zip(contents(), before, strict=True))
    assert contents() == before
