"""`schedop diff`"""

import argparse

from schedop.api import names
from schedop.api.defaults import NO_DEFAULTS
from schedop.cli import inputs
from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.files.check import Checked, check
from schedop.files.compare import compare
from schedop.files.defaults import defaults_in_file
from schedop.files.sources import read_all
from schedop.problems.errors import InputError
from schedop.problems.output import say, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a file, a folder, or - for standard input")
    parser.add_argument("new", nargs="?", metavar="NEW", help="(default: OLD, for comparing two versions)")
    inputs.add_options(parser)
    parser.add_argument(
        "--to-kubernetes-version",
        type=inputs.kubernetes_version,
        metavar="VERSION",
        help="the cluster's version for NEW",
    )
    parser.add_argument("--to-defaults", type=defaults_in_file, metavar="FILE", help="the defaults for NEW")
    parser.add_argument("--live", action="store_true", help="compare what runs in the cluster with the one file given")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 without a difference, 1 with one, and 2 if either side is invalid or unusable."


def run(options: argparse.Namespace) -> int:
    old, new = _with_the_cluster(options) if options.live else _with_each_other(options)
    if not all(each.verdict.valid for each in (*old, *new)):
        raise InputError("cannot compare: the operator would refuse the invalid side and change nothing")

    comparisons = list(compare(old, new))
    for comparison in comparisons:
        say(*comparison.lines)
    return int(any(comparison.differs for comparison in comparisons))


def _with_each_other(options: argparse.Namespace) -> tuple[list[Checked], list[Checked]]:
    if not (options.new or options.to_kubernetes_version or options.to_defaults):
        raise InputError("give a second file, --live, --to-kubernetes-version or --to-defaults")
    sources = read_all([options.old])
    old = inputs.checked(sources, options.scheduler, options.kubernetes_version, options.defaults)
    sources = read_all([options.new]) if options.new else sources
    version = options.to_kubernetes_version or options.kubernetes_version
    return old, inputs.checked(sources, options.scheduler, version, options.to_defaults or options.defaults)


def _with_the_cluster(options: argparse.Namespace) -> tuple[list[Checked], list[Checked]]:
    from schedop.live.comparing import live_side

    if options.new:
        raise InputError("--live takes one file or folder, since the other side is the cluster")
    sources = [each for each in read_all([options.old]) if each.kind == names.KIND]
    if not sources:
        raise InputError(f"--live needs a {names.KIND}, and {options.old} holds none")
    wanted = list(dict.fromkeys(each.name for each in sources if names.is_profile_name(each.name)))
    live = with_cluster(options, lambda client: live_side(client, wanted))
    warn(*(f"note: {note}" for note in live.notes))
    release = options.kubernetes_version or live.release
    defaults = live.defaults if options.defaults == NO_DEFAULTS else options.defaults
    old = list(check(live.sources, options.scheduler, release, defaults))
    new = inputs.checked(
        sources, options.scheduler, options.to_kubernetes_version or release, options.to_defaults or defaults
    )
    return old, new
