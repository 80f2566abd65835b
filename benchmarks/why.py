"""What `schedop why` costs on a live cluster, and how that grows."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.simulation import measured, sized
from schedop.controlplane.plane import ControlPlane
from schedop.kubeclient.client import Client
from schedop.kubeclient.connection import Connection
from tests.support.generated import container, workload
from tests.support.real_replay import load

ROUNDS, EVENTS = 5, 50_000
STUCK = [
    {"containers": [container("40")]},
    {"nodeSelector": {"kubernetes.io/os": "linx"}},
    {"nodeSelector": {"topology.kubernetes.io/zone": "zone-d"}, "containers": [container("33")]},
    {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
]


def cluster_of(node_count, pod_count):
    """Build a cluster that has 200 Pending Pods of 20 workloads."""
    nodes, others, pods = sized(node_count, pod_count - 200)
    for number, pod in enumerate(pods):
        pod["spec"]["nodeName"] = nodes[number % node_count]["metadata"]["name"]
    stuck = [item for number in range(20) for item in workload(f"stuck-{number}", 10, **STUCK[number % len(STUCK)])]
    return [*nodes, *others, *pods, *stuck]


def live():
    with ControlPlane() as plane:
        asyncio.run(load(plane, cluster_of(100, 2000)))
        flag, why = f"--kubeconfig={plane.kubeconfig}", [sys.executable, "-m", "schedop", "why"]
        commands = {
            "kubectl": [plane.kubectl_path, "get", "nodes,pods", "-A", "-o", "json", f"--cache-dir={plane.folder}"],
            "one": [*why, "stuck-1-abc-0"],
            "all": [*why, "-A"],
        }
        kubectl, one, every = medians(commands, flag)
        print(
            f"why, 100 nodes and 2,000 Pods: {one:.2f} s; kubectl {kubectl:.2f} s; {one / kubectl:.2f} x (target: 1.5)"
        )
        print(f"why -A, 200 Pending Pods of 20 workloads: {every:.2f} s; {every / one:.2f} x (target: 3)")
        for namespace in ("kube-system", "default"):
            asyncio.run(add_events(plane, namespace))
            kubectl_now, now = medians({name: commands[name] for name in ("kubectl", "one")}, flag)
            growth = (now / kubectl_now) / (one / kubectl)
            print(f"why, with {EVENTS:,} more Events in {namespace}: {now:.2f} s; {growth:.2f} x (target: 1.1)")


def medians(commands, flag):
    times = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            begun = time.perf_counter()
            done = subprocess.run([*command, flag], capture_output=True, check=True)
            times[name].append(time.perf_counter() - begun)
            assert name == "kubectl" or b"Fix (checked" in done.stdout
    return [statistics.median(seconds) for seconds in times.values()]


async def add_events(plane, namespace):
    """Add Events. The Pod that `why` is asked about is in the namespace default."""
    connection = Connection(None, str(plane.kubeconfig))
    await connection.load()
    client, numbers = Client(connection), iter(range(EVENTS))

    async def create_some():
        for number in numbers:
            about = {"kind": "Pod", "name": f"other-{number}", "namespace": namespace}
            event = {"metadata": {"name": f"e{number}"}, "involvedObject": about, "reason": "Pulled", "type": "Normal"}
            await client.request("POST", f"/api/v1/namespaces/{namespace}/events", event)

    async with client.session:
        await asyncio.gather(*(create_some() for _ in range(16)))


def growth():
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        for factor in (1, 10):
            _, seconds, _, ours, _, scheduler = measured(
                Path(folder), cluster_of(100 * factor, 2000 * factor), "why", "stuck-1-abc-0"
            )
            figures.append((seconds, ours + scheduler))
    (seconds, memory), (more_seconds, more_memory) = figures
    print(f"ten times the cluster: {more_seconds:.1f} s, {more_seconds / seconds:.1f} x (target: about 10)")
    print(f"its memory: {more_memory:.0f} MiB, {more_memory / memory:.1f} x (target: about 10)")


if __name__ == "__main__":
    live()
    growth()
