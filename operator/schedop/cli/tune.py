"""`schedop tune`"""

import argparse
from collections.abc import Iterator

from schedop.api import names
from schedop.cli import simulation_options as shared
from schedop.cli.output_formats import add_output, emit_objects
from schedop.gojson.yaml_reader import read_documents
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.simulation.output.terminal import progress_bar
from schedop.simulation.prices import read_prices
from schedop.simulation.replay.config import simulated_config
from schedop.simulation.report import NOTHING_MOVES, Result
from schedop.simulation.tuning.candidate import comment
from schedop.simulation.tuning.search import Search, SearchOptions, SearchResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_replay_options(parser, runs=6)
    parser.add_argument("--minimise", "--minimize", choices=["nodes", "cores", "gpus", "cost"], default="nodes")
    parser.add_argument(
        "--zone-allowance",
        type=int,
        default=10,
        metavar="PERCENT",
        help="the share of workloads that may lose a zone (default: 10)",
    )
    parser.add_argument(
        "-f", "--profile", metavar="FILE", help="the config to beat (default: the config that serves most Pods)"
    )
    parser.add_argument("--name", default="tuned", help="the name of the printed profile (default: tuned)")
    add_output(parser, "yaml", "json")
    parser.epilog = "Exits 0 with a profile, 1 if nothing beats the current config, and 2 if it cannot simulate."


def run(options: argparse.Namespace) -> int:
    _check(options)
    snapshot, release = shared.snapshot_for(options)
    replay = shared.input_from_options(snapshot, options)
    prices = read_prices(options.prices, replay) if options.prices else None
    default, present, saved = shared.baseline_for(options, release), None, shared.main_profile(snapshot, replay)
    if options.profile:
        present = shared.configs_in([options.profile], options, release, default)[0]
    elif saved:
        present = simulated_config(saved.name, shared.validate_saved(saved, release), options.binary, default)
    with progress_bar(None) as advance:
        search_options = SearchOptions(
            replay,
            release,
            options.binary,
            prices,
            options.minimise,
            options.zone_allowance,
            options.seed,
            options.runs,
            advance,
        )
        outcome = shared.run_interruptibly(Search(search_options).run(default, present))

    account = list(_account(search_options, outcome))
    warn(*account, *(f"Note: {note}" for note in (NOTHING_MOVES, *replay.notes, *outcome.present.notes)))
    if not (outcome.candidate and outcome.is_better):
        return 1
    document = "".join(f"{line}\n" for text in account for line in comment(text)) + outcome.candidate.text(options.name)
    if options.output == "json":
        emit_objects("json", [read_documents(document.encode())[0].value])
    else:
        emit(document)
    return 0


def _check(options: argparse.Namespace) -> None:
    if not names.is_profile_name(options.name):
        raise InputError(f"--name: {names.NAME_RULE}")
    if options.minimise == "cost" and not options.prices:
        raise InputError("--minimise cost needs --prices")
    if not 0 <= options.zone_allowance <= 100:
        raise InputError("--zone-allowance must be from 0 to 100")
    if options.runs < 2:
        raise InputError("--runs must be 2 or more, so that the winner is confirmed in another order of Pods")


def _account(search_options: SearchOptions, outcome: SearchResult) -> Iterator[str]:
    def figures(result: Result) -> str:
        shown = dict.fromkeys(["nodes", "cores", search_options.figure, "unplaced"])
        return ", ".join(f"{name} {result.range(name)}" for name in shown)

    replay, where = search_options.replay, " on a sample" if outcome.is_sampled else ""
    yield f"Tuned for {len(replay.replayed):,} Pods on {len(replay.nodes):,} nodes by {outcome.default.scheduler}."
    yield f"{outcome.tried} configs were tried{where}."
    yield f"These ranges are of {search_options.runs} further runs, with fresh seeds and other orders of Pods."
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
        yield (
            "Beside the default config, no more Pods are unplaced, no workload is newly on one node, and at most "
            f"{search_options.zone_percent}% of workloads lose a zone."
        )
