"""Whole proofs, in a fake cluster."""

import asyncio

import pytest

from schedop.api import names
from tests.support.fake.api import error
from tests.support.fake.cluster import GPU, fake_cluster, with_extender
from tests.support.fake.time import in_fake_time
from tests.support.harness import only_on, unproved, weighted
from tests.support.offline import table


def refusing_probes(code, message):
    def refuse(request):
        if request.method == "POST" and request.namespace == names.PROBE_NAMESPACE:
            raise error(code, message)

    return refuse


FAILURES = {
    "no node matches": (only_on("pool", "typo"), "addedAffinity"),
    "an extender is down": (with_extender("down"), "spec.config.extenders[0]"),
    "for a resource that no Pod has": (with_extender("down", managedResources=[{"name": GPU}]), f"asks for {GPU}"),
    "a running Pod loses its only node": (only_on("pool", "a"), "a Pod like team/"),
}


@pytest.mark.parametrize(("spec", "words"), **table(FAILURES))
@in_fake_time
async def test_an_edit_that_does_worse_than_the_running_revision_fails(spec, words):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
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
async def test_a_policy_that_denies_probes_lets_an_edit_through_with_a_warning():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_probes(403, "denied by policy"))
        await cluster.settle(weighted(3))
        assert "denied by policy" in cluster.warnings["NotProved"]


@in_fake_time
async def test_a_probe_that_would_lose_its_gate_is_never_created():
    def remove_gates(request):
        if request.method == "POST" and request.namespace == names.PROBE_NAMESPACE:
            request.body["spec"]["schedulingGates"] = []

    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.api.admission.append(remove_gates)
        await cluster.settle(weighted(3))
        assert cluster.warnings["NotProved"].endswith("removed its scheduling gate")
        probes = [each for each in cluster.api.requests if each.namespace == names.PROBE_NAMESPACE]
        assert not [each for each in probes if each.method == "POST" and each.is_write]


@in_fake_time
async def test_an_interrupted_trial_shows_in_the_status_and_is_repeated_with_back_off():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.api.admission.append(refusing_probes(500, "failed calling webhook"))
        cluster.apply(weighted(3))
        await asyncio.sleep(600)
        assert (cluster.reason, cluster.deployed) == ("RollingOut", good)
        assert "failed calling webhook" in cluster.condition("Ready")["message"]
        assert len([each for each in cluster.api.requests if each.namespace == names.PROBE_NAMESPACE]) < 200
        cluster.api.admission.clear()
        await cluster.wait(seconds=90)
