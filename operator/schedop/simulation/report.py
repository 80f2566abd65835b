"""The result of `schedop simulate`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedop.simulation.cluster.replay_input import ReplayInput
from schedop.simulation.figures import TITLES, Placements, Prices, Range, RunMetrics, current_metrics, metrics_of
from schedop.simulation.replay.config import SimulatedConfig
from schedop.simulation.replay.runs import Job, Run, replay_all

NOTHING_MOVES = (
    "Running Pods do not move by themselves. A single replay shows the nodes in use once every Pod has been recreated. "
    "That is no saving over a node autoscaler, which shrinks the default config's cluster too."
)
_ALWAYS_LEFT_OUT = [NOTHING_MOVES, "Preemption, extenders, live load metrics and autoscalers are not simulated."]
_GPU_FIGURES = ("gpus", "idleGpus")


class Result(NamedTuple):
    name: str
    run_metrics: list[RunMetrics]
    runs: list[Run]
    scheduler: str = ""
    notes: Sequence[str] = ()

    def range(self, figure: str) -> Range:
        return Range.of(self.run_metrics, figure)

    @property
    def placements(self) -> Placements:
        return self.runs[0].placements

    @property
    def unplaced(self) -> list[tuple[str, list[str]]]:
        """Return the unplaced Pods of the worst run by reason, the commonest reason first."""
        by_reason = defaultdict(list)
        for pod, reason in max((run.reasons for run in self.runs), key=len).items():
            by_reason[reason].append(pod)
        return sorted(((reason, sorted(pods)) for reason, pods in by_reason.items()), key=lambda g: (-len(g[1]), g[0]))

    @property
    def on_one_node(self) -> list[str]:
        """Return the workloads that are on one node in any run."""
        return sorted({workload for metrics in self.run_metrics for workload in metrics.on_one_node})

    def losing_a_zone(self, before: RunMetrics) -> list[str]:
        return sorted({workload for metrics in self.run_metrics for workload in metrics.losing_a_zone(before)})


class Report(NamedTuple):
    replay: ReplayInput
    seeds: list[int]
    current: Result
    default: Result
    results: list[Result]

    @property
    def columns(self) -> list[Result]:
        return [self.current, self.default, *self.results]

    @property
    def shown(self) -> list[Result]:
        """Return the results that the user asked for."""
        return self.results or [self.default]

    @property
    def figures(self) -> list[str]:
        """Return the figures to show. GPU figures are left out if no node in use has a GPU."""
        has_gpus = any(each.range("gpus").most for each in self.columns)
        return [name for name in self.current.run_metrics[0].figures if has_gpus or name not in _GPU_FIGURES]

    @property
    def left_out(self) -> list[str]:
        return [*_ALWAYS_LEFT_OUT, *self.replay.notes]

    @property
    def headline(self) -> str:
        seeds = f"seeds {self.seeds[0]} to {self.seeds[-1]}" if self.seeds[1:] else f"seed {self.seeds[0]} alone"
        schedulers = " and ".join(dict.fromkeys(each.scheduler for each in self.columns[1:]))
        pods, nodes = len(self.replay.replayed), len(self.replay.nodes)
        return f"{pods:,} Pods replayed on {nodes:,} nodes by {schedulers}, with {seeds}"

    def comparison(self, result: Result) -> str:
        """Describe how a result differs from the default config.

        Only ranges that do not overlap count as a difference.
        """
        if result is self.default:
            return "the config that a cluster's own scheduler has"
        if not self.seeds[1:]:
            return "one run cannot tell a difference from noise"
        signs = {name: result.range(name).against(self.default.range(name)) for name in self.figures}
        parts = [
            f"{word} than the default config in {', '.join(_lowered(TITLES[name]) for name in names)}"
            for word, sign in (("better", -1), ("worse", 1))
            if (names := [name for name in signs if signs[name] == sign])
        ]
        return "; ".join(parts) or "no difference from the default config beyond noise"


def _lowered(title: str) -> str:
    return (
        (title if title.startswith("Pods") else title[0].lower() + title[1:])
        .removeprefix("their ")
        .removesuffix(", GiB")
    )


async def simulate(
    replay: ReplayInput,
    configs: list[SimulatedConfig],
    seeds: list[int],
    prices: Prices | None,
    advance: Callable[[int], None],
) -> Report:
    """Replay each config with each seed. The first config must be the default config."""
    runs = iter(await replay_all([Job(replay, simulated, seed) for simulated in configs for seed in seeds], advance))
    now, results = current_metrics(replay, prices), []
    for simulated in configs:
        own = [next(runs) for _ in seeds]
        run_metrics = [metrics_of(replay, run.placements, prices, now) for run in own]
        results.append(Result(simulated.name, run_metrics, own, simulated.scheduler, simulated.notes))
    standing = Run({pod.key: pod.node for pod in replay.replayed}, {})
    return Report(replay, seeds, Result("current", [now], [standing]), results[0], results[1:])
