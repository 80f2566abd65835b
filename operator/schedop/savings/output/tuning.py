"""The summary of `schedop tune`, which also heads the printed profile."""

from collections.abc import Iterator

from schedop.savings.figures import Range
from schedop.savings.over_time.run import ABOUT_THE_MODEL
from schedop.savings.over_time.saving import Saving
from schedop.savings.report import Result
from schedop.savings.shrink.plan import Plan
from schedop.savings.tuning.bound import lower_bound
from schedop.savings.tuning.search import SearchOptions, SearchResult


def savings(plan: Plan, saving: Saving | None, *, is_sampled: bool) -> Iterator[str]:
    """Yield what the user could save without a profile, and what the tuned profile adds."""
    figure = "cores" if plan.prices is None else "cost"
    if plan.remove:
        share = f"{plan.share_saved(figure):.0%} of your {figure}"
        yield f"Removing nodes would save {share}, with no new scheduler; see `schedop shrink`."
    else:
        yield "No node can be removed today; `schedop shrink` says what holds each node."
    if saving:
        yield saving.sentence("this profile", "a further " if plan.remove else "")
        yield from ["A second scheduler is probably not worth running for that."] * (
            saving.is_small or saving.more_pending > 0
        )
        yield ABOUT_THE_MODEL
    if is_sampled:
        yield f"Those figures are from a sample of {len(plan.replay.nodes):,} nodes."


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
        but = f", but {outcome.present_losses}" if any(outcome.present_losses) else ""
        yield f"The current config, {outcome.present.name}: {figures(outcome.present)}{but}."
    if outcome.tuned is None:
        yield "Nothing beats the current config: the best candidates place fewer Pods or spread worse than the default."
    elif not outcome.is_better:
        yield f"Nothing beats the current config by more than noise. The best has {figures(outcome.tuned)}."
    else:
        yield f"This config: {figures(outcome.tuned)}."
    least = lower_bound(replay, options.figure, options.prices)
    yield f"The lower bound, by sizes alone: {options.figure} {Range(least, least)}."
    if outcome.is_better:
        yield (
            "Beside the default config, no more Pods are unplaced, no workload is newly on one node, and at most "
            f"{options.zone_percent}% of workloads lose a zone."
        )
