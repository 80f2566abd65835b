"""A user with the role `edit` in one namespace cannot harm a profile, and a broken scheduler still loses its route."""

import json
from contextlib import contextmanager, nullcontext

import pytest

from schedop.api import names
from schedop.controlplane.processes import free_port
from tests.support.api import Api
from tests.support.clusters import sandbox_cluster
from tests.support.harness import (
    BAD_AFFINITY,
    STUCK_AFTER,
    WITH_A_CLAIM,
    condition,
    configured,
    eventually,
    pod,
    steadily,
    weighted,
)
from tests.support.routing import DEFAULT, counted, routing, start_webhook

pytestmark = pytest.mark.full

TENANTS_PODS = "/api/v1/namespaces/tenant/pods"
ETCD_LIMIT = 1_572_864


@contextmanager
def cluster_with_a_tenant(**options):
    with sandbox_cluster(**options) as cluster:
        cluster.sandbox.install_webhook("routing")
        start_webhook(cluster)
        cluster.metrics = f"127.0.0.1:{free_port()}"
        cluster.start_operator(f"--stuck-after={STUCK_AFTER}", f"--listen={cluster.metrics}")
        cluster.kubectl("create", "namespace", "tenant")
        # In a real cluster, a controller copies this role's rules into `edit`. The sandbox lacks that controller.
        for role in ("system:aggregate-to-edit", "system:aggregate-to-view"):
            cluster.kubectl("create", "rolebinding", role, f"--clusterrole={role}", "--user=tenant", "-n", "tenant")
        yield cluster


@pytest.fixture(scope="module")
def own_cluster():
    with cluster_with_a_tenant() as cluster:
        yield cluster


@pytest.fixture
def cluster(own_cluster):
    yield own_cluster
    api = Api(own_cluster.kubeconfig)
    # etcd refuses even the deletion of the largest Pod, until that Pod has lost some bytes.
    api.patch(f"{TENANTS_PODS}/largest", {"metadata": {"annotations": None}})
    api.request("DELETE", TENANTS_PODS, gracePeriodSeconds="0", timeoutSeconds="60")
    own_cluster.clean_up()


def as_tenant(cluster, *objects):
    cluster.send("create", *objects, flags=["--as=tenant", "-n", "tenant", "--validate=false"])


def warning(cluster, name):
    problems = cluster.get("schedprof", name)["status"]["problems"]
    return next((problem["message"] for problem in problems if problem["code"] == "PodsStuck"), "")


def is_healthy(cluster, name):
    found = cluster.get("schedprof", name)
    return [condition(found, kind)["status"] for kind in ("Ready", "Scheduling", "Routing")] == ["True"] * 3


def is_routed(cluster, name):
    created = cluster.send("create", pod(DEFAULT), flags=["--dry-run=server", "-ojson"])
    return json.loads(created)["spec"]["schedulerName"] == name


def with_a_claim_that_nobody_provisions(cluster):
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "never"}}
    cluster.send("apply", storage | {"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"})
    wanted = {
        "storageClassName": "never",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1"}},
    }
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": wanted}
    cluster.send("apply", claim, flags=["--as=tenant", "-n", "tenant"])
    return pod(DEFAULT, **WITH_A_CLAIM)


def with_variables(scheduler, variables, **spec):
    found = pod(scheduler, **spec)
    found["spec"]["containers"][0]["env"] = variables
    return found


def too_large_for_a_status(cluster, scheduler):
    """Create the largest Pod that etcd takes. It fits no node, and the scheduler cannot say so."""
    for size in range(ETCD_LIMIT - 500, ETCD_LIMIT - 3000, -50):
        found = with_variables(scheduler, [{"name": "A", "value": "x" * (size - 5000)}], cpu="99")
        found["metadata"] = {"name": "largest", "annotations": {"ballast": "x" * 5000}}
        flags = ["--as=tenant", "-n", "tenant", "--validate=false"]
        if cluster.attempt("create", "-f", "-", *flags, stdin=json.dumps(found)).returncode == 0:
            return found
    raise AssertionError("etcd took no such Pod")


def routed(**config):
    impatient = [{"pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 2}}]}]
    return configured(profiles=impatient, **config) | {"route": {}, "ignoreWarnings": ["RouteChangesPlacement"]}


@pytest.mark.parametrize("has_a_flow", [True, False])
def test_stuck_pods_are_named_and_neither_pause_the_route_nor_roll_back_a_good_edit(cluster, extender, has_a_flow):
    """The edit adds a bind extender, because that is the case in which the operator has the least evidence."""
    name, extender.binds["real"] = f"flow-{has_a_flow}".lower(), cluster.bind
    cluster.settle(name, routed())
    eventually(lambda: is_healthy(cluster, name) and is_routed(cluster, name))
    with cluster.flowing(DEFAULT) if has_a_flow else nullcontext():
        stuck = [pod(DEFAULT, **BAD_AFFINITY), with_a_claim_that_nobody_provisions(cluster)]
        as_tenant(cluster, *stuck)
        edited = cluster.settle(name, routed(extenders=[extender.entry("real", bindVerb="bind")]))
        as_tenant(cluster, pod(DEFAULT, **BAD_AFFINITY))
        large = too_large_for_a_status(cluster, name)

        def has_seen_all():
            assert is_healthy(cluster, name)
            return counted(f"http://{cluster.metrics}/metrics", f'schedop_stuck_pods{{profile="{name}"}}') == 4

        eventually(has_seen_all)
        steadily(lambda: is_healthy(cluster, name), 12)
    assert not condition(cluster.get("pod", large["metadata"]["name"], "-n", "tenant"), "PodScheduled")
    assert all(f"tenant/{made['metadata']['name']}" in warning(cluster, name) for made in stuck)
    assert cluster.get("schedprof", name)["status"]["current"] == edited["status"]["current"]
    assert cluster.events(name, "RolledBack") == []
    assert is_routed(cluster, name) is True


def test_a_scheduler_that_is_really_broken_loses_its_route_until_its_check_passes(cluster, extender):
    extender.fails["later"] = lambda found: False
    cluster.settle("broken", routed(extenders=[extender.entry("later")]))
    eventually(lambda: is_routed(cluster, "broken"))
    extender.fails["later"] = lambda found: True
    as_tenant(cluster, pod(DEFAULT))
    assert "on trial" in condition(cluster.wait("broken", "SchedulerErrors"), "Scheduling")["message"]
    eventually(lambda: not is_routed(cluster, "broken"))

    cluster.kubectl("delete", "pods", "--all", "-n", "tenant")
    steadily(lambda: routing(cluster, "broken") == "SchedulerDown", 5)
    extender.fails["later"] = lambda found: False
    eventually(lambda: is_healthy(cluster, "broken") and is_routed(cluster, "broken"))
    eventually(lambda: not cluster.items("pods", "-n", names.TEST_POD_NAMESPACE))


def large_pods(scheduler, **spec):
    """Return the kinds of Pod that take the most memory for their size in etcd."""
    emoji = "\N{GRINNING FACE}"
    yield from (with_variables(scheduler, [{"name": "A", "value": "<" * 500_000 + emoji}], **spec) for _ in range(30))
    yield with_variables(scheduler, [{"name": "A", "value": "<" * 1_400_000 + emoji}], **spec)
    yield pod(scheduler, imagePullSecrets=[{}] * 300_000, **spec)
    for number in range(10):
        owned = pod(scheduler, **spec)
        owner = {
            "apiVersion": "a/v1",
            "kind": "A",
            "name": f"{number}" + "x" * 1_000_000,
            "uid": "a",
            "controller": True,
        }
        owned["metadata"]["ownerReferences"] = [owner]
        yield owned
    yield from (pod(f"{number}" + emoji + "x" * 500_000, **spec) for number in range(20))


@pytest.fixture
def cluster_for_large_pods():
    """Start a sandbox with Go's usual garbage collection and no clean-up. Otherwise the control plane needs 10 GiB."""
    with cluster_with_a_tenant(is_lean=False) as cluster:
        yield cluster


def test_large_pods_cost_the_operator_and_the_webhook_little_memory(cluster_for_large_pods):
    cluster = cluster_for_large_pods

    def peak_of_a_start_and_a_proof(weight):
        cluster.stop_operator()
        cluster.start_operator()
        cluster.settle("loaded", weighted(weight) | {"route": {}})
        eventually(lambda: condition(cluster.get("schedprof", "loaded"), "Scheduling")["status"] == "True")
        return cluster.peak_memory()

    def create(found):
        path = ["create", f"--raw={TENANTS_PODS}", "-f", "-", "--as=tenant"]
        cluster.kubectl(*path, stdin=json.dumps(found, ensure_ascii=False, separators=(",", ":")))

    cluster.settle("loaded", weighted(1))
    with cluster.flowing("loaded"):
        without, webhook_without = peak_of_a_start_and_a_proof(2), cluster.peak_memory("webhook")
        for found in (*large_pods(DEFAULT, cpu="99"), *large_pods("nobody"), *large_pods("loaded", nodeName="gone")):
            create(found)
        while_they_come = cluster.peak_memory()
        after_a_restart = peak_of_a_start_and_a_proof(3)
    assert cluster.rollout_states("loaded")[-1].proof == "Proved"
    assert max(while_they_come, after_a_restart) - without <= 60
    assert cluster.peak_memory("webhook") - webhook_without <= 60
