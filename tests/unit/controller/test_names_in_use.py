"""A scheduler name stays served while it is in use. tests/cluster/test_names_in_use.py has the same on a real server."""

import asyncio
import json

import msgspec
import pytest

from schedop.api import names
from schedop.pods.name_use import NameUseOutline, name_use
from tests.support.fake.api import error
from tests.support.fake.cluster import fake_cluster
from tests.support.fake.time import in_fake_time
from tests.support.harness import configured, only_on, profile, unproved, weighted, workload
from tests.support.offline import table

SPEC = {"schedulerName": "p"}
TEMPLATE = {"template": {"spec": SPEC}}
RUNNING = SPEC | {"nodeName": "a"}


def thing(spec, owner=None, status=None, **metadata):
    api_version, _, kind = (owner or "").rpartition("/")
    owners = [{"apiVersion": api_version, "kind": kind, "name": "boss", "controller": True}] if owner else []
    return {
        "metadata": {"namespace": "n", "name": "x", "ownerReferences": owners, **metadata},
        "spec": spec,
        "status": status or {},
    }


def ended(kind, status="True"):
    return {"conditions": [{"type": kind, "status": status}]}


ROUTED = {names.ROUTED_ANNOTATION: "p"}
USES = {
    "a Pending Pod": ("Pod", thing(SPEC), "n/Pod/x"),
    "a routed Pending Pod": ("Pod", thing(SPEC, "apps/v1/StatefulSet", annotations=ROUTED), "n/StatefulSet/boss"),
    "a Pending Pod that is being deleted": ("Pod", thing(SPEC, deletionTimestamp="now"), None),
    "a Pod that failed without a node": ("Pod", thing(SPEC, status={"phase": "Failed"}), None),
    "a running bare Pod": ("Pod", thing(RUNNING), None),
    "a running Pod of a known controller": ("Pod", thing(RUNNING, "apps/v1/ReplicaSet"), None),
    "of an unknown controller": ("Pod", thing(RUNNING, "ray.io/v1/RayCluster"), "n/RayCluster/boss"),
    "of another project's Job": ("Pod", thing(RUNNING, "batch.volcano.sh/v1alpha1/Job"), "n/Job/boss"),
    "that a route took": ("Pod", thing(RUNNING, "ray.io/v1/RayCluster", annotations=ROUTED), None),
    "that has ended": ("Pod", thing(RUNNING, "ray.io/v1/RayCluster", {"phase": "Succeeded"}), None),
    "a Deployment at zero": ("Deployment", thing(TEMPLATE | {"replicas": 0}), "n/Deployment/x"),
    "a CronJob": ("CronJob", thing({"jobTemplate": {"spec": TEMPLATE}}), "n/CronJob/x"),
    "a running Job": ("Job", thing(TEMPLATE, status=ended("Failed", "False")), "n/Job/x"),
    "a complete Job": ("Job", thing(TEMPLATE, status=ended("Complete")), None),
    "a failed Job": ("Job", thing(TEMPLATE, status=ended("Failed")), None),
    "a Deployment's ReplicaSet": ("ReplicaSet", thing(TEMPLATE | {"replicas": 2}, "apps/v1/Deployment"), None),
    "a Rollout's": ("ReplicaSet", thing(TEMPLATE | {"replicas": 2}, "argoproj.io/v1alpha1/Rollout"), "n/ReplicaSet/x"),
    "a Rollout's old one": ("ReplicaSet", thing(TEMPLATE | {"replicas": 0}, "argoproj.io/v1alpha1/Rollout"), None),
    "a bare ReplicaSet": ("ReplicaSet", thing(TEMPLATE | {"replicas": 0}), "n/ReplicaSet/x"),
}


@pytest.mark.parametrize(("kind", "found", "user"), **table(USES))
def test_what_uses_a_name(kind, found, user):
    use = name_use(kind, found)
    assert (use and use[:2]) == (user and ("p", user))
    assert name_use(kind, msgspec.json.decode(json.dumps(found), type=NameUseOutline)) == use


def serving(*scheduler_names):
    return configured(profiles=[{"schedulerName": name} for name in scheduler_names])


def deploy(cluster, scheduler_name):
    """Store a CronJob, for which the fake cluster creates no Pods."""
    return cluster.api.put("cronjobs", workload("web", scheduler_name, kind="CronJob"), "team")


def children(cluster):
    plurals = ("deployments", "services", "configmaps", "controllerrevisions", "pods")
    return [item for plural in plurals for item in cluster.api.all(plural, names.SCHEDULER_NAMESPACE)]


@pytest.mark.parametrize("edit", [serving("q"), unproved(serving("q"))], ids=["proved", "unproved"])
@in_fake_time
async def test_a_rename_waits_for_the_workloads_also_over_a_restart(edit):
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        deploy(cluster, "p")
        await cluster.settle(edit, "RollingOut")
        assert "in use by team/CronJob/web" in cluster.condition("Ready")["message"]
        await cluster.restart_operator()
        await cluster.wait("RolloutFailed", seconds=400)
        assert cluster.deployed == good
        await cluster.place()

        deploy(cluster, "q")
        await cluster.wait(seconds=90)
        await cluster.place(schedulerName="q")


@in_fake_time
async def test_a_rename_that_accepts_the_risk_does_not_wait():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        deploy(cluster, "p")
        assert await cluster.settle(serving("q") | {"ignoreWarnings": ["DropsSchedulerName"]}) != good


@in_fake_time
async def test_a_name_counts_as_in_use_while_the_workloads_cannot_be_listed():
    def forbid(request):
        if request.plural == "jobs":
            raise error(403, "jobs is forbidden")

    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        cluster.api.admission.append(forbid)
        await cluster.settle(serving("q"), "RollingOut")
        assert "jobs is forbidden" in cluster.condition("Ready")["message"]
        cluster.api.delete(names.PLURAL, cluster.profile)
        await asyncio.sleep(600)
        assert cluster.deployed == good


@in_fake_time
async def test_a_deleted_profiles_scheduler_binds_the_waiting_pod_and_then_goes():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        node_of = cluster.create_pod(nodeSelector={"pool": "later"})
        cluster.api.delete(names.PLURAL, cluster.profile)
        await asyncio.sleep(100)
        await cluster.restart_operator()
        await asyncio.sleep(500)
        cluster.api.put("nodes", {"metadata": {"name": "late", "labels": {"pool": "later"}}})
        await cluster.until(node_of, 30)
        await cluster.until(lambda: not children(cluster), 90)


@in_fake_time
async def test_a_profile_that_is_created_again_takes_over_and_its_spec_is_proved():
    async with fake_cluster() as cluster:
        good = await cluster.settle(weighted(2))
        deploy(cluster, "p")
        before = [child["metadata"]["uid"] for child in children(cluster)]
        cluster.api.delete(names.PLURAL, cluster.profile)
        await asyncio.sleep(100)
        await cluster.settle(weighted(2))
        assert [child["metadata"]["uid"] for child in children(cluster)] == before

        cluster.api.delete(names.PLURAL, cluster.profile)
        assert await cluster.settle(only_on("pool", "typo"), "ProofFailed") == good


@in_fake_time
async def test_deleting_the_deployment_of_a_deleted_profile_removes_the_rest():
    async with fake_cluster() as cluster:
        await cluster.settle(weighted(2))
        deploy(cluster, "p")
        cluster.api.delete(names.PLURAL, cluster.profile)
        await asyncio.sleep(600)
        cluster.api.delete("deployments", cluster.api.all("deployments")[0])
        await cluster.until(lambda: not children(cluster), 10)


@pytest.mark.parametrize("is_deleted", [True, False])
@in_fake_time
async def test_a_name_in_use_moves_to_a_profile_that_waits_for_it(is_deleted):
    async with fake_cluster() as cluster:
        await cluster.settle(serving("team"))
        deploy(cluster, "team")
        if is_deleted:
            cluster.api.delete(names.PLURAL, cluster.profile)
        else:
            cluster.apply(serving("other"))
        await asyncio.sleep(600)
        cluster.api.put(names.PLURAL, profile("successor", serving("team")))
        await cluster.until(lambda: cluster.api.get("deployments", names.SCHEDULER_NAMESPACE, "schedop-successor"), 30)
        await cluster.place(schedulerName="team")


@in_fake_time
async def test_a_new_route_waits_for_the_edit_that_removes_a_filter():
    async with fake_cluster() as cluster:
        await cluster.settle(only_on("pool", "typo"))
        await cluster.settle(weighted(2) | {"route": {}, "suspend": True}, "Suspended")
        assert cluster.profile["status"]["route"]["to"] == ""
        await cluster.settle(weighted(2) | {"route": {}})
        assert cluster.profile["status"]["route"]["to"] == "p"
