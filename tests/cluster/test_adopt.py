"""`schedop adopt`, on a hand-written scheduler that really runs and gets a steady stream of Pods."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from schedop.api import names
from schedop.gojson.values import dig
from schedop.state import kinds
from tests.support.api import Api
from tests.support.clusters import paused, sandbox_cluster
from tests.support.handwritten import HandWritten, packing
from tests.support.harness import condition, eventually
from tests.support.offline import load
from tests.support.routing import streaming

ADOPT = "adopt", "deployment/old", "-n", "sched"


@pytest.fixture(scope="module")
def own_cluster():
    with sandbox_cluster() as cluster:
        cluster.start_operator()
        cluster.kubectl("create", "namespace", "sched")
        yield cluster


@pytest.fixture
def cluster(own_cluster):
    """Yield a cluster in which the old scheduler serves."""
    written = HandWritten().with_usual_rights()
    written.config |= packing(schedulerName="old")
    written.container["command"].append("--authentication-skip-lookup")
    own_cluster.send("apply", *written.objects())
    own_cluster.place("old")
    yield own_cluster
    own_cluster.clean_up()
    eventually(lambda: not own_cluster.owned("pods", "old"))


def old(cluster):
    return cluster.get("deployment", "old", "-n", "sched")


def is_as_before(cluster):
    found = old(cluster)
    is_restored = found["spec"]["replicas"] == 2 and names.ADOPTING_ANNOTATION not in found["metadata"]["annotations"]
    eventually(lambda: not trial_objects(cluster))
    return is_restored and not cluster.items("schedprof") and cluster.place("old")


def trial_objects(cluster):
    return cluster.trial_objects("old")


@contextmanager
def handing_over(cluster):
    """Check that every Pod gets bound, and that the old and the new scheduler never have Pods at the same time."""
    api, sides_seen = Api(cluster.kubeconfig), set()

    def look():
        pods = api.get(
            kinds.ANY_POD, "", "", fieldSelector="metadata.namespace!=default,metadata.namespace!=schedop-system"
        )
        owned = [pod for pod in pods if dig(pod, "metadata", "ownerReferences", 0, "kind") == "ReplicaSet"]
        sides_seen.add(frozenset(item["metadata"]["namespace"] for item in owned))

    with streaming(cluster, "old") as stream, cluster.repeating(look, 0.05):
        eventually(lambda: stream.bound)
        yield
    eventually(lambda: stream.sweep() or not stream.waiting())
    assert max(map(len, sides_seen)) == 1
    assert "already assigned" not in cluster.kubectl("get", "events")


@contextmanager
def adopting_until(cluster, words):
    command = [sys.executable, "-m", "schedop", *ADOPT, "--yes", f"--kubeconfig={cluster.kubeconfig}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert any(words in line for line in process.stderr)
        yield process


def test_it_takes_over(cluster):
    before = cluster.items("configmaps,serviceaccounts,roles,rolebindings", "-n", "sched")
    with handing_over(cluster):
        done = cluster.schedop(*ADOPT, "--yes")
        assert done.returncode == 0, done.stderr
    assert "The profile places Pods" in done.stderr
    found = cluster.wait("old")
    assert found["spec"] == load(done.stdout)["spec"]
    assert "MostAllocated" in done.stdout
    assert old(cluster)["spec"]["replicas"] == 0
    assert trial_objects(cluster) == []
    assert cluster.items("configmaps,serviceaccounts,roles,rolebindings", "-n", "sched") == before
    again = cluster.schedop(*ADOPT)
    assert again.returncode == 0
    assert "already" in again.stderr


@pytest.mark.full
def test_a_plan_alone_changes_nothing(cluster):
    before = old(cluster)["metadata"]["generation"]
    planned = cluster.schedop(*ADOPT, "--dry-run")
    assert planned.returncode == 0
    assert load(planned.stdout)["metadata"] == {"name": "old"}
    command = [sys.executable, "-m", "schedop", *ADOPT, f"--kubeconfig={cluster.kubeconfig}"]
    for answer in ("", "n\n"):
        declined = subprocess.run(command, input=answer, capture_output=True, text=True)
        assert declined.returncode == 1
        assert "Nothing was changed" in declined.stderr
    assert old(cluster)["metadata"]["generation"] == before
    assert is_as_before(cluster)


@pytest.mark.parametrize(
    ("mark", "tool"),
    [
        (("annotate", "argocd.argoproj.io/tracking-id", "app:apps/Deployment:sched/old"), "Argo CD"),
        (("label", "kustomize.toolkit.fluxcd.io/name", "infra"), "Flux"),
    ],
)
@pytest.mark.full
def test_what_git_owns_is_refused(cluster, mark, tool):
    verb, key, value = mark
    cluster.kubectl(verb, "deployment/old", "-n", "sched", f"{key}={value}")
    done = cluster.schedop(*ADOPT, "--yes")
    cluster.kubectl(verb, "deployment/old", "-n", "sched", f"{key}-")
    assert done.returncode == 2
    assert f"{tool} owns it" in done.stderr
    assert "In git" in done.stderr
    assert is_as_before(cluster)


@pytest.mark.full
def test_a_failed_trial_leaves_the_old_one_untouched(cluster, extender):
    """The old Pods still run the config that they read at their start."""
    written, before = HandWritten(), old(cluster)["metadata"]["generation"]
    written.config["extenders"] = [extender.entry("error")]
    cluster.send("apply", *(item for item in written.objects() if item["kind"] == "ConfigMap"))
    done = cluster.schedop(*ADOPT, "--yes")
    assert done.returncode == 1, done.stderr
    assert "spec.config.extenders[0]" in done.stderr, done.stderr
    assert old(cluster)["metadata"]["generation"] == before
    assert is_as_before(cluster)


@pytest.mark.full
def test_a_profile_that_stalls_is_removed_and_the_old_one_comes_back(cluster, request):
    quota = "quota", "none", "-n", names.SCHEDULER_NAMESPACE
    request.addfinalizer(lambda: cluster.kubectl("delete", *quota))
    cluster.kubectl("create", *quota, "--hard=count/controllerrevisions.apps=0")
    eventually(lambda: cluster.get(*quota)["status"])
    with handing_over(cluster):
        done = cluster.schedop(*ADOPT, "--yes")
    assert done.returncode == 1, done.stderr
    assert "exceeded quota" in done.stderr, done.stderr
    assert "is undone" in done.stderr, done.stderr
    assert is_as_before(cluster)


@pytest.mark.parametrize("words", ["Trying the profile", "Creating the"])
@pytest.mark.full
def test_ctrl_c_undoes_it(cluster, words):
    with handing_over(cluster), adopting_until(cluster, words) as process:
        eventually(lambda: trial_objects(cluster) or cluster.items("schedprof"))
        process.send_signal(signal.SIGINT)
        assert "schedop: interrupted" in process.stderr.read()
    assert process.returncode == 1
    assert is_as_before(cluster)


@pytest.mark.full
def test_a_second_run_undoes_one_that_was_killed_before_the_profile(cluster):
    with handing_over(cluster):
        with adopting_until(cluster, "Scaling") as process:
            # This loop does not pause, because the profile is created less than a second later.
            while old(cluster)["spec"]["replicas"]:
                assert process.poll() is None
            process.kill()
        done = cluster.schedop(*ADOPT, "--yes")
    assert done.returncode == 1, done.stderr
    assert "is undone" in done.stderr, done.stderr
    assert is_as_before(cluster)


@pytest.mark.full
def test_a_second_run_finishes_one_that_was_killed_after_it(cluster):
    with handing_over(cluster):
        with adopting_until(cluster, "Creating the") as process:
            eventually(lambda: cluster.items("schedprof"))
            process.kill()
        done = cluster.schedop(*ADOPT, "--yes")
    assert done.returncode == 0, done.stderr
    assert "was interrupted" in done.stderr, done.stderr
    assert condition(cluster.wait("old"), "Available")["status"] == "True"
    assert old(cluster)["metadata"]["annotations"][names.ADOPTED_BY_ANNOTATION] == "old"


@contextmanager
def waiting_at_the_question(cluster):
    command = [sys.executable, "-m", "schedop", *ADOPT, f"--kubeconfig={cluster.kubeconfig}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert any("Go on?" in line for line in process.stderr)
        yield process


@pytest.mark.full
def test_of_two_runs_at_once_only_the_first_acts_and_both_tell_the_truth(cluster):
    with waiting_at_the_question(cluster) as during, waiting_at_the_question(cluster) as late:
        with handing_over(cluster), adopting_until(cluster, "Scaling") as first:
            said = [during.communicate("y\n")[1]]
            assert "serves. Commit it" in first.stderr.read()
        said.append(late.communicate("y\n")[1])
    assert "changed nothing" in said[0] or "Nothing was changed" in said[0]
    assert "has 0 of 0 replicas ready, and the SchedulerProfile old is available" in said[1]
    assert first.returncode == 0
    assert old(cluster)["spec"]["replicas"] == 0
    assert cluster.place("old")


@pytest.mark.full
def test_a_deployment_that_is_replaced_meanwhile_ends_as_the_only_scheduler(cluster):
    manifest = old(cluster)
    manifest["metadata"] = {"name": "old", "namespace": "sched"}
    with adopting_until(cluster, "Creating the") as process:
        with paused(process.pid):  # On a busy machine, the adoption could otherwise finish before the replacement.
            cluster.send("replace", manifest)
        said = process.stderr.read()
    assert process.returncode == 1, said
    assert "is undone" in said, said
    assert is_as_before(cluster)


@pytest.mark.full
def test_a_run_that_is_killed_during_the_proof_leaves_a_suspended_profile_that_the_next_run_replaces(cluster):
    with adopting_until(cluster, "Trying the profile") as process:
        eventually(lambda: trial_objects(cluster))
        process.kill()
    eventually(lambda: not trial_objects(cluster))
    assert not cluster.owned("deployments", "old")
    done = cluster.schedop(*ADOPT, "--yes")
    assert done.returncode == 0, done.stderr
