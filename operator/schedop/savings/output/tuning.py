"""The summary of `schedop tune`, which also heads the printed profile."""

from collections.abc import Iterator

from schedop.savings.figures import Range
from schedop.savings.over_time.run import ABOUT_THE_MODEL
from schedop.savings.over_time.saving import Saving
from schedop.savings.report import Result
from schedop.savings.tuning.bound import lower_bound
from schedop.savings.tuning.search import SearchOptions, SearchResult

NOTHING_BETTER = "No config that was tried beats the current config. `schedop shrink` says which nodes can go today."


def savings(saving: Saving, sampled_nodes: int | None) -> Iterator[str]:
    """Yield the one figure of a tuned profile, and how far to trust that figure."""
    yield saving.sentence("this profile")
    if saving.is_small or saving.more_pending > 0:
        yield "A second scheduler is probably not worth running for that; see `schedop shrink` instead."
    yield ABOUT_THE_MODEL
    if sampled_nodes:
        yield f"That figure is from a sample of {sampled_nodes:,} nodes."


def search_account(options: SearchOptions, outcome: SearchResult) -> Iterator[str]:
    def figures(result: Result) -> str:
        shown = dict.fromkeys([*["cost"] * (options.prices is not None), "cores", "nodes", options.figure, "unplaced"])
        return ", ".join(f"{name} {result.range(name)}" for name in shown)

    replay, where = options.replay, " on a sample" if outcome.is_sampled else ""
    pods = f"{len(replay.replayed):,} Pods on {len(replay.nodes):,} nodes"
    yield f"{outcome.default.scheduler} tried {outcome.tried} configs{where} for {pods}."
    yield f"If every Pod is recreated, the nodes in use are as follows, in {options.runs} further runs."
    yield f"The default config: {figures(outcome.default)}."
    if outcome.present is not outcome.default:
        but = f", but {outcome.present_losses}" if outcome.present_losses.total else ""
        yield f"The current config, {outcome.present.name}: {figures(outcome.present)}{but}."
    if outcome.tuned is None:
        yield f"No config passes the guards. With the best candidate, {outcome.best_losses}."
    elif not outcome.is_better:
        yield f"No gain is larger than the noise. The best candidate has {figures(outcome.tuned)}."
    else:
        yield f"This config: {figures(outcome.tuned)}."
    least = lower_bound(replay, options.figure, options.prices)
    yield f"The lower bound, by sizes alone: {options.figure} {Range(least, least)}."
    if outcome.is_better:
        more = f"at most {options.zone_percent}% more" if options.zone_percent else "no more"
        yield (
            "Compared with the default config, no more Pods are unplaced, no workload is newly on one node, "
            f"and {more} workloads lose a zone."
        )
