"""`schedop simulate`"""

import argparse
import json
from pathlib import Path

from schedop.cli import simulation_options as shared
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.simulation.limits import Limit
from schedop.simulation.prices import read_prices
from schedop.simulation.report import Report, simulate
from schedop.simulation.running.contender import contender_of, default_verdict
from schedop.simulation.showing.markdown import markdown_of
from schedop.simulation.showing.page import page_of
from schedop.simulation.showing.terminal import progress_bar, show_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="PROFILE", help="a file or folder of profiles or bare configs")
    shared.add_replay_options(parser, runs=3)
    parser.add_argument("-o", "--output", choices=["text", "json", "markdown"], default="text")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page that draws each node's load")
    parser.add_argument(
        "--fail-if", action="append", default=[], metavar="CONDITION", help="such as 'unplaced>0' or 'nodes>default'"
    )
    parser.epilog = (
        "Exits 0, or 1 if a --fail-if holds, or 2 if it cannot simulate. With no PROFILE, it tries the default config."
    )


def run(options: argparse.Namespace) -> int:
    limits = [Limit.parse(text) for text in options.fail_if]
    if not options.prices and any(limit.figure == "cost" for limit in limits):
        raise InputError("--fail-if on the cost needs --prices")
    if options.html and not options.html.parent.is_dir():
        raise InputError(f"cannot write {options.html}: its folder does not exist")
    report = _report(options)
    breaches = [text for result in report.shown for limit in limits if (text := limit.breach(report, result))]
    if options.output == "json":
        emit(json.dumps(report.as_json() | {"failures": breaches}, indent=2) + "\n")
    elif options.output == "markdown":
        emit(markdown_of(report, breaches))
    else:
        show_report(report)
    if options.html:
        try:
            options.html.write_text(page_of(report), encoding="utf-8")
        except OSError as failure:
            raise InputError(f"cannot write {options.html}: {failure.strerror}") from failure
    warn(*(f"schedop: {text}" for text in breaches))
    return int(bool(breaches))


def _report(options: argparse.Namespace) -> Report:
    snapshot, release = shared.snapshot_for(options)
    scene = shared.scene_from(snapshot, options)
    prices = read_prices(options.prices, scene) if options.prices else None
    given = shared.contenders_in(options.files, options, release) if options.files else []
    contenders = [contender_of("default", default_verdict(release), options.binary), *given]
    seeds = list(range(options.seed, options.seed + options.runs))
    with progress_bar(len(scene.replayed) * len(contenders) * len(seeds)) as advance:
        return shared.to_its_end(simulate(scene, contenders, seeds, prices, advance))
