"""Real `helm install`, `upgrade` and `uninstall`, with both major versions."""

import json
import re
import subprocess

import pytest

from schedop.api.names import OPERATOR_NAMESPACE, TEST_POD_NAMESPACE
from schedop.controlplane import binaries
from tests.support.clusters import sandbox_cluster
from tests.support.harness import NAMESPACE, ROOT, condition, is_ready, profile, weighted
from tests.support.offline import first_is_quick, schedop

CHART = ROOT / "charts/schedop"
OWN_NAMESPACE = ["-n", OPERATOR_NAMESPACE]
ALL_NAMESPACES = OPERATOR_NAMESPACE, NAMESPACE, TEST_POD_NAMESPACE
HELM_3, HELM_4 = "3.19.0", "4.2.0"


def helm_for(cluster, version):
    def helm(*arguments):
        command = [binaries.program("kubernetes-helm", version, "helm"), *arguments, "--timeout=2m"]
        variables = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.sandbox.folder)}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return helm


@pytest.fixture(scope="module")
def uninstalled():
    with sandbox_cluster(installed=False) as cluster:
        yield cluster


@pytest.fixture
def empty(uninstalled):
    yield uninstalled
    if "operator" in uninstalled.sandbox.processes:
        uninstalled.stop_operator()
    uninstalled.kubectl("delete", "secrets", "--selector=owner=helm")
    kinds = "clusterroles,clusterrolebindings,roles,rolebindings,priorityclasses,validatingwebhookconfigurations"
    kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
    uninstalled.kubectl("delete", kinds, "-A", "--selector=app.kubernetes.io/part-of=schedop", "--wait=false")
    uninstalled.kubectl("delete", "namespace", *ALL_NAMESPACES, "--ignore-not-found", "--wait=false")
    uninstalled.kubectl("delete", "crds", "--all")
    uninstalled.kubectl("wait", "--for=delete", "--timeout=2m", "namespace", *ALL_NAMESPACES)


@pytest.fixture(params=first_is_quick([HELM_4, HELM_3]))
def helm(request, empty):
    return helm_for(empty, request.param)


def namespaces(cluster):
    """Return a value that changes if either namespace is deleted, even if that namespace is created again."""
    found = [cluster.get("namespace", name) for name in (OPERATOR_NAMESPACE, NAMESPACE)]
    return [(item["metadata"]["uid"], item["status"]["phase"]) for item in found]


def operator(cluster):
    return cluster.get("deployment", "schedop", *OWN_NAMESPACE)


def image_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def test_an_install_that_creates_its_namespace_schedules_and_is_survived_by_its_schedulers(empty, helm):
    values = ["--set=image.repository=a/b", "--set=image.tag=1", "--set=networkPolicy.enabled=true"]
    notes = helm("install", "schedop", CHART, *OWN_NAMESPACE, "--create-namespace", "--wait", *values)
    assert "kubectl label namespace schedop-system" in notes
    before = namespaces(empty)
    assert image_of(operator(empty)) == "a/b:1"
    assert len(empty.items("poddisruptionbudgets", *OWN_NAMESPACE)) == 2
    assert len(empty.items("networkpolicies", *OWN_NAMESPACE)) == 1
    assert "kubectl label namespace schedop-schedulers" not in notes

    empty.start_operator()
    empty.kubectl("apply", "-f", "-", stdin=notes.partition("echo '")[2].partition("'")[0])
    empty.wait("second")
    helm("upgrade", "schedop", CHART, *OWN_NAMESPACE, "--set=image.repository=c/d,image.tag=2")
    assert image_of(operator(empty)) == "c/d:2"

    empty.stop_operator()
    helm("uninstall", "schedop", *OWN_NAMESPACE, "--wait")
    assert operator(empty) is None
    assert namespaces(empty) == before
    empty.kubectl("delete", "pods", "--all", "-n", NAMESPACE)
    assert empty.place("second")
    helm("install", "schedop", CHART, *OWN_NAMESPACE)


@pytest.mark.full
def test_the_readmes_install_restricts_all_three_namespaces(empty):
    [command] = re.findall(r"(?m)^helm (install .*)", (ROOT / "README.md").read_text())
    helm = helm_for(empty, HELM_4)
    assert "kubectl label" not in helm(*command.replace("charts/schedop", str(CHART)).split())
    try:
        for name in ALL_NAMESPACES:
            assert (
                empty.get("namespace", name)["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
            )
    finally:
        helm("uninstall", "schedop")


def act_as_aks(cluster):
    """Does what AKS documents for its admissions enforcer."""
    for found in cluster.items("mutatingwebhookconfigurations"):
        if found["metadata"].get("annotations", {}).get("admissions.enforcer/disabled") != "true":
            term = {"key": "control-plane", "operator": "NotIn", "values": ["true"]}
            patch = [{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": term}]
            how = "--type=json", "--field-manager=admissionsenforcer", "-p", json.dumps(patch)
            cluster.kubectl("patch", "mutatingwebhookconfiguration", found["metadata"]["name"], *how)


@pytest.mark.full
def test_an_upgrade_on_aks_and_a_webhook_on_the_hosts_network(empty):
    helm, values = helm_for(empty, HELM_4), ["--set=image.repository=a/b,image.tag=1", "--set=with.routing=true"]
    helm("install", "schedop", CHART, *values)
    try:
        act_as_aks(empty)
        helm(
            "upgrade", "schedop", CHART, *values, "--set=webhook.hostNetwork=true", "--set=webhook.port=9443", "--wait"
        )
        pods = empty.items("pods", *OWN_NAMESPACE, "-l", "app.kubernetes.io/name=schedop-webhook")
        assert [pod["spec"].get("hostNetwork") for pod in pods if is_ready(pod)] == [True, True]
    finally:
        helm("uninstall", "schedop")


@pytest.mark.full
def test_an_install_into_namespaces_made_beforehand(empty, helm):
    for name in (OPERATOR_NAMESPACE, NAMESPACE):
        empty.kubectl("create", "namespace", name)
    before = namespaces(empty)

    notes = helm("install", "schedop", CHART, "--wait")
    for line in notes.splitlines():
        if "kubectl label" in line:
            empty.kubectl(*line.split()[1:])
    assert "kubectl label" not in helm("upgrade", "schedop", CHART, "--set=replicaCount=1")
    helm("uninstall", "schedop", "--wait")
    assert operator(empty) is None
    assert namespaces(empty) == before


@pytest.mark.parametrize(("version", "flags"), [(HELM_3, []), (HELM_4, ["--server-side=false"])])
@pytest.mark.full
def test_an_install_takes_over_the_manifests_without_rolling_a_scheduler(empty, version, flags):
    helm = helm_for(empty, version)
    empty.kubectl("apply", "-f", "-", stdin=schedop("manifests", "--image=a/b:1").out)
    empty.start_operator()
    empty.settle("kept", weighted(2))

    def state():
        return {
            "namespaces": namespaces(empty),
            "children": empty.children("kept"),
            "operator": operator(empty)["metadata"]["uid"],
        }

    before = state()

    helm(
        "install",
        "schedop",
        CHART,
        *OWN_NAMESPACE,
        "--take-ownership",
        *flags,
        "--set=image.repository=a/b,image.tag=2",
    )
    assert operator(empty)["metadata"]["annotations"]["meta.helm.sh/release-name"] == "schedop"
    helm("upgrade", "schedop", CHART, *OWN_NAMESPACE, "--set=image.repository=a/b,image.tag=3")
    assert image_of(operator(empty)) == "a/b:3"
    assert state() == before


@pytest.mark.full
def test_helms_wait_ends_on_a_suspended_profile_and_on_a_renamed_one(cluster, tmp_path):
    """Helm 4 judges by kstatus, as Flux does."""
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: profiles, version: 1.0.0}")
    spec = {"config": {"profiles": [{"schedulerName": "team"}]}, "workload": {"replicas": 1}}

    def release(name, **fields):
        (tmp_path / "templates/profile.yaml").write_text(json.dumps(profile(name, spec | fields)))
        helm_for(cluster, HELM_4)("upgrade", "--install", "profiles", tmp_path, "--wait")
        return condition(cluster.get("schedprof", name), "Ready")["reason"]

    assert release("first") == "RolledOut"
    assert release("first", suspend=True) == "Suspended"
    assert release("first") == "RolledOut"
    assert release("renamed") == "RolledOut"
    assert cluster.place("team")
