"""What can move, what a rollout may do, and the arithmetic of savings."""

import pytest

from schedop.savings.figures import current_metrics, metrics_of
from schedop.savings.over_time.load import LOADS, generated_load
from schedop.savings.over_time.saving import Saving
from schedop.savings.prices import read_prices
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.savings.tuning.bound import lower_bound
from schedop.savings.tuning.existing import with_tuning
from schedop.savings.tuning.options import first_candidate, options_for
from schedop.snapshot.mobility import an_autoscaler_may_evict
from tests.support.generated import container, lone_pod, mixed_cluster, node, workload
from tests.support.offline import args_of, load, table, validate_saved
from tests.support.running import snapshot_of
from tests.support.stuck_pods import thing


def replay_of(*objects):
    return input_for_scope(snapshot_of(*objects), Scope())


def with_metadata(found, **fields):
    return found | {"metadata": found["metadata"] | fields}


ON_A = lone_pod("p", nodeName="a")
STAYING = {
    "its creator chose its node": (
        with_metadata(ON_A, managedFields=[{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}]),
        True,
    ),
    "Fargate's scheduler placed it": (lone_pod("p", nodeName="a", schedulerName="fargate-scheduler"), True),
    "a device claim": (lone_pod("p", nodeName="a", resourceClaims=[{"name": "gpu"}]), True),
    "an extended resource from a claim": (
        ON_A | {"status": {"extendedResourceClaimStatus": {"resourceClaimName": "x"}}},
        True,
    ),
    "an etcd without the mirror annotation": (lone_pod("etcd-a", "kube-system", nodeName="a"), True),
    "GKE's kube-proxy": (lone_pod("kube-proxy-a", "kube-system", nodeName="a"), False),
    "a DaemonSet's": (
        with_metadata(ON_A, ownerReferences=[{"kind": "DaemonSet", "name": "d", "controller": True}]),
        False,
    ),
}


@pytest.mark.parametrize(("pod", "holds_its_node"), **table(STAYING))
def test_what_stays_is_not_replayed_and_its_node_is_not_saved(pod, holds_its_node):
    replay = replay_of(node("a", 4, "z"), node("b", 4, "z"), pod)
    assert replay.replayed == []
    assert metrics_of(replay, {}, None, None).used == ({"a"} if holds_its_node else set())


def test_a_pod_stays_if_its_owners_template_names_a_node_and_moves_if_only_a_scheduler_did():
    owner, pod = workload("web", 1, nodeName="a")
    assert replay_of(node("a", 4, "z"), owner, pod).replayed == []
    owner["spec"]["template"] = {}
    assert len(replay_of(node("a", 4, "z"), owner, pod).replayed) == 1


@pytest.mark.parametrize(
    "labels", [{"node-role.kubernetes.io/control-plane": ""}, {"eks.amazonaws.com/compute-type": "fargate"}]
)
def test_an_empty_node_that_is_no_worker_is_not_saved(labels):
    replay = replay_of(with_metadata(node("a", 4, "z"), labels=labels))
    assert metrics_of(replay, {}, None, None).figures["nodes"] == 1


SAFE, SCRATCH = "cluster-autoscaler.kubernetes.io/safe-to-evict", [{"name": "v", "emptyDir": {}}]
EVICTIONS = {
    "a plain Pod": ({}, [], "ReplicaSet", True),
    "the autoscaler's annotation": ({SAFE: "false"}, [], "ReplicaSet", False),
    "until it completes": ({SAFE: "on-completion"}, [], "Job", False),
    "Karpenter's": ({"karpenter.sh/do-not-disrupt": "12h"}, [], "ReplicaSet", False),
    "local storage": ({}, SCRATCH, "ReplicaSet", False),
    "a host path": ({}, [{"name": "v", "hostPath": {"path": "/"}}], "ReplicaSet", False),
    "storage in memory": ({}, [{"name": "v", "emptyDir": {"medium": "Memory"}}], "ReplicaSet", True),
    "storage that may be lost": ({SAFE: "true"}, SCRATCH, "ReplicaSet", True),
    "a volume that may be lost": ({f"{SAFE}-local-volumes": "u, v"}, SCRATCH, "ReplicaSet", True),
    "another controller": ({}, [], "Workflow", False),
    "unless its Pod says so": ({SAFE: "true"}, [], "Workflow", True),
}


@pytest.mark.parametrize(("annotations", "volumes", "kind", "expected"), **table(EVICTIONS))
def test_what_an_autoscaler_may_evict(annotations, volumes, kind, expected):
    owners = [{"kind": kind, "name": "a", "controller": True}]
    written = with_metadata(lone_pod("p", volumes=volumes), annotations=annotations, ownerReferences=owners)
    assert an_autoscaler_may_evict(replay_of(node("a", 4, "z"), written).replayed[0]) == expected


def test_a_load_follows_its_seed_and_an_hpas_range():
    target = {"kind": "Deployment", "name": "app-0"}
    hpa = with_metadata(
        thing("HorizontalPodAutoscaler", "h", spec={"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 4}),
        namespace="team-0",
    )
    replay = replay_of(*mixed_cluster(), hpa)
    first, again, other = (generated_load(replay, LOADS["busy"], seed).hours for seed in (1, 1, 2))
    assert first == again != other
    assert {hour.replicas["team-0/Deployment/app-0"] for hour in first} == {4}
    assert len({name for hour in first[:24] for name in hour.rollouts}) == 36


def filled(name, zone, *cores):
    pods = [
        lone_pod(f"{name}-{number}", nodeName=name, containers=[container(str(size))])
        for number, size in enumerate(cores)
    ]
    return [node(name, 8, zone), *pods]


def test_spot_nodes_have_their_own_price_and_empty_nodes_cost_money(tmp_path):
    spot = node("b", 8, "z")
    spot["metadata"]["labels"]["karpenter.sh/capacity-type"] = "spot"
    replay = replay_of(*filled("a", "z", 6, 6), spot, node("c", 16, "z"))
    (tmp_path / "prices").write_text("{m-8: {on-demand: 4, spot: 1}, m-16: 10}")
    prices = read_prices(str(tmp_path / "prices"), replay.nodes)
    assert current_metrics(replay, prices).figures["cost"] == 15
    assert [lower_bound(replay, figure, prices) for figure in ("nodes", "cores", "cost")] == [1, 12, 3]


SENTENCES = {
    "a range": (
        [0.03, 0.09],
        0,
        "saves 3 to 9% of the cores, compared with the default config. On a busy day, evictions rise by about 25",
    ),
    "a loss": ([-0.04, 0], 0, "saves none of the cores, and adds up to 4%"),
    "Pending Pods are no saving": ([0.3, 0.3], 7, "leaves 7 more Pods Pending"),
}


@pytest.mark.parametrize(("shares", "pending", "words"), **table(SENTENCES))
def test_a_saving_in_words(shares, pending, words):
    assert words in Saving("cores", shares, 25, 0, pending).sentence("it")


EXISTING = """
route: {percent: 10, schedulerName: second}
workload: {replicas: 3}
ignoreWarnings: [HiddenFromAutoscalers]
config:
  parallelism: 8
  profiles:
    - schedulerName: first
    - schedulerName: second
      plugins: {score: {disabled: [{name: "*"}], enabled: [{name: ImageLocality, weight: 7}, {name: NodeResourcesFit, weight: 9}]}}
      pluginConfig:
        - {name: NodeResourcesFit, args: {ignoredResources: [example.com/a]}}
        - name: PodTopologySpread
          args: {defaultingType: List, defaultConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}
"""


def test_tuning_an_existing_profile_changes_only_its_scoring():
    replay, existing = replay_of(*mixed_cluster(deployments=6)), load(EXISTING)
    candidate = first_candidate(replay)._replace(preference=options_for(replay, None)["preference"][1])
    spec = with_tuning(existing, candidate.spec())
    assert {**spec, "config": None} == {**existing, "config": None}
    assert spec["config"]["parallelism"] == 8
    assert spec["config"]["profiles"][0] == {"schedulerName": "first"}
    assert with_tuning(spec, candidate.spec()) == spec

    validated = validate_saved(spec | {"config": {"profiles": spec["config"]["profiles"][1:]}})
    weights = dict(validated.runtime.pipelines["second"].stages["score"])
    assert weights == {"ImageLocality": 7, "NodeResourcesFit": 1, "PodTopologySpread": 2, "NodeAffinity": 2}
    fit, spreading = args_of(validated, "NodeResourcesFit"), args_of(validated, "PodTopologySpread")
    assert fit["ignoredResources"] == ["example.com/a"]
    assert fit["scoringStrategy"]["type"] == "MostAllocated"
    assert [constraint["whenUnsatisfiable"] for constraint in spreading["defaultConstraints"]] == [
        "DoNotSchedule",
        "ScheduleAnyway",
    ]
