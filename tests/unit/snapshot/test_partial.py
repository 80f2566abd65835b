"""Partial inputs, what a snapshot trims, and what it shows of volumes."""

import json

import pytest

from schedop.snapshot import kinds, volumes
from schedop.snapshot.contents import pods_of
from schedop.snapshot.dumps import read_snapshot
from schedop.snapshot.objects import Node
from schedop.snapshot.partial import gaps_in, limited_scope, unknown_admission
from schedop.snapshot.quantities import quantity
from tests.support.generated import ZONE, container, lone_pod, node, saved
from tests.support.offline import table
from tests.support.running import bound_claim, snapshot_of, whole_snapshot
from tests.support.untidy import budget, claim_template, manifest

NODE = node("a", 4, "z")
REAL = NODE | {"status": NODE["status"] | {"nodeInfo": {"kubeletVersion": "v1.34.1"}}}
PODS = [lone_pod("p", nodeName="a"), lone_pod("q", "kube-system", nodeName="a")]
BUDGET, USES = budget("b"), [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
VOLUME, CLAIM = bound_claim("c", "z")
DUMPS = {
    "all that is needed": ([REAL, *PODS, BUDGET], ""),
    "no budget": ([REAL, *PODS], "has no PodDisruptionBudget"),
    "a real cluster's Pods of one namespace": ([REAL, PODS[0], BUDGET], "may lack the Pods"),
    "a hand-written cluster with one namespace": ([NODE, PODS[0], BUDGET], ""),
    "no Pods at all": ([NODE, BUDGET], "may lack the Pods"),
    "lists by namespace, as in cluster-info dump": (
        [NODE, BUDGET, {"kind": "PodList", "items": PODS}],
        "may lack the Pods",
    ),
    "a running Pod's claim": ([NODE, BUDGET, lone_pod("p", nodeName="a", volumes=USES)], "lacks the claim default/c"),
    "a claim's volume": ([NODE, BUDGET, CLAIM, lone_pod("p", volumes=USES)], "lacks the volume pv-c"),
    "both are there": ([NODE, BUDGET, CLAIM, VOLUME, lone_pod("p", nodeName="a", volumes=USES)], ""),
    "a waiting Pod's claim may not exist": ([NODE, BUDGET, *bound_claim("d", "z"), lone_pod("p", volumes=USES)], ""),
    "an unreadable Pod": (
        [NODE, BUDGET, *PODS, lone_pod("odd", containers=[container("x")])],
        "has the Pod default/odd",
    ),
    "an unreadable Service": ([NODE, BUDGET, *PODS, {"kind": "Service"}], ""),
    "a running Pod's node": ([NODE, BUDGET, lone_pod("p", nodeName="gone")], "lacks the node gone"),
}


@pytest.mark.parametrize(("objects", "words"), **table(DUMPS))
def test_what_makes_a_dump_partial(tmp_path, objects, words):
    (tmp_path / "dump").write_text("".join(map(json.dumps, objects)))
    snapshot = read_snapshot(str(tmp_path / "dump"))
    assert [words in text for text in gaps_in(snapshot, for_a_drain=True)] == [True] * bool(words)
    assert bool(limited_scope(snapshot)) == ("may lack" in words)


@pytest.mark.parametrize(("is_one_list", "is_partial"), [(True, False), (False, True)])
def test_a_folder_of_single_pods_may_lack_namespaces(tmp_path, is_one_list, is_partial):
    saved(tmp_path / "nodes.json", [NODE])
    (tmp_path / "pods.json").write_text(json.dumps({"kind": "List", "items": PODS} if is_one_list else PODS[0]))
    assert bool(gaps_in(read_snapshot(str(tmp_path)), for_a_drain=False)) == is_partial


SNAPSHOTS = {
    "a current one without budgets": ({}, "", ""),
    "a forbidden kind": (
        {"forbidden": ["ResourceQuota", "Event"]},
        "lacks ResourceQuota, which the user may not list",
        "",
    ),
    "the last release's": ({"fields": 2}, "", "without templates"),
    "the first release's": ({"fields": None}, "kept no budgets", "without templates"),
    "a cluster without LimitRanges": ({"kinds": ["ResourceQuota", "PriorityClass"]}, "", "no LimitRange,"),
}


@pytest.mark.parametrize(("about", "gap", "note"), **table(SNAPSHOTS))
def test_what_makes_a_snapshot_partial(tmp_path, about, gap, note):
    snapshot = read_snapshot(str(whole_snapshot(tmp_path / "saved", [REAL, PODS[0]], **about)))
    assert [gap in text for text in gaps_in(snapshot, for_a_drain=True)] == [True] * bool(gap)
    assert [note in text for text in unknown_admission(snapshot)] == [True] * bool(note)


def with_conditions(**statuses):
    conditions = [{"type": kind, "status": status} for kind, status in statuses.items()]
    return Node.of(snapshot_of(NODE | {"status": NODE["status"] | {"conditions": conditions}}).of(kinds.NODE)[0])


def test_only_a_nodes_faults_are_kept():
    healthy = with_conditions(Ready="True", DiskPressure="False", StorageReady="True")
    full, silent = with_conditions(Ready="True", DiskPressure="True"), with_conditions(Ready="Unknown")
    assert [(len(checked.faults), checked.is_down) for checked in (healthy, full, silent)] == [
        (0, False),
        (1, False),
        (1, True),
    ]
    assert not silent.copy("new", {}).is_down


def status_of(name, cpu="100m", **state):
    return {"name": name, "resources": {"requests": {"cpu": cpu, "memory": "64Mi"}}, "state": state}


def test_only_what_is_unusual_about_a_pod_is_kept():
    status = {
        "containerStatuses": [status_of("app"), status_of("new", waiting={"reason": "ErrImagePull"}), {"name": "app"}],
        "initContainerStatuses": [status_of("proxy", "3")],
        "conditions": [{"type": "Ready", "status": "False"}, {"type": "Initialized", "status": "True"}],
        "resources": {},
    }
    [pod] = pods_of(
        snapshot_of(lone_pod("p", nodeName="a", initContainers=[container(name="proxy")]) | {"status": status})
    )
    assert {field: len(value) for field, value in pod.status.items()} == {
        "conditions": 1,
        "containerStatuses": 1,
        "initContainerStatuses": 1,
    }
    assert not pod.is_ready


@pytest.mark.parametrize(
    ("fields", "is_ready"),
    [
        ({}, True),
        ({"status": {"phase": "Pending"}}, False),
        ({"metadata": {"name": "p", "deletionTimestamp": "now"}}, False),
    ],
)
def test_readiness(fields, is_ready):
    assert pods_of(snapshot_of(PODS[0] | fields))[0].is_ready == is_ready


FREE = {"storageClassName": "zonal", "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce", "ReadOnlyMany"]}
VOLUMES = {
    "a match": ({}, {}, "Available", True),
    "a bound volume": ({}, {}, "Bound", False),
    "another class": ({"storageClassName": "other"}, {}, "Available", False),
    "too small": ({"capacity": {"storage": "1023Mi"}}, {}, "Available", False),
    "another mode": ({"accessModes": ["ReadOnlyMany"]}, {}, "Available", False),
    "a selector": ({}, {"selector": {"matchLabels": {"a": "b"}}}, "Available", False),
}


@pytest.mark.parametrize(("offered", "wanted", "phase", "serves"), **table(VOLUMES))
def test_which_volume_serves_a_claim(offered, wanted, phase, serves):
    volume = manifest("PersistentVolume", "v", spec=FREE | offered, status={"phase": phase})
    assert (
        volumes.could_serve(volume, manifest("PersistentVolumeClaim", "c", spec=claim_template()["spec"] | wanted))
        == serves
    )


@pytest.mark.parametrize(
    ("labels", "is_reached"),
    [
        ({ZONE: "y__z"}, True),
        ({ZONE: "y"}, False),
        ({"failure-domain.beta.kubernetes.io/zone": "y"}, False),
        ({"kubernetes.io/os": "y"}, True),
    ],
)
def test_a_volumes_zone_labels(labels, is_reached):
    assert (not volumes.unmet_for_volume({"metadata": {"labels": labels}}, Node.of(NODE))) == is_reached


UNBOUND = manifest("PersistentVolumeClaim", "c", "default", spec={"storageClassName": "zonal"})
UNKNOWN = {
    "no claims at all": ([], {}, "the claim c"),
    "only another namespace's claims": (bound_claim("d", "z", namespace="other"), {}, "the claim c"),
    "a claim that really does not exist": (bound_claim("d", "z"), {}, None),
    "no volumes": ([CLAIM], {}, "the volume pv-c"),
    "a bound claim": ([CLAIM, VOLUME], {}, None),
    "no classes": ([UNBOUND], {}, "the StorageClass zonal"),
    "its class": ([UNBOUND, manifest("StorageClass", "zonal")], {}, None),
    "the first release's snapshot": ([UNBOUND], {"fields": 1}, "the storage class of the claim c"),
}


@pytest.mark.parametrize(("objects", "fields", "expected"), **table(UNKNOWN))
def test_what_the_input_lacks_for_a_claim(objects, fields, expected):
    assert volumes.missing_for_claim(snapshot_of(*objects, **fields), "default", "c") == expected


@pytest.mark.parametrize(
    ("resource", "size", "text"),
    [
        ("cpu", 0.25, "250m"),
        ("cpu", 2**21, "2097152"),
        ("memory", 2**31, "2Gi"),
        ("memory", 3 * 2**20, "3Mi"),
        ("memory", 100, "100"),
    ],
)
def test_quantities(resource, size, text):
    assert quantity(resource, size) == text
