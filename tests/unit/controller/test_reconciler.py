"""The real reconciler in a fake cluster."""

import asyncio
import itertools

import pytest

from schedop.api import names
from tests.support.fake.api import error
from tests.support.fake.cluster import fake_cluster, with_extender
from tests.support.fake.time import in_fake_time
from tests.support.harness import configured, only_on, unproved, weighted


def writes(cluster):
    return [request for request in cluster.api.requests if request.is_write]


@in_fake_time
async def test_an_edit_is_proved_and_rolled_out_and_then_nothing_is_written():
    async with fake_cluster() as cluster:
        first = await cluster.settle(weighted(2))
        assert await cluster.settle(weighted(3)) != first
        assert cluster.history.current.state.proof == "Proved"
        await cluster.place()
        await asyncio.sleep(5)
        before = writes(cluster)
        await cluster.restart_operator()
        await asyncio.sleep(600)
        assert writes(cluster) == before
        assert cluster.leftovers == []


@in_fake_time
async def test_an_invalid_edit_changes_nothing_and_the_children_are_still_repaired():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        assert await cluster.settle(configured(paralelism=1), "InvalidSpec") == good
        cluster.api.delete("deployments", cluster.api.all("deployments")[0])
        await cluster.until(lambda: cluster.deployed == good)
        await cluster.place()


@in_fake_time
async def test_a_suspended_profile_writes_no_child():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        assert await cluster.settle(weighted(3) | {"suspend": True}, "Suspended") == good
        await asyncio.sleep(100)
        assert cluster.deployed == good
        assert len(cluster.history.records) == 1
        assert cluster.leftovers == []


@in_fake_time
async def test_a_burst_of_edits_is_taken_together():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(1))
        for weight in range(2, 22):
            cluster.apply(weighted(weight))
            await asyncio.sleep(0.1)
        await cluster.wait()
        assert cluster.history.current.revision.spec == weighted(21)
        assert cluster.history.current.accepted <= 5


@in_fake_time
async def test_a_refused_write_is_quoted_and_tried_again():
    def refuse(request):
        if request.is_write and request.plural == "services":
            raise error(403, "no Services here")

    async with fake_cluster() as cluster:
        cluster.api.admission.append(refuse)
        await cluster.settle(weighted(2), "ApplyFailed")
        assert "no Services here" in cluster.condition("Stalled")["message"]
        cluster.api.admission.clear()
        await cluster.wait()


@in_fake_time
async def test_a_missing_account_is_named_and_noticed_once_it_exists():
    async with fake_cluster() as cluster:
        [account] = cluster.api.all("serviceaccounts")
        cluster.api.delete("serviceaccounts", account)
        assert await cluster.settle(weighted(2), "MissingDependency") is None
        cluster.api.put("serviceaccounts", account)
        await cluster.wait(seconds=15)


@in_fake_time
async def test_a_strangers_object_is_left_alone():
    async with fake_cluster() as cluster:
        stranger = cluster.api.put("services", {"metadata": {"name": "schedop-p"}}, names.SCHEDULER_NAMESPACE)
        await cluster.settle(weighted(2), "ResourceConflict")
        assert cluster.api.all("services") == [stranger]
        cluster.api.delete("services", stranger)
        await cluster.wait(seconds=15)


@in_fake_time
async def test_a_first_budget_is_no_repair_if_the_pods_turned_ready_while_no_operator_ran():
    async with fake_cluster() as cluster:
        cluster.apply(weighted(2, replicas=2))
        await asyncio.sleep(0.2)
        await cluster.kill_operator()
        await asyncio.sleep(30)
        assert cluster.deployed
        assert not cluster.api.all("poddisruptionbudgets")
        cluster.start_operator()
        await cluster.wait()
        assert cluster.api.all("poddisruptionbudgets")
        assert "ChildRestored" not in [event["reason"] for event in cluster.api.all("events")]


@in_fake_time
async def test_a_crash_loop_is_rolled_back_by_a_timer():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.crashing.add(await cluster.settle(weighted(3)))
        await cluster.wait("RolledBack", seconds=50)
        assert cluster.condition("Ready")["message"].endswith(
            "(OOMKilled); raise its memory in spec.workload.resources"
        )
        await cluster.place()
        assert cluster.deployed == good


@pytest.mark.parametrize(("after", "reason"), [(0, "RolledBack"), (900, "NoVerdict")])
@in_fake_time
async def test_silence_is_rolled_back_only_soon_after_the_rollout(after, reason):
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.schedulers.silent.add(await cluster.settle(weighted(3)))
        await asyncio.sleep(after)
        node = cluster.create_pod()
        await asyncio.sleep(150)
        assert cluster.reason == reason
        assert bool(node()) == (reason == "RolledBack")


@in_fake_time
async def test_an_extender_that_fails_later_is_rolled_back_and_can_be_retried():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        bad = await cluster.settle(with_extender("ok"))
        cluster.schedulers.fails["ok"] = lambda verb, pod: True
        nodes = [cluster.create_pod(), cluster.create_pod()]
        await cluster.wait("RolledBack")
        await cluster.until(lambda: all(node() for node in nodes))
        assert cluster.deployed == good

        cluster.schedulers.fails["ok"] = lambda verb, pod: False
        cluster.retry()
        await cluster.wait()
        assert cluster.deployed == bad


@in_fake_time
async def test_a_hung_watch_rolls_nothing_back():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        new = await cluster.settle(weighted(3))
        cluster.api.hung.add("leases")
        await asyncio.sleep(300)
        assert cluster.deployed == new
        assert cluster.history.target.state.phase == "Admitted"


@in_fake_time
async def test_a_deleted_profile_takes_its_trial_with_it():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        cluster.apply(weighted(3))
        await cluster.until(lambda: cluster.leftovers)
        cluster.api.delete(names.PLURAL, cluster.profile)
        await asyncio.sleep(30)
        assert cluster.leftovers == []
        assert cluster.api.all("pods") == []


@in_fake_time
async def test_a_route_never_leads_to_a_name_that_a_rollout_drops():
    def named(name):
        return unproved(configured(profiles=[{"schedulerName": name}])) | {"route": {}}

    def destinations():
        return [write.body["status"]["route"]["to"] for write in writes(cluster) if write.plural == names.PLURAL]

    async with fake_cluster() as cluster:
        await cluster.settle(named("old"))
        cluster.api.requests.clear()
        await cluster.settle(named("new"))
        assert list(dict.fromkeys(destinations())) == ["", "new"]


async def killed_at_write(number, spec, reason):
    """Make an edit, and kill the operator at one of its writes. Return False if there were not that many."""
    counted, is_dead = itertools.count(1), asyncio.Event()

    def die(request):
        if is_dead.is_set() or (request.is_write and next(counted) == number):
            is_dead.set()
            raise error(0, "the operator was killed")

    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        if reason == "ProofFailed":
            cluster.invariants.append(lambda: cluster.deployed == good or pytest.fail("a bad edit was rolled out"))
        cluster.api.admission.append(die)
        cluster.apply(spec)
        await cluster.until(lambda: is_dead.is_set() or (cluster.reason == reason and not cluster.leftovers))
        await cluster.restart_operator()
        cluster.api.admission.clear()
        await cluster.until(lambda: cluster.reason == reason and not cluster.leftovers)
        await cluster.place()
        assert cluster.history.target.state.proof == {"RolledOut": "Proved", "ProofFailed": "Failed"}[reason]
    return is_dead.is_set()


@pytest.mark.parametrize(("spec", "reason"), [(weighted(3), "RolledOut"), (only_on("pool", "typo"), "ProofFailed")])
def test_a_kill_at_any_write_skips_no_proof_and_leaves_no_trial(spec, reason):
    run = in_fake_time(killed_at_write)
    last = next(number for number in itertools.count(1) if not run(number, spec, reason))
    assert last > 10
