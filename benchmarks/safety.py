"""What proofs, watching and rollbacks cost. Name parts to run only those: edits, rollback, waiting, quick_hand_over."""

import statistics
import sys
import time

import uvloop

from benchmarks.cluster import PODS, connected, create_all, longest_wait
from tests.support.clusters import sandbox_cluster
from tests.support.extender import running_extender
from tests.support.harness import configured, pod, unproved, weighted


def seconds(action, *arguments):
    begun = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - begun


def edits():
    with sandbox_cluster(is_lean=False) as cluster, running_extender() as extender:
        cluster.start_operator()
        cluster.settle("edited", weighted(1, replicas=2))
        cluster.place("edited", 20)
        rounds = []
        for number in range(1, 10):
            good, bare = weighted(2 * number, replicas=2), unproved(weighted(2 * number + 1, replicas=2))
            broken = configured(2, extenders=[extender.entry(f"typo-{number}")])
            stages = (good, "RolledOut"), (bare, "RolledOut"), (broken, "ProofFailed")
            rounds.append([seconds(cluster.settle, "edited", *stage) for stage in stages])
            time.sleep(1)  # The operator merges edits that come within one second.
    good, bare, broken = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"a good edit, apply to Ready: {good:.1f} s; without a proof {bare:.1f} s; {good / bare:.2f} x (target: 1.5)")
    print(f"a broken extender, apply to its error: {broken:.1f} s; {broken / good:.2f} x a good edit (target: 2)")


def rollback():
    """Measure the time from the failure of a promoted revision's extender until a new Pod has a node."""
    with sandbox_cluster(is_lean=False) as cluster, running_extender() as extender:
        cluster.start_operator()
        extender.fails["later"] = lambda found: False
        for name, entry in (("errors", extender.entry("later")), ("silence", extender.entry("ok", bindVerb="bind"))):
            cluster.settle(name, weighted(1, replicas=2))
            with cluster.flowing(name, pause=0.5):
                cluster.settle(name, configured(2, extenders=[entry]))
                extender.fails["later"] = lambda found: True
                waited = seconds(cluster.place, name, 1, "1m", 300)
            print(f"a fault after the promotion, by {name}: Pods are placed again after {waited:.0f} s (target: 120)")


async def add_pods(cluster):
    async with connected(cluster.kubeconfig) as client:
        await create_all(client, PODS.path(), [pod("loaded", cpu="99") for _ in range(5000)])
        await create_all(client, PODS.path(), [pod("loaded", nodeName="no-such-node", cpu="0") for _ in range(20_000)])


def waiting():
    """Measure the operator's peak memory over a start and one proof, which reads every bound Pod."""

    def peak_after_an_edit(weight):
        cluster.start_operator()
        cluster.settle("loaded", weighted(weight), seconds=900)
        return cluster.peak_memory()

    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        cluster.settle("loaded", weighted(1))
        cluster.stop_operator()
        idle = peak_after_an_edit(2)
        uvloop.run(add_pods(cluster))
        watching = cluster.peak_memory()
        cluster.stop_operator()
        loaded = peak_after_an_edit(3)
        assert cluster.rollout_states("loaded")[-1].proof == "Proved"
    print(
        f"peak memory without Pods: {idle:.1f} MiB; while 5,000 waiting and 20,000 bound ones come: {watching:.1f} MiB"
    )
    print(f"a start and a proof among them: {loaded:.1f} MiB; {max(loaded, watching) - idle:.1f} MiB more (target: 15)")


def quick_hand_over():
    def timed(weight, retry_period):
        spec = weighted(weight, replicas=2)
        spec["config"]["leaderElection"] = {"retryPeriod": retry_period}
        return spec

    with sandbox_cluster(is_lean=False) as cluster:
        cluster.start_operator()
        for period, target in (("2s", "none"), ("250ms", "1 s")):
            cluster.settle("rolled", timed(1, period))
            rollouts = (lambda w=weight, p=period: cluster.settle("rolled", timed(w, p)) for weight in range(2, 10))
            waits = [uvloop.run(longest_wait(cluster, rollout))[0] for rollout in rollouts]
            print(
                f"longest wait of a Pod in 8 rollouts, with retryPeriod {period}: {max(waits):.2f} s (target: {target})"
            )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for part in (edits, rollback, waiting, quick_hand_over):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
