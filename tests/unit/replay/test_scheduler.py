"""What the scheduler is told and asked, and what a stand-in of another minor can do."""

import asyncio

import pytest

from schedop.replay import bodies, features
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import default_config, simulated_config
from schedop.replay.extenders import TieBreak
from schedop.replay.markers import Markers
from schedop.replay.profiles import WHOLE, Profiles
from schedop.replay.scheduler import Candidate, Purpose
from schedop.replay.state import ClusterState
from schedop.schedulers.release import Release
from schedop.snapshot import kinds
from schedop.snapshot.contents import pods_of
from tests.support.fake.scheduler import FakeScheduler
from tests.support.generated import HOST, container, lone_pod
from tests.support.offline import table, validate_saved
from tests.support.running import bound_claim, running, snapshot_of
from tests.support.untidy import REQUIRED, manifest, template
from tests.support.what_if_cases import NODES, SHARED, web

pytestmark = pytest.mark.usefixtures("fake_scheduler")


def usual():
    return simulated_config("default", default_config(Release(1, 34)), None)


def simulated(objects, script):
    async def run():
        async with SimulatedCluster.running(
            ClusterState(snapshot_of(*NODES, *objects)), usual(), purpose=Purpose.CAUSES
        ) as cluster:
            return await script(cluster)

    return asyncio.run(run())


def test_a_refused_pod_is_tried_again_only_after_a_change_that_could_help(monkeypatch):
    tried, attempt = [], FakeScheduler._try
    monkeypatch.setattr(
        FakeScheduler, "_try", lambda self, pod, body: tried.append(pod.labels.get("app")) or attempt(self, pod, body)
    )

    async def script(cluster):
        counts = []
        for change in (
            lambda: None,
            lambda: cluster.scale("default/Deployment/web", 4),
            lambda: cluster.scale("default/Deployment/web", 1),
        ):
            change()
            await cluster.settle()
            counts.append(tried.count("big"))
        return counts

    assert simulated([*web(), *running("Deployment", "big", [None] * 5, template("big", "9"))], script) == [5, 5, 6]


def test_a_pod_that_needs_a_later_pod_is_placed_after_it():
    near = {"podAffinity": {REQUIRED: [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "cache"}}}]}}

    async def script(cluster):
        return await cluster.scheduler.place(cluster.waiting()), {pod.node for pod in cluster.state.pods.values()}

    failed, nodes = simulated([lone_pod("first", affinity=near), lone_pod("cache", labels={"app": "cache"})], script)
    assert failed == []
    assert len(nodes) == 1


def test_a_nominated_pod_keeps_its_room_until_it_is_placed():
    waiting = lone_pod("early", containers=[container("4")], nodeSelector={HOST: "a"}) | {
        "status": {"nominatedNodeName": "a"}
    }

    async def script(cluster):
        other, profile = cluster.state.pods["default/other"], cluster.scheduler.config.main_profile
        [answer] = await cluster.scheduler.ask(profile, [(WHOLE, other)])
        await cluster.schedule()
        return answer.nodes, cluster.state.pods["default/early"].node

    assert simulated([waiting, lone_pod("other")], script) == (["b", "c"], "a")


def test_a_removed_node_takes_its_own_pods_and_the_others_come_back():
    async def script(cluster):
        cluster.remove_node("a")
        await cluster.settle()
        return sorted(pod.workload_kind for pod in cluster.state.bound), cluster.state.pods_on(None)

    tied = {
        "nodeAffinity": {
            REQUIRED: {
                "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]
            }
        }
    }
    agents = (
        running("DaemonSet", "agent", "abc")[1:]
        + running("DaemonSet", "late", [None], template("late", "9", affinity=tied))[1:]
    )
    assert simulated([*web("a"), *agents], script) == (["DaemonSet", "DaemonSet", "Deployment"], [])


def victim(priority, start="2026-01-01T00:00:00Z"):
    return pods_of(snapshot_of(lone_pod("v", priority=priority) | {"status": {"startTime": start} if start else {}}))[0]


CANDIDATES = {
    "no broken budget": (([victim(9)], 0), ([victim(1)], 1)),
    "the lowest of the highest priorities": (([victim(1)] * 3, 0), ([victim(2)], 0)),
    "fewer victims, even with negative priorities": (([victim(-1)], 0), ([victim(-1)] * 2, 0)),
    "the latest start among the highest priority": (
        ([victim(1, "2026-02-01T00:00:00Z"), victim(0)], 0),
        ([victim(1), victim(0, None)], 0),
    ),
}


@pytest.mark.parametrize(("better", "worse"), **table(CANDIDATES))
def test_the_node_that_preemption_picks(better, worse):
    assert Candidate("b", *better).harm < Candidate("a", *worse).harm


def test_ranks_differ_follow_the_seed_and_never_outweigh_a_point():
    def ranks(seed):
        ties = TieBreak(["a", "b", "c"], seed)
        for name in ("a", "new", "newer"):
            ties.add(name)
        scores = [
            int(entry.split(": ")[-1].strip("}]"))
            for entry in ties.rank({"NodeNames": ["a", "b", "c", "new", "newer"]}).split("},")
        ]
        assert len(set(scores)) == 5
        assert 10 * max(scores) < ties.factor
        return scores

    assert ranks(1) == ranks(1) != ranks(2)


@pytest.mark.parametrize(
    ("turn", "changed", "events", "needs"),
    [
        (1, [], "Node ADDED, Pod ADDED", "Too many pods"),
        (
            2,
            [kinds.VOLUME],
            "Node MODIFIED, Pod MODIFIED, PersistentVolume ADDED, PersistentVolumeClaim ADDED",
            "Too many pods",
        ),
        (
            2,
            [kinds.CLAIM],
            "Node MODIFIED, Pod MODIFIED, PersistentVolume ADDED, PersistentVolumeClaim ADDED",
            "Too many pods",
        ),
        (3, [kinds.REPLICA_SET], "Node MODIFIED, Pod MODIFIED, ReplicaSet ADDED", "topology spread"),
    ],
)
def test_a_marker_follows_each_kind_that_changed(turn, changed, events, needs):
    markers = Markers(turn, changed)
    assert ", ".join(f"{kind.name} {how}" for kind, how, _ in markers.events()) == events
    assert [
        message for message in ("Too many pods", "topology spread", "free ports") if markers.have_arrived(message)
    ] == [needs]


def test_what_the_scheduler_gets_of_a_pod():
    written = lone_pod("p", volumes=[{"name": "tmp", "emptyDir": {}}, *SHARED], resourceClaims=[{"name": "gpu"}])
    written["status"] = {"phase": "Running", "startTime": "2026-01-01T00:00:00Z"}
    devices = [manifest(kind.name, "x", spec={}) for kind in bodies.DEVICE_KINDS]
    bare, whole = snapshot_of(written), snapshot_of(written, *bound_claim("shared", "z"), *devices)
    [pod] = pods_of(bare)
    asked = [bodies.question_body(snapshot, pod, "n", "s")["spec"] for snapshot in (bare, whole)]
    assert [(len(spec["volumes"]), spec.get("resourceClaims")) for spec in asked] == [
        (1, None),
        (2, [{"name": "gpu", "resourceClaimName": "p-gpu"}]),
    ]
    bound = bodies.pod_body(bare, pod._replace(node="a"), "n", "s")
    assert len(bound["spec"]["volumes"]) == 2
    assert list(bound["status"]) == ["startTime"]
    claim = bound_claim("c", "z")[1]
    marked = [
        bodies.object_body(kinds.CLAIM, claim | {"status": {"phase": phase}})["metadata"]
        for phase in ("Bound", "Pending")
    ]
    assert ["annotations" in metadata for metadata in marked] == [True, False]


def test_only_the_profiles_that_a_command_needs_are_started():
    config = usual()
    twice = Profiles(config._replace(profiles_by_name={"a": config.main_profile, "b": config.main_profile}))
    placing, changing, explaining = (
        twice.written(1, only_places=a, explains=b) for a, b in ((True, False), (False, False), (False, True))
    )
    assert [len(profiles) for profiles in (placing, changing, explaining)] == [
        1,
        4,
        4 + len(config.main_profile.filters),
    ]
    assert [profiles[-1]["percentageOfNodesToScore"] for profiles in (placing, changing)] == [0, 100]
    [ports] = (entry["plugins"] for entry in explaining if entry["schedulerName"] == "0-NodePorts")
    assert [[step["name"] for step in ports[point]["enabled"]] for point in ("preFilter", "filter")] == [
        ["NodePorts"]
    ] * 2
    assert "reserve" not in placing[0]["plugins"]


def test_what_a_config_leaves_out_is_named():
    spec = "{scheduler: scheduler-plugins, config: {extenders: [{urlPrefix: 'http://a', filterVerb: f, managedResources: [{name: a.com/b}]}], profiles: [{plugins: {multiPoint: {enabled: [{name: Coscheduling}]}, queueSort: {enabled: [{name: Coscheduling}], disabled: [{name: '*'}]}, postFilter: {disabled: [{name: DefaultPreemption}]}}}]}}"
    config = simulated_config("p", validate_saved(spec), None)
    assert [tuple(part) for part in config.unasked] == [
        ("an extender", {"a.com/b"}),
        ("the plugin Coscheduling", set()),
    ]
    assert config.main_profile.preempts is False
    assert usual().main_profile.preempts is True
    assert "Coscheduling" not in str(config.main_profile.stages)


STAND_INS = {
    "an older minor turns on what the cluster has": (
        34,
        33,
        {},
        {"PodLevelResources": True},
        "DynamicResourceAllocation",
    ),
    "a newer minor turns off what the cluster lacks": (
        33,
        34,
        {},
        {"PodLevelResources": False, "DynamicResourceAllocation": False},
        "",
    ),
    "the user's gate counts": (34, 33, {"PodLevelResources": False, "DynamicResourceAllocation": False}, {}, ""),
    "a locked gate is left alone": (33, 35, {}, {"PodLevelResources": False}, ""),
}


@pytest.mark.parametrize(("wanted", "actual", "given", "gates", "lacking"), **table(STAND_INS))
def test_a_stand_in_gets_the_clusters_gates(wanted, actual, given, gates, lacking):
    assert features.stand_in_gates(wanted, actual, given) == (gates, lacking.split())


def test_a_mac_stands_in_for_a_newer_cluster():
    gates, lacking = features.stand_in_gates(37, 34, {})
    assert gates["DRAExtendedResource"] is True
    assert "DRADeviceTaintRules" in lacking
    assert "DRAExtendedResource" not in lacking


def devices(**fields):
    return manifest("ResourceSlice", "s", spec={"devices": [{"name": "d", **fields}]})


def with_status(**status):
    return lone_pod("p") | {"status": status}


RESIZED = {"name": "app", "resources": {"requests": {"cpu": "3"}}}
OWN = {"requests": {"cpu": "1"}}
USES = {
    "nothing": ([lone_pod("p", hostNetwork=True, tolerations=[{"operator": "Exists"}]), devices()], ""),
    "a Pod's own requests": ([lone_pod("p", resources=OWN) | {"status": {"resources": OWN}}], "PodLevelResources"),
    "in a template": (web([], resources=OWN), "PodLevelResources"),
    "their resize": (
        [lone_pod("p", resources=OWN) | {"status": {"resources": {}}}],
        "PodLevelResources InPlacePodLevelResourcesVerticalScaling",
    ),
    "a resize": ([with_status(containerStatuses=[RESIZED])], "InPlacePodVerticalScaling"),
    "a waiting container is no resize": (
        [with_status(containerStatuses=[RESIZED | {"state": {"waiting": {"reason": "a"}}}])],
        "",
    ),
    "own users on the host's network": ([lone_pod("p", hostNetwork=True, hostUsers=False)], "NodeDeclaredFeatures"),
    "a restart rule": (
        [lone_pod("p", containers=[container(restartPolicyRules=[{"action": "RestartAllContainers"}])])],
        "NodeDeclaredFeatures",
    ),
    "a comparison": ([lone_pod("p", tolerations=[{"operator": "Gt"}])], "TaintTolerationComparisonOperators"),
    "a tainted device": ([devices(taints=[{"key": "a", "effect": "NoSchedule"}])], "DRADeviceTaints"),
    "a rule": ([manifest("DeviceTaintRule", "r")], "DRADeviceTaintRules"),
}


@pytest.mark.parametrize(("objects", "expected"), **table(USES))
def test_the_features_that_an_input_uses(objects, expected):
    assert features.features_in_use(features._FEATURES, snapshot_of(*objects)) == expected.split()
