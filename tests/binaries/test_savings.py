"""`shrink`, `simulate --autoscaler` and `tune`'s savings, with the real scheduler."""

import re

import pytest
import yaml

from tests.binaries.test_simulate import MOST_ALLOCATED, report_of, run, written
from tests.support.generated import PRICES, ZONE, container, lone_pod, mixed_cluster, node, saved, workload
from tests.support.harness import ROOT, profile
from tests.support.offline import first_is_quick, validate_saved
from tests.support.running import whole_snapshot
from tests.support.shrink_cases import HOLDERS, PLANS, check_holder, check_plan

PACKING = ROOT / "examples/bin-packing-across-zones.yaml"


def placed(name, homes, **spec):
    owner, *pods = workload(name, len(homes), **spec)
    for placed_pod, home in zip(pods, homes, strict=True):
        placed_pod["spec"]["nodeName"] = home
    return [owner, *pods]


def some_are_quick(cases, *quick):
    return [case if case in quick else pytest.param(case, marks=pytest.mark.full) for case in cases]


@pytest.mark.parametrize("name", some_are_quick(PLANS, "so does an Argo Rollout", "and may not get worse"))
def test_the_plans_of_shrink(tmp_path, name):
    check_plan(tmp_path, PLANS[name])


@pytest.mark.parametrize("name", ["a zonal volume", "a Pod that uses more than it requests", "a nightly Job's pool"])
def test_what_holds_a_node(tmp_path, name):
    check_holder(tmp_path, *HOLDERS[name])


def small_cluster():
    nodes = [node(f"n{number}", 8, f"zone-{number % 2}") for number in range(6)]
    homes = [[f"n{(number + offset) % 6}" for offset in range(4)] for number in range(5)]
    return [
        *nodes,
        *(item for n, own in enumerate(homes) for item in placed(f"app-{n}", own, containers=[container("1")])),
    ]


@pytest.mark.parametrize("version", first_is_quick(["1.34", "1.29"]))
def test_one_seed_gives_one_answer_over_time(tmp_path, version):
    flags = "--snapshot", saved(tmp_path / "c.json", small_cluster()), "--kubernetes-version", version
    first, again = (report_of(*flags, "--autoscaler", "--runs=1")["baselines"]["default"]["overTime"] for _ in range(2))
    assert first == again
    assert first["busy"].keys() == {"cores", "nodes", "evictions", "waited", "pending"}
    assert 20 < first["calm"]["cores"]["max"] < 48
    assert first["busy"]["pending"]["max"] == 0


@pytest.mark.full
def test_packing_pays_where_pods_may_not_be_evicted_and_a_gate_sees_that(tmp_path):
    objects = small_cluster()
    for item in objects:
        item["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    flags = "--snapshot", saved(tmp_path / "c.json", objects), "--prices", written(tmp_path / "p.json", PRICES)
    gates = "--fail-if=calm.cost<default", "--fail-if=calm.evictions>0"
    done = run("simulate", PACKING, *flags, "--autoscaler", "--runs=1", "-o", "markdown", *gates)
    assert done.returncode == 1
    assert done.stdout.count("**Failed:**") == 1
    assert "fails for calm.cost<default" in done.stdout
    assert re.search(r"\*\*`Beside an autoscaler, binpack-zones saves \d+( to \d+)?% of the cost", done.stdout)


def test_what_a_dump_lacks_is_named(tmp_path):
    objects = [node("a", 8, "a"), *placed("web", ["a", "gone"])]
    del objects[0]["metadata"]["labels"][ZONE]
    report = report_of(PACKING, "--snapshot", saved(tmp_path / "c.json", objects), "--runs=1")
    assert report["baselines"]["current"]["figures"]["unplaced"]["max"] == 0
    assert any("lacks the node gone" in note for note in report["leftOut"])
    assert f"The label {ZONE} is missing on 1 node" in report["results"][0]["leftOut"][0]


def test_tune_offers_nothing_where_no_pod_can_move(tmp_path):
    objects = [node("a", 8, "a"), node("b", 8, "a"), *(lone_pod(n, nodeName=n, schedulerName="other") for n in "ab")]
    done = run("tune", "--snapshot", saved(tmp_path / "c.json", objects))
    assert done.returncode == 1
    assert done.stdout == ""
    assert "No Pod can move" in done.stderr


@pytest.mark.full
def test_tune_keeps_an_existing_profiles_route_or_asks_for_its_file(tmp_path):
    existing = profile("tuned", MOST_ALLOCATED | {"route": {"percent": 10}}, labels={"team": "a"})
    objects = [*mixed_cluster(deployments=9), existing]
    refused = run("tune", "--snapshot", whole_snapshot(tmp_path / "saved.json", objects))
    assert refused.returncode == 2
    assert "give its file with --profile" in refused.stderr

    done = run("tune", "--snapshot", saved(tmp_path / "dump.json", objects), "--runs=2")
    printed = yaml.safe_load(done.stdout)
    assert {**printed, "spec": printed["spec"] | {"config": None}} == {
        **existing,
        "spec": existing["spec"] | {"config": None},
    }
    assert printed["spec"]["config"] != existing["spec"]["config"]
    assert validate_saved(printed["spec"]).valid


def with_pools():
    """The small GPU nodes cost most, and the general pool has two sizes."""
    objects = mixed_cluster(deployments=24)
    for pool_node in (item for item in objects if item["kind"] == "Node"):
        pool_node["metadata"]["labels"]["pool"] = "general"
    gpus = [node(f"gpu-{zone}", 12, f"zone-{zone}", 4) for zone in "abc"]
    asking = container("1") | {"resources": {"limits": {"cpu": "1", "nvidia.com/gpu": 1}}}
    for gpu in gpus:
        gpu["metadata"]["labels"]["pool"] = "gpu"
    return [*objects, *gpus, *placed("train", ["gpu-a"], containers=[asking])]


@pytest.mark.full
def test_tune_finds_a_cheap_config_on_a_cluster_with_pools(tmp_path):
    prices = written(tmp_path / "prices.json", {"m-8": 0.6, "m-16": 1, "m-32": 1.6, "m-12": 4})
    done = run("tune", "--snapshot", saved(tmp_path / "c.json", with_pools()), "--prices", prices, "--runs=2")
    # One GPU node, and two of the cheapest nodes in each zone.
    assert float(re.search(r"This config: cost (?:.* to )?([\d.]+), cores", done.stderr)[1]) <= 13.6, done.stderr
    assert done.stderr.splitlines()[1].startswith("Beside an autoscaler, this profile ")
