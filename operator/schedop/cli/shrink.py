"""`schedop shrink`"""

import argparse
from pathlib import Path

from schedop.cli import simulation_options as shared
from schedop.cli.arguments import add_files_argument, comma_separated, one_of
from schedop.cli.cluster_options import kubectl_for
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.display.page import check_folder, write_page
from schedop.display.terminal import progress_bar
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.problems.text import counted
from schedop.savings.output.shrink import json_of, script_of, show_plan
from schedop.savings.output.shrink_page import page_of
from schedop.savings.output.shrink_words import Answer
from schedop.savings.prices import read_prices
from schedop.savings.shrink.plan import Planning
from schedop.savings.shrink.rules import PEAK, RISKS
from schedop.snapshot.contents import nodes_of
from schedop.snapshot.naming import nodes_named
from schedop.snapshot.partial import PARTIAL_DUMP, check_is_whole, unknown_admission, unknown_peak


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser, "PROFILE", "the config that will place the Pods (default: those that place them now)")
    shared.add_run_options(parser, runs=3)
    shared.add_accept_option(parser, *RISKS, PARTIAL_DUMP)
    parser.add_argument(
        "--nodes", action="append", metavar="LABELS", help="remove only nodes with these labels or names"
    )
    parser.add_argument(
        "--survive",
        action="extend",
        type=comma_separated(one_of(("zone", "node"))),
        default=[],
        metavar="zone|node",
        help="forbid a plan after which losing a zone, or a node, leaves more Pods Pending",
    )
    shared.add_zone_allowance(parser)
    add_output(parser, "text", *DATA_FORMATS, "commands")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with the saving and the nodes")
    parser.epilog = "Prints commands, and runs none. Exits 0 with any answer, and 2 without an answer."


def run(options: argparse.Namespace) -> int:
    check_folder(options.html)
    answer = _answer(options)
    if options.output in DATA_FORMATS:
        emit_data(options.output, json_of(answer))
    elif options.output == "commands":
        say(*script_of(answer))
    else:
        show_plan(answer)
    if options.html:
        write_page(options.html, page_of(answer))
    return 0


def _answer(options: argparse.Namespace) -> Answer:
    snapshot, release = shared.snapshot_for(options, with_use=True)
    notes = check_is_whole(snapshot, for_a_drain=True, is_accepted=PARTIAL_DUMP in options.accept)
    config = shared.config_with(options.files, snapshot, options, release)
    if config.unasked:
        raise InputError(f"{config.name}: has {config.unasked[0].name}, which is not simulated, so no plan is safe")
    shared.check_stand_in([config], snapshot)
    nodes, accepted = nodes_of(snapshot), frozenset(options.accept)
    chosen = {node.name: None for text in options.nodes or () for node in nodes_named(text, nodes, "--nodes")} or nodes
    prices = read_prices(options.prices, nodes.values()) if options.prices else None
    with progress_bar("Trying plans", None, "Pods") as advance:
        seeds = shared.seeds_of(options)
        planning = Planning(
            snapshot, config, prices, seeds, options.zone_allowance, accepted, options.survive, chosen, advance
        )
        plan = shared.run_interruptibly(planning.plan())
        is_shown = options.output != "commands" or options.html
        with_risks = shared.run_interruptibly(planning.with_further_risks(plan)) if is_shown else {}
    peak = "" if PEAK in accepted else ", and each HPA's maximum and each CronJob's run fitted as well as today"
    trials = f"In {counted(options.runs, 'trial')} on {config.scheduler}"
    checked = f"{trials}, every evicted Pod came back, each Deployment, Rollout and StatefulSet was restarted{peak}."
    notes += [*unknown_admission(snapshot), *([] if PEAK in accepted else unknown_peak(snapshot)), *plan.notes]
    return Answer(plan, with_risks, kubectl_for(options), checked, notes)
