"""The options that the offline commands share."""

import argparse

from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.api.profile import KUBE_SCHEDULER, SCHEDULERS
from schedop.cli.arguments import add_files_argument, comma_separated
from schedop.files.check import CheckedConfig, check_all
from schedop.files.defaults import defaults_in_file
from schedop.files.sources import Source
from schedop.problems.errors import InputError
from schedop.problems.output import warn
from schedop.schedulers.release import Release
from schedop.schedulers.table import NEWEST, OLDEST


def kubernetes_version(text: str) -> Release:
    release = Release.parse(text)
    if release is None or release.major != 1 or release.minor < OLDEST:
        raise argparse.ArgumentTypeError(f"{text!r} is not Kubernetes 1.{OLDEST} or later; write it like 1.34")
    return release


def add_version(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    default = f"(default: the newest known for the scheduler; 1.{NEWEST} for kube-scheduler)"
    if several:
        parser.add_argument(
            "--kubernetes-version",
            action="extend",
            type=comma_separated(kubernetes_version),
            metavar="VERSION",
            help=f"the cluster's version; each of several versions is checked {default}",
        )
    else:
        parser.add_argument(
            "--kubernetes-version", type=kubernetes_version, metavar="VERSION", help=f"the cluster's version {default}"
        )


def add_defaults(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--defaults",
        type=defaults_in_file,
        default=NO_DEFAULTS,
        metavar="FILE",
        help="the installation's defaults for schedulers' Pods, alone or in the chart's values file",
    )


def add_options(parser: argparse.ArgumentParser, *, several_versions: bool = False) -> None:
    add_version(parser, several=several_versions)
    add_defaults(parser)
    parser.add_argument(
        "--scheduler", choices=SCHEDULERS, default=KUBE_SCHEDULER, help="the scheduler that a bare config is for"
    )


def add_files(parser: argparse.ArgumentParser, *, several_versions: bool = False) -> None:
    add_files_argument(parser, "FILE", "a file, a folder, or - for standard input")
    add_options(parser, several_versions=several_versions)


def files_of(options: argparse.Namespace) -> list[str]:
    if not options.files:
        raise InputError("give a file, a folder, or - for standard input")
    return list(options.files)


def checked(
    sources: list[Source], scheduler_name: str, cluster: Release | None, defaults: SchedulerDefaults
) -> list[CheckedConfig]:
    """Check the sources, and print their problems."""
    found = check_all(sources, scheduler_name, cluster, defaults)
    for checked_config in found:
        warn(*checked_config.problem_lines())
    return found
