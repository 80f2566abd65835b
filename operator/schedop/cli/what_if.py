"""`schedop what-if`"""

import argparse
from pathlib import Path

from schedop.cli import simulation_options as shared
from schedop.cli.arguments import add_files_argument
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.problems.errors import InputError
from schedop.problems.output import emit
from schedop.problems.text import some
from schedop.replay.state import ClusterState
from schedop.snapshot.naming import nodes_named
from schedop.snapshot.partial import PARTIAL_DUMP, check_is_whole, unknown_admission
from schedop.what_if.answer import Answer, answer
from schedop.what_if.applying import apply_settings
from schedop.what_if.manifests import Manifests, read_manifests
from schedop.what_if.output.data import json_of
from schedop.what_if.output.text import markdown_of, show_answer
from schedop.what_if.question import Question, addition_of, checked_label, scaling_of

_EXIT_CODES = {True: 0, False: 1, None: 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser, "FILE", "apply the manifests of a file, a folder or - for standard input")
    for flag, metavar, text in (
        ("--scale", "KIND/NAME=N", "scale a workload; N may be max, for the most replicas that fit"),
        ("--lose", "NODES", "lose nodes in an outage: a name, or labels such as topology.kubernetes.io/zone=a"),
        ("--drain", "NODES", "drain nodes, as for an upgrade or a removal"),
        ("--add-nodes", "NODE=N", "add N nodes like this node, or like the Node in this file"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    parser.add_argument(
        "--lose-each", default="", metavar="LABEL", help="lose the nodes of each value of a label in turn"
    )
    parser.add_argument(
        "-n", "--namespace", help="the namespace of names and manifests without one (default: the context's)"
    )
    parser.add_argument("--profile", metavar="FILE", help="ask this config instead of the configs that run")
    add_output(parser, "text", *DATA_FORMATS, "markdown")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with the nodes before and after")
    shared.add_accept_option(parser, PARTIAL_DUMP)
    shared.add_source_options(parser)
    shared.add_baseline_and_seed(parser)
    parser.epilog = (
        "Nodes are added first, then lost or drained, and then the workloads change. Exits 0 if the change goes "
        "through, 1 if a Pod newly stays Pending, is preempted or refused, or a drain or a rollout is stuck, "
        "and 2 without an answer."
    )


def run(options: argparse.Namespace) -> int:
    if not (options.files or _changes_nodes_or_replicas(options)):
        raise InputError("name a change: -f, --scale, --lose, --lose-each, --drain or --add-nodes")
    if options.html:
        from schedop.display.page import check_folder

        check_folder(options.html)
    found = _answer(options)
    if options.output in DATA_FORMATS:
        emit_data(options.output, json_of(found))
    elif options.output == "markdown":
        emit(markdown_of(found))
    else:
        show_answer(found)
    if options.html:
        # Imported here, because Jinja takes a tenth of a whole answer's time.
        from schedop.display.page import write_page
        from schedop.what_if.output.page import page_of

        write_page(options.html, page_of(found))
    return _EXIT_CODES[found.fits]


def _changes_nodes_or_replicas(options: argparse.Namespace) -> bool:
    return bool(options.scale or options.lose or options.lose_each or options.drain or options.add_nodes)


def _answer(options: argparse.Namespace) -> Answer:
    snapshot, release = shared.snapshot_for(options)
    notes = check_is_whole(snapshot, for_a_drain=bool(options.drain), is_accepted=PARTIAL_DUMP in options.accept)
    namespace, state = options.namespace or snapshot.default_namespace, ClusterState(snapshot)
    manifests = read_manifests(options.files, namespace)
    ignored = [f"{count} {kind}" for kind, count in sorted(manifests.ignored.items())]
    if not (manifests.workloads or manifests.unknown or _changes_nodes_or_replicas(options)):
        raise InputError("the manifests hold no workload" + (f", but only {some(ignored)}" if ignored else ""))
    notes += [f"These manifests were ignored: {some(ignored, 20)}."] * bool(ignored)
    notes += [*apply_settings(state, manifests), *unknown_admission(snapshot)]
    question = _question(options, state, manifests, namespace)
    config = shared.config_with([options.profile] if options.profile else [], snapshot, options, release)
    shared.check_stand_in([config], state.snapshot)
    found = shared.run_interruptibly(answer(state, config, question, options.seed, draws=bool(options.html)))
    return found._replace(notes=[*notes, *found.notes])


def _question(options: argparse.Namespace, state: ClusterState, manifests: Manifests, namespace: str) -> Question:
    scalings = [scaling_of(text, [*state.workload_keys, *manifests.workloads], namespace) for text in options.scale]
    if sum(scaling.replicas is None for scaling in scalings) > 1:
        raise InputError("--scale takes max for one workload only")
    drain = {node.name: node for text in options.drain for node in nodes_named(text, state.nodes, "--drain")}
    return Question(
        manifests,
        [addition_of(text, state) for text in options.add_nodes],
        options.lose,
        options.lose_each and checked_label(options.lose_each, state),
        list(drain.values()),
        scalings,
    )
