"""Whole proofs, in a fake cluster."""

import asyncio

import pytest

from schedop.api import names
from schedop.proof.running_trial import RunningTrial
from schedop.proof.trial import TrialOwner
from tests.support.fake.api import FakeApi
from tests.support.fake.cluster import (
    GPU,
    fake_cluster,
    one_trial_at_a_time,
    refusing_probes,
    with_binder,
    with_extender,
)
from tests.support.fake.time import in_fake_time, now
from tests.support.harness import AGAINST_PROBES, only_on, unproved, weighted
from tests.support.observed import RECORDS
from tests.support.offline import table

FAILURES = {
    "no node matches": (only_on("pool", "typo"), "addedAffinity"),
    "an extender is down": (with_extender("down"), "spec.config.extenders[0]"),
    "for a resource that no Pod has": (with_extender("down", managedResources=[{"name": GPU}]), f"asks for {GPU}"),
    "a bind extender is out of reach": (with_binder("down"), "does not reach its bind extender"),
    "a running Pod loses its only node": (only_on("pool", "a"), "a Pod like team/"),
}


@pytest.mark.parametrize("has_room_for_two", [True, False])
@pytest.mark.parametrize(("spec", "words"), **table(FAILURES))
@in_fake_time
async def test_an_edit_that_does_worse_than_the_running_revision_fails(spec, words, has_room_for_two):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.create_pod(nodeName="node-a", **AGAINST_PROBES)
        cluster.api.admission += [] if has_room_for_two else [one_trial_at_a_time(cluster.api)]
        await cluster.place(nodeSelector={"pool": "b"})
        assert await cluster.settle(spec, "ProofFailed") == good
        assert words in cluster.condition("Stalled")["message"]


@in_fake_time
async def test_a_move_to_another_pool_passes():
    async with fake_cluster() as cluster:
        await cluster.settle(only_on("pool", "a"))
        await cluster.place()
        await cluster.settle(only_on("pool", "b"))
        assert cluster.history.current.state.proof == "Proved"
        assert cluster.history.current.state.cause == ""


@in_fake_time
async def test_a_pod_that_neither_revision_places_is_left_out():
    async with fake_cluster() as cluster:
        await cluster.settle(with_extender("ok"))
        await cluster.place(gpus=1)
        cluster.schedulers.fails["ok"] = lambda verb, pod: GPU in str(pod)
        await cluster.settle(with_extender("ok") | {"flags": {"v": 1}})
        assert "its proof left out a Pod like team/" in cluster.condition("Ready")["message"]


@in_fake_time
async def test_a_failed_proof_is_repeated_and_passes_once_its_cause_is_gone():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        await cluster.settle(with_extender("later"), "ProofFailed")
        cluster.schedulers.fails["later"] = lambda verb, pod: False
        await cluster.wait(seconds=30)


@pytest.mark.parametrize("refusal", [refusing_probes(500, "failed calling webhook"), refusing_probes(403, "denied")])
@in_fake_time
async def test_a_failed_edit_stays_out_until_the_user_overrules_the_proof(refusal):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        await cluster.settle(only_on("pool", "typo"), "ProofFailed")
        cluster.api.admission.append(refusal)
        await asyncio.sleep(1800)
        assert (cluster.reason, cluster.deployed) == ("ProofFailed", good)
        assert await cluster.settle(unproved(only_on("pool", "typo"))) != good


@in_fake_time
async def test_a_policy_that_denies_probes_holds_an_edit_until_the_proof_is_switched_off():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_probes(403, "denied by policy"))
        cluster.apply(weighted(3))
        await cluster.wait("RolloutFailed", seconds=700)
        assert cluster.deployed == good
        assert "denied by policy" in cluster.condition("Ready")["message"]
        assert await cluster.settle(unproved(weighted(3))) != good


@in_fake_time
async def test_a_probe_that_would_lose_its_gate_is_never_created():
    def remove_gates(request):
        if request.method == "POST" and request.namespace == names.PROBE_NAMESPACE:
            request.body["spec"]["schedulingGates"] = []

    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.api.admission.append(remove_gates)
        cluster.apply(weighted(3))
        await cluster.until(lambda: cluster.condition("Ready")["message"].endswith("removed its scheduling gate"))
        probes = [each for each in cluster.api.requests if each.namespace == names.PROBE_NAMESPACE]
        assert not [each for each in probes if each.method == "POST" and each.is_write]


@in_fake_time
async def test_an_interrupted_trial_shows_in_the_status_and_is_repeated_with_back_off():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_probes(500, "failed calling webhook"))
        cluster.apply(weighted(3))
        await asyncio.sleep(600)
        assert (cluster.reason, cluster.deployed) == ("RolloutFailed", good)
        assert "failed calling webhook" in cluster.condition("Ready")["message"]
        assert len([each for each in cluster.api.requests if each.namespace == names.PROBE_NAMESPACE]) < 200
        cluster.api.admission.clear()
        await cluster.wait(seconds=90)


@in_fake_time
async def test_a_failure_outlasts_its_pod_and_a_restart_until_the_user_retries():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        await cluster.place(nodeSelector={"pool": "b"})
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        cluster.delete_pods()
        await cluster.restart_operator()
        await asyncio.sleep(100)
        assert (cluster.reason, cluster.deployed) == ("ProofFailed", good)
        for way_out in ("this probe passes", "schedop.io/retry", "spec.rollout.proof"):
            assert way_out in cluster.condition("Ready")["message"]
        cluster.retry()
        await cluster.wait(seconds=30)


@in_fake_time
async def test_a_failed_probe_is_not_excused_when_the_running_revision_fails_it_too():
    async with fake_cluster() as cluster:
        good = await cluster.settle(with_extender("ok"))
        await cluster.place(nodeSelector={"pool": "b"})
        await cluster.settle(only_on("pool", "a"), "ProofFailed")
        cluster.api.delete("nodes", cluster.api.get("nodes", None, "node-b"))
        await asyncio.sleep(100)
        assert (cluster.reason, cluster.deployed) == ("ProofFailed", good)
        assert "node-b" not in str([each.body for each in cluster.api.requests[-30:] if each.plural == "pods"])


@in_fake_time
async def test_a_harmless_edit_passes_with_room_for_one_trial():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.create_pod(nodeName="node-a", nodeSelector={"no": "node"})
        cluster.api.admission.append(one_trial_at_a_time(cluster.api))
        await cluster.settle(weighted(3))
        assert cluster.history.current.state.proof == "Proved"


@in_fake_time
async def test_an_edit_waits_while_a_working_scheduler_places_no_probe():
    async with fake_cluster(bound_lately=100) as cluster:
        cluster.schedulers.fails["picky"] = lambda verb, pod: pod["metadata"]["namespace"] == names.PROBE_NAMESPACE
        good = await cluster.settle(with_extender("picky"))
        cluster.apply(with_extender("picky") | {"flags": {"v": 1}})
        for _ in range(4):
            await cluster.place()
            await asyncio.sleep(50)
        assert (cluster.deployed, "places no probe either" in cluster.condition("Ready")["message"]) == (good, True)
        await asyncio.sleep(1000)
        assert cluster.deployed == good


@in_fake_time
async def test_a_probe_that_fails_only_once_fails_no_edit():
    async with fake_cluster() as cluster:
        first_probe = {}
        cluster.schedulers.fails["flaky"] = lambda verb, pod: (
            first_probe.setdefault(0, pod["metadata"]["uid"]) == pod["metadata"]["uid"]
        )
        await cluster.settle(weighted(2))
        cluster.invariants.append(lambda: cluster.reason != "ProofFailed" or pytest.fail("one blip failed the edit"))
        await cluster.settle(with_extender("flaky"))
        assert first_probe


@in_fake_time
async def test_a_trial_that_crashes_is_given_up_without_waiting_for_its_deadline():
    exited = {"name": "scheduler", "ready": False, "lastState": {"terminated": {"exitCode": 1}}}
    trial = RunningTrial(FakeApi(), TrialOwner("p", "uid"), RECORDS["a"].revision)
    created, began = await trial.create(), now()
    assert not await trial.wait_until_ready(created | {"status": {"containerStatuses": [exited]}}, 120)
    assert now() < began + 1
