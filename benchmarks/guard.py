"""What the guard prevents and what it costs. Name parts to run only those: races, speed, failures, memory."""

import asyncio
import statistics
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from itertools import product

import uvloop

from benchmarks.cluster import connected, create_all
from benchmarks.proof import populate
from schedop.api import names
from schedop.cli.main import main
from schedop.controlplane.credentials import write_kubeconfig
from schedop.guard import bindings as guard_bindings
from schedop.guard import conflicts
from schedop.state import kinds
from tests.support.clusters import paused
from tests.support.harness import ROOT, configured, pod
from tests.support.race import OURS, PODS, Pool, bindings, guarded_cluster, race, start_guard, victims_of
from tests.support.routing import DEFAULT

# The default of 50 requests a second would hide what a binding costs.
UNLIMITED = configured(clientConnection={"qps": 500, "burst": 1000})


def run_a_changed_guard(change, *arguments):
    async def allow(*_):
        return guard_bindings.Verdict(guard_bindings.Outcome.UNCONTESTED)

    if change == "constant":
        guard_bindings.Guard.decide = allow
    else:
        guard_bindings._NodeUse.is_shared = lambda *_: True
        conflicts.lost_race = lambda *_: "everything"
    sys.argv[1:] = arguments
    main()


@contextmanager
def changed_guard(cluster, change):
    """Put a guard that allows everything, or that finds no room anywhere, in the place of the real guard."""
    sandbox = cluster.sandbox
    sandbox.stop("guard")
    token = sandbox.operator_token(names.GUARD_NAME)
    kubeconfig = write_kubeconfig(sandbox.folder / "changed.kubeconfig", sandbox.server, sandbox.certificate, token)
    command = [
        sys.executable,
        "-m",
        "benchmarks.guard",
        change,
        "guard",
        f"--listen-tls=127.0.0.1:{sandbox.guard_port}",
    ]
    sandbox.log(change).unlink(missing_ok=True)
    sandbox.start(change, command, {"PYTHONPATH": str(ROOT), "KUBECONFIG": str(kubeconfig)})
    sandbox.wait("the changed guard", lambda: ": serving" in sandbox.log(change).read_text())
    yield
    sandbox.stop(change)
    start_guard(cluster)


async def waits_of(cluster, pods, pause=0):
    """Create Pods, and return the seconds until all are bound and the longest wait of one Pod."""
    created, bound = {}, {}
    async with connected(cluster.kubeconfig) as client:

        async def note_bindings():
            label = f"pool={pods[0]['metadata']['labels']['pool']}"
            placed = kinds.ANY_POD.where("spec.nodeName!=")._replace(selector=label)
            while True:  # The API server ends a watch that falls behind.
                async with client.watch(placed, 600, resourceVersion="0") as events:
                    async for _, found in events:
                        bound.setdefault(found["metadata"]["name"], time.perf_counter())
                        if len(bound) == len(pods):
                            return

        async def create():
            for start in range(0, len(pods), batch := 1 if pause else 20):
                created.update({made["metadata"]["name"]: time.perf_counter() for made in pods[start : start + batch]})
                await create_all(client, PODS, pods[start : start + batch])
                await asyncio.sleep(pause)

        await asyncio.gather(note_bindings(), create())
    return max(bound.values()) - min(created.values()), max(bound[name] - created[name] for name in created)


def bind(cluster, schedulers, count, pause=0):
    pool = Pool(cluster)
    for _ in range(20):
        pool.add_node()
    times = uvloop.run(
        waits_of(cluster, [pool.pod(schedulers[number % len(schedulers)], "10m") for number in range(count)], pause)
    )
    pool.remove()
    while pool.pods():
        time.sleep(1)
    return times


def races():
    def run_all(rounds):
        ways = product(range(rounds), (10, 50), (True, False))
        return sum((race(cluster, percent, nodes_join=joins, nodes=21) for _, percent, joins in ways), Counter())

    def report(label, found):
        print(
            f"{label}: {found['without_room']} without room and {found['together']} against an anti-affinity, of {found['bound']} bindings"
        )

    with guarded_cluster(is_lean=False) as cluster:
        report("with the guard", run_all(3))
        print("  " + ", ".join(f"{bindings(cluster, outcome):.0f} {outcome}" for outcome in guard_bindings.Outcome))
        print(
            f"victims of a preemption: {victims_of(cluster, OURS)}; with one scheduler {victims_of(cluster, DEFAULT)}"
        )
        with changed_guard(cluster, "constant"):
            report("without it", run_all(1))
            print(
                f"  victims of a preemption, or None if the preemptor is not bound in 25 s: {victims_of(cluster, OURS, 25)}"
            )


def both_times(cluster, schedulers):
    """Return the seconds to bind 1,000 Pods with the guard, and with a webhook that returns a constant."""
    with changed_guard(cluster, "constant"):
        constant, _ = bind(cluster, schedulers, 1000)
    guarded, _ = bind(cluster, schedulers, 1000)
    return guarded, constant


def speed():
    with guarded_cluster(is_lean=False) as cluster:
        cluster.settle(OURS, UNLIMITED)
        for schedulers in ([OURS], [OURS, DEFAULT]):
            rounds = [both_times(cluster, schedulers) for _ in range(5)]
            guarded, constant = (statistics.median(times) for times in zip(*rounds, strict=True))
            ratios = [ours / theirs for ours, theirs in rounds]
            counts = ", ".join(f"{bindings(cluster, outcome):.0f} {outcome}" for outcome in guard_bindings.Outcome)
            print(f"1,000 Pods of {' and '.join(schedulers)}: {guarded:.1f} s; with a constant {constant:.1f} s")
            print(
                f"  {guarded / constant:.2f} x (target: 1.15); the rounds gave {min(ratios):.2f} to {max(ratios):.2f} x"
            )
            print(f"  in the last round: {counts}")


def failures():
    def report(state):
        print(
            f"the longest wait of 100 Pods with the guard {state}: {bind(cluster, [OURS, DEFAULT], 100, 0.03)[1]:.1f} s"
        )

    def uninstall():
        cluster.sandbox.stop("guard")
        cluster.send("delete", *cluster.sandbox.guard_objects())

    with guarded_cluster(is_lean=False) as cluster:
        report("working")
        with paused(cluster.sandbox.processes["guard"].pid):
            report("hung")
        with changed_guard(cluster, "wrong"):
            report("wrong about every node")
        cluster.sandbox.stop("guard")
        report("dead")
        start_guard(cluster)
        threading.Timer(1.5, uninstall).start()
        report("being uninstalled")


def memory():
    with guarded_cluster(is_lean=False) as cluster:
        cluster.settle(OURS, UNLIMITED)
        uvloop.run(populate(cluster, 1000, 13_000))
        for load, pause in (("one after another", 0.015), ("all at once", 0)):
            pods = [pod((OURS, DEFAULT)[number % 2], "500m", {"pool": str(pause)}) for number in range(1000)]
            seconds, _ = uvloop.run(waits_of(cluster, pods, pause))
            counts = ", ".join(f"{bindings(cluster, outcome):.0f} {outcome}" for outcome in guard_bindings.Outcome)
            print(f"1,000 Pods, {load}, in {seconds:.0f} s; in all so far: {counts}")
        print(f"peak memory on 1,000 nodes and 15,000 Pods: {cluster.peak_memory('guard'):.0f} MiB (target: 128)")


if __name__ == "__main__":
    if sys.argv[1:2] in (["constant"], ["wrong"]):
        run_a_changed_guard(*sys.argv[1:])
    sys.stdout.reconfigure(line_buffering=True)
    for part in (races, speed, failures, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
