"""The result of `schedop simulate`."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from schedop.gojson.values import list_at
from schedop.problems.text import counted
from schedop.replay.config import SimulatedConfig
from schedop.savings.figures import TITLES, Placements, Prices, Range, RunMetrics, current_metrics, metrics_of
from schedop.savings.over_time.run import ABOUT_THE_MODEL, OverTime
from schedop.savings.over_time.saving import Saving
from schedop.savings.replay_input import ReplayInput, missing_facts
from schedop.savings.runs import Job, Run, replay_all
from schedop.snapshot.partial import limited_scope, may_lack_pods

NOTHING_MOVES = (
    "Running Pods do not move by themselves. A single replay shows the nodes in use once every Pod has been recreated. "
    "That is not a saving over a node autoscaler, which shrinks the default config's cluster too."
)
_NOT_SIMULATED = "Preemption, extenders and live load metrics are not simulated."
_NO_AUTOSCALER = "--autoscaler says what a config saves beside an autoscaler."
_GONE_FOR_GOOD = (
    "This is not an outage: the nodes are gone for good, and all Pods are placed anew. "
    "For the loss of a zone or a node, use `schedop what-if --lose`."
)
_GPU_FIGURES = ("gpus", "idleGpus")


class Result(NamedTuple):
    name: str
    run_metrics: list[RunMetrics]
    runs: list[Run]
    scheduler: str = ""
    notes: Sequence[str] = ()
    over_time: OverTime | None = None

    def values(self, figure: str) -> list[float]:
        """Return a figure of each run. A figure over time is named after its load, as in `busy.cores`."""
        load, _, name = figure.rpartition(".")
        return (
            self.over_time.values(load, name)
            if load and self.over_time
            else [metric.figures[name] for metric in self.run_metrics]
        )

    def range(self, figure: str) -> Range:
        return Range(min(self.values(figure)), max(self.values(figure)))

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
    prices: Prices | None = None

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
        has_gpus = any(column.range("gpus").most for column in self.columns)
        return [name for name in self.current.run_metrics[0].figures if has_gpus or name not in _GPU_FIGURES]

    @property
    def left_out(self) -> list[str]:
        gone = [_GONE_FOR_GOOD] if len(self.replay.nodes) < len(self.replay.all_nodes) else []
        about_time = (
            [ABOUT_THE_MODEL, *missing_facts(self.replay.snapshot)] if self.default.over_time else [_NO_AUTOSCALER]
        )
        return [*gone, NOTHING_MOVES, *about_time, _NOT_SIMULATED, *self.replay.notes]

    def with_days(self, days: list[OverTime]) -> "Report":
        """Add the runs over time of the default config and of each other config."""
        default, *results = (result._replace(over_time=own) for result, own in zip(self.columns[1:], days, strict=True))
        return self._replace(default=default, results=results)

    @property
    def savings(self) -> list[str]:
        """Return the one figure of each config, in a sentence that says what the figure is compared with."""
        return [] if may_lack_pods(self.replay.snapshot) else list(map(self._saving, self.results))

    def _saving(self, result: Result) -> str:
        if result.over_time and self.default.over_time:
            return Saving.of(result.over_time, self.default.over_time, has_prices=self.prices is not None).sentence(
                result.name
            )
        figure, start = "cores" if self.prices is None else "cost", f"If every Pod is recreated, {result.name}"
        if result.range("unplaced").against(self.default.range("unplaced")) > 0:
            return f"{start} places fewer Pods than the default config."
        if not result.range(figure).against(self.default.range(figure)):
            return f"{start} needs the same {figure} as the default config, within the noise."
        ours, usual = (statistics.mean(compared.values(figure)) for compared in (result, self.default))
        direction = "more" if ours > usual else "fewer" if figure == "cores" else "less"
        return f"{start} needs {abs(ours / (usual or 1) - 1):.0%} {direction} {figure} than the default config."

    @property
    def headline(self) -> str:
        seeds = f"seeds {self.seeds[0]} to {self.seeds[-1]}" if self.seeds[1:] else f"seed {self.seeds[0]} alone"
        schedulers = " and ".join(dict.fromkeys(column.scheduler for column in self.columns[1:]))
        pods, nodes = counted(len(self.replay.replayed), "Pod"), counted(len(self.replay.nodes), "node")
        if gone := len(self.replay.all_nodes) - len(self.replay.nodes):
            nodes += f", without {gone:,} that {'is' if gone == 1 else 'are'} gone for good,"
        replayed = f"{pods} replayed on {nodes} by {schedulers}, with {seeds}"
        return " ".join([*limited_scope(self.replay.snapshot), replayed])

    def comparison(self, result: Result) -> str:
        """Describe how a result differs from the default config.

        Only ranges that do not overlap count as a difference.
        """
        if result is self.default:
            return "this is the config of the cluster's own scheduler"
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


def _missing_labels(config: SimulatedConfig, replay: ReplayInput) -> Iterator[str]:
    """Describe the default constraints that lack their label. One missing label switches off all of them on a node."""
    profiles = config.profiles_by_name.values()
    constraints = (
        constraint
        for profile in profiles
        for constraint in list_at(profile.args.get("PodTopologySpread"), "defaultConstraints")
    )
    for key in sorted({constraint["topologyKey"] for constraint in constraints}):
        if lacking := sum(key not in node.labels for node in replay.nodes):
            yield f"The label {key} is missing on {counted(lacking, 'node')}, so the config's spreading is off there."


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
        notes = [*simulated.notes, *_missing_labels(simulated, replay)]
        results.append(Result(simulated.name, run_metrics, own, simulated.scheduler, notes))
    standing = Run({pod.key: pod.node for pod in replay.replayed}, {})
    return Report(replay, seeds, Result("current", [now], [standing]), results[0], results[1:], prices)
