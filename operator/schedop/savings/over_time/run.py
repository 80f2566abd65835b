"""Runs one config through a load, and measures the second day. The first day lets the cluster settle."""

import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from schedop.replay.config import SimulatedConfig
from schedop.replay.replay_input import ReplayInput
from schedop.savings.changing.cluster import ChangingCluster, Replica
from schedop.savings.changing.workloads import Workloads
from schedop.savings.figures import Prices, Range, price_of, tidy
from schedop.savings.over_time.autoscaler import Autoscaler, spare_names
from schedop.savings.over_time.load import DAY, LOADS, Load, generated_load, is_job, job_pod
from schedop.savings.runs import in_parallel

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
    "In six tests, the model's cores were within 7% of the real Cluster Autoscaler's."
)


class Days(NamedTuple):
    figures: dict[str, float]
    hourly_cores: list[float]


class OverTime(NamedTuple):
    """One config's runs, by the name of the load."""

    runs: dict[str, list[Days]]

    def values(self, load: str, figure: str) -> list[float]:
        return [each.figures[figure] for each in self.runs[load]]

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
    loads = {(name, seed): generated_load(replay, each, seed) for name, each in LOADS.items() for seed in seeds}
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
    dice, cluster = random.Random(seed), ChangingCluster(replay, config, seed, spare_names(replay))
    workloads = Workloads(replay, cluster, dice)
    autoscaler = Autoscaler(replay, cluster, workloads, dice)
    # The real autoscaler marks a node within seconds, so the marks are fresh before each batch of new Pods.
    workloads.before_creating, workloads.when_pending = autoscaler.mark, autoscaler.scale_up
    [(namespace, _)] = Counter(pod.namespace for pod in replay.replayed).most_common(1)
    ending: dict[int, list[Replica]] = defaultdict(list)
    ending[1] = [each for replicas in workloads.replicas.values() for each in replicas if is_job(each.pod)]
    hourly = []
    async with cluster.running(workloads.initial, workloads.replica_sets, lambda _: None):
        for number, hour in enumerate(load.hours):
            for job in ending.pop(number, ()):
                workloads.delete(job)
            fresh = [each for name, count in hour.replicas.items() for each in workloads.scale(name, count)]
            for cores, end in hour.jobs:
                fresh.append(Replica(job_pod(cores, namespace), None, load.may_evict_jobs))
                ending[end].append(fresh[-1])
            await workloads.create(fresh)
            await workloads.roll(hour.rollouts)
            await autoscaler.scale_down()
            hourly.append(_totals(cluster, workloads, autoscaler, prices))
            advance(1)
    return Days(_second_day(hourly), [each["cores"] for each in hourly])


def _totals(
    cluster: ChangingCluster, workloads: Workloads, autoscaler: Autoscaler, prices: Prices | None
) -> dict[str, float]:
    nodes = cluster.nodes.values()
    totals = {"cores": sum(node.cores for node in nodes), "nodes": len(nodes), "pending": len(workloads.pending)}
    totals |= {"evictions": autoscaler.evictions, "waited": workloads.waited}
    return totals if prices is None else totals | {"cost": sum(price_of(node, prices) for node in nodes)}


def _second_day(hourly: list[dict[str, float]]) -> dict[str, float]:
    figures = {name: statistics.mean(each[name] for each in hourly[DAY:]) for name in hourly[0]}
    figures |= {name: hourly[-1][name] - hourly[DAY - 1][name] for name in ("evictions", "waited")}
    figures["pending"] = max(each["pending"] for each in hourly[DAY:])
    return {name: tidy(figures[name]) for name in TITLES if name in figures}
