"""What Argo CD, Flux and Helm need of an operator."""

import json
import subprocess

import pytest

from schedop.controlplane import binaries
from schedop.gojson.yaml_reader import read_documents
from schedop.install.bundle import COMPONENTS, bundle
from tests.support.clusters import sandbox_cluster
from tests.support.harness import (
    CHILDREN,
    NAMESPACE,
    ROOT,
    condition,
    eventually,
    profile,
    stand_in_crd,
    unpullable,
    weighted,
)

pytestmark = pytest.mark.full

TRACKING = {"labels": {"app.kubernetes.io/instance": "app"}, "annotations": {"argocd.argoproj.io/tracking-id": "app:x"}}


@pytest.fixture(scope="module")
def own_cluster():
    """Yield a sandbox for this file alone, because these tests remove the CRD and the operator's rights."""
    with sandbox_cluster() as cluster:
        yield cluster


def as_lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[ {as_lua(key)} ]={as_lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(as_lua, value)) + "}"
    return f"[==[{value}]==]" if isinstance(value, str) else json.dumps(value)


def health(found):
    """Runs the script of the shipped patch as Argo CD does: in Lua 5.1, without the string and math libraries."""
    [script] = read_documents((ROOT / "gitops/argocd/argocd-cm-patch.yaml").read_bytes())[0].value["data"].values()
    program = f"""
        local check = assert(loadstring({as_lua(script)}))
        debug.setmetatable("", nil)
        local result = setfenv(check, {{obj = {as_lua(found)}, ipairs = ipairs, pairs = pairs}})()
        print(result.status)
        print(result.message)
    """
    lua = binaries.program("lua", "5.1.5", "lua")
    return subprocess.run([lua, "-"], input=program, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_health_check_on_statuses_of_the_running_operator(cluster, proxy):
    assert health(cluster.settle("argo", weighted(2), "RollingOut"))[0] == "Progressing"
    assert health(cluster.wait("argo"))[0] == "Healthy"
    invalid = health(cluster.settle("argo", {"config": {"parallelism": 0}}, "InvalidSpec"))
    assert invalid == ["Degraded", "InvalidSpec: spec.config.parallelism: is 0; use 1 or more"]
    assert health(cluster.settle("argo", unpullable(), "RolloutFailed"))[0] == "Degraded"
    assert health(cluster.settle("argo", weighted(2) | {"suspend": True}, "Suspended"))[0] == "Suspended"
    found = cluster.settle("argo", weighted(2))
    condition(found, "Scheduling").update(status="False", reason="NoVerdict", message="words")
    assert health(found) == ["Degraded", "NoVerdict: words"]

    proxy.withholds = lambda path: True
    cluster.apply("argo", weighted(3))
    cluster.apply("unseen", {})
    assert cluster.get("schedprof", "unseen")["status"] == {"observedGeneration": -1}
    assert [health(cluster.get("schedprof", name))[0] for name in ("argo", "unseen")] == ["Progressing"] * 2


@pytest.mark.parametrize("mode", ["--server-side=false", "--server-side=true"])
def test_nothing_differs_from_git_and_no_child_is_tracked(cluster, mode):
    def diff(*arguments, stdin=""):
        done = cluster.attempt("diff", mode, *arguments, stdin=stdin)
        return done.returncode, done.stdout + done.stderr

    name = f"tracked-{mode.rpartition('=')[2]}"
    for spec, reason in ((weighted(2, replicas=2), "RolledOut"), ({"config": {"typo": 1}}, "InvalidSpec")):
        in_git = profile(name, spec, **TRACKING)
        cluster.send("apply", in_git, flags=[mode])
        cluster.wait(name, reason)
        assert diff("-f", "-", stdin=json.dumps(in_git)) == (0, "")
    cluster.kubectl("apply", mode, "-k", str(ROOT / "manifests"))
    assert diff("-k", str(ROOT / "manifests")) == (0, "")
    children = json.dumps(cluster.owned(f"{CHILDREN},replicasets,pods", name))
    assert "app.kubernetes.io/instance" not in children
    assert "argoproj.io" not in children


def test_foreground_deletion_finishes_even_while_the_deletion_itself_is_unseen(cluster, proxy):
    cluster.settle("foreground", {})
    proxy.writes.clear()
    proxy.withholds = lambda path: path.endswith("schedulerprofiles")
    cluster.delete("foreground", "--cascade=foreground")
    proxy.withholds = lambda path: False
    eventually(lambda: not cluster.owned(f"{CHILDREN},pods", "foreground"))
    assert not [call for call in proxy.writes if call.method == "POST" and NAMESPACE in call.path and not call.query]


def can(cluster, account, verb, resource, namespace=None):
    where = ["-n", namespace] if namespace else ["--all-namespaces"]
    return (
        cluster.attempt("auth", "can-i", verb, resource, *where, f"--as=system:serviceaccount:{account}").returncode
        == 0
    )


def test_the_operator_has_no_right_over_secrets_rbac_or_other_namespaces(cluster):
    operator = "schedop-system:schedop"
    assert can(cluster, operator, "create", "deployments", NAMESPACE)
    for verb, resource, namespace in [
        ("get", "secrets", NAMESPACE),
        ("create", "rolebindings", NAMESPACE),
        ("create", "pods", "default"),
        ("delete", "pods", "default"),
        ("create", "pods/binding", None),
        ("create", "deployments", "schedop-system"),
        ("list", "configmaps", "default"),
        ("update", "schedulerprofiles", None),
    ]:
        assert not can(cluster, operator, verb, resource, namespace), (verb, resource)


# Each plugin's source reads these kinds, and writes none. A cached client also lists and watches them.
PLUGIN_READS = {
    "Coscheduling": ["podgroups.scheduling.x-k8s.io", "pods"],
    "CapacityScheduling": ["elasticquotas.scheduling.x-k8s.io", "poddisruptionbudgets.policy"],
    "PreemptionToleration": ["priorityclasses.scheduling.k8s.io", "poddisruptionbudgets.policy"],
    "NodeResourceTopologyMatch": ["noderesourcetopologies.topology.node.k8s.io"],
    "NetworkOverhead": ["appgroups.appgroup.diktyo.x-k8s.io", "networktopologies.networktopology.diktyo.x-k8s.io"],
    "TopologicalSort": ["appgroups.appgroup.diktyo.x-k8s.io"],
    "SySched": ["seccompprofiles.security-profiles-operator.x-k8s.io"],
}


def test_the_components_give_each_plugin_what_its_source_uses(cluster):
    plugins, kai = f"{NAMESPACE}:scheduler-plugins", f"{NAMESPACE}:kai"
    custom = {
        resource
        for reads in PLUGIN_READS.values()
        for resource in reads
        if "x-k8s" in resource or "topology" in resource
    }
    known = [*custom, "nodes.metrics.k8s.io", "schedulingshards.kai.scheduler", "bindrequests.scheduling.run.ai"]
    # `can-i` takes a resource's group from discovery.
    crds = [
        stand_in_crd(group, "v1", plural.title(), plural)
        for plural, _, group in (name.partition(".") for name in known)
    ]
    cluster.send("apply", *crds)
    assert not can(cluster, plugins, "list", "podgroups.scheduling.x-k8s.io")

    cluster.send("apply", *COMPONENTS["scheduler-plugins"](), *COMPONENTS["kai"]())
    cluster.kubectl(
        "create", "clusterrole", "kai-scheduler", "--verb=create", "--resource=bindrequests.scheduling.run.ai"
    )
    for plugin, resources in PLUGIN_READS.items():
        assert all(
            can(cluster, plugins, verb, resource) for resource in resources for verb in ("get", "list", "watch")
        ), plugin
    assert all(can(cluster, plugins, verb, "nodes.metrics.k8s.io") for verb in ("get", "list")), "Trimaran"
    assert not any(can(cluster, plugins, "update", resource) for resource in custom)
    for account in (plugins, kai):
        assert all(can(cluster, account, verb, "leases", NAMESPACE) for verb in ("get", "create", "update"))
    assert can(cluster, kai, "create", "bindrequests.scheduling.run.ai"), "through the role that KAI installs"
    assert can(cluster, "schedop-system:schedop", "list", "schedulingshards.kai.scheduler")
    cluster.send("delete", *crds)


def test_an_operator_that_starts_before_its_crd_serves_the_same_sync(cluster):
    cluster.stop_operator()
    cluster.kubectl("delete", "crd", "schedulerprofiles.schedop.io")
    cluster.sandbox.start_operator()
    eventually(lambda: "waiting for the CRD" in cluster.sandbox.log("operator").read_text())

    # Argo CD and Flux apply CRDs first, and wait until they are established.
    cluster.kubectl("apply", "-k", str(ROOT / "manifests"))
    cluster.kubectl("wait", "--for=condition=Established", "crd/schedulerprofiles.schedop.io")
    cluster.settle("synced", weighted(2))


def test_pruning_the_operator_leaves_the_schedulers_running(cluster):
    cluster.settle("survivor", weighted(2))
    cluster.stop_operator()
    pruned = [item for item in bundle() if "helm.sh/resource-policy" not in item["metadata"].get("annotations", {})]
    assert {"Deployment", "ServiceAccount", "ClusterRole"} <= {item["kind"] for item in pruned}
    cluster.send("delete", *pruned, flags=["--wait=false"])

    cluster.kubectl("delete", "pods", "--all", "-n", NAMESPACE)
    assert cluster.place("survivor")
