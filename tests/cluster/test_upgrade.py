"""An earlier release's own operator is replaced with today's, and today's is given other defaults."""

import json
import sys

import pytest

from e2e.test_other_schedulers import KAI_CRDS, KAI_ROLE, deployed, kai
from schedop.install.bundle import COMPONENTS
from tests.support.clusters import sandbox_cluster
from tests.support.harness import NAMESPACE, configured, eventually, only_on, stand_in_crd, steadily, weighted, workload
from tests.support.offline import schedop
from tests.support.releases import FIRST, SECOND, THIRD, unpack_release

pytestmark = pytest.mark.full

RISKY = configured(profiles=[{"plugins": {"filter": {"disabled": [{"name": "NodePorts"}]}}}]) | {"route": {}}
LINUX = {"kubernetes.io/os": "linux"}


def pod_spec(cluster, name):
    return cluster.deployment(name)["spec"]["template"]["spec"]


def notices(cluster, name):
    problems = cluster.get("schedprof", name)["status"]["problems"]
    return [problem["message"] for problem in problems if problem["code"] == "OutdatedDefaults"]


def test_an_upgrade_rolls_only_what_never_ran_and_says_what_the_next_rollout_brings(tmp_path):
    old_code = unpack_release(FIRST, tmp_path) / "operator"
    with sandbox_cluster() as cluster:
        sandbox, running = cluster.sandbox, ("edited", "spelled")
        cluster.send("apply", *COMPONENTS["kai"](), *COMPONENTS["scheduler-plugins"](), *KAI_CRDS, KAI_ROLE)
        variables = {"KUBECONFIG": str(cluster.kubeconfig), "PYTHONPATH": str(old_code)}
        sandbox.start("first", [sys.executable, "-m", "schedop", "run"], variables)
        cluster.apply(
            "wrong-path",
            {"scheduler": "scheduler-plugins", "version": "0.29", "ignoreWarnings": ["DynamicResourcesOff"]},
        )
        cluster.apply("kai", kai())
        for name in running:
            cluster.settle(name, weighted(2))
        assert deployed(cluster, "wrong-path")[0]["command"] == ["/kube-scheduler"]
        assert "podaffinity" not in json.dumps(deployed(cluster, "kai")[1])
        before, template = {name: cluster.owned("pods", name) for name in running}, pod_spec(cluster, "edited")
        sandbox.stop("first", grace=10)

        cluster.start_operator()
        eventually(lambda: deployed(cluster, "wrong-path")[0]["command"] == ["/bin/kube-scheduler"])
        eventually(lambda: "podaffinity" in json.dumps(deployed(cluster, "kai")[1]))
        [notice] = eventually(lambda: notices(cluster, "edited"))
        assert notice.endswith("its next rollout will change pod.spec.nodeSelector, pod.spec.priorityClassName")
        steadily(lambda: {name: cluster.owned("pods", name) for name in running} == before, 3)
        assert cluster.place("edited")

        (tmp_path / "live.yaml").write_text(cluster.kubectl("get", "schedprof", "edited", "-o", "yaml"))
        assert notice in schedop("diff", tmp_path / "live.yaml", tmp_path / "live.yaml").out

        cluster.settle("edited", weighted(2) | {"flags": {"v": 0}})
        cluster.delete_deployment("edited")
        eventually(lambda: cluster.deployment("edited"))
        assert pod_spec(cluster, "edited") == template

        cluster.settle("edited", weighted(3))
        cluster.settle("spelled", weighted(2, podTemplate={"spec": {"nodeSelector": LINUX}}))
        for name in running:
            assert pod_spec(cluster, name)["nodeSelector"] == LINUX
            assert notices(cluster, name) == []
        cluster.clean_up()


def test_a_changed_default_rolls_the_schedulers_that_it_affects(own_cluster, tmp_path):
    cluster, defaults = own_cluster, tmp_path / "defaults.yaml"

    def restart_with(text):
        cluster.stop_operator()
        defaults.write_text(text)
        cluster.start_operator(f"--defaults={defaults}")

    cluster.start_operator()
    cluster.apply("own", weighted(2, podTemplate={"spec": {"tolerations": []}}))
    cluster.settle("plain", weighted(2))
    cluster.wait("own")
    untouched = cluster.children("own")

    with cluster.always_serving("plain"):
        restart_with("tolerations: [{key: system, operator: Exists}]")
        eventually(lambda: "tolerations" in pod_spec(cluster, "plain"))
        eventually(lambda: (status := cluster.get("schedprof", "plain")["status"])["current"] == status["target"])
        assert cluster.children("own") == untouched
        assert notices(cluster, "own") == []

        restart_with("{registryMirror: mirror.invalid}")
        assert (
            cluster.wait("plain", "RolloutFailed")["status"]["target"]["image"]
            == "mirror.invalid/kube-scheduler:v1.34.3"
        )
    assert cluster.place("plain")
    cluster.clean_up()
    cluster.stop_operator()


def test_on_openshift_a_new_scheduler_names_no_user_and_a_running_one_is_spared(cluster):
    cluster.settle("running", weighted(2))
    before = cluster.children("running")
    constraints = stand_in_crd("security.openshift.io", "v1", "SecurityContextConstraints", "sccs", "Cluster")
    cluster.send("create", constraints)

    assert "securityContext.runAsUser" in eventually(lambda: notices(cluster, "running"))[0]
    cluster.settle("new", weighted(2))
    assert "runAsUser" not in cluster.kubectl("get", "deployment", "schedop-new", "-n", NAMESPACE, "-o", "json")
    assert cluster.children("running") == before
    cluster.send("delete", constraints)


@pytest.mark.parametrize("release", [THIRD, SECOND])
def test_an_upgrade_rolls_no_scheduler_and_loses_no_history(tmp_path, release):
    old_code = unpack_release(release, tmp_path) / "operator"
    with sandbox_cluster() as cluster:
        variables = {"KUBECONFIG": str(cluster.kubeconfig), "PYTHONPATH": str(old_code)}

        def history():
            return json.loads(cluster.schedop("history", "kept", "-o", "json").stdout)

        policy = {"rollout": {"historyLimit": 7, "autoRollback": False}}
        cluster.sandbox.start("old", [sys.executable, "-m", "schedop", "run"], variables)
        cluster.settle("risky", RISKY)
        risky_pods = cluster.owned("pods", "risky")
        cluster.settle("kept", weighted(2) | policy)
        cluster.settle("kept", weighted(3) | policy)
        cluster.settle("kept", only_on("pool", "typo") | policy, "ProofFailed")
        eventually(lambda: len(cluster.owned("pods", "kept")) == 1)
        before, pods, deployment = history(), cluster.owned("pods", "kept"), cluster.deployment("kept")
        assert [revision["outcome"] for revision in before["revisions"]] == ["Superseded", "Current", "ProofFailed"]
        cluster.sandbox.stop("old", grace=10)
        cluster.start_operator()
        # An operator that has answered an edit of another profile has looked at every profile.
        cluster.settle("witness", {"config": {"typo": 1}}, "InvalidSpec")
        steadily(lambda: cluster.owned("pods", "kept") == pods, 3)
        assert cluster.deployment("kept")["spec"] == deployment["spec"]
        assert cluster.wait("kept", "ProofFailed")
        assert history() == before
        assert cluster.place("kept")

        risky = cluster.wait("risky", "InvalidSpec")
        assert risky["status"]["route"]["to"] == "risky"
        cluster.settle("risky", RISKY | {"ignoreWarnings": ["SafetyFilterOff", "RouteChangesPlacement"]})
        assert cluster.owned("pods", "risky") == risky_pods
        assert notices(cluster, "risky")[0].endswith("pod.spec.priorityClassName")

        with cluster.existing(workload("nightly", "kept", kind="CronJob")):
            cluster.delete("kept", "--cascade=foreground")
            steadily(lambda: cluster.owned("pods", "kept") == pods, 5)
            assert cluster.place("kept")
