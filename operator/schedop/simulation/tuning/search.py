"""Improves one field of a recipe at a time, and then confirms the best on runs that the search has not seen."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from schedop.schedulers.judge import judge
from schedop.schedulers.release import Release
from schedop.simulation.cluster.scene import Scene
from schedop.simulation.figures import Prices, Range, Tally, as_it_is, tally_of
from schedop.simulation.report import Result
from schedop.simulation.running.contender import Contender, contender_of
from schedop.simulation.running.replay import Job, replay_all
from schedop.simulation.tuning.guards import Losses, losses
from schedop.simulation.tuning.options import first_recipe, options_for
from schedop.simulation.tuning.recipe import Recipe
from schedop.simulation.tuning.variants import reordered, sample_of

_SEARCH_RUNS, _PASSES, _FINALISTS = 2, 2, 4


class Brief(NamedTuple):
    scene: Scene
    release: Release
    lent: Path | None
    prices: Prices | None
    figure: str
    zone_percent: int
    seed: int
    runs: int
    advance: Callable[[int], None]


class Outcome(NamedTuple):
    tried: int
    is_sampled: bool
    default: Result
    # The default again, where no profile serves the Pods.
    present: Result
    present_losses: Losses
    # The finalist that kept every guard, if any, and whether its gain is beyond noise.
    recipe: Recipe | None = None
    tuned: Result | None = None
    is_better: bool = False


class Search:
    def __init__(self, brief: Brief) -> None:
        self._brief, self._now = brief, as_it_is(brief.scene, brief.prices)
        self._tallies: dict[Recipe, list[Tally]] = {}

    async def run(self, default: Contender, present: Contender | None) -> Outcome:
        brief, sample = self._brief, sample_of(self._brief.scene)
        finalists = await self._finalists(sample, default)
        seeds = range(brief.seed + _SEARCH_RUNS, brief.seed + _SEARCH_RUNS + brief.runs)
        baselines = await self._results(brief.scene, [default, *filter(None, [present])], seeds)
        usual, standing = baselines[0], baselines[-1]
        standing_losses = losses(standing.tallies, usual.tallies, brief.zone_percent)
        outcome = Outcome(len(self._tallies), sample is not brief.scene, usual, standing, standing_losses)
        # A config that saves nodes by breaking the guards is no measure.
        to_beat = [usual] if any(standing_losses) else baselines
        for recipe in finalists:
            [tuned] = await self._results(brief.scene, [self._contender(recipe)], seeds)
            if not any(losses(tuned.tallies, usual.tallies, brief.zone_percent)):
                is_better = all(tuned.range(brief.figure).against(each.range(brief.figure)) < 0 for each in to_beat)
                return outcome._replace(recipe=recipe, tuned=tuned, is_better=is_better)
        return outcome

    async def _finalists(self, sample: Scene, default: Contender) -> list[Recipe]:
        brief = self._brief
        seeds = range(brief.seed, brief.seed + _SEARCH_RUNS)
        [usual] = await self._results(sample, [default], seeds)

        def standing(recipe: Recipe) -> tuple[float, ...]:
            tallies = self._tallies[recipe]
            means = (
                statistics.mean(each.figures[name] for each in tallies) for name in (brief.figure, "cores", "nodes")
            )
            return sum(losses(tallies, usual.tallies, brief.zone_percent)), *means, Range.of(tallies, "loseZone").most

        best = first_recipe(brief.scene)
        for field, values in [*options_for(brief.scene, brief.prices).items()] * _PASSES:
            if field == "preference_weight" and best.preference is None:
                continue
            neighbours = list(dict.fromkeys([best, *(best._replace(**{field: value}) for value in values)]))
            fresh = [recipe for recipe in neighbours if recipe not in self._tallies]
            results = await self._results(sample, [self._contender(recipe) for recipe in fresh], seeds)
            self._tallies |= {recipe: result.tallies for recipe, result in zip(fresh, results, strict=True)}
            best = min(neighbours, key=standing)
        return sorted(self._tallies, key=lambda recipe: (standing(recipe), recipe != best))[:_FINALISTS]

    def _contender(self, recipe: Recipe) -> Contender:
        return contender_of("tuned", judge("tuned", recipe.spec(), self._brief.release), self._brief.lent)

    async def _results(self, scene: Scene, contenders: list[Contender], seeds: Sequence[int]) -> list[Result]:
        scenes = [reordered(scene, number, seed) for number, seed in enumerate(seeds)]
        jobs = [
            Job(each, contender, seed) for contender in contenders for each, seed in zip(scenes, seeds, strict=True)
        ]
        runs, results = iter(await replay_all(jobs, self._brief.advance) if jobs else ()), []
        for contender in contenders:
            own = [next(runs) for _ in seeds]
            tallies = [tally_of(scene, run.placements, self._brief.prices, self._now) for run in own]
            results.append(Result(contender.name, tallies, own, contender.scheduler, contender.notes))
        return results
