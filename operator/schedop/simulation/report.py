"""The result of `schedop simulate`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.simulation.cluster.scene import Scene
from schedop.simulation.figures import TITLES, Placements, Prices, Range, Tally, as_it_is, tally_of
from schedop.simulation.running.contender import Contender
from schedop.simulation.running.replay import Job, Run, replay_all

NOTHING_MOVES = "that running Pods do not move by themselves: this is the cluster once each has been created anew"
_ALWAYS_LEFT_OUT = [NOTHING_MOVES, "preemption, extenders, live load metrics and nodes that an autoscaler would add"]
_GPU_FIGURES = ("gpus", "idleGpus")


class Result(NamedTuple):
    name: str
    tallies: list[Tally]
    runs: list[Run]
    scheduler: str = ""
    notes: Sequence[str] = ()

    def range(self, figure: str) -> Range:
        return Range.of(self.tallies, figure)

    @property
    def placements(self) -> Placements:
        return self.runs[0].placements

    @property
    def unplaced(self) -> list[tuple[str, list[str]]]:
        """The Pods of the worst run by reason, the commonest first."""
        by_reason = defaultdict(list)
        for pod, reason in max((run.reasons for run in self.runs), key=len).items():
            by_reason[reason].append(pod)
        return sorted(((reason, sorted(pods)) for reason, pods in by_reason.items()), key=lambda g: (-len(g[1]), g[0]))

    @property
    def on_one_node(self) -> list[str]:
        """In any run."""
        return sorted({workload for tally in self.tallies for workload in tally.on_one_node})

    def losing_a_zone(self, before: Tally) -> list[str]:
        return sorted({workload for tally in self.tallies for workload in tally.losing_a_zone(before)})


class Report(NamedTuple):
    scene: Scene
    seeds: list[int]
    current: Result
    default: Result
    results: list[Result]

    @property
    def columns(self) -> list[Result]:
        return [self.current, self.default, *self.results]

    @property
    def shown(self) -> list[Result]:
        """Those that were asked for."""
        return self.results or [self.default]

    @property
    def figures(self) -> list[str]:
        """Those worth a row."""
        has_gpus = any(each.range("gpus").most for each in self.columns)
        return [name for name in self.current.tallies[0].figures if has_gpus or name not in _GPU_FIGURES]

    @property
    def left_out(self) -> list[str]:
        return [*_ALWAYS_LEFT_OUT, *self.scene.notes]

    @property
    def headline(self) -> str:
        seeds = f"seeds {self.seeds[0]} to {self.seeds[-1]}" if self.seeds[1:] else f"seed {self.seeds[0]} alone"
        schedulers = " and ".join(dict.fromkeys(each.scheduler for each in self.columns[1:]))
        pods, nodes = len(self.scene.replayed), len(self.scene.nodes)
        return f"{pods:,} Pods replayed on {nodes:,} nodes by {schedulers}, with {seeds}"

    def comparison(self, result: Result) -> str:
        """Only ranges that do not overlap count as a difference."""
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

    def as_json(self) -> Object:
        return {
            "seeds": self.seeds,
            "leftOut": self.left_out,
            "baselines": {"current": self._described(self.current), "default": self._described(self.default)},
            "results": [self._described(each) for each in self.results],
        }

    def _described(self, result: Result) -> Object:
        figures = {name: [each.figures[name] for each in result.tallies] for name in result.tallies[0].figures}
        return {
            "name": result.name,
            "scheduler": result.scheduler,
            "figures": {name: {"min": min(runs), "max": max(runs), "runs": runs} for name, runs in figures.items()},
            "unplaced": [{"reason": reason, "pods": pods} for reason, pods in result.unplaced],
            "onOneNode": result.on_one_node,
            "loseZone": result.losing_a_zone(self.current.tallies[0]),
            "leftOut": list(result.notes),
            "placements": result.placements,
        }


def _lowered(title: str) -> str:
    return (
        (title if title.startswith("Pods") else title[0].lower() + title[1:])
        .removeprefix("their ")
        .removesuffix(", GiB")
    )


async def simulate(
    scene: Scene, contenders: list[Contender], seeds: list[int], prices: Prices | None, advance: Callable[[int], None]
) -> Report:
    """The first contender is the default config."""
    runs = iter(await replay_all([Job(scene, contender, seed) for contender in contenders for seed in seeds], advance))
    now, results = as_it_is(scene, prices), []
    for contender in contenders:
        own = [next(runs) for _ in seeds]
        tallies = [tally_of(scene, run.placements, prices, now) for run in own]
        results.append(Result(contender.name, tallies, own, contender.scheduler, contender.notes))
    standing = Run({pod.key: pod.node for pod in scene.replayed}, {})
    return Report(scene, seeds, Result("current", [now], [standing]), results[0], results[1:])
