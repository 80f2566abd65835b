"""What each filter's obstacles say about one node, and which remedies the obstacles offer."""

import pytest

from schedop.replay.config import simulated_config
from schedop.replay.state import ClusterState
from schedop.snapshot.objects import CORDON_TAINT
from schedop.why.obstacles.plugins import obstacles_of
from schedop.why.obstacles.untried import before_any_filter
from schedop.why.refusals import Refusal, Verdict
from schedop.why.remedies import Distance, Means, Obstacle, Step
from schedop.why.room import nodes_to_copy
from schedop.why.subject import Subject
from schedop.why.summary import summary_of
from tests.support.generated import HOST, ZONE, container, lone_pod
from tests.support.offline import table, validate_saved
from tests.support.running import bound_claim, snapshot_of
from tests.support.untidy import CLUSTER_WIDE, DEDICATED, DRIVER, REQUIRED, apart, manifest, spread
from tests.unit.why.scenarios import (
    CONTROL_PLANE,
    GPU,
    PORT,
    REFUSED,
    TWO,
    changed,
    claim,
    daemon,
    mounting,
    n,
    other,
    sized,
    tainted,
    w,
)

pytestmark = pytest.mark.usefixtures("fake_scheduler")


def subject_in(objects, spec=None, **fields):
    """Return the first Pending Pod as the subject."""
    state = ClusterState(snapshot_of(*CLUSTER_WIDE, *objects, is_whole=True))
    config = simulated_config("default", validate_saved(spec or {}), None)
    return Subject(state.pods_on(None)[0], state, config, **fields)


def obstacles(objects, plugin, spec=None):
    """Return a plugin's obstacles on the node n1, without the plugin's own words."""
    subject = subject_in(objects, spec)
    found = obstacles_of(plugin, subject, subject.cluster.nodes["n1"], "")
    return [obstacle for obstacle in found if " says: " not in obstacle.text]


def labelled_pod(name, node, **labels):
    return lone_pod(name, labels=labels, nodeName=node)


def attachable(count):
    return manifest("CSINode", "n1", spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]})


def with_init_port(**fields):
    return lone_pod("a", nodeName="n1", initContainers=[PORT["containers"][0] | {"name": "init"} | fields])


def avoiding(**fields):
    return {"podAntiAffinity": {REQUIRED: [apart("x")["podAntiAffinity"][REQUIRED][0] | fields]}}


FIT, SPREAD, AFFINITY = "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity"
DATA, CHOSEN = {"volumes": mounting("data")}, "volume.kubernetes.io/selected-node"
BACKED = manifest("DeviceClass", "gpu", spec={"extendedResourceName": GPU})
BY_REVISION = {"topologySpreadConstraints": spread("w", HOST, matchLabelKeys=["pod-template-hash", "absent"])}
IN_ZONE_A = {"nodeSelector": {ZONE: "a"}}
ONE_ON_EACH = {"homes": ["n1", "n2", None]}
# Each case has the cluster, the plugin, and words of the only obstacle. Without words, there is no obstacle.
CASES = {
    "a Pod of the same revision counts": (
        [*TWO, *w(homes=["n1", None], **BY_REVISION)],
        SPREAD,
        "counts these Pods: 0 in n2, 1 in n1.",
    ),
    "a Pod of another revision does not count": (
        [*TWO, labelled_pod("old", "n1", app="w", **{"pod-template-hash": "old"}), *w(**BY_REVISION)],
        SPREAD,
        None,
    ),
    "a zone that the Pod does not select does not count": (
        [*TWO, *w(homes=["n1", None], topologySpreadConstraints=spread("w"), **IN_ZONE_A)],
        SPREAD,
        None,
    ),
    "unless the constraint ignores the selector": (
        [*TWO, *w(homes=["n1", None], topologySpreadConstraints=spread("w", nodeAffinityPolicy="Ignore"), **IN_ZONE_A)],
        SPREAD,
        "0 in b, 1 in a",
    ),
    "evenly spread Pods": ([*TWO, *w(**ONE_ON_EACH, topologySpreadConstraints=spread("w"))], SPREAD, None),
    "too few domains": (
        [*TWO, *w(**ONE_ON_EACH, topologySpreadConstraints=spread("w", minDomains=3))],
        SPREAD,
        "fewer domains than its minDomains of 3",
    ),
    "a sidecar holds a port": ([n("n1"), with_init_port(restartPolicy="Always"), *w(**PORT)], "NodePorts", "default/a"),
    "an init container has given its port back": ([n("n1"), with_init_port(), *w(**PORT)], "NodePorts", None),
    "a volume is being made on another node": (
        [*TWO, claim("data", {CHOSEN: "n2"}), *w(**DATA)],
        "VolumeBinding",
        "is being made on n2",
    ),
    "a volume is being made on this node": ([*TWO, claim("data", {CHOSEN: "n1"}), *w(**DATA)], "VolumeBinding", None),
    "a node that can attach no volume": (
        [n("n1"), attachable(0), claim("data"), *w(**DATA)],
        "NodeVolumeLimits",
        "can attach 0 volumes",
    ),
    "a node that can attach the volume": (
        [n("n1"), attachable(1), claim("data"), *w(**DATA)],
        "NodeVolumeLimits",
        None,
    ),
    "a DeviceClass provides what the node lacks": ([n("n1"), BACKED, *w(**sized(**{GPU: "2"}))], FIT, None),
    "a node's own devices count beside a DeviceClass": (
        [n("n1", room={GPU: "1"}), BACKED, *w(**sized(**{GPU: "2"}))],
        FIT,
        "n1 has 1 of its 1 left",
    ),
    "a cordon's taint is the cordon": (
        [n("n1", **tainted(CORDON_TAINT, unschedulable=True)), *w()],
        "TaintToleration",
        "n1 is cordoned.",
    ),
    "another taint of a cordoned node": (
        [n("n1", taints=[DEDICATED], unschedulable=True), *w()],
        "TaintToleration",
        "does not tolerate the taint dedicated",
    ),
    "an anti-affinity covers the Pod's own namespace": (
        [n("n1"), labelled_pod("a", "n1", app="x"), *w(affinity=avoiding())],
        AFFINITY,
        "default/a is in the way",
    ),
    "unless a selector chooses other namespaces": (
        [
            n("n1"),
            labelled_pod("a", "n1", app="x"),
            *w(affinity=avoiding(namespaceSelector={"matchLabels": {"a": "b"}})),
        ],
        AFFINITY,
        None,
    ),
}


@pytest.mark.parametrize(("objects", "plugin", "words"), **table(CASES))
def test_the_obstacle_on_a_node(objects, plugin, words):
    texts = [obstacle.text for obstacle in obstacles(objects, plugin)]
    assert len(texts) == (1 if words else 0), texts
    assert all(words in text for text in texts), texts


def test_a_default_constraint_counts_only_the_pods_of_the_same_owner():
    hard = {"topologyKey": HOST, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    args = {"name": SPREAD, "args": {"defaultingType": "List", "defaultConstraints": [hard]}}
    objects = [*TWO, *other("stranger", ["n2", "n2"]), *w(homes=["n1", None])]
    [found] = obstacles(objects, SPREAD, {"config": {"profiles": [{"pluginConfig": [args]}]}})
    assert found.text.endswith("counts these Pods: 0 in n2, 1 in n1.")


@pytest.mark.parametrize(("keys", "has_the_hint"), [([], True), (["pod-template-hash"], False)])
def test_only_a_constraint_that_mixes_revisions_gets_the_hint_about_rollouts(keys, has_the_hint):
    constraints = spread("w", HOST, matchLabelKeys=keys)
    [found] = obstacles([*TWO, *w(homes=["n1", None], topologySpreadConstraints=constraints)], SPREAD)
    assert ("Old Pods count too" in found.text) == has_the_hint


def test_only_the_unmet_anti_affinity_is_narrowed_to_the_node():
    unmet, met = (apart(app, ZONE)["podAntiAffinity"][REQUIRED][0] for app in "xy")
    objects = [n("n1"), labelled_pod("a", "n1", app="x"), *w(affinity={"podAntiAffinity": {REQUIRED: [unmet, met]}})]
    [found] = obstacles(objects, AFFINITY)
    assert [term["topologyKey"] for term in found.remedies[-1].edits[0].value] == [HOST, ZONE]


@pytest.mark.parametrize(("priority", "priority_class"), [(0, "high"), (1000, "higher"), (2_000_000_000, "high")])
def test_a_daemon_set_gets_the_lowest_class_that_outranks_the_ordinary_pods(priority, priority_class):
    blocker = lone_pod("big", nodeName="n1", priority=priority, containers=[container("4")])
    [found] = obstacles([*TWO, manifest("PriorityClass", "higher", value=2000), blocker, *daemon()], FIT)
    assert found.remedies[-1].words == f"use the PriorityClass {priority_class}"


@pytest.mark.parametrize(("plugin", "is_named"), [("acme-device-plugin", True), ("other-device-plugin", False)])
def test_only_the_vendors_own_device_plugin_is_named(plugin, is_named):
    objects = [n("n1"), *other(plugin, [], kind="DaemonSet"), *w(**sized(**{"acme.com/fpga": "1"}))]
    [found] = obstacles(objects, FIT)
    assert (plugin in found.advice.text) == is_named


@pytest.mark.parametrize(("room", "step"), [({GPU: "1"}, Step.SLIP), ({}, Step.CONCESSION)])
def test_a_toleration_is_only_forgotten_on_a_node_that_has_the_pods_gpus(room, step):
    [found] = obstacles([n("n1", room=room, taints=[DEDICATED]), *w(**sized(**{GPU: "1"}))], "TaintToleration")
    assert [remedy.step for remedy in found.remedies] == [step]


def test_a_toleration_is_forgotten_even_if_the_control_plane_has_the_label_too():
    nodes = [n("n1", "data", taints=[DEDICATED]), n("n2"), n("cp", "data", labels={CONTROL_PLANE: ""})]
    [found] = obstacles([*nodes, *w(nodeSelector={"pool": "data"})], "TaintToleration")
    assert found.is_a_slip


def test_a_node_of_the_workloads_own_pool_is_copied_first():
    subject = subject_in([n("n1"), n("n2", "own"), *w(homes=["n2", None])])
    assert [node.name for node in nodes_to_copy(subject.cluster, subject.pod)] == ["n2", "n1"]


@pytest.mark.parametrize(("key", "has_advice"), [(ZONE, True), (HOST, False)])
def test_only_an_anti_affinity_by_a_wider_domain_asks_for_new_domains(key, has_advice):
    found, _siblings_rule = obstacles([n("n1"), *w(homes=["n1", None], affinity=apart("w", key))], AFFINITY)
    assert bool(found.advice) == has_advice


@pytest.mark.parametrize(("key", "place", "means"), [(ZONE, "b", [Means.ADD_NODES]), (HOST, "n2", [])])
def test_new_nodes_can_reach_a_zones_volume_but_not_a_nodes_volume(key, place, means):
    [found] = obstacles([*TWO, *bound_claim("data", place, key), *w(**DATA)], "VolumeBinding")
    assert [remedy.means for remedy in found.remedies] == means


def test_new_nodes_are_rather_not_copies_of_a_spot_node():
    def cost_of_new_nodes(labels):
        [found] = obstacles([n("n1", labels=labels), *w(nodeSelector={"disk": "ssd"})], "NodeAffinity")
        return next(remedy.cost for remedy in found.remedies if remedy.means == Means.ADD_NODES)

    assert cost_of_new_nodes({}) < cost_of_new_nodes({"karpenter.sh/capacity-type": "spot"})


def test_only_a_node_that_is_large_enough_is_copied():
    subject = subject_in([n("n1"), n("n2", cores=8), *w(cpu="5")])
    assert [node.name for node in nodes_to_copy(subject.cluster, subject.pod)] == ["n2"]


@pytest.mark.parametrize(("conditions", "topics"), [([], ["scheduler"]), (REFUSED, [])])
def test_an_unknown_scheduler_is_an_obstacle_only_until_that_scheduler_answers(conditions, topics):
    subject = subject_in([*TWO, *changed(w(schedulerName="own"), "status", conditions=conditions)], is_served=False)
    assert [obstacle.topic for _, obstacle in before_any_filter(subject)] == topics


def refusal(node, text, distance):
    return Refusal((text,), [node], {node: [(text, Obstacle(text, text, distance=distance))]})


@pytest.mark.parametrize(
    ("distance", "summary"),
    [
        (Distance.NO_ROOM, "Second."),
        (Distance.KEPT_FOR_OTHERS, "No node that the Pod may use is left in the pool general."),
    ],
)
def test_the_summary_after_the_closest_node_is_gone(distance, summary):
    verdict = Verdict([], [refusal("n1", "First.", Distance.NO_ROOM), refusal("n2", "Second.", distance)], {})
    assert summary_of(subject_in([*TWO, *w()]), verdict, gone=["n1"]) == summary
