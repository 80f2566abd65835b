"""Edits of a bind extender that really binds, over HTTPS, under a steady flow of Pods."""

import time

import pytest

from schedop.serving.certificates import KeyPair
from tests.support.extender import TIMED_OUT, running_extender
from tests.support.harness import STUCK_AFTER, condition, configured, eventually, pod, steadily

pytestmark = pytest.mark.full

INSECURE = {"enableHTTPS": True, "tlsConfig": {"insecure": True}}


@pytest.fixture(scope="module")
def operator_flags():
    return [f"--stuck-after={STUCK_AFTER}"]


@pytest.fixture
def binder(cluster, tmp_path):
    (tmp_path / "binder.pem").write_bytes(KeyPair.issue("a.example", time.time(), 3600).pem)
    with running_extender(tmp_path / "binder.pem") as server:
        server.binds["real"] = cluster.bind
        yield server


def binding(binder, behaviour="real", **fields):
    spec = configured(extenders=[binder.entry(behaviour, bindVerb="bind", **fields)])
    return spec | {"ignoreWarnings": ["InsecureTLS"]}


def test_an_edit_that_breaks_the_tls_fails_its_proof_and_no_trial_asks_for_a_binding(cluster, binder):
    good = cluster.settle("tls", binding(binder, **INSECURE))["status"]["current"]["revision"]
    with cluster.always_serving("tls", good):
        message = condition(cluster.settle("tls", binding(binder), "ProofFailed"), "Stalled")["message"]
    assert message.startswith("spec.config.extenders[0]")
    assert "does not reach its bind extender" in message
    assert "x509" in message
    assert {namespace for _, verb, namespace in binder.calls if verb == "bind"} == {"default"}


def test_an_edit_that_loses_the_extenders_port_fails_its_proof(cluster, binder):
    """A sidecar that no longer listens has the same effect as a wrong port."""
    cluster.settle("port", binding(binder, **INSECURE))
    with running_extender() as gone:
        entry = gone.entry("real", bindVerb="bind")
    with cluster.always_serving("port"):
        found = cluster.settle("port", configured(extenders=[entry]), "ProofFailed")
    assert "connection refused" in condition(found, "Stalled")["message"]


def test_a_timeout_that_is_too_short_for_a_binding_is_rolled_back(cluster, binder):
    def bind_slowly(asked):
        """Bind after a delay, unless the scheduler has closed the connection by then."""
        time.sleep(1.5)
        return (
            "cancelled" if cluster.rollout_states("slow")[-1].phase == "Admitted" and is_edited else cluster.bind(asked)
        )

    binder.binds["slow"], is_edited = bind_slowly, False
    good = cluster.settle("slow", binding(binder, "slow", **INSECURE))["status"]["current"]
    with cluster.flowing("slow"):
        cluster.settle("slow", binding(binder, "slow", httpTimeout="1s", **INSECURE))
        is_edited = True
        assert TIMED_OUT.search(condition(cluster.wait("slow", "RolledBack"), "Stalled")["message"])
    eventually(lambda: cluster.get("schedprof", "slow")["status"]["current"] == good)
    eventually(lambda: not cluster.rollout_states("slow")[-1].stuck_pods)
    assert cluster.wait("slow", "RolledBack")


def test_a_rollback_that_does_not_help_is_undone(cluster, binder):
    refused = pod("vain", limits={"nvidia.com/gpu": 1})
    binder.binds["picky"] = lambda asked: (
        "no" if asked["PodName"] == refused["metadata"]["name"] else cluster.bind(asked)
    )
    spec = binding(binder, "picky", **INSECURE)
    cluster.settle("vain", spec)
    with cluster.flowing("vain"):
        new = cluster.settle("vain", spec | {"flags": {"v": 1}})["status"]["current"]
        cluster.send("create", refused)
        assert "rolls out again if" in condition(cluster.wait("vain", "RolledBack"), "Ready")["message"]
        found = cluster.wait("vain")
        assert found["status"]["current"] == new
        assert "rolled out again" in condition(found, "Ready")["message"]
        steadily(lambda: cluster.rollout_states("vain")[-1].phase == "Admitted", STUCK_AFTER + 10)
