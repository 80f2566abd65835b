"""Tenants, checks and rollbacks from end to end, in a fake cluster."""

import asyncio

import pytest

from schedop.api import names
from tests.support.fake.cluster import fake_cluster, refusing_probes, with_binder, with_extender
from tests.support.fake.time import in_fake_time
from tests.support.harness import BAD_AFFINITY, WITH_A_CLAIM, weighted

SLOW_SCAN = {"scan_interval": 10}


@pytest.mark.parametrize("fields", [BAD_AFFINITY, WITH_A_CLAIM, {"is_oversized": True}])
@in_fake_time
async def test_a_tenants_pods_get_a_warning_and_change_nothing_else(fields):
    async with fake_cluster(**SLOW_SCAN) as cluster:
        await cluster.settle(weighted(2))
        new = await cluster.settle(with_binder("ok"))
        cluster.invariants.append(lambda: cluster.reason == "RolledOut" or pytest.fail(cluster.reason))
        cluster.create_pod(**fields)
        await asyncio.sleep(200)
        assert cluster.deployed == new
        assert "team/pod-" in cluster.warnings["PodsStuck"]
        cluster.delete_pods()
        await cluster.until(lambda: "PodsStuck" not in cluster.warnings and not cluster.leftovers, 30)


@in_fake_time
async def test_a_confirmed_fault_lasts_without_its_pods_until_the_check_passes():
    async with fake_cluster(**SLOW_SCAN) as cluster:
        await cluster.settle(with_extender("ok"))
        cluster.schedulers.fails["ok"] = lambda verb, pod: True
        cluster.create_pod()
        await cluster.wait("SchedulerErrors", 100)
        cluster.delete_pods()
        await cluster.restart_operator()
        await asyncio.sleep(100)
        assert cluster.reason == "SchedulerErrors"
        cluster.schedulers.fails["ok"] = lambda verb, pod: False
        await cluster.wait(seconds=130)


@in_fake_time
async def test_a_refused_canary_confirms_nothing():
    async with fake_cluster(**SLOW_SCAN) as cluster:
        await cluster.settle(weighted(2))
        new = await cluster.settle(weighted(3))
        cluster.schedulers.silent.add(new)
        cluster.api.admission.append(refusing_probes(403, "denied by a policy"))
        cluster.create_pod()
        await asyncio.sleep(200)
        found = cluster.condition("Scheduling")
        assert cluster.deployed == new
        assert found["status"] == "Unknown"
        assert found["message"][-18:] == "denied by a policy"


@in_fake_time
async def test_a_killed_operators_canary_is_removed():
    async with fake_cluster(**SLOW_SCAN) as cluster:
        cluster.schedulers.silent.add(await cluster.settle(weighted(2)))
        cluster.create_pod()
        await cluster.until(lambda: cluster.api.all("pods", labelSelector=names.CANARY_LABEL))
        await cluster.kill_operator()
        cluster.delete_pods()
        cluster.start_operator()
        await cluster.until(lambda: not cluster.leftovers, 10)


@pytest.mark.parametrize("behaviour", ["failing", "idle"])
@in_fake_time
async def test_a_rollback_that_helps_stands(behaviour):
    async with fake_cluster(**SLOW_SCAN) as cluster:
        cluster.schedulers.fails["failing"] = lambda verb, pod: True
        good = await cluster.settle(with_binder("ok"))
        await cluster.settle(with_binder(behaviour))
        await cluster.place(seconds=120)
        await asyncio.sleep(200)
        assert cluster.reason == "RolledBack"
        assert cluster.deployed == good
        assert "stopped placing Pods" in cluster.condition("Ready")["message"]


@in_fake_time
async def test_a_rollback_that_does_not_help_is_undone_until_the_third():
    async with fake_cluster(**SLOW_SCAN) as cluster:
        cluster.schedulers.fails["picky"] = lambda verb, pod: pod["metadata"]["namespace"] == "tenant"
        old = await cluster.settle(with_binder("picky"))
        new = await cluster.settle(with_binder("picky") | {"flags": {"v": 1}})
        for _ in range(2):
            cluster.create_pod(namespace="tenant")
            await cluster.wait("RolledBack")
            await cluster.restart_operator()
            await cluster.until(lambda: cluster.history.target.state.phase == "Admitted" and cluster.deployed == new)
            await cluster.place()
            await asyncio.sleep(150)  # The Pods that were stuck no longer count.
            assert "was rolled out again" in cluster.condition("Ready")["message"]
        cluster.create_pod(namespace="tenant")
        await asyncio.sleep(300)
        assert cluster.deployed == old
        assert "rolled back 3 times" in cluster.condition("Ready")["message"]
