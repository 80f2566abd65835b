"""What `schedop what-if` costs, beside kubectl and beside the same change on a real control plane."""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.simulation import measured, sized
from schedop.controlplane.plane import ControlPlane
from schedop.pods.workloads import controller_of
from tests.support.api import Api
from tests.support.generated import HOST, ZONE
from tests.support.real_cluster import UNREACHABLE, path_of
from tests.support.real_replay import load
from tests.support.untidy import owner, template

ROUNDS = 7
LOSS = ("what-if", f"--lose={ZONE}=zone-a", "-o", "json")


def cluster_of(node_count, pod_count):
    """Build a cluster whose Pods are spread evenly, with enough room to take the Pods of a lost zone."""
    nodes, replica_sets, pods = sized(node_count, pod_count)
    cores = {node["metadata"]["name"]: int(node["status"]["allocatable"]["cpu"]) for node in nodes}
    used, counts = dict.fromkeys(cores, 0), {}
    for pod in pods:
        pod["spec"]["nodeName"] = home = min(cores, key=lambda name: used[name] / cores[name])
        used[home] += int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].removesuffix("m"))
        name = controller_of(pod["metadata"])["name"]
        counts[name] = counts.get(name, 0) + 1
    for replica_set in replica_sets:
        replica_set["spec"]["replicas"] = counts.get(replica_set["metadata"]["name"], 0)
    return nodes, replica_sets, pods


def beside_kubectl(plane, folder):
    (folder / "new.json").write_text(json.dumps(owner("Deployment", "new", template("new", "1"), replicas=10)))
    commands = (
        [plane.kubectl_path, "get", "nodes,pods", "-A", "-o", "json", f"--cache-dir={plane.folder}"],
        [sys.executable, "-m", "schedop", "what-if", "-f", folder / "new.json"],
    )
    times = [[], []]
    for _ in range(ROUNDS):
        for command, own in zip(commands, times, strict=True):
            begun = time.perf_counter()
            subprocess.run([*command, f"--kubeconfig={plane.kubeconfig}"], capture_output=True, check=True)
            own.append(time.perf_counter() - begun)
    kubectl, ours = map(statistics.median, times)
    print(
        f"what-if -f, 100 nodes and 2,000 Pods: {ours:.2f} s; kubectl {kubectl:.2f} s; {ours / kubectl:.2f} x (target: 1.5)"
    )


def real_loss(nodes, replica_sets, pods):
    """Return a real control plane's CPU time, from loading the cluster to the last binding after the loss."""
    lost = {node["metadata"]["name"] for node in nodes if node["metadata"]["labels"][ZONE] == "zone-a"}
    orphans = [pod | {"metadata": pod["metadata"] | {"ownerReferences": []}} for pod in pods]
    with ControlPlane() as plane:
        before = _cpu_of(plane)
        asyncio.run(load(plane, [*nodes, *replica_sets, *orphans]))
        api = Api(plane.kubeconfig)
        for name in lost:
            api.patch(path_of("Node", name=name), {"spec": {"taints": [{"key": UNREACHABLE, "effect": "NoSchedule"}]}})
        victims = [pod["metadata"] for pod in pods if pod["spec"]["nodeName"] in lost]
        for victim in victims:
            api.request("DELETE", path_of("Pod", victim["namespace"], victim["name"]))
        plane.start_component("kube-controller-manager", "--controllers=replicaset")
        plane.start_component("kube-scheduler")

        def bindings():
            return sum("Scheduled" in event["reason"] for event in api.request("GET", "/api/v1/events")["items"])

        while bindings() < len(victims):
            time.sleep(2)
        return _cpu_of(plane) - before


def _cpu_of(plane):
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in plane.processes.values())


def main(folder):
    parts = cluster_of(100, 2000)
    objects = [item for part in parts for item in part]
    with ControlPlane() as plane:
        asyncio.run(load(plane, objects))
        beside_kubectl(plane, folder)
    _, seconds, our_cpu, ours, its_cpu, scheduler = measured(folder, objects, *LOSS)
    real = real_loss(*parts)
    print(
        f"a zone's loss: {our_cpu + its_cpu:.1f} s of CPU; real {real:.1f} s; {(our_cpu + its_cpu) / real:.2f} x (target: 0.1)"
    )
    _, one, *_ = measured(folder, objects, "what-if", "--lose=node-05")
    _, every, *_ = measured(folder, objects, "what-if", f"--lose-each={HOST}")
    print(f"--lose-each of 100 nodes: {every:.1f} s; one node {one:.1f} s; {every / one:.1f} x (target: 10)")
    large = [item for part in cluster_of(1000, 15_000) for item in part]
    _, more_seconds, _, more_ours, _, more_scheduler = measured(folder, large, *LOSS)
    memory, more_memory = ours + scheduler, more_ours + more_scheduler
    print(
        f"a zone's loss on 1,000 nodes and 15,000 Pods: {more_seconds:.0f} s, {more_seconds / seconds:.1f} x (target: about 10)"
    )
    print(f"its memory: {more_memory:.0f} MiB, {more_memory / memory:.1f} x (target: about 10, and under 1,024 MiB)")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
