"""Improves one field of a candidate at a time, and then confirms the best candidate on fresh runs."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.problems.errors import InputError
from schedop.replay.config import SimulatedConfig, simulated_config
from schedop.savings.figures import Prices, Range, RunMetrics, current_metrics, metrics_of
from schedop.savings.replay_input import ReplayInput
from schedop.savings.report import Result
from schedop.savings.runs import Job, replay_all
from schedop.savings.tuning.candidate import Candidate
from schedop.savings.tuning.existing import for_all_pods, with_tuning
from schedop.savings.tuning.guards import Losses, losses
from schedop.savings.tuning.options import example_candidates, first_candidate, options_for
from schedop.savings.tuning.variants import reordered, sample_of
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec

_SEARCH_RUNS, _STARTS, _PASSES, _FINALISTS = 2, 3, 2, 4


class SearchOptions(NamedTuple):
    replay: ReplayInput
    release: Release
    custom_binary: Path | None
    prices: Prices | None
    figure: str
    zone_percent: int
    seed: int
    runs: int
    advance: Callable[[int], None]
    # The spec of the profile that is tuned, if that profile exists.
    existing: Object | None = None


class SearchResult(NamedTuple):
    tried: int
    is_sampled: bool
    default: Result
    # The result of the config that runs today. If no profile serves the Pods, that is the default config.
    present: Result
    present_losses: Losses
    # The finalist that kept every guard, if any, and whether its gain is beyond noise.
    candidate: Candidate | None = None
    tuned: Result | None = None
    is_better: bool = False
    # What the best finalist loses, if no finalist kept every guard.
    best_losses: Losses = Losses()


class Search:
    def __init__(self, options: SearchOptions) -> None:
        self._options, self._now = options, current_metrics(options.replay, options.prices)
        self._metrics: dict[Candidate, list[RunMetrics]] = {}

    async def run(self, default: SimulatedConfig, present: SimulatedConfig | None) -> SearchResult:
        options, sample = self._options, sample_of(self._options.replay)
        finalists = await self._finalists(sample, default)
        seeds = range(options.seed + _SEARCH_RUNS, options.seed + _SEARCH_RUNS + options.runs)
        baselines = await self._results(options.replay, [default, *filter(None, [present])], seeds)
        usual, standing = baselines[0], baselines[-1]
        standing_losses = losses(standing.run_metrics, usual.run_metrics, options.zone_percent)
        outcome = SearchResult(len(self._metrics), sample is not options.replay, usual, standing, standing_losses)
        # A current config that breaks the guards is not a fair baseline.
        to_beat = [usual] if standing_losses.total else baselines
        failed = []
        for candidate in finalists:
            [tuned] = await self._results(options.replay, [self.simulated(candidate)], seeds)
            failed.append(losses(tuned.run_metrics, usual.run_metrics, options.zone_percent))
            if not failed[-1].total:
                is_better = all(
                    tuned.range(options.figure).against(result.range(options.figure)) < 0 for result in to_beat
                )
                return outcome._replace(candidate=candidate, tuned=tuned, is_better=is_better)
        return outcome._replace(best_losses=min(failed, key=lambda lost: lost.total))

    async def _finalists(self, sample: ReplayInput, default: SimulatedConfig) -> list[Candidate]:
        options = self._options
        seeds = range(options.seed, options.seed + _SEARCH_RUNS)
        [usual] = await self._results(sample, [default], seeds)

        def standing(candidate: Candidate) -> tuple[float, ...]:
            run_metrics = self._metrics[candidate]
            means = (
                statistics.mean(metric.figures[name] for metric in run_metrics)
                for name in (options.figure, "cores", "nodes")
            )
            return (
                losses(run_metrics, usual.run_metrics, options.zone_percent).total,
                *means,
                Range.of(run_metrics, "loseZone").most,
            )

        async def neighbours(of: Candidate, field: str) -> list[Candidate]:
            return await measured([of, *(of._replace(**{field: value}) for value in choices.get(field, ()))])

        async def measured(candidates: list[Candidate]) -> list[Candidate]:
            found = list(dict.fromkeys(candidates))
            fresh = [candidate for candidate in found if candidate not in self._metrics]
            results = await self._results(sample, [self.simulated(candidate) for candidate in fresh], seeds)
            self._metrics |= {candidate: result.run_metrics for candidate, result in zip(fresh, results, strict=True)}
            return found

        choices = options_for(options.replay, options.prices)
        examples = await measured(example_candidates(options.replay))
        by_preference = await neighbours(first_candidate(options.replay), "preference")
        # The preference that packs best may break a guard, so try it with each other way of spreading.
        tightest = sorted(by_preference, key=lambda candidate: standing(candidate)[1:])[:_STARTS]
        starts = [min(await neighbours(start, "spreading"), key=standing) for start in tightest]
        best = min([*examples, *by_preference, *starts], key=standing)
        for field in [*choices] * _PASSES:
            if field != "preference_weight" or best.preference:
                best = min(await neighbours(best, field), key=standing)
        ranked = sorted(self._metrics, key=lambda candidate: (standing(candidate), candidate != best))
        # An example is a finalist in any case, so that the search never ends with nothing where an example would do.
        return list(dict.fromkeys([*ranked[:_FINALISTS], *sorted(examples, key=standing)]))

    def simulated(self, candidate: Candidate) -> SimulatedConfig:
        options, spec = self._options, candidate.spec()
        if options.existing is not None:
            spec = for_all_pods(with_tuning(options.existing, spec))
        validated = validate_spec("tuned", spec, options.release)
        if not validated.is_runnable:
            first = validated.problems[0]
            raise InputError(
                f"the profile cannot take tuned settings, because of {first.field}; give --name for a new one"
            )
        return simulated_config("tuned", validated, options.custom_binary)

    async def _results(self, replay: ReplayInput, configs: list[SimulatedConfig], seeds: Sequence[int]) -> list[Result]:
        replays = [reordered(replay, number, seed) for number, seed in enumerate(seeds)]
        jobs = [
            Job(replay_input, simulated, seed)
            for simulated in configs
            for replay_input, seed in zip(replays, seeds, strict=True)
        ]
        runs, results = iter(await replay_all(jobs, self._options.advance) if jobs else ()), []
        for simulated in configs:
            own = [next(runs) for _ in seeds]
            run_metrics = [metrics_of(replay, run.placements, self._options.prices, self._now) for run in own]
            results.append(Result(simulated.name, run_metrics, own, simulated.scheduler, simulated.notes))
        return results
