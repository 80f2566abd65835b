"""Runs one config through a load, and measures the second day. The first day lets the cluster settle."""

import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from schedop.replay.cluster import SimulatedCluster
from schedop.replay.config import SimulatedConfig
from schedop.replay.state import ClusterState
from schedop.savings.figures import Prices, Range, price_of, tidy
from schedop.savings.over_time.autoscaler import Autoscaler
from schedop.savings.over_time.load import DAY, ENDLESS_RETRIES, LOADS, Load, generated_load, jobs_of, made_up_job
from schedop.savings.replay_input import ReplayInput
from schedop.savings.runs import in_parallel
from schedop.snapshot import kinds

# By their names in the JSON and in --fail-if. Less is better in each.
TITLES = {
    "cores": "mean cores",
    "cost": "mean cost an hour",
    "nodes": "mean nodes",
    "evictions": "evictions a day",
    "waited": "Pods a day that wait for room",
    "pending": "Pods that no new node helps",
}
ABOUT_THE_MODEL = (
    "The autoscaler and the load are models. "
    "In six tests, the model's cores were within 4% of the real Cluster Autoscaler's."
)


class Days(NamedTuple):
    figures: dict[str, float]
    # Each hour's cost, or without prices each hour's cores.
    hourly: list[float]


class OverTime(NamedTuple):
    """One config's runs, by the name of the load."""

    runs: dict[str, list[Days]]

    def values(self, load: str, figure: str) -> list[float]:
        return [run.figures[figure] for run in self.runs[load]]

    def range(self, load: str, figure: str) -> Range:
        return Range(min(self.values(load, figure)), max(self.values(load, figure)))

    def mean(self, load: str, figure: str) -> float:
        return statistics.mean(self.values(load, figure))


async def over_time(
    replay: ReplayInput,
    configs: Sequence[SimulatedConfig],
    seeds: Sequence[int],
    prices: Prices | None,
    advance: Callable[[int], None],
) -> list[OverTime]:
    """Run each config through each load, once for each seed. `advance` is called after each simulated hour."""
    replay = replay._replace(replayed=replay.runnable())
    loads = {(name, seed): generated_load(replay, load, seed) for name, load in LOADS.items() for seed in seeds}
    jobs = [
        partial(run_days, replay, config, load, seed, prices, advance)
        for config in configs
        for (_, seed), load in loads.items()
    ]
    days = iter(await in_parallel(jobs, len(replay.replayed) + len(replay.staying)))
    return [OverTime({name: [next(days) for _ in seeds] for name in LOADS}) for _ in configs]


async def run_days(
    replay: ReplayInput,
    config: SimulatedConfig,
    load: Load,
    seed: int,
    prices: Prices | None,
    advance: Callable[[int], None],
) -> Days:
    state, namespace = replay.state(keeps_places=True), _namespace_for_jobs(replay)
    ending: dict[int, list[str]] = defaultdict(list)
    for key in jobs_of(replay):
        state.put_workload(state.workload(key)._replace(spec=ENDLESS_RETRIES))
    hourly = []
    async with SimulatedCluster.running(state, config, seed) as cluster:
        autoscaler = Autoscaler(replay, cluster, random.Random(seed))
        # The real autoscaler marks a node within seconds, so the marks are fresh before each batch of new Pods.
        cluster.before_scheduling, cluster.when_pending = autoscaler.mark, autoscaler.scale_up
        for number, hour in enumerate(load.hours):
            for key, replicas in (dict.fromkeys(ending.pop(number, ()), 0) | hour.replicas).items():
                if replicas != state.workload(key).replicas:
                    cluster.scale(key, replicas)
            for pod in (pod for key in hour.reruns if state.workload(key).is_modelled for pod in state.pods_of(key)):
                cluster.delete(pod)
            for cores, end in hour.jobs:
                job = made_up_job(f"job-{state.new_suffix()}", namespace, cores, may_be_evicted=load.may_evict_jobs)
                cluster.controllers.update(job)
                ending[end].append(job.key)
            await cluster.settle()
            for key in hour.rollouts:
                cluster.roll_out(key)
            await cluster.settle()
            await autoscaler.scale_down()
            hourly.append(_totals(state, autoscaler, prices))
            advance(1)
    return Days(_second_day(hourly), [hour.get("cost", hour["cores"]) for hour in hourly])


def _namespace_for_jobs(replay: ReplayInput) -> str:
    """Return the namespace with most Pods, of those whose quotas cannot refuse a made-up Job."""
    sizes = Counter(pod.namespace for pod in replay.replayed)
    return max(
        sizes, key=lambda name: (not replay.snapshot.in_namespace(kinds.QUOTA, name), sizes[name]), default="default"
    )


def _totals(state: ClusterState, autoscaler: Autoscaler, prices: Prices | None) -> dict[str, float]:
    nodes = state.nodes.values()
    totals = {"cores": sum(node.cores for node in nodes), "nodes": len(nodes), "pending": len(state.pods_on(None))}
    totals |= {"evictions": autoscaler.evictions, "waited": autoscaler.waited}
    return totals if prices is None else totals | {"cost": sum(price_of(node, prices) for node in nodes)}


def _second_day(hourly: list[dict[str, float]]) -> dict[str, float]:
    figures = {name: statistics.mean(hour[name] for hour in hourly[DAY:]) for name in hourly[0]}
    figures |= {name: hourly[-1][name] - hourly[DAY - 1][name] for name in ("evictions", "waited")}
    figures["pending"] = max(hour["pending"] for hour in hourly[DAY:])
    return {name: tidy(figures[name]) for name in TITLES if name in figures}
