"""Holds the savings to runs of the real Cluster Autoscaler, and times them. Parts: model, examples, rest, days, tune, untidy, large."""

import argparse
import asyncio
import gzip
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.simulation import measured
from schedop.replay.config import default_config, simulated_config
from schedop.savings.over_time.load import Hour, Load
from schedop.savings.over_time.run import run_days
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.schedulers.release import Release
from schedop.snapshot.dumps import read_snapshot
from tests.support.generated import mixed_cluster
from tests.support.offline import ROOT, load, validate_saved

SEEDS = 1, 2, 3
SHRINK = "shrink", "--accept=partial-dump", "-o", "json"
# The packing config that ran beside the real autoscaler is now this example.
RECORDED = {"bin-packing": "bin-packing-across-zones"}


def real_runs(folder, experiment):
    for name, dump in json.loads((folder / "results.json").read_text())["dumps"].items():
        if runs := [run for run in dump["real"] if run["experiment"] == experiment]:
            yield name, runs


def recorded_load(file, may_evict_jobs):
    def workload(name):
        return name.replace("/", "/Deployment/")

    hours = [
        Hour(
            {workload(name): count for name, count in run["replicas"].items()},
            run["jobs"],
            [*map(workload, run["rollouts"])],
        )
        for run in json.loads(gzip.decompress(file.read_bytes()))
    ]
    return Load(hours, may_evict_jobs)


def config_named(name):
    if name == "default":
        return simulated_config(name, default_config(Release(1, 34)), None)
    return simulated_config(name, validate_saved(load((ROOT / f"examples/{name}.yaml").read_text())["spec"]), None)


async def mean_of_seeds(replay, config, events):
    runs = await asyncio.gather(*(run_days(replay, config, events, seed, None, lambda _: None) for seed in SEEDS))
    return {name: statistics.mean(run.figures[name] for run in runs) for name in runs[0].figures}


def model(_, corpus):
    for name, runs in real_runs(corpus, "churn"):
        replay = input_for_scope(read_snapshot(str(corpus / name)), Scope())
        for run in runs:
            events = recorded_load(
                corpus / f"{name.split('.')[0].split('-')[0]}-events.json.gz", run["jobsMayBeEvicted"]
            )
            ours, real = (
                asyncio.run(mean_of_seeds(replay, config_named(RECORDED.get(run["config"], run["config"])), events)),
                run["secondDay"],
            )
            print(
                f"{name}, {run['config']}: {ours['cores']:.0f} cores, real {real['cores']:.0f}, "
                f"{ours['cores'] / real['cores'] - 1:+.1%} (target: 5%, or one node); {ours['evictions']:.0f} evictions, "
                f"real {real['evictions']}; {ours['waited']:.0f} waited, real {real['waited']}"
            )


def examples(_, corpus):
    for name, runs in real_runs(corpus, "churn"):
        replay = input_for_scope(read_snapshot(str(corpus / name)), Scope())
        events = recorded_load(
            corpus / f"{name.split('.')[0].split('-')[0]}-events.json.gz", runs[0]["jobsMayBeEvicted"]
        )
        for config in ("default", "bin-packing", "bin-packing-across-zones"):
            print(
                f"{name}, {config}: {asyncio.run(mean_of_seeds(replay, config_named(config), events))['cores']:.0f} cores"
            )


def rest(folder, corpus):
    for name, runs in real_runs(corpus, "rest"):
        best = min(runs, key=lambda run: (run["after"]["cores"], run["evictions"]))
        objects = json.loads(gzip.decompress((corpus / name).read_bytes()))["items"]
        plan = json.loads(measured(folder, objects, *SHRINK, "--zone-allowance=10")[0])
        print(
            f"shrink, {name}: {plan['figures']['cores']['after']:.0f} cores and {len(plan['moves'])} moves; "
            f"real {best['after']['cores']:.0f} and {best['evictions']} (target: one node more, and no more moves)"
        )


def days(folder, _):
    objects = mixed_cluster(scale=2, deployments=33)
    _, _, ours, _, schedulers, _ = measured(folder, objects, "simulate", "--autoscaler", "--runs=1")
    _, _, single, _, its_scheduler, _ = measured(folder, objects, "simulate", "--runs=1")
    seconds, pods = (ours + schedulers - single - its_scheduler) / 2, sum(item["kind"] == "Pod" for item in objects)
    print(
        f"two days of {pods} Pods: {seconds:.1f} s of CPU a run (target: 12), {seconds / (single + its_scheduler):.1f} x one replay"
    )


def tune(folder, _):
    print(f"tune with its runs over time, 18 nodes: {measured(folder, mixed_cluster(), 'tune')[1]:.0f} s (target: 120)")


def untidy(folder, corpus):
    objects = json.loads(gzip.decompress((corpus / "cluster.json.gz").read_bytes()))["items"]
    prices = f"--prices={corpus / 'prices.yaml'}"
    one_run, shrinking = (
        measured(folder, objects, *command, prices)[1] for command in (("simulate", "--runs=1"), SHRINK)
    )
    print(f"shrink, untidy: {shrinking:.1f} s; simulate {one_run:.1f} s; {shrinking / one_run:.1f} x (target: 10)")
    tuned, seconds, *_ = measured(folder, objects, "tune", prices)
    print(f"tune, untidy: {seconds:.0f} s (target: 60)")
    (folder / "tuned.yaml").write_text(tuned)
    rivals = [ROOT / f"examples/{name}.yaml" for name in ("bin-packing", "bin-packing-across-zones", "gpu-bin-packing")]
    report = json.loads(measured(folder, objects, "simulate", folder / "tuned.yaml", *rivals, prices, "-o", "json")[0])
    for result in (report["baselines"]["default"], *report["results"]):
        worst = {name: result["figures"][name]["max"] for name in ("cost", "unplaced", "onOneNode", "loseZone")}
        print(f"  {result['name']}: {worst}")


def large(folder, _):
    objects = mixed_cluster(scale=56, deployments=36)
    _, baseline, *_ = measured(folder, objects, "simulate", "--runs=1")
    out, seconds, _, ours, _, scheduler = measured(folder, objects, *SHRINK, "--runs=1")
    plan, pods = json.loads(out), sum(item["kind"] == "Pod" for item in objects)
    print(f"shrink, {pods} Pods: {plan['figures']}, in {seconds:.0f} s; simulate {baseline:.0f} s")
    print(f"  {seconds / baseline:.1f} x (target: 5), {ours + scheduler:.0f} MiB (target: 1,536)")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--autoscaler", type=Path, metavar="FOLDER", help="has dumps, events and results.json")
    parser.add_argument("--untidy", type=Path, metavar="FOLDER", help="has cluster.json.gz and prices.yaml")
    options = parser.parse_args()
    for part in (model, examples, rest, days, tune, untidy, large):
        if part.__name__ not in (options.parts or [part.__name__]):
            continue
        flag = "untidy" if part is untidy else "autoscaler"
        if part in (model, examples, rest, untidy) and getattr(options, flag) is None:
            print(f"{part.__name__}: not run; give the folder of its data with --{flag}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder), getattr(options, flag))
