"""Workloads, as they are read from their own objects or from their Pods alone."""

import pytest

from schedop.snapshot.catalog import Catalog
from schedop.snapshot.contents import pods_of
from schedop.snapshot.templates import look_alike
from schedop.snapshot.workloads import Strategy, pods_at_once
from tests.support.generated import container
from tests.support.offline import load, table
from tests.support.running import running, snapshot_of, with_volumes
from tests.support.untidy import manifest, owner, template
from tests.support.what_if_cases import db, quota, web


def catalog_of(*objects, **options):
    snapshot = snapshot_of(*objects)
    return Catalog(snapshot, pods_of(snapshot), **options)


def only(kind, objects):
    return [item for item in objects if item["kind"] in kind.split()]


WEB, DB = "default/Deployment/web", "default/StatefulSet/db"
STEPS = {
    "the defaults round surge up and the rest down": ("Deployment", "{}", 3, (1, 0)),
    "numbers": ("Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}", 9, (0, 2)),
    "never both zero": ("Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}", 3, (0, 1)),
    "a DaemonSet's defaults": ("DaemonSet", "{}", 30, (0, 1)),
    "a DaemonSet rounds up": ("DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}", 11, (0, 2)),
    "a canary": ("Rollout", "strategy: {canary: {maxSurge: 2}}", 8, (2, 2)),
    "a canary with a traffic router": ("Rollout", "strategy: {canary: {trafficRouting: {}}}", 8, (8, 0)),
    "unless it shrinks as it goes": (
        "Rollout",
        "strategy: {canary: {trafficRouting: {}, dynamicStableScale: true}}",
        8,
        (2, 2),
    ),
    "blue-green": ("Rollout", "strategy: {blueGreen: {}}", 5, (5, 0)),
}


@pytest.mark.parametrize(("kind", "spec", "replicas", "expected"), **table(STEPS))
def test_the_steps_of_a_rollout(kind, spec, replicas, expected):
    assert Strategy.of(kind, load(spec)).steps(kind, replicas) == expected


@pytest.mark.parametrize(
    ("spec", "succeeded", "pods"),
    [({}, 0, 1), ({"parallelism": 4}, 0, 4), ({"parallelism": 4, "completions": 5}, 3, 2)],
)
def test_a_jobs_pods(spec, succeeded, pods):
    assert pods_at_once(spec, succeeded) == pods


SOURCES = {
    "all objects": ("Deployment ReplicaSet Pod", True, True),
    "no Deployment": ("ReplicaSet Pod", True, True),
    "no ReplicaSet": ("Deployment Pod", True, False),
    "only Pods": ("Pod", False, None),
    "no Pods": ("Deployment ReplicaSet", True, None),
}


@pytest.mark.parametrize(("kinds", "has_template", "is_exact"), **table(SOURCES))
def test_a_deployment_from_whatever_the_input_has(kinds, has_template, is_exact):
    catalog = catalog_of(*only(kinds, web()))
    found = catalog[WEB]
    assert catalog.keys == [WEB]
    assert found.replicas == 3
    assert [(revision.hash, revision.replicas) for revision in found.revisions] == [("abc", 3)]
    assert found.has_template == has_template
    assert (found.sample and found.sample.is_exact) == is_exact
    assert not found.is_paused
    assert look_alike(found.template, template("web", "1"))


def test_the_revision_with_the_deployments_template_is_current_even_without_pods():
    deployment, old, *pods = web()
    deployment["spec"]["template"] = template("web", "2")
    new = old | {
        "metadata": old["metadata"] | {"name": "web-new"},
        "spec": {"replicas": 1, "template": template("web", "2")},
    }
    retired = old | {"metadata": old["metadata"] | {"name": "web-gone"}, "spec": old["spec"] | {"replicas": 0}}
    found = catalog_of(deployment, new, old, retired, *pods)[WEB]
    assert [(revision.hash, revision.replicas) for revision in found.revisions] == [("abc", 3), ("new", 1)]
    assert [revision.hash for revision in catalog_of(deployment, new, old, *pods, counts_pods=True)[WEB].revisions] == [
        "abc"
    ]
    assert "template" not in snapshot_of(retired).objects["ReplicaSet"]["default", "web-gone"]["spec"]


def test_a_rollout_may_use_a_deployments_template_and_waits_where_it_is():
    reference = {"workloadRef": {"kind": "Deployment", "name": "base"}, "replicas": 2}
    found = catalog_of(
        manifest("Rollout", "r", "default", spec=reference), owner("Deployment", "base", template("base"))
    )["default/Rollout/r"]
    assert found.template["metadata"]["labels"] == {"app": "base"}
    assert found.is_paused


def test_a_stateful_set_from_its_pods_alone_keeps_their_names_and_claims():
    objects = only("Pod PersistentVolumeClaim", with_volumes(db(), "a", "b", "c"))
    found = catalog_of(*objects[:3], *objects[4:])[DB]
    assert found.pod_names == ("db-1", "db-2")
    assert not found.has_template
    assert found.spec["volumeClaimTemplates"] == [{"metadata": {"name": "data"}, "spec": {"storageClassName": "zonal"}}]


def test_a_stateful_set_knows_its_ordinals_and_its_outdated_pods():
    objects = db(ordinals={"start": 5})
    assert catalog_of(*objects)[DB].pod_names == ("db-5", "db-6", "db-7")
    assert catalog_of(*objects)[DB].sample.is_exact
    assert catalog_of(*objects, counts_pods=True)[DB].pod_names == ("db-0", "db-1", "db-2")
    objects[0]["status"]["updateRevision"] = "next"
    found = catalog_of(*objects)[DB]
    assert [revision.hash for revision in found.revisions] == ["abc", "next"]
    assert not found.sample.is_exact


@pytest.mark.parametrize(
    ("kind", "spec", "is_exact"),
    [
        ("Job", {}, True),
        ("DaemonSet", {}, True),
        ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}, False),
        ("StatefulSet", {}, False),
        ("ReplicaSet", {}, False),
    ],
)
def test_whether_a_pod_is_known_to_be_made_from_the_template(kind, spec, is_exact):
    found, pod = running(kind, "w", "a", **spec)
    assert catalog_of(found | {"status": {}}, pod)[f"default/{kind}/w"].sample.is_exact == is_exact


@pytest.mark.parametrize(
    ("message", "quotas", "stands"),
    [
        ("violates PodSecurity", [quota({})], True),
        ("exceeded quota: team", [], True),
        ("exceeded quota: team", [quota({})], False),
    ],
)
def test_a_refusal_stands_unless_the_simulation_can_judge_it(message, quotas, stands):
    deployment, replica_set, *pods = web()
    replica_set["status"] = {"conditions": [{"reason": "FailedCreate", "status": "True", "message": message}]}
    assert catalog_of(deployment, replica_set, *pods, *quotas)[WEB].revisions[-1].refusal == message * stands


def test_a_pod_that_stands_in_for_a_template_loses_its_node_and_its_route():
    pod = web("a", schedulerName="binpack")[-1]
    pod["metadata"]["annotations"] = {"schedop.io/routed": "binpack"}
    assert catalog_of(pod)[WEB].template["spec"] == {"containers": [container("1")]}


TEMPLATES = {
    "another spelling of a quantity": (template("a", "1000m"), True),
    "defaults": (template("a", "1", schedulerName="default-scheduler", volumes=[], nodeSelector={}), True),
    "another request": (template("a", "2"), False),
    "another label": (template("b", "1"), False),
    "another scheduler": (template("a", "1", schedulerName="own"), False),
}


@pytest.mark.parametrize(("other", "is_alike"), **table(TEMPLATES))
def test_templates_that_look_alike(other, is_alike):
    assert look_alike(template("a", "1"), other) == is_alike
