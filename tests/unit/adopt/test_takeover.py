"""The steps of an adoption, in a fake cluster with the real operator."""

import asyncio

import pytest

from schedop.adopt.source import AdoptionRecord, SourceDeployment
from schedop.adopt.state import AdoptionState
from schedop.adopt.takeover import Takeover, TakeoverError
from schedop.api import names
from schedop.gojson.values import dig
from tests.support.fake.api import copied
from tests.support.fake.cluster import fake_cluster
from tests.support.fake.time import in_fake_time
from tests.support.harness import configured, profile, weighted


def old_deployment(cluster):
    return cluster.api.get("deployments", "sched", "old")


def edit_old(cluster, **spec):
    cluster.api.put("deployments", old_deployment(cluster) | {"spec": old_deployment(cluster)["spec"] | spec})


async def takeover_in(cluster):
    template = {"metadata": {"labels": {"app": "old"}}, "spec": {}}
    old = {"metadata": {"name": "old", "annotations": {}}, "spec": {"replicas": 2, "template": template}}
    cluster.api.put("deployments", old, "sched")
    await cluster.until(lambda: dig(old_deployment(cluster), "status", "readyReplicas") == 2)

    def never_both():
        assert not (cluster.api.all("pods", "sched") and cluster.profile), "two schedulers serve one name"

    cluster.invariants.append(never_both)
    source = SourceDeployment(copied(old_deployment(cluster)))
    return Takeover(cluster.api, source, AdoptionRecord(profile="p", replicas=2), 60, lambda text: None)


def is_as_before(cluster):
    old = old_deployment(cluster)
    return (old["spec"]["replicas"], old["metadata"]["annotations"], cluster.profile) == (2, {}, None)


@in_fake_time
async def test_the_profile_is_created_only_once_the_old_pods_are_gone():
    async with fake_cluster() as cluster:
        takeover, node = await takeover_in(cluster), cluster.create_pod()
        await takeover.begin(profile("p", weighted(2)), ["p"])
        await takeover.finish()
        assert node()
        assert old_deployment(cluster)["metadata"]["annotations"] == {names.ADOPTED_BY_ANNOTATION: "p"}


@in_fake_time
async def test_a_profile_that_stalls_is_removed_and_the_old_scheduler_comes_back():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        await takeover.begin(profile("p", configured(typo=1)), ["p"])
        with pytest.raises(TakeoverError, match="stalled, with InvalidSpec"):
            await takeover.finish()
        await takeover.undo()
        assert is_as_before(cluster)
        assert old_deployment(cluster)["status"]["readyReplicas"] == 2


@in_fake_time
async def test_a_scheduler_that_leads_and_answers_no_pod_has_not_taken_over():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        await takeover.begin(profile("p", weighted(2)), ["p"])
        cluster.create_pod(is_oversized=True)
        with pytest.raises(TakeoverError):
            await takeover.finish()


@in_fake_time
async def test_a_deployment_that_changed_since_the_plan_is_not_touched():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        edit_old(cluster, paused=False)
        with pytest.raises(TakeoverError, match="since the plan was made"):
            await takeover.begin(profile("p", weighted(2)), ["p"])
        assert is_as_before(cluster)


@in_fake_time
async def test_an_interruption_is_undone():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        asyncio.get_running_loop().call_later(0.1, takeover.interrupt)
        with pytest.raises(TakeoverError, match="interrupted"):
            await takeover.begin(profile("p", weighted(2)), ["p"])
        await takeover.undo()
        assert is_as_before(cluster)


@in_fake_time
async def test_undoing_spares_a_profile_of_the_same_name_that_someone_else_created():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        cluster.invariants.clear()
        cluster.apply(weighted(2) | {"suspend": True})
        with pytest.raises(Exception, match="already exists"):
            await takeover.begin(profile("p", weighted(2)), ["p"])
        await takeover.undo()
        assert cluster.profile
        assert old_deployment(cluster)["spec"]["replicas"] == 2


@in_fake_time
async def test_a_pod_that_was_stuck_before_holds_up_no_adoption():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        cluster.create_pod(is_oversized=True)
        await takeover.begin(profile("p", weighted(2)), ["p"])
        await takeover.finish()
        assert (await state_of(cluster)).is_adopted


async def state_of(cluster):
    return await AdoptionState.read(cluster.api, SourceDeployment(old_deployment(cluster)), "p")


@in_fake_time
async def test_a_deployment_that_was_replaced_without_our_record_loses_its_rival():
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        before = copied(old_deployment(cluster))
        await takeover.begin(profile("p", weighted(2)), ["p"])
        cluster.invariants.clear()
        cluster.api.put("deployments", before)
        with pytest.raises(TakeoverError, match="up again"):
            await takeover.finish()
        state = await state_of(cluster)
        assert not state.is_adopted
        assert not state.is_as_before
        await takeover.undo()
        assert (await state_of(cluster)).is_as_before


@pytest.mark.parametrize("reads", [1, 2, 3])
@in_fake_time
async def test_undoing_ends_the_new_scheduler_whenever_the_deletion_of_the_profile_completes(reads):
    """A foreground deletion leaves the profile in place until the garbage collector has seen the deletion."""
    async with fake_cluster() as cluster:
        takeover = await takeover_in(cluster)
        await takeover.begin(profile("p", weighted(2)), ["p"])
        await cluster.wait()
        await cluster.kill_operator()
        before, methods = copied(cluster.profile), []

        def complete_the_deletion_late(request):
            if request.plural != "schedulerprofiles" or not (methods or request.method == "DELETE"):
                return
            methods.append(request.method)
            if request.method == "DELETE":
                cluster.api.put(request.plural, before)
            elif methods.count("GET") == reads:
                cluster.api.delete(request.plural, cluster.profile)

        cluster.api.after_request.append(complete_the_deletion_late)
        await takeover.undo()
        assert cluster.api.all("deployments", names.SCHEDULER_NAMESPACE) == []
        assert is_as_before(cluster)
