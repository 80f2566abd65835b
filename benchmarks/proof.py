"""What a proof on the real Pods costs. Name parts to run only those: small, large, many_profiles."""

import statistics
import sys
import time

import uvloop

from benchmarks.cluster import PODS, connected, create_all
from benchmarks.safety import seconds
from schedop.api import names
from tests.support.clusters import sandbox_cluster
from tests.support.harness import condition, only_on, pod, profile, unproved, weighted
from tests.support.shop import HOST, ZONE, thing

REPLICAS = 10
A_FILTER = only_on("kubernetes.io/os", "linux")


def node(number):
    room = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    made = thing("v1", "Node", f"node-{number}", status={"capacity": room, "allocatable": room})
    made["metadata"]["labels"] = {HOST: f"node-{number}", ZONE: "abc"[number % 3], names.OS_LABEL: "linux"}
    return made


def replica(number, nodes):
    app = f"app-{number // REPLICAS}"
    made = pod("loaded", "500m", {"app": app}, nodeName=f"node-{number % nodes}")
    owner = {"apiVersion": "example.com/v1", "kind": "App", "name": app, "uid": app, "controller": True}
    made["metadata"] |= {"ownerReferences": [owner], "annotations": {"example.com/address": f"10.0.0.{number}"}}
    made["spec"]["containers"][0]["env"] = [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(10)]
    return made


async def populate(cluster, nodes, pods):
    async with connected(cluster.kubeconfig) as client:
        await create_all(client, "/api/v1/nodes", [node(number) for number in range(nodes)])
        await create_all(client, PODS.path(), [replica(number, nodes) for number in range(pods)])


def prove_a_filter(cluster, pods):
    """Print how long the proof takes, what it shows and leaves out, and what it costs the operator."""
    steps, began, before = set(), time.perf_counter(), cluster.peak_memory()
    cluster.apply("loaded", A_FILTER)
    while len(states := cluster.rollout_states("loaded")) < 2 or states[-1].phase == "Proving":
        steps.add(condition(cluster.get("schedprof", "loaded"), "Ready")["message"].partition("; ")[2])
        time.sleep(0.5)
    took, state = time.perf_counter() - began, states[-1]
    lease = cluster.get("lease", "schedop", "-n", names.OPERATOR_NAMESPACE)["spec"]
    print(
        f"an edit of filters on {pods:,} Pods: {state.proof} after {took:.0f} s; left out: {state.cause or 'nothing'}"
    )
    print(
        f"  {len(steps - {''})} reports of progress; the Lease changed hands {lease.get('leaseTransitions', 0)} times"
    )
    print(f"  the operator's peak memory: {cluster.peak_memory() - before:.0f} MiB more (target: 40)")


def small():
    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        cluster.settle("loaded", weighted(1))
        uvloop.run(populate(cluster, 100, 2000))
        prove_a_filter(cluster, 2000)
        cluster.settle("loaded", unproved(weighted(1)))
        rounds = [
            (
                seconds(cluster.settle, "loaded", weighted(weight)),
                seconds(cluster.settle, "loaded", unproved(weighted(weight + 1))),
            )
            for weight in (2, 4, 6)
        ]
    proved, bare = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"an edit of scores, apply to Ready: {proved:.1f} s; without a proof {bare:.1f} s; {proved / bare:.2f} x (target: 2)"
    )


def large():
    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        cluster.settle("loaded", weighted(1))
        uvloop.run(populate(cluster, 1000, 15_000))
        prove_a_filter(cluster, 15_000)


def many_profiles():
    def edit_all(spec):
        cluster.send("apply", *(profile(f"p{number}", spec) for number in range(30)))
        for number in range(30):
            cluster.wait(f"p{number}", seconds=600)

    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        edit_all(weighted(1))
        proved, bare = seconds(edit_all, weighted(2)), seconds(edit_all, unproved(weighted(3)))
    print(
        f"30 profiles edited at once are Ready after {proved:.0f} s; without proofs {bare:.0f} s; {proved / bare:.2f} x"
    )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for part in (small, large, many_profiles):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
