"""The parts of `why` that need no scheduler."""

import jsonpatch
import pytest

from schedop.problems.errors import InputError
from schedop.snapshot import matching
from schedop.snapshot.objects import Node, Pod
from schedop.why.remedies import APPEND, Edit, edited
from schedop.why.targets import namespaces_in, refused, target_of
from tests.support.generated import lone_pod, node, workload
from tests.support.offline import schedop, table
from tests.support.running import snapshot_of
from tests.support.stuck_pods import thing

KNOWN = snapshot_of(
    lone_pod("x", "job"),
    lone_pod("p"),
    lone_pod("done") | {"status": {"phase": "Succeeded"}},
    *workload("api", 1, "shop"),
    *(thing("Job", name, True) for name in "xy"),
)
NAMES = {
    "a Pod": ("p", None, ("default", "Pod", "p")),
    "a Pod in a namespace that is called job": ("job/x", None, ("job", "Pod", "x")),
    "or else a Job": ("job/y", None, ("default", "Job", "y")),
    "with -n it is always a kind": ("job/x", "default", ("default", "Job", "x")),
    "kubectl's short names": ("deploy/api", "shop", ("shop", "Deployment", "api")),
    "as status prints it": ("shop/Deployment/api", None, ("shop", "Deployment", "api")),
    "as kubectl get -o name prints it": ("deployment.apps/api", "shop", ("shop", "Deployment", "api")),
}


@pytest.mark.parametrize(("name", "namespace", "expected"), **table(NAMES))
def test_names(name, namespace, expected):
    assert target_of(name, namespace, KNOWN) == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [("shop/api", "did you mean -n shop deployment/api"), ("done", "has ended"), ("sts/a", "no StatefulSet")],
)
def test_a_name_that_is_not_there(name, words):
    with pytest.raises(InputError, match=words):
        target_of(name, None, KNOWN)


def test_a_name_without_a_namespace_is_in_the_contexts_namespace():
    known = snapshot_of(*workload("api", 1, "shop"), default_namespace="shop")
    assert target_of("deployment/api", None, known) == ("shop", "Deployment", "api")
    assert target_of("api-abc-0", None, known) == ("shop", "Pod", "api-abc-0")


@pytest.mark.parametrize(
    ("name", "namespace", "meant"),
    [("p", None, "own"), (None, "a", "a"), ("a/p", None, "a"), ("job/x", None, "own job"), ("a/job/x", None, "a")],
)
def test_the_namespaces_whose_events_are_read(name, namespace, meant):
    assert namespaces_in(name, namespace, "own") == meant.split()


MESSAGES = {
    "a header": ("Authorization: Bearer abc.123 refused", "Authorization: Bearer [hidden] refused"),
    "JSON": ('got {"password": "open sesame"}', 'got {"password": [hidden]}'),
    "a URL": ("pull https://me:pw@example.com/x failed", "pull https://...@example.com/x failed"),
    "a web token": ("sent eyJhbGciOiJIUzI1NiJ9.e30.abc twice", "sent [hidden] twice"),
    "a Secret's name": ('secret "db1" not found', 'secret "db1" not found'),
    "the rest of an error": ("failed to fetch token: unexpected status", "failed to fetch token: unexpected status"),
    "lines and escapes": ("a\n b\x1b", "a b\\x1b"),
}


@pytest.mark.parametrize(("written", "kept"), **table(MESSAGES))
def test_a_snapshot_keeps_no_credential_of_an_event(written, kept):
    event = thing("Event", "e", True, type="Warning", message=written)
    assert [stored["message"] for stored in snapshot_of(event).objects["Event"].values()] == [kept]


MISSING_PODS = {
    "a StatefulSet that lacks Pods": (thing("StatefulSet", "w", True, spec={"replicas": 1}), True),
    "an old Event of a StatefulSet that wants no Pod": (thing("StatefulSet", "w", True, spec={"replicas": 0}), False),
    "a Job": (thing("Job", "w", True), True),
    "a Job that has ended": (thing("Job", "w", True, status={"conditions": [{"status": "True"}]}), False),
    "a DaemonSet": (thing("DaemonSet", "w", True, status={"desiredNumberScheduled": 2}), True),
}


@pytest.mark.parametrize(("found", "is_refused"), **table(MISSING_PODS))
def test_an_event_counts_only_while_pods_are_missing(found, is_refused):
    event = thing(
        "Event", "e", True, reason="FailedCreate", message="no", involvedObject={"kind": found["kind"], "name": "w"}
    )
    assert refused(snapshot_of(found, event)) == [(f"default/{found['kind']}/w", "no")] * is_refused


def test_the_patch_makes_the_change_that_was_checked():
    written = lone_pod("p", nodeSelector={"example.com/a~b": "1"}, volumes=[{"name": "a"}, {"name": "b"}])
    edits = [
        Edit(("tolerations", APPEND), {"key": "a"}),
        Edit(("tolerations", APPEND), {"key": "b"}),
        Edit(("nodeSelector", "example.com/a~b"), None),
        Edit(("nodeSelector", "absent"), None),
        Edit(("containers", 0, "resources", "limits", "nvidia.com/gpu"), "1"),
        Edit(("volumes", 0), {"name": "a", "emptyDir": {}}),
    ]
    changed, patch = edited(Pod.of(written, {}), edits)
    assert jsonpatch.apply_patch(written, patch) == changed.written != written
    assert len(changed.spec["tolerations"]) == 2
    assert changed.requests["nvidia.com/gpu"] == 1


TOLERATIONS = {
    "everything": ({"operator": "Exists"}, True),
    "the key": ({"key": "a", "operator": "Exists"}, True),
    "the value": ({"key": "a", "value": "1"}, True),
    "another value": ({"key": "a", "value": "2"}, False),
    "another effect": ({"key": "a", "value": "1", "effect": "NoExecute"}, False),
}


@pytest.mark.parametrize(("toleration", "holds"), **table(TOLERATIONS))
def test_tolerations(toleration, holds):
    taints = [{"key": "a", "value": "1", "effect": "NoSchedule"}, {"key": "b", "effect": "PreferNoSchedule"}]
    pod = Pod.of(lone_pod("p", tolerations=[toleration]), {})
    assert matching.untolerated(Node.of(node("n", 1, "a", taints=taints)), pod) == ([] if holds else taints[:1])


def test_status_of_the_default_scheduler_points_to_why():
    done = schedop("status", "default-scheduler")
    assert done.code == 0
    assert "`schedop why`" in done.err
