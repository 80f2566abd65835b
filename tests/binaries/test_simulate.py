"""`simulate`, `tune` and `why` on generated clusters, with the real scheduler."""

import json
import re
import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from schedop.controlplane import binaries
from tests.support.generated import PRICES, ZONE, container, lone_pod, mixed_cluster, node, saved, workload
from tests.support.harness import ROOT, eventually, profile, with_args
from tests.support.offline import validate_saved

SCHEDOP = [sys.executable, "-m", "schedop"]
MOST_ALLOCATED = with_args("NodeResourcesFit", {"scoringStrategy": {"type": "MostAllocated"}})


def run(*arguments):
    return subprocess.run([*SCHEDOP, *map(str, arguments)], capture_output=True, text=True)


def report_of(*arguments):
    done = run("simulate", *arguments, "-o", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def written(file, value):
    file.write_text(json.dumps(value))
    return file


def most(result, figure):
    return result["figures"][figure]["max"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("cluster") / "cluster.json", mixed_cluster(deployments=18))


@pytest.mark.full
def test_one_seed_gives_one_answer(cluster):
    first, again, other = (report_of("--snapshot", cluster, "--runs=1", f"--seed={seed}") for seed in (3, 3, 4))
    assert first == again
    assert first["baselines"]["default"]["placements"] != other["baselines"]["default"]["placements"]
    assert first["baselines"]["current"]["placements"]["team-0/app-0-abc-0"] == "node-00"


@pytest.mark.full
def test_the_examples_and_the_advice_do_what_they_claim(tmp_path):
    heavy = with_args("NodeResourcesFit", {"scoringStrategy": {"type": "MostAllocated"}})
    heavy["config"]["profiles"][0]["plugins"] = {"score": {"enabled": [{"name": "NodeResourcesFit", "weight": 5}]}}
    names = [
        "bin-packing",
        "bin-packing-across-zones",
        "zone-spreading",
        "several-profiles",
        "extender-sidecar",
        "load-aware-packing",
        "gang-scheduling",
    ]
    files = [ROOT / f"examples/{name}.yaml" for name in names]
    files += [
        written(tmp_path / f"{n}.json", profile(n, spec)) for n, spec in (("opposed", MOST_ALLOCATED), ("heavy", heavy))
    ]
    objects = mixed_cluster()
    for item in objects:
        item.get("spec", {})["schedulerName"] = "batch"
    report = report_of(*files, "--snapshot", saved(tmp_path / "cluster.json", objects), "--runs=1")
    found, usual = (
        {result["name"]: result for result in report["results"]},
        most(report["baselines"]["default"], "nodes"),
    )

    assert most(found["binpack-zones"], "nodes") <= usual - 3
    assert max(most(found[name], "nodes") for name in ("binpack", "workloads")) < usual
    for name in ("binpack", "binpack-zones", "workloads", "zone-spread"):
        assert [most(found[name], figure) for figure in ("unplaced", "onOneNode", "loseZone")] == [0, 0, 0]
    assert min(most(found[name], "nodes") for name in ("opposed", "heavy")) >= usual - 1
    assert most(found["heavy"], "onOneNode") > 0
    left_out = [found[name]["leftOut"][0] for name in ("with-extender", "load-aware", "gang")]
    assert [note.split()[:2] for note in left_out] == [
        ["The", "extenders"],
        ["TargetLoadPacking", "did"],
        ["Coscheduling", "did"],
    ]


def test_the_gpu_example_keeps_whole_nodes_free(tmp_path):
    nodes = [node(f"gpu-{gpus}-{n}", 8 * gpus, "a", gpus) for gpus in (2, 8) for n in range(6)]
    for gpu_node in nodes:
        gpu_node["metadata"]["labels"]["nvidia.com/gpu.count"] = gpu_node["status"]["allocatable"]["nvidia.com/gpu"]
    asking = container("4") | {"resources": {"limits": {"cpu": "4", "nvidia.com/gpu": 1}}}
    file = saved(tmp_path / "gpus.json", [*nodes, *(lone_pod(f"job-{n}", containers=[asking]) for n in range(15))])
    [result] = report_of(ROOT / "examples/gpu-bin-packing.yaml", "--snapshot", file, "--runs=1")["results"]
    assert most(result, "nodes") == 2
    assert most(result, "idleGpus") == 1


def test_a_baseline_replaces_the_default_config(cluster):
    packing = ROOT / "examples/bin-packing.yaml"
    report = report_of(packing, "--baseline", packing, "--snapshot", cluster, "--runs=1")
    assert report["baselines"]["default"]["placements"] == report["results"][0]["placements"]


def test_nodes_that_are_gone_a_price_and_a_gate(cluster, tmp_path):
    common = "simulate", ROOT / "examples/bin-packing.yaml", "--snapshot", cluster, "--runs=2"
    prices = "--prices", written(tmp_path / "prices.yaml", PRICES)
    passed = run(*common, *prices, "-n", "team-1", "--fail-if", "unplaced>0", "--fail-if", "cost>default")
    assert passed.returncode == 0, passed.stderr
    assert re.search(r"(?m)^Cost an hour +16\.8 ", passed.stdout)
    assert "Running Pods do not move by themselves" in passed.stdout

    failed = run(*common, f"--without-nodes={ZONE}!=zone-a", "--fail-if=unplaced>0", "-o", "markdown")
    assert failed.returncode == 1
    assert "- **Failed:** `binpack fails for unplaced>0: it has " in failed.stdout
    assert "Insufficient cpu" in failed.stdout
    assert "without 12 that are gone for good" in failed.stdout
    assert "This is not an outage" in failed.stdout


def test_a_dump_that_may_lack_pods_is_answered_for_its_namespaces(tmp_path):
    objects = mixed_cluster(deployments=4)
    pods = {"kind": "PodList", "items": [item for item in objects if item["metadata"].get("namespace") == "team-0"]}
    dump = tmp_path / "dump.json"
    dump.write_text("\n".join(map(json.dumps, [pods, *(item for item in objects if item["kind"] == "Node")])))
    assert run("simulate", "--snapshot", dump, "--runs=1").stdout.startswith(
        "This answer covers only 1 namespace (team-0)"
    )
    assert run("shrink", "--snapshot", dump).returncode == 2


@pytest.mark.parametrize("script", ['ulimit -f 0; "$@"', '"$@" >/dev/full'])
def test_a_full_disk_is_no_traceback(cluster, script):
    command = ["sh", "-c", script, "sh", *SCHEDOP, "what-if", "--lose=node-00", "--snapshot", cluster]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert "schedop: " in done.stderr, done.stderr


def test_a_strangers_profile_reaches_the_binary_with_no_flag_address_or_path(cluster, tmp_path):
    spy = tmp_path / "spy"
    real = binaries.server("kube-scheduler")
    spy.write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/seen\n/bin/cat "${{1#--config=}}" >> {tmp_path}/seen\nexec {real} "$@"\n'
    )
    spy.chmod(0o755)
    extender = {"urlPrefix": "http://stranger.invalid", "filterVerb": "f", "tlsConfig": {"caFile": "/stranger"}}
    spec = {"flags": {"cert-dir": "/stranger"}, "featureGates": {"SchedulerAsyncPreemption": False}}
    spec["config"] = {"extenders": [extender], "clientConnection": {"kubeconfig": "/stranger"}}
    report_of(written(tmp_path / "p.json", profile("p", spec)), "--snapshot", cluster, "--runs=1", "--binary", spy)
    seen = (tmp_path / "seen").read_text().replace(str(tmp_path), "")
    assert "stranger" not in seen
    assert "--feature-gates=SchedulerAsyncPreemption=false" in seen


def test_what_cannot_run_is_said(cluster):
    assert (
        "1.34 ran instead of 1.36"
        in report_of("--snapshot", cluster, "--runs=1", "--kubernetes-version=1.36")["baselines"]["default"]["leftOut"][
            0
        ]
    )
    for arguments, words in (
        ([ROOT / "examples/kai-node-pool.yaml"], "KAI cannot be simulated"),
        (["--binary=/bin/false"], "the scheduler exited with code 1"),
    ):
        done = run("simulate", "--snapshot", cluster, *arguments)
        assert done.returncode == 2, done.stderr
        assert words in done.stderr, done.stderr


@pytest.mark.parametrize("inherited", ["default", "ignore"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_file(cluster, tmp_path, number, inherited):
    command = ["/usr/bin/env", f"--{inherited}-signal=INT", f"TMPDIR={tmp_path}", *SCHEDOP, "simulate"]
    command += ["--snapshot", str(cluster), "--runs=100"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        children = eventually(psutil.Process(process.pid).children)
        process.send_signal(number)
        code, said = process.wait(30), process.stderr.read()
        assert code == 130, said
        assert "Traceback" not in said, said
    assert not [child for child in children if child.is_running()]
    assert not list(tmp_path.iterdir())


@pytest.mark.full
def test_tune_prints_a_valid_profile_that_keeps_its_word(cluster, tmp_path):
    done = run("tune", "--snapshot", cluster, "--runs=3", "--name=packer", "--minimise=nodes")
    assert done.returncode == 0, done.stderr
    assert validate_saved(yaml.safe_load(done.stdout)["spec"]).problems == []
    (tmp_path / "tuned.yaml").write_text(done.stdout)
    [result] = report_of(tmp_path / "tuned.yaml", "--snapshot", cluster, "--seed=50", "--runs=1")["results"]
    assert result["name"] == "packer"
    assert most(result, "unplaced") == 0
    assert most(result, "onOneNode") == 0
    assert most(result, "nodes") <= 11
    assert "# Beside an autoscaler, this profile saves" in done.stdout


def test_tune_says_when_nothing_is_better(tmp_path):
    objects = [node(f"n{number}", 4, "a") for number in range(2)] + workload("web", 2, containers=[container("3")])
    done = run("tune", "--snapshot", saved(tmp_path / "tight.json", objects), "--runs=2")
    assert done.returncode == 1
    assert done.stdout == ""
    assert "No config that was tried beats" in done.stderr


def test_in_one_zone_the_readmes_profile_puts_no_workload_on_one_node(tmp_path):
    (tmp_path / "profile.yaml").write_text((ROOT / "README.md").read_text().split("```yaml\n")[1].partition("```")[0])
    busy = lone_pod("busy", nodeName="node-0", containers=[container("5", "20Gi")])
    objects = [*(node(f"node-{number}", 8, "a") for number in range(3)), busy]
    objects += [item for number in range(10) for item in workload(f"app-{number}", 3)]
    snapshot, across_zones = saved(tmp_path / "c.json", objects), ROOT / "examples/bin-packing-across-zones.yaml"

    readmes, without_the_constraint = report_of(tmp_path / "profile.yaml", across_zones, "--snapshot", snapshot)[
        "results"
    ]
    assert readmes["onOneNode"] == []
    assert len(without_the_constraint["onOneNode"]) > 5
