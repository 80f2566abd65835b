"""Snapshots and dumps, as people save them, and what a replay makes of them."""

import json

import pytest
import yaml

from schedop.pods.requests import requests_of
from schedop.problems.errors import InputError
from schedop.routing.selectors import Selector
from schedop.simulation.cluster import snapshot as snapshots
from schedop.simulation.cluster.dumps import read_snapshot
from schedop.simulation.cluster.replay_input import Scope, input_for_scope
from tests.support.generated import ZONE, container, lone_pod, node, saved, workload
from tests.support.harness import profile
from tests.support.offline import table

OBJECTS = [node("a", 4, "zone-a"), node("b", 4, "zone-b"), *workload("web", 2, nodeName="a")]
LISTED = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}


@pytest.fixture
def read(tmp_path):
    return lambda objects: read_snapshot(str(saved(tmp_path / "c.json", objects)))


def raw_list(kind):
    items = [
        {key: each[key] for key in each if key not in ("kind", "apiVersion")}
        for each in OBJECTS
        if each["kind"] == kind
    ]
    return {"kind": f"{kind}List", "items": items}


FORMS = {
    "a BOM": json.dumps(LISTED).encode("utf-8-sig"),
    "PowerShell's UTF-16 and CRLF": json.dumps(LISTED, indent=2).replace("\n", "\r\n").encode("utf-16"),
    "YAML with anchors": yaml.safe_dump(LISTED).encode(),
    "several documents, comments and an empty one": ("# a dump\n---\n---\n" + yaml.safe_dump_all(OBJECTS)).encode(
        "utf-16"
    ),
    "the API's own lists": json.dumps([raw_list(kind) for kind in ("Node", "ReplicaSet", "Pod")]).encode(),
    "one object twice, and other kinds": json.dumps(
        [*OBJECTS, OBJECTS[0], {"kind": "Secret"}, {"kind": "Service", "apiVersion": "serving.knative.dev/v1"}]
    ).encode(),
}


@pytest.mark.parametrize("content", **table(FORMS))
def test_forms_of_a_dump(content, read, tmp_path):
    (tmp_path / "dump").write_bytes(content)
    assert read_snapshot(str(tmp_path / "dump")) == read(OBJECTS)


def test_a_snapshot_keeps_no_secret_and_reads_as_it_was_saved(read, tmp_path):
    leaky = lone_pod(
        "p",
        containers=[container(env=[{"value": "s3cr3t"}], command=["s3cr3t"])],
        volumes=[{"secret": {"secretName": "s3cr3t"}}],
    )
    leaky["metadata"]["annotations"] = {"note": "s3cr3t"}
    spec = {
        "flags": {"a": "s3cr3t"},
        "workload": {"image": "s3cr3t"},
        "customPlugins": [{"name": "Coscheduling"}],
        "config": {
            "extenders": [{"urlPrefix": "http://s3cr3t"}],
            "profiles": [
                {"pluginConfig": [{"name": each, "args": {"dsn": "s3cr3t"}} for each in ("Coscheduling", "Mine")]}
            ],
        },
    }
    original = read([*OBJECTS, leaky, profile("p", spec)])
    (tmp_path / "saved").write_text("".join(original.dump()))
    assert "s3cr3t" not in (tmp_path / "saved").read_text()
    assert read_snapshot(str(tmp_path / "saved")) == original


MALFORMED = {
    "a quantity": (
        lone_pod("p", containers=[container("1 core")]),
        'Pod default/p: spec.containers[0].resources.requests.cpu: is "1 core"; use a quantity',
    ),
    "an endless one": (lone_pod("p", containers=[container("1e999999999")]), "use a quantity"),
    "a number as text": (lone_pod("p", priority="1"), 'spec.priority: is "1"; use a whole number'),
    "too large a one": (lone_pod("p", priority=2**31), "spec.priority: is 2147483648"),
    "a label that is no text": (lone_pod("p", labels={"a": True}), "metadata.labels.a: is true; use a string"),
    "a deep field": (lone_pod("p", affinity={"podAffinity": []}), "spec.affinity.podAffinity: is a list; use a map"),
    "no containers": ({"kind": "Pod", "metadata": {"name": "p"}, "spec": {}}, "Pod p: spec.containers: is missing"),
    "no name": ({"kind": "Node", "metadata": 1, "status": {}}, "Node without a name: metadata"),
    "a path as a namespace": (lone_pod("p", "../x"), "use a namespace's name"),
    "no object": ("text", "no Kubernetes object"),
}


@pytest.mark.parametrize(("found", "words"), **table(MALFORMED))
def test_a_malformed_object_is_named(read, found, words):
    with pytest.raises(InputError) as refusal:
        read([*OBJECTS, found])
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[" * 100_000, "nested"),
        (b'{"items": [', "not valid YAML or JSON"),
        (b'{"schedop": {"format": 2}}', "upgrade schedop"),
    ],
    ids=["deep", "cut off", "newer"],
)
def test_a_file_that_cannot_be_read(tmp_path, content, words):
    (tmp_path / "dump").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_snapshot(str(tmp_path / "dump"))


def test_too_large_a_cluster_is_refused_before_any_object_is_read(read):
    with pytest.raises(InputError, match="more than 5,000 Nodes"):
        read([{"kind": "Node"}] * (snapshots.LIMITS["Node"] + 1))


def with_metadata(pod, **fields):
    return pod | {"metadata": pod["metadata"] | fields}


def test_which_pods_are_replayed_and_in_which_order(read):
    pods = [
        with_metadata(lone_pod("young"), creationTimestamp="2026-02-01T00:00:00Z"),
        with_metadata(lone_pod("old", nodeName="b"), creationTimestamp="2026-01-01T00:00:00Z"),
        lone_pod("urgent", priorityClassName="high"),
        {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 5},
        with_metadata(lone_pod("static", nodeName="b"), annotations={"kubernetes.io/config.mirror": "x"}),
        with_metadata(lone_pod("ending", nodeName="a"), deletionTimestamp="now"),
        lone_pod("done", nodeName="a") | {"status": {"phase": "Succeeded"}},
        lone_pod("gated", schedulingGates=[{"name": "a"}]),
        lone_pod("theirs", "other", nodeName="a"),
    ]
    snapshot = read([*OBJECTS[:2], *pods])

    def cast(**scope):
        replay = input_for_scope(snapshot, Scope(**scope))
        return tuple(" ".join(pod.metadata["name"] for pod in each) for each in (replay.replayed, replay.staying))

    assert cast(namespaces=["default"]) == ("urgent old young", "static theirs")
    assert cast(namespaces=["other"], without_nodes=[f"{ZONE}=zone-b"]) == ("theirs old", "static")
    with pytest.raises(InputError, match="matches no node"):
        cast(without_nodes=["c"])


def test_what_a_dump_lacks_is_named_with_its_effect(read):
    claiming = lone_pod("db", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}])
    replay = input_for_scope(read([each for each in [*OBJECTS, claiming] if each["kind"] != "ReplicaSet"]), Scope())
    notes = "\n".join(replay.notes)
    for words in (
        "lacks the ReplicaSets of 2 Pods, so default spreading is off",
        "PersistentVolumeClaim",
        "Volumes of the Pod default/db",
    ):
        assert words in notes
    assert replay.replayed[-1].spec["volumes"] == []


def test_a_hand_written_pod_gets_the_servers_defaults(read):
    written = {"resources": {"limits": {"nvidia.com/gpu": 1}}, "ports": [{"containerPort": 80}]}
    [pod] = input_for_scope(read([OBJECTS[0], lone_pod("p", containers=[written], hostNetwork=True)]), Scope()).replayed
    assert (pod.requests, pod.spec["containers"][0]["ports"][0]["hostPort"]) == ({"nvidia.com/gpu": 1}, 80)


REQUESTS = {
    "containers add up": ({"containers": [container("1"), container("2")]}, 3),
    "an init container is alone": (
        {"containers": [container("1")], "initContainers": [container("2"), container("2")]},
        2,
    ),
    "a sidecar stays": (
        {"containers": [container("1")], "initContainers": [container("2", restartPolicy="Always")]},
        3,
    ),
    "beside later init containers": (
        {"containers": [container("1")], "initContainers": [container("2", restartPolicy="Always"), container("3")]},
        5,
    ),
    "the Pod's own, and its overhead": (
        {"containers": [container("1")], "resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "1"}},
        5,
    ),
}


@pytest.mark.parametrize(("spec", "cores"), **table(REQUESTS))
def test_requests(spec, cores):
    assert requests_of(spec)["cpu"] == cores


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("a=1", True),
        ("a==2", False),
        ("b!=1", True),
        ("a, !b", True),
        ("b", False),
        ("a in (1, 2),c=", True),
        ("a notin (1)", False),
    ],
)
def test_selectors(text, matches):
    assert Selector.parse(text).matches({"a": "1", "c": ""}) == matches


@pytest.mark.parametrize("text", ["", "a=b=c", "!a=b", "a in (1", "a b", "=1"])
def test_what_is_no_selector(text):
    with pytest.raises(InputError, match="no label selector"):
        Selector.parse(text)
