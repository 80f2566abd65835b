"""Snapshots and dumps, as people save them, and what a replay makes of them."""

import gzip
import json
import shutil

import pytest
import yaml

from schedop.pods.requests import requests_of
from schedop.problems.errors import InputError
from schedop.routing.selectors import Selector
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.snapshot import dump_files
from schedop.snapshot import snapshot as snapshots
from schedop.snapshot.dumps import read_snapshot
from tests.support.generated import ZONE, container, lone_pod, node, saved, workload
from tests.support.harness import profile
from tests.support.offline import table

OBJECTS = [node("a", 4, "zone-a"), node("b", 4, "zone-b"), *workload("web", 2)]
LISTED = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}


@pytest.fixture
def read(tmp_path):
    return lambda objects: read_snapshot(str(saved(tmp_path / "c.json", objects)))


def raw_list(kind):
    items = [
        {key: item[key] for key in item if key not in ("kind", "apiVersion")}
        for item in OBJECTS
        if item["kind"] == kind
    ]
    return {"kind": f"{kind}List", "items": items}


LOGS = b"""
==== START logs for container a of pod b/c ====
{"kind": "Node", "metadata": {"name": "logged"}, "status": {}} \xff==== END logs for container a of pod b/c ====
"""
FORMS = {
    "a BOM": json.dumps(LISTED).encode("utf-8-sig"),
    "PowerShell's UTF-16 and CRLF": json.dumps(LISTED, indent=2).replace("\n", "\r\n").encode("utf-16"),
    "YAML with anchors": yaml.safe_dump(LISTED).encode(),
    "several documents, comments and an empty one": ("# a dump\n---\n---\n" + yaml.safe_dump_all(OBJECTS)).encode(
        "utf-16"
    ),
    "the API's own lists": json.dumps([raw_list(kind) for kind in ("Node", "ReplicaSet", "Pod")]).encode(),
    "JSON files joined by cat": "".join(json.dumps(item, indent=1) for item in OBJECTS).encode(),
    "cluster-info dump, whose logs hold JSON and may end without a newline": LOGS.join(
        json.dumps(raw_list(kind)).encode() for kind in ("Node", "ReplicaSet", "Pod")
    ),
    "two files with a BOM each, joined by cat": b"".join(
        json.dumps(part).encode("utf-8-sig") for part in (OBJECTS[:2], OBJECTS[2:])
    ),
    "fields that are null": json.dumps(
        [item | {"metadata": item["metadata"] | {"annotations": None}} for item in OBJECTS]
    ).encode(),
    "gzip": gzip.compress(json.dumps(LISTED).encode()),
    "one object twice, and other kinds": json.dumps(
        [*OBJECTS, OBJECTS[0], {"kind": "Secret"}, {"kind": "Service", "apiVersion": "serving.knative.dev/v1"}]
    ).encode(),
}


@pytest.mark.parametrize("content", **table(FORMS))
def test_forms_of_a_dump(content, read, tmp_path):
    (tmp_path / "dump").write_bytes(content)
    assert read_snapshot(str(tmp_path / "dump")) == read(OBJECTS)


def bundle():
    """Files as the tools lay them out: lists, single objects without a kind, a Pod twice, logs and other files."""
    bare = [{key: item[key] for key in ("metadata", "spec", "status") if key in item} for item in OBJECTS]
    return {
        "config/node/a.json": json.dumps(bare[0]),
        "config/node/b.yaml": yaml.safe_dump(bare[1]),
        "ns/services/apps_v1_replicasets.json": json.dumps([bare[2]]),
        "ns/services/pods.yaml": yaml.safe_dump(raw_list("Pod")),
        "ns/services/pods/web/web.json": json.dumps(OBJECTS[3]),
        "ns/services/pods/web/logs.txt": "kind: Node",
        "ns/services/errors.json": '["forbidden"]',
        "chart/template.yaml": "{{ not YAML",
    }


def packed(form, files, folder):
    for name, text in files.items():
        (folder / "dump" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "dump" / name).write_text(text)
    return shutil.make_archive(folder / "packed", form, folder / "dump") if form else str(folder / "dump")


@pytest.mark.parametrize("form", ["", "tar", "gztar", "xztar", "bztar", "zip"])
def test_a_folder_or_an_archive_is_read_like_one_list(read, tmp_path, form):
    assert read_snapshot(packed(form, bundle(), tmp_path)) == read(OBJECTS)


def test_a_broken_file_that_should_hold_pods_is_named(tmp_path):
    [skipped] = read_snapshot(packed("zip", bundle() | {"pods/shop.json": '{"items": ['}, tmp_path)).skipped
    assert skipped.kind == "Pod"
    assert skipped.name == "file pods/shop.json"


def test_several_files_add_up(read, tmp_path):
    files = [str(saved(tmp_path / f"{number}.json", part)) for number, part in enumerate((OBJECTS[:3], OBJECTS[2:]))]
    assert read_snapshot(*files) == read(OBJECTS)


@pytest.mark.parametrize("form", ["gztar", "xztar", "zip", "gzip"])
def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch, form):
    monkeypatch.setattr(dump_files, "_ALWAYS_ALLOWED_BYTES", 2**20)
    spaces = " " * 2**22
    (tmp_path / "gzip").write_bytes(gzip.compress(spaces.encode()))
    with pytest.raises(InputError, match="expands to more than 1 MiB"):
        read_snapshot(str(tmp_path / form) if form == "gzip" else packed(form, {"a.json": spaces}, tmp_path))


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
                {"pluginConfig": [{"name": name, "args": {"dsn": "s3cr3t"}} for name in ("Coscheduling", "Mine")]}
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
        'Pod default/p was left out: spec.containers[0].resources.requests.cpu: is "1 core"; use a quantity',
    ),
    "an endless one": (lone_pod("p", containers=[container("1e999999999")]), "use a quantity"),
    "a number as text": (lone_pod("p", priority="1"), 'spec.priority: is "1"; use a whole number'),
    "too large a one": (lone_pod("p", priority=2**31), "spec.priority: is 2147483648"),
    "a label that is no text": (lone_pod("p", labels={"a": True}), "metadata.labels.a: is true; use a string"),
    "a deep field": (lone_pod("p", affinity={"podAffinity": []}), "spec.affinity.podAffinity: is a list; use a map"),
    "no containers": (
        {"kind": "Pod", "metadata": {"name": "p"}, "spec": {}},
        "Pod p was left out: spec.containers: is missing",
    ),
    "no name": ({"kind": "Node", "metadata": 1, "status": {}}, "Node without a name was left out: metadata"),
    "a path as a namespace": (lone_pod("p", "../x"), "use a namespace's name"),
    "a quantity that the API server takes": (lone_pod("p", containers=[container("1e102")]), "use a quantity"),
}


@pytest.mark.parametrize(("found", "words"), **table(MALFORMED))
def test_a_malformed_object_is_named_and_spoils_nothing_else(read, tmp_path, found, words):
    snapshot = read([*OBJECTS, found])
    (tmp_path / "saved").write_text("".join(snapshot.dump()))
    replay = input_for_scope(read_snapshot(str(tmp_path / "saved")), Scope())
    assert len(replay.nodes) == 2
    assert len(replay.replayed) == 2
    assert words in replay.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[" * 100_000, "nested"),
        (b'{"items": [', "not valid YAML or JSON"),
        (b'{"schedop": {"format": 2}}', "upgrade schedop"),
        (b"some text", "no Kubernetes object"),
        (b"kind: List\nitems: []\nkind: List\nitems: []", ":4:1: repeats the key items"),
        (gzip.compress(json.dumps(LISTED).encode())[:-20], "cannot be read"),
        (b"PK\x03\x04 and no more", "cannot be read"),
    ],
    ids=["deep", "cut off", "newer", "no object", "joined YAML", "a cut gzip", "a cut zip"],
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
        return tuple(" ".join(pod.metadata["name"] for pod in pods) for pods in (replay.replayed, replay.staying))

    assert cast(namespaces=["default"]) == ("urgent old young", "static theirs")
    assert cast(namespaces=["other"], without_nodes=[f"{ZONE}=zone-b"]) == ("theirs old", "static")
    with pytest.raises(InputError, match="matches no node"):
        cast(without_nodes=["c"])


def test_what_a_dump_lacks_is_named_with_its_effect(read):
    claiming = lone_pod("db", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}])
    replay = input_for_scope(read([item for item in [*OBJECTS, claiming] if item["kind"] != "ReplicaSet"]), Scope())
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
    assert pod.requests == {"nvidia.com/gpu": 1}
    assert pod.spec["containers"][0]["ports"][0]["hostPort"] == 80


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
    with pytest.raises(InputError, match="not a label selector"):
        Selector.parse(text)


def test_a_snapshot_says_which_profiles_it_has_whole(read, tmp_path):
    original = read([*OBJECTS, profile("plain", {"config": {}}), profile("flagged", {"flags": {"v": 2}})])
    (tmp_path / "saved").write_text("".join(original.dump()))
    assert list(read_snapshot(str(tmp_path / "saved")).whole_profiles) == ["plain"]
