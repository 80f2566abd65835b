"""`schedop simulate`"""

import argparse
from pathlib import Path

from schedop.cli import simulation_options as shared
from schedop.cli.arguments import add_files_argument
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.display.page import check_folder, write_page
from schedop.display.terminal import progress_bar
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.savings.limits import FailCondition
from schedop.savings.output.json_report import json_of
from schedop.savings.output.markdown import markdown_of
from schedop.savings.output.page import page_of
from schedop.savings.output.terminal import show_report
from schedop.savings.over_time.load import HOURS, LOADS
from schedop.savings.over_time.run import over_time
from schedop.savings.prices import read_prices
from schedop.savings.report import Report, simulate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser, "PROFILE", "a file or folder of profiles or bare configs")
    shared.add_replay_options(parser, runs=3)
    add_output(parser, "text", *DATA_FORMATS, "markdown")
    parser.add_argument(
        "--autoscaler", action="store_true", help="also run two days of load beside a model of the Cluster Autoscaler"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page that draws each node's load")
    parser.add_argument(
        "--fail-if",
        action="append",
        default=[],
        metavar="CONDITION",
        help="such as 'unplaced>0' or 'busy.cores>default'",
    )
    parser.epilog = (
        "Exits 0, or 1 if a --fail-if holds, or 2 if it cannot simulate. With no PROFILE, it tries the default config."
    )


def run(options: argparse.Namespace) -> int:
    conditions = _conditions(options)
    check_folder(options.html)
    report = _report(options)
    breaches = [
        text for result in report.shown for condition in conditions if (text := condition.breach(report, result))
    ]
    _show(options.output, report, breaches)
    if options.html:
        write_page(options.html, page_of(report))
    warn(*(f"schedop: {text}" for text in breaches))
    return 1 if breaches else 0


def _conditions(options: argparse.Namespace) -> list[FailCondition]:
    conditions = [FailCondition.parse(text) for text in options.fail_if]
    if not options.prices and any(condition.figure.endswith("cost") for condition in conditions):
        raise InputError("--fail-if on the cost needs --prices")
    if not options.autoscaler and any("." in condition.figure for condition in conditions):
        raise InputError("--fail-if on a calm or a busy load needs --autoscaler")
    return conditions


def _show(form: str, report: Report, breaches: list[str]) -> None:
    if form in DATA_FORMATS:
        emit_data(form, json_of(report, breaches))
    elif form == "markdown":
        emit(markdown_of(report, breaches))
    else:
        show_report(report)


def _report(options: argparse.Namespace) -> Report:
    snapshot, release = shared.snapshot_for(options)
    baseline = shared.baseline_for(options, release)
    configs = [baseline, *(shared.configs_in(options.files, options, release, baseline) if options.files else [])]
    shared.check_stand_in(configs, snapshot)
    replay = shared.input_from_options(
        snapshot, options, (name for config in configs for name in config.profiles_by_name)
    )
    if not replay.replayed:
        raise InputError(" ".join(["there is no Pod that a scheduler could move.", *replay.notes]))
    prices = read_prices(options.prices, replay.all_nodes.values()) if options.prices else None
    seeds = shared.seeds_of(options)
    with progress_bar("Replaying", len(replay.replayed) * len(configs) * len(seeds), "Pods") as advance:
        report = shared.run_interruptibly(simulate(replay, configs, seeds, prices, advance))
    if not options.autoscaler:
        return report
    with progress_bar("Running the days", HOURS * len(LOADS) * len(configs) * len(seeds), "hours") as advance:
        return report.with_days(shared.run_interruptibly(over_time(replay, configs, seeds, prices, advance)))
