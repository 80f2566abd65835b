"""What a replay says about its input, and which configs `tune` tries on which nodes."""

from itertools import groupby

import pytest

from schedop.problems.errors import InputError
from schedop.replay.config import simulated_config
from schedop.routing.selectors import Selector
from schedop.savings import report
from schedop.savings.figures import current_metrics
from schedop.savings.limits import FailCondition
from schedop.savings.over_time.saving import Saving
from schedop.savings.replay_input import Scope, input_for_scope, missing_facts
from schedop.savings.shrink import rules
from schedop.savings.tuning.bound import lower_bound
from schedop.savings.tuning.existing import for_all_pods
from schedop.savings.tuning.options import example_candidates, first_candidate, options_for
from schedop.savings.tuning.variants import reordered, sample_of
from tests.support.generated import HOST, TYPE, ZONE, container, lone_pod, node, terminating
from tests.support.offline import ROOT, load, table, validate_saved
from tests.support.running import bound_claim, running, snapshot_of
from tests.support.shrink_cases import HOME, SAFE, SCRATCH_CLAIM, A, annotated, nodes, plan_of, with_metadata
from tests.support.untidy import manifest, template
from tests.support.what_if_cases import UNREADY, db, web

NODE, KINDS = node("n", 4, "a"), [manifest("Service", "s", "default"), manifest("Namespace", "default")]
MOUNTS = {
    "volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
}


def replay_of(*objects, scope=None, **fields):
    return input_for_scope(snapshot_of(*objects, **fields), scope or Scope())


NOTES = {
    "nothing": ([lone_pod("p")], {}, []),
    "a malformed Pod and a malformed Job": (
        [lone_pod("p", priority="x"), manifest("Job", "j", "default", spec=1)],
        {},
        ["Pod default/p was left out"],
    ),
    "an unknown class": ([lone_pod("p", priorityClassName="a")], {}, ["kind PriorityClass"]),
    "a class with its value": ([lone_pod("p", priorityClassName="a", priority=1)], {}, []),
    "an old snapshot": ([], {"fields": 1}, ["An earlier schedop"]),
    "a bound volume": ([*bound_claim("data", "a"), lone_pod("p", **MOUNTS)], {}, ["kind CSINode"]),
    "an unknown volume": (
        [*bound_claim("other", "a"), lone_pod("p", **MOUNTS)],
        {},
        ["kind CSINode", "Volumes of the Pod default/p were ignored"],
    ),
}


@pytest.mark.parametrize(("objects", "fields", "words"), **table(NOTES))
def test_the_notes_on_an_input(objects, fields, words):
    notes = replay_of(NODE, *KINDS, *objects, **fields).notes
    assert len(notes) == len(words)
    assert all(word in note for word, note in zip(words, notes, strict=True))


def test_only_the_unknown_volume_is_dropped():
    assert replay_of(NODE, lone_pod("p", **MOUNTS)).replayed[0].spec["volumes"] == MOUNTS["volumes"][:1]


def test_what_is_unknown_about_evictions():
    whole = manifest("PodDisruptionBudget", "b", "default"), manifest("Deployment", "d", "default")
    assert [
        len(missing_facts(snapshot)) for snapshot in (snapshot_of(), snapshot_of(*whole), snapshot_of(*whole, fields=1))
    ] == [2, 0, 1]


def test_the_scope_chooses_the_pods_and_the_nodes():
    objects = NODE, node("m", 4, "a"), lone_pod("a", labels={"x": "y"}, nodeName="n"), lone_pod("b", nodeName="n")
    assert [pod.name for pod in replay_of(*objects, scope=Scope(selector=Selector.parse("x=y"))).replayed] == ["a"]
    state = replay_of(*objects, scope=Scope(without_nodes=["n"])).state(keeps_places=True)
    assert [pod.node for pod in state.pods.values()] == [None, None]


def test_the_scope_chooses_the_namespaces():
    replay = replay_of(NODE, lone_pod("a", "shop"), lone_pod("b"), scope=Scope(namespaces=["shop"]))
    assert [pod.name for pod in replay.replayed] == ["a"]


def many_nodes(count):
    return [node(f"n{number:03}", 4, "a") for number in range(count)]


@pytest.mark.parametrize(("count", "scores_all_nodes"), [(100, False), (101, True)])
def test_only_a_large_cluster_needs_all_nodes_scored(count, scores_all_nodes):
    assert first_candidate(replay_of(*many_nodes(count), lone_pod("p"))).scores_all_nodes == scores_all_nodes


def test_a_sample_has_the_same_share_of_the_nodes_and_of_the_workloads():
    sample = sample_of(replay_of(*many_nodes(600), *(lone_pod(f"p{number}") for number in range(9))))
    assert {"nodes": len(sample.nodes), "pods": len(sample.replayed)} == {"nodes": 200, "pods": 3}


@pytest.mark.parametrize(
    ("run", "is_as_given", "is_by_workload"), [(0, True, True), (1, False, True), (2, False, False)]
)
def test_the_orders_of_three_runs(run, is_as_given, is_by_workload):
    replay = replay_of(NODE, *(item for name in "abcdef" for item in running("Deployment", name, "nnn")))
    pods = reordered(replay, run, seed=1).replayed
    assert (pods == replay.replayed) == is_as_given
    assert (len(list(groupby(pod.workload for pod in pods))) == 6) == is_by_workload


def test_a_job_on_one_node_is_no_workload_on_one_node():
    replay = replay_of(NODE, *running("Job", "j", "nn"), *running("Deployment", "d", "nn"))
    assert list(current_metrics(replay, None).spreads) == ["default/Deployment/d"]


def labelled(found, **labels):
    found["metadata"]["labels"] = {key: value for key, value in (found["metadata"]["labels"] | labels).items() if value}
    return found


@pytest.mark.parametrize(("instance_type", "label"), [("large", TYPE), (None, HOST), ("no label!", HOST)])
def test_nodes_are_preferred_by_their_type_or_else_by_their_name(instance_type, label):
    replay = replay_of(NODE, labelled(node("m", 8, "a"), **{TYPE: instance_type}), lone_pod("p"))
    preferences = options_for(replay, None)["preference"][1:]
    assert {(label in preference, "by name" in preference[0]) for preference in preferences} == {(True, label == HOST)}


@pytest.mark.parametrize(("zone", "by_zone"), [("b", True), ("a", False), (None, False)])
def test_spreading_over_zones_needs_several_zones_and_no_node_without_one(zone, by_zone):
    replay = replay_of(NODE, labelled(node("m", 4, "b"), **{ZONE: zone}), lone_pod("p"))
    assert ("over the zones'" in str(options_for(replay, None)["spreading"])) == by_zone


@pytest.mark.parametrize(("resource", "choices"), [("nvidia.com/gpu", 3), ("no name!/gpu", 2)])
def test_only_a_valid_name_of_a_gpu_gets_into_a_config(resource, choices):
    pod = lone_pod("p", containers=[{"name": "a", "resources": {"limits": {resource: 1}}}])
    assert len(options_for(replay_of(NODE, pod), None)["resources"]) == choices


@pytest.mark.parametrize(("count", "candidates"), [("8", 3), ("4", 2)])
def test_the_gpu_example_needs_large_gpu_nodes(count, candidates):
    large = labelled(node("g", 8, "a"), **{"nvidia.com/gpu.count": count})
    assert len(example_candidates(replay_of(large, lone_pod("p")))) == candidates


@pytest.mark.parametrize(("target", "name"), [("b", "b"), ("gone", "a")])
def test_the_tuned_profile_gets_all_pods(target, name):
    spec = {
        "route": {"schedulerName": target},
        "version": "1",
        "config": {"profiles": [{"schedulerName": name} for name in "ab"]},
    }
    assert for_all_pods(spec) == {"version": "1", "config": {"profiles": [{"schedulerName": name}]}}


def test_the_lower_bound_counts_daemon_sets_and_only_the_nodes_with_a_resource():
    agents = running("DaemonSet", "agent", ["n", "g"], template("agent", "2"))
    gpu = lone_pod("p", containers=[container() | {"resources": {"limits": {"nvidia.com/gpu": 1, "cpu": "1"}}}])
    replay = replay_of(NODE, node("g", 4, "b", 1), *agents, gpu, lone_pod("q", containers=[container("2")]))
    assert lower_bound(replay, "nodes", None) == 2


def test_a_figure_over_time_has_no_current_value():
    assert FailCondition.parse("busy.cores>default").bound == "default"
    with pytest.raises(InputError, match="over time"):
        FailCondition.parse("busy.cores>current")


def test_a_small_saving():
    assert [Saving("cores", [share], 0, 0, 0).is_small for share in (0.01, 0.3)] == [True, False]


@pytest.mark.usefixtures("fake_scheduler")
def test_a_missing_label_is_named():
    found = load((ROOT / "examples/bin-packing-across-zones.yaml").read_text())["spec"]
    config = simulated_config("x", validate_saved(found), None)
    replay = replay_of(NODE, node("m", 4, "a"), labelled(node("l", 4, "a"), **{ZONE: None}))
    assert [f"{ZONE} is missing on 1 node," in label for label in report._missing_labels(config, replay)] == [True]


def system(name, **fields):
    return with_metadata(nodes(name)[0] | fields, labels={"kubernetes.azure.com/mode": "system"})


DOWN = {"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}}
PARALLEL = db(["a", "home"], podManagementPolicy="Parallel")
HELD = {
    "a system node that is down does not count": (
        [*HOME, system("0", **DOWN), system("1"), system("a")],
        rules.SYSTEM_POOL,
        True,
    ),
    "an ephemeral volume may be given up": (
        [*HOME, A, *annotated(web("a", volumes=SCRATCH_CLAIM), SAFE, "true")],
        rules.SCRATCH,
        False,
    ),
    "a parallel StatefulSet does not wait for an unready Pod": (
        [*HOME, A, *PARALLEL[:-1], PARALLEL[-1] | {"status": UNREADY}],
        rules.DOES_NOT_START,
        False,
    ),
    "a terminating Pod is not part of the peak": (
        [*HOME, A, terminating(lone_pod("p"))],
        rules.UNKNOWN_PEAK,
        False,
    ),
}


@pytest.mark.usefixtures("fake_scheduler")
@pytest.mark.parametrize(("objects", "rule", "holds"), **table(HELD))
def test_near_misses_of_what_holds_a_node(tmp_path, objects, rule, holds):
    assert (rule.reason in [holder["reason"] for holder in plan_of(tmp_path, objects)["holders"].get("a", [])]) == holds
