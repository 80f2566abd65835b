"""What simulations cost, and what `tune` finds. Name parts to run only those: cpu, large, trace."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.trace import first_half
from schedop.controlplane.plane import ControlPlane
from tests.support.generated import mixed_cluster, saved
from tests.support.real_replay import key_of, load, replay_for_real

# This script prints its own CPU time and that of its schedulers on the last line of standard error.
MEASURED = """
import resource, sys
from schedop.cli.main import main
code = main()
usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(*(figure for each in usages for figure in (each.ru_utime + each.ru_stime, each.ru_maxrss / 1024)), file=sys.stderr)
sys.exit(code)
"""


def measured(folder, objects, *arguments, codes=(0,)):
    """Run schedop. Return its output and seconds, and the CPU and peak memory of schedop and of its schedulers."""
    file, begun = saved(folder / "cluster.json", objects), time.perf_counter()
    command = [sys.executable, "-c", MEASURED, *arguments, f"--snapshot={file}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in codes, done.stderr
    return done.stdout, time.perf_counter() - begun, *map(float, done.stderr.splitlines()[-1].split())


def sized(nodes, pods):
    """Generated clusters, cut to size, without DaemonSets."""
    objects = mixed_cluster(scale=nodes // 18 + 1, deployments=pods * 18 // nodes // 7)
    replayed = [item for item in objects if item["kind"] == "Pod" and item["metadata"]["namespace"] != "kube-system"]
    for replayed_pod in replayed:
        replayed_pod["spec"].pop("nodeName")
    others = [item for item in objects if item["kind"] == "ReplicaSet"]
    assert len(replayed) >= pods
    return [item for item in objects if item["kind"] == "Node"][:nodes], others, replayed[:pods]


def cpu(folder, _):
    nodes, others, pods = sized(120, 2000)
    out, _, ours, _, schedulers, _ = measured(folder, [*nodes, *others, *pods], "simulate", "--runs=1", "-o", "json")
    placements = json.loads(out)["baselines"]["default"]["placements"]
    in_order, placed = (
        [next(pod for pod in pods if key_of(pod) == key) for key in placements],
        sum(map(bool, placements.values())),
    )
    with ControlPlane() as plane:
        asyncio.run(load(plane, [*nodes, *others]))
        asyncio.run(replay_for_real(plane, {}, [node["metadata"]["name"] for node in nodes], in_order, 1, placed))
        real = {name: sum(psutil.Process(process.pid).cpu_times()[:2]) for name, process in plane.processes.items()}
    total, parts = ours + schedulers, ", ".join(f"{name} {seconds:.1f}" for name, seconds in real.items())
    print(
        f"CPU of 2,000 Pods on 120 nodes: {total:.1f} s; real {sum(real.values()):.1f} s ({parts}); {total / sum(real.values()):.2f} x (target: 0.35)"
    )
    print(f"of that not the scheduler's own, with the command's start: {ours:.1f} s, {ours / total:.0%} (target: 33%)")


def large(folder, _):
    objects = [item for part in sized(1000, 15_000) for item in part]
    _, seconds, _, ours, _, scheduler = measured(folder, objects, "simulate", "--runs=1")
    print(
        f"15,000 Pods on 1,000 nodes: {ours:.0f} + {scheduler:.0f} = {ours + scheduler:.0f} MiB (target: 1,536), {seconds:.0f} s"
    )


def nodes_of(text, whose):
    """Return the fewest and the most nodes that a config used."""
    found = re.search(rf"{whose} config: cores .*?, nodes (.*?), u", text)[1]
    return [int(number.replace(",", "")) for number in found.split(" to ")]


def trace(folder, options):
    if options.trace is None:
        print("tune on Alibaba's trace: not run; give its folder with --trace")
        return
    objects, bound = first_half(options.trace)
    out, seconds, *_ = measured(folder, objects, "tune", "--runs=2", "--minimise=nodes")
    nodes = nodes_of(out, "This")
    print(
        f"tune on the trace: {nodes} nodes; lower bound {bound}; {nodes[-1] / bound - 1:.1%} above (target: 3%), {seconds:.0f} s"
    )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--trace", type=Path, metavar="FOLDER", help="has the openb_*.csv files, plain or gzipped")
    options = parser.parse_args()
    for part in (cpu, large, trace):
        if part.__name__ in options.parts or not options.parts:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder), options)
