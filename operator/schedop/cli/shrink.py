"""`schedop shrink`"""

import argparse

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.cli import simulation_options as shared
from schedop.cli.arguments import add_files_argument
from schedop.cli.cluster_options import kubectl_for
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.display.terminal import progress_bar
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.problems.text import counted
from schedop.savings.output.shrink import commands, json_of, show_plan
from schedop.savings.prices import read_prices
from schedop.savings.replay_input import Scope, input_for_scope
from schedop.savings.shrink.plan import Planning
from schedop.snapshot.partial import PARTIAL_DUMP, check_is_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser, "PROFILE", "the config that will place the Pods (default: those that place them now)")
    shared.add_run_options(parser, runs=3)
    shared.add_zone_allowance(parser)
    shared.add_accept_option(parser, PARTIAL_DUMP)
    add_output(parser, "text", *DATA_FORMATS, "commands")
    parser.epilog = "Prints commands, and runs none. Exits 0 with any answer, and 2 if it cannot simulate."


def run(options: argparse.Namespace) -> int:
    snapshot, release = shared.snapshot_for(options)
    check_is_whole(snapshot, for_a_drain=True, is_accepted=PARTIAL_DUMP in options.accept)
    config = shared.present_config(snapshot, options, release)
    if options.files:
        chosen, *others = shared.configs_in(options.files, options, release, config)
        if others:
            raise InputError("give shrink one profile")
        if chosen.unasked:
            raise InputError(f"{chosen.name}: has {chosen.unasked[0].name}, which is not simulated, so no plan is safe")
        config = chosen
    shared.check_stand_in([config], snapshot)
    replay = input_for_scope(snapshot, Scope(scheduler_names={DEFAULT_SCHEDULER, *config.profiles_by_name}))
    prices = read_prices(options.prices, replay) if options.prices else None
    with progress_bar("Trying plans", None, "Pods") as advance:
        planning = Planning(replay, config, prices, shared.seeds_of(options), options.zone_allowance, advance)
        plan = shared.run_interruptibly(planning.plan())
    kubectl = kubectl_for(options)
    if options.output in DATA_FORMATS:
        emit_data(options.output, json_of(plan, kubectl))
    elif options.output == "commands":
        say("set -e", *commands(plan, kubectl))
    else:
        trials = f"In {counted(options.runs, 'trial')} on {config.scheduler}"
        show_plan(plan, kubectl, f"{trials}, every evicted Pod found a node, and each workload was then rolled out.")
    return 0
