"""The simulated days, the model of the autoscaler, and a whole `tune`, on the fake scheduler."""

import asyncio
import json

import pytest

from schedop.replay.config import default_config, simulated_config
from schedop.savings.over_time.load import HOURS, LOADS, Hour, Load, generated_load
from schedop.savings.over_time.run import run_days
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.savings.tuning.variants import running_sample_of
from schedop.schedulers.release import Release
from tests.support.generated import ZONE, container, lone_pod, mixed_cluster, node
from tests.support.harness import profile
from tests.support.offline import schedop, table
from tests.support.running import running, snapshot_of, with_classes
from tests.support.untidy import apart, budget, pool_node, template
from tests.support.what_if_cases import NODES, changed, web

pytestmark = pytest.mark.usefixtures("fake_scheduler")
WEB, QUIET = "default/Deployment/web", Hour({}, [], [])


def days(objects, busy=QUIET, **scope):
    """The figures of a second day whose first hour is `busy`, and the cores after that hour."""
    replay = input_for_scope(snapshot_of(*objects), Scope(**scope))
    load = Load([busy if hour == 24 else QUIET for hour in range(HOURS)], may_evict_jobs=True)
    config = simulated_config("default", default_config(Release(1, 34)), None)
    found = asyncio.run(run_days(replay, config, load, 1, None, lambda _: None))
    return found.figures | {"after": found.hourly[24]}


def annotated(objects, **annotations):
    return [*objects[:-1], objects[-1] | {"metadata": objects[-1]["metadata"] | {"annotations": annotations}}]


GPUS = {"containers": [{"name": "a", "resources": {"limits": {"nvidia.com/gpu": 1, "cpu": "100m"}}}]}
AT_REST = {
    "little-used nodes are emptied": (web(), 1),
    "a node that is half full stays": (web(cpu="2"), 3),
    "Pods that avoid each other keep their nodes": (web(affinity=apart("web")), 3),
    "Pods need room": (web(cpu="1500m"), 2),
    "a budget holds the nodes": ([*web(), budget("web", minAvailable=3)], 3),
    "a Pod needs its zone": (
        [
            *web("a", nodeSelector={ZONE: "zone-a"}),
            *running("Job", "j", "b", template("j", nodeSelector={ZONE: "zone-b"})),
        ],
        2,
    ),
    "a GPU node counts its GPUs": (
        [node("g", 8, "z", 2), node("h", 8, "z", 2), *running("Job", "j", "gh", template("j") | {"spec": GPUS})],
        2,
    ),
    "a Job that cannot retry stays in the load": (running("Job", "j", "abc", backoffLimit=0), 1),
    "a bare Pod holds its node": ([*web("aa", "1900m"), lone_pod("p", nodeName="b")], 2),
}


@pytest.mark.parametrize(("objects", "nodes"), **table(AT_REST))
def test_the_nodes_that_stay_at_rest(objects, nodes):
    assert {key: days([*NODES, *objects])[key] for key in ("nodes", "pending", "evictions")} == {
        "nodes": nodes,
        "pending": 0,
        "evictions": 0,
    }


def test_pods_outside_the_scope_hold_their_nodes():
    assert (
        days([*NODES, *web("a"), *running("Deployment", "other", "bc", namespace="other")], namespaces=["default"])[
            "nodes"
        ]
        == 2
    )


def test_the_node_type_that_wastes_least_is_added():
    found = days([NODES[0], pool_node("large", 16, "z"), *web("a", "3")], Hour({WEB: 3}, [], []))
    assert found["after"] == 12
    assert found["waited"] == 2
    assert found["pending"] == 0


def test_a_node_that_helps_no_pod_is_taken_away_again():
    alone = {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": ZONE, "labelSelector": {}}]
        }
    }
    found = days([NODES[0], *web("a", "3", affinity=alone)], Hour({WEB: 2}, [], []))
    assert found["after"] == 4
    assert found["pending"] == 1


def test_a_made_up_job_runs_until_its_hour():
    assert days([NODES[0], *web("a", "3")], Hour({}, [(4, 30)], []))["cores"] == 4 + 4 * 6 / 24


def load_of(*objects):
    replay = input_for_scope(snapshot_of(*NODES, *objects), Scope())
    return generated_load(replay._replace(replayed=replay.runnable()), LOADS["busy"], 1)


@pytest.mark.parametrize("cores", ["500", "512Mi"])
def test_a_pod_that_can_never_run_does_not_shape_the_load(cores):
    assert load_of(*web(), *running("Deployment", "typo", [None], template("typo", cores))) == load_of(*web())
    assert "default/Deployment/next" in str(load_of(*web(), *running("Deployment", "next", [None])))


def test_the_users_jobs_run_again_each_day_and_made_up_jobs_are_like_them():
    protected = annotated(running("Job", "j", "a"), **{"karpenter.sh/do-not-disrupt": "true"})
    load = load_of(*web(), *protected)
    assert [hour for hour, events in enumerate(load.hours) if events.reruns] == [0, 24]
    assert load.may_evict_jobs is False
    assert load_of(*web()).may_evict_jobs


def test_the_cost_is_never_below_that_of_the_users_gpu_job(tmp_path):
    (tmp_path / "prices").write_text("{m-4: 1, m-8: 50}")
    objects = [*NODES, node("g", 8, "z", 1), *web(), *running("Job", "j", "g", template("j") | {"spec": GPUS})]
    flags = "--snapshot", with_classes(tmp_path / "c.json", objects), "--prices", tmp_path / "prices", "--runs=1"
    done = schedop("simulate", *flags, "--autoscaler", "-o", "json", "--html", tmp_path / "page.html")
    assert json.loads(done.out)["baselines"]["default"]["overTime"]["calm"]["cost"]["min"] >= 50
    assert "Cost an hour with a calm load" in (tmp_path / "page.html").read_text()


def test_tune_says_so_where_no_config_is_better(tmp_path):
    done = schedop(
        "tune",
        "--snapshot",
        with_classes(tmp_path / "c.json", [*NODES, *changed(web(), spec={"containers": [container("3")]})]),
        "--runs=2",
    )
    assert done.code == 1
    assert done.out == ""
    assert done.err.startswith("No config that was tried beats")
    assert "The lower bound, by sizes alone: cores 5." in done.err


def test_a_running_sample_has_the_pods_of_its_nodes():
    small, large = (input_for_scope(snapshot_of(*mixed_cluster(scale=scale)), Scope()) for scale in (1, 6))
    sample = running_sample_of(large)
    names = {node.name for node in sample.nodes}
    assert running_sample_of(small) is small
    assert len(names) == 54
    assert [*sample.staying, *sample.replayed] == [
        pod for pod in (*large.staying, *large.replayed) if pod.node in names
    ]


def test_no_node_is_added_that_the_pod_may_not_use():
    zonal = web("a", "3", nodeSelector={ZONE: "zone-a"})
    found = days(
        [NODES[0], pool_node("small", 3, "z"), lone_pod("p", nodeName="small"), *zonal], Hour({WEB: 2}, [], [])
    )
    assert found["after"] == 11
    assert found["pending"] == 0


def test_a_figure_without_a_load_is_that_of_the_single_replay(tmp_path):
    flags = "--snapshot", with_classes(tmp_path / "c.json", [*NODES, *web()]), "--runs=1", "--autoscaler"
    (tmp_path / "p.yaml").write_text(json.dumps(profile("same", {})))
    done = schedop("simulate", tmp_path / "p.yaml", *flags, "--fail-if=nodes>2", "--fail-if=calm.nodes>2")
    assert done.code == 1
    assert "fails for nodes>2" in done.out + done.err
    assert "fails for calm" not in done.out + done.err
