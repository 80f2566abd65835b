"""What the API server adds to a new Pod, and why it refuses a Pod."""

import pytest

from schedop.replay.admission.checks import why_invalid
from schedop.replay.admission.pods import admitted, pod_of_revision
from schedop.replay.admission.quotas import Quotas
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from tests.support.generated import ZONE, container, lone_pod
from tests.support.harness import profile
from tests.support.offline import load, table
from tests.support.running import running, snapshot_of
from tests.support.untidy import CLUSTER_WIDE, DEDICATED, REQUIRED, apart, manifest, spread, template
from tests.support.what_if_cases import NODES, changed, quota, web


def limit_range(text, kind="Container"):
    return manifest("LimitRange", "r", "default", spec={"limits": [{"type": kind, **load(text)}]})


def new_pod(snapshot, own="{}", **spec):
    written = kinds.POD.pruned(
        lone_pod("p", labels={"app": "p"}, containers=[{"name": "a", "resources": load(own)}], **spec)
    )
    return admitted(snapshot, written["metadata"], written["spec"])


DEFAULTS = {
    "a default request": ("defaultRequest: {cpu: 1}", "{}", 1),
    "the default limit is the request": ("default: {cpu: 2}", "{}", 2),
    "so is the maximum": ("{max: {cpu: 3}, min: {cpu: 1}}", "{}", 3),
    "or else the minimum": ("min: {cpu: 1}", "{}", 1),
    "its own limit comes first": ("defaultRequest: {cpu: 1}", "limits: {cpu: 4}", 4),
    "and its own request": ("defaultRequest: {cpu: 1}", "requests: {cpu: 5}", 5),
}


@pytest.mark.parametrize(("limits", "resources", "cores"), **table(DEFAULTS))
def test_a_limit_range_fills_in_requests(limits, resources, cores):
    assert new_pod(snapshot_of(limit_range(limits)), resources).requests["cpu"] == cores


def test_a_pods_own_limit_is_its_request_where_no_container_has_a_request():
    own = {"limits": {"cpu": "4", "memory": "8"}}
    written = kinds.POD.pruned(lone_pod("p", containers=[{"resources": {"requests": {"cpu": "1"}}}], resources=own))
    pod = admitted(snapshot_of(), written["metadata"], written["spec"])
    assert pod.requests == {"cpu": 1, "memory": 8}


def test_classes_give_priority_overhead_and_nodes():
    usual = manifest("PriorityClass", "usual", value=7, globalDefault=True, preemptionPolicy="Never")
    sandbox = manifest("RuntimeClass", "sandbox", scheduling={"nodeSelector": {"a": "b"}, "tolerations": [DEDICATED]})
    snapshot = snapshot_of(*CLUSTER_WIDE, usual, sandbox)
    pod = new_pod(snapshot, runtimeClassName="sandbox", tolerations=[DEDICATED], schedulingGates=[{"name": "a"}])
    assert pod.priority == 7
    assert pod.spec["preemptionPolicy"] == "Never"
    assert pod.spec["nodeSelector"] == {"a": "b"}
    assert pod.spec["tolerations"] == [DEDICATED]
    assert "schedulingGates" not in pod.spec
    assert [new_pod(snapshot, priorityClassName=name).priority for name in ("high", "system-cluster-critical")] == [
        1000,
        2 * 10**9,
    ]


def test_label_keys_go_into_the_selector_once():
    stale = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["old"]}]}
    constraints = spread("p", matchLabelKeys=["app", "absent"], labelSelector=stale)
    [constraint] = new_pod(snapshot_of(), topologySpreadConstraints=constraints).spec["topologySpreadConstraints"]
    assert constraint["labelSelector"] == {"matchExpressions": [{"key": "app", "operator": "In", "values": ["p"]}]}


INVALID = {
    "a plain Pod": ([], "requests: {cpu: 1}", {}, ""),
    "a missing PriorityClass": ([], "{}", {"priorityClassName": "gone"}, "PriorityClass gone"),
    "a system class": ([], "{}", {"priorityClassName": "system-node-critical"}, ""),
    "a missing RuntimeClass": ([], "{}", {"runtimeClassName": "gone"}, "RuntimeClass gone"),
    "a RuntimeClass": ([], "{}", {"runtimeClassName": "boxed"}, ""),
    "a request above the default limit": (
        [limit_range("default: {cpu: 1}")],
        "requests: {cpu: 2}",
        {},
        "above its limit of 1",
    ),
    "below the minimum": ([limit_range("min: {cpu: 2}")], "requests: {cpu: 1}", {}, "cpu=2 or more"),
    "at both ends": ([limit_range("{min: {cpu: 2}, max: {cpu: 2}}")], "requests: {cpu: 2}", {}, ""),
    "above the maximum": ([limit_range("max: {cpu: 2}")], "limits: {cpu: 3}", {}, "cpu=2 or less"),
    "a ratio": (
        [limit_range("maxLimitRequestRatio: {cpu: 2}")],
        "{requests: {cpu: 1}, limits: {cpu: 3}}",
        {},
        "at most 2 times",
    ),
    "a ratio that holds": (
        [limit_range("maxLimitRequestRatio: {cpu: 3}")],
        "{requests: {cpu: 1}, limits: {cpu: 3}}",
        {},
        "",
    ),
    "a Pod's maximum needs a limit": ([limit_range("max: {cpu: 2}", "Pod")], "{}", {}, "The Pod must have a limit"),
}


@pytest.mark.parametrize(("objects", "resources", "spec", "words"), **table(INVALID))
def test_invalid_pods(objects, resources, spec, words):
    snapshot = snapshot_of(*CLUSTER_WIDE, *objects)
    reason = why_invalid(snapshot, new_pod(snapshot, resources, **spec))
    assert bool(reason) == bool(words)
    assert words in reason


def test_a_class_may_exist_where_the_input_lacks_the_kind():
    assert why_invalid(snapshot_of(), new_pod(snapshot_of(), priorityClassName="a", runtimeClassName="b")) == ""


def of_class(operator, *values):
    return {
        "scopeSelector": {
            "matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": list(values)}]
        }
    }


ELSEWHERE = {"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": ZONE, "namespaces": ["other"]}]}}}
QUOTAS = {
    "Pods": (quota({"pods": 5}), "{}", {}, 2),
    "cores": (quota({"cpu": 6}), "requests: {cpu: 1500m}", {}, 2),
    "limits": (quota({"limits.cpu": 6}), "{requests: {cpu: 1}, limits: {cpu: 2}}", {}, 3),
    "a request must be stated": (quota({"requests.memory": "1Ti"}), "requests: {cpu: 1}", {}, 0),
    "a limit must be stated": (quota({"limits.cpu": 9}), "requests: {cpu: 1}", {}, 0),
    "devices": (quota({"requests.nvidia.com/gpu": 4}), "limits: {nvidia.com/gpu: 1}", {}, 4),
    "an exceeded quota on what the Pod does not use": (
        quota({"count/persistentvolumeclaims": 0, "requests.nvidia.com/gpu": 0}),
        "{}",
        {},
        9,
    ),
    "its class": (quota({"pods": 1}, **of_class("In", "high")), "{}", {"priorityClassName": "high"}, 1),
    "another class": (quota({"cpu": 1}, **of_class("In", "high")), "{}", {}, 9),
    "best effort": (quota({"pods": 1}, scopes=["BestEffort"]), "{}", {}, 1),
    "not best effort": (quota({"pods": 4}, scopes=["NotBestEffort"]), "requests: {memory: 1}", {}, 1),
    "with a deadline": (quota({"pods": 2}, scopes=["Terminating"]), "{}", {"activeDeadlineSeconds": 5}, 2),
    "without a deadline": (quota({"pods": 4}, scopes=["NotTerminating"]), "{}", {}, 1),
    "an affinity to other namespaces": (quota({"pods": 0}, scopes=["CrossNamespacePodAffinity"]), "{}", ELSEWHERE, 0),
    "an affinity within the namespace": (
        quota({"pods": 0}, scopes=["CrossNamespacePodAffinity"]),
        "{}",
        {"affinity": apart("p")},
        9,
    ),
}


@pytest.mark.parametrize(("found", "resources", "spec", "expected"), **table(QUOTAS))
def test_how_many_of_nine_pods_a_quota_admits_beside_three(found, resources, spec, expected):
    state = ClusterState(snapshot_of(*NODES, *CLUSTER_WIDE, *web(), found))
    quotas, pod = Quotas(state, "default"), new_pod(state.snapshot, resources, **spec)
    assert sum(not quotas.admit(pod, []) for _ in range(9)) == expected


def next_pod(objects, pods=None, key="default/Deployment/web"):
    state = ClusterState(snapshot_of(*NODES, *objects))
    workload = state.workload(key).with_template(pods or state.workload(key).template, "next")
    return pod_of_revision(state.snapshot, workload, workload.revisions[-1])


ADDED = {
    "a selector": {"nodeSelector": {"pool": "a"}},
    "a toleration": {"tolerations": [DEDICATED]},
    "an affinity": {"affinity": apart("web")},
    "spreading": {"topologySpreadConstraints": spread("web")},
    "a class": {"priorityClassName": "high"},
    "a scheduler": {"schedulerName": "hami"},
}


@pytest.mark.parametrize("spec", **table(ADDED))
def test_what_a_webhook_added_is_added_again_and_what_the_user_removed_is_not(spec):
    [(field, value)] = spec.items()
    assert next_pod(changed(web(), spec=spec)).spec[field] == value
    assert next_pod(web(**spec), template("web")).spec.get(field) in (None, {}, [])


def test_a_route_is_no_addition():
    assert (
        next_pod([profile("own", {}), *changed(web(), spec={"schedulerName": "own"})]).scheduler_name
        == "default-scheduler"
    )


def test_a_vpas_requests_hold_until_the_user_changes_them_and_old_defaults_do_not():
    resized = changed(
        web(),
        spec={"containers": [container("3")], "initContainers": [container("1", name="proxy", restartPolicy="Always")]},
    )
    assert [next_pod(resized, changed).requests["cpu"] for changed in (None, template("web", "2"))] == [4, 3]
    bare = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app"}]}}
    defaulted = changed(running("Deployment", "web", "a", bare), spec={"containers": [container("3")]})
    assert [
        next_pod([*defaulted, *more]).requests["cpu"] for more in ([], [limit_range("defaultRequest: {cpu: 1}")])
    ] == [3, 1]


def test_a_pod_of_an_unknown_template_gives_only_its_sidecars():
    objects = changed(
        running("StatefulSet", "db", "a"),
        spec={"nodeSelector": {"a": "b"}, "containers": [container("3"), container("1", name="proxy")]},
    )
    objects[0]["status"]["updateRevision"], objects[1]["metadata"]["labels"]["old"] = "next", "label"
    pod = next_pod(objects, key="default/StatefulSet/db")
    assert pod.requests["cpu"] == 2
    assert pod.spec.get("nodeSelector") is None
    assert "old" not in pod.labels


def test_labels_and_owners_of_new_pods():
    objects = web()
    objects[-1]["metadata"]["labels"] = objects[-1]["metadata"]["labels"] | {"mesh": "yes", ZONE: "zone-a"}
    pod = next_pod(objects)
    assert pod.labels == {"app": "web", "mesh": "yes", "pod-template-hash": "next"}
    assert pod.owner_name == "web-next"
    job = next_pod(running("Job", "once", "a"), key="default/Job/once")
    assert job.labels["job-name"] == "once"
    assert job.metadata["ownerReferences"][0]["apiVersion"] == "batch/v1"
    assert "tolerations" not in next_pod(running("StatefulSet", "db", []), key="default/StatefulSet/db").spec
